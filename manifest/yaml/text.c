#include "manifest/yaml/text.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <unistd.h>

static const gchar *detect_wide_encoding(const guchar *bytes, gsize length) {
  if (length >= 4 && memcmp(bytes, "\xff\xfe\0\0", 4) == 0)
    return "UTF-32LE";
  if (length >= 4 && memcmp(bytes, "\0\0\xfe\xff", 4) == 0)
    return "UTF-32BE";
  if (length < 2)
    return NULL;
  if ((bytes[0] == 0xff && bytes[1] == 0xfe) || (bytes[0] != 0 && bytes[1] == 0))
    return "UTF-16LE";
  if ((bytes[0] == 0xfe && bytes[1] == 0xff) || (bytes[0] == 0 && bytes[1] != 0))
    return "UTF-16BE";
  return NULL;
}

static gchar *unify_line_ends(const gchar *text, gsize length) {
  GString *out = g_string_sized_new(length);

  for (gsize i = 0; i < length; i++) {
    /* A file that was converted twice has "\r\r\n". */
    if (i + 2 < length && memcmp(text + i, "\r\r\n", 3) == 0)
      i++;
    if (i + 1 < length && memcmp(text + i, "\r\n", 2) == 0)
      i++;
    g_string_append_c(out, text[i] == '\r' ? '\n' : text[i]);
  }
  return g_string_free(out, FALSE);
}

static void refuse_encoding(const gchar *name, const gchar *text, const gchar *end,
                            GError **error) {
  const gchar *line = text;
  guint number = 1;

  for (const gchar *at = text; at < end; at++) {
    if (*at == '\n') {
      number++;
      line = at + 1;
    }
  }
  g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID,
              "%s:%u:%ld: byte 0x%02x is not UTF-8 text\n"
              "hint: if this is the right file, save it as UTF-8",
              name, number, g_utf8_strlen(line, end - line) + 1, (guchar)*end);
}

gchar *npu_text_decode(const gchar *name, const gchar *bytes, gsize length, GError **error) {
  const gchar *encoding = detect_wide_encoding((const guchar *)bytes, length);
  g_autofree gchar *narrow = NULL;
  const gchar *end;

  if (length > NPU_MAX_TEXT_BYTES) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_LIMIT,
                "%s: the file is larger than %zu MiB, the limit for a text file\n"
                "hint: check that this is the right file",
                name, NPU_MAX_TEXT_BYTES >> 20);
    return NULL;
  }
  if (encoding) {
    gsize narrow_length;

    narrow = g_convert(bytes, (gssize)length, "UTF-8", encoding, NULL, &narrow_length, NULL);
    bytes = narrow ? narrow : bytes;
    length = narrow ? narrow_length : length;
  }
  while (length >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0) {
    bytes += 3;
    length -= 3;
  }
  if (length > 0 && bytes[length - 1] == '\x1a') /* DOS's end of file */
    length--;
  if (!g_utf8_validate_len(bytes, length, &end)) {
    refuse_encoding(name, bytes, end, error);
    return NULL;
  }
  return unify_line_ends(bytes, length);
}

/* Returns an errno value. Stops just past the limit, so that an endless file ends. */
static gint read_bytes(const gchar *path, GString *bytes) {
  /* A pipe that nobody writes must not block the opening. */
  gint fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  gchar block[16384];
  gssize count = 1;
  gint fault = 0;

  if (fd < 0)
    return errno;
  fcntl(fd, F_SETFL, 0);
  while (count != 0 && fault == 0 && bytes->len <= NPU_MAX_TEXT_BYTES) {
    count = read(fd, block, sizeof block);
    if (count >= 0)
      g_string_append_len(bytes, block, count);
    else if (errno != EINTR)
      fault = errno;
  }
  close(fd);
  return fault;
}

gchar *npu_text_read(const gchar *path, GError **error) {
  g_autoptr(GString) bytes = g_string_new(NULL);
  g_autofree gchar *name = g_utf8_make_valid(path, -1);
  gint fault = read_bytes(path, bytes);

  if (fault != 0) {
    g_set_error(error, NPU_ERROR, fault == ENOENT ? NPU_ERROR_NOT_FOUND : NPU_ERROR_IO,
                "%s: cannot be read: %s", name, g_strerror(fault));
    return NULL;
  }
  return npu_text_decode(name, bytes->str, bytes->len, error);
}

gboolean npu_text_to_number(const gchar *text, gdouble *value) {
  gchar *end;

  *value = g_ascii_strtod(text, &end);
  return end != text && end[strspn(end, " \t\n")] == '\0' && isfinite(*value);
}

gchar *npu_text_printable(const gchar *text) {
  g_autofree gchar *valid = g_utf8_make_valid(text ? text : "", -1);
  GString *out = g_string_new(NULL);

  for (const gchar *at = valid; *at; at = g_utf8_next_char(at)) {
    gunichar character = g_utf8_get_char(at);

    g_string_append_unichar(
        out, character == ' ' || (g_unichar_isgraph(character) && !g_unichar_isspace(character))
                 ? character
                 : '?');
  }
  return g_string_free(out, FALSE);
}
