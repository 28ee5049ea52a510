/* Small things done to strings and paths, in any layer. */
#pragma once

#include "runtime/base/private.h"

/* Appends the shortest form that reads back as @value, whatever the locale. */
void npu_text_append_float(GString *out, gfloat value);

/* Microseconds since 1970, as "2026-05-04T09:30:00.250Z". */
gchar *npu_text_from_utc(gint64 microseconds);

/* The file's name, less its last extension. */
gchar *npu_path_get_stem(const gchar *path);

/* Whether @path is relative and has no "..", so that it cannot lead out of a folder. */
gboolean npu_path_stays_inside(const gchar *path);

/* By their bytes, whatever the locale. */
void npu_strings_sort(GPtrArray *strings);

/* For a message: "a, b, c", or "none". */
gchar *npu_strings_join(GPtrArray *strings);
