/* Small things done to strings and paths, in any layer. */
#pragma once

#include "runtime/base/private.h"

/* Appends the shortest form that reads back as @value, whatever the locale. */
void npu_text_append_float(GString *out, gfloat value);

/* Microseconds since 1970, as "2026-05-04T09:30:00.250Z". */
gchar *npu_text_from_utc(gint64 microseconds);

/* Any bytes, as one level of a topic or a part of a file's name, cut to @max_bytes. All but
 * letters, digits, "-" and "_" become %XX, as in a URI. */
gchar *npu_text_escape(const gchar *text, gsize max_bytes);

/* The file's name, less its last extension. */
gchar *npu_path_get_stem(const gchar *path);

/* Whether @path is relative and has no "..", so that it cannot lead out of a folder. */
gboolean npu_path_stays_inside(const gchar *path);

/* By their bytes, whatever the locale. */
void npu_strings_sort(GPtrArray *strings);

/* For a message: "a, b, c", or "none". */
gchar *npu_strings_join(GPtrArray *strings);
