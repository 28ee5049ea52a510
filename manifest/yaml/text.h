/* Text files as people save them. */
#pragma once

#include "runtime/base/text.h"

#define NPU_MAX_TEXT_BYTES ((gsize)4 << 20)

/* Gives UTF-8 with no NUL in it. A byte-order mark names the encoding of @bytes; with none, they
 * are UTF-8. Messages start with @name. */
gchar *npu_text_from_bytes(const gchar *name, const gchar *bytes, gsize length, GError **error);

/* The same for up to NPU_MAX_TEXT_BYTES, with every line end made a "\n". */
gchar *npu_text_decode(const gchar *name, const gchar *bytes, gsize length, GError **error);

/* The same for a file or a pipe. */
gchar *npu_text_read(const gchar *path, GError **error);

/* @text, which may be NULL or any bytes, as one line of UTF-8 with no control characters. */
gchar *npu_text_printable(const gchar *text);

/* Reads all of @text as a finite number, whatever the locale. */
gboolean npu_text_to_number(const gchar *text, gdouble *value);
