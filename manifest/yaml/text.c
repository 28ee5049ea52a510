#include "manifest/yaml/text.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <unistd.h>

typedef struct {
  const gchar *bytes;
  gsize length;
  const gchar *encoding;
} Mark;

static const Mark *find_mark(const gchar *bytes, gsize length) {
  static const Mark marks[] = {
      {"\xff\xfe\0\0", 4, "UTF-32LE"}, {"\0\0\xfe\xff", 4, "UTF-32BE"}, {"\xff\xfe", 2, "UTF-16LE"},
      {"\xfe\xff", 2, "UTF-16BE"},     {"\xef\xbb\xbf", 3, "UTF-8"},    {"", 0, "UTF-8"},
  };
  const Mark *mark = marks;

  while (length < mark->length || memcmp(bytes, mark->bytes, mark->length) != 0)
    mark++;
  return mark;
}

/* @bytes are not UTF-8 text. */
static void refuse_bytes(const gchar *name, const gchar *bytes, gsize length, GError **error) {
  const gchar *line = bytes, *end;
  guint number = 1;

  g_utf8_validate_len(bytes, length, &end);
  for (const gchar *at = bytes; at < end; at++) {
    if (*at == '\n') {
      number++;
      line = at + 1;
    }
  }
  g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID,
              "%s:%u:%ld: byte 0x%02x is not UTF-8 text%s\n"
              "hint: if this is the right file, save it as UTF-8",
              name, number, g_utf8_strlen(line, end - line) + 1, (guchar)*end,
              memchr(bytes, 0, length) ? "; UTF-16 and UTF-32 need a byte-order mark" : "");
}

gchar *npu_text_from_bytes(const gchar *name, const gchar *bytes, gsize length, GError **error) {
  const Mark *mark = find_mark(bytes, length);
  gsize size = 0;

  bytes += mark->length;
  length -= mark->length;
  g_autofree gchar *text =
      g_convert(bytes, (gssize)length, "UTF-8", mark->encoding, NULL, &size, NULL);
  if (text && g_utf8_validate_len(text, size, NULL))
    return g_steal_pointer(&text);
  if (g_str_equal(mark->encoding, "UTF-8"))
    refuse_bytes(name, bytes, length, error);
  else
    g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID,
                "%s: the file has the byte-order mark of %s, but is not text in that encoding\n"
                "hint: if this is the right file, save it as UTF-8",
                name, mark->encoding);
  return NULL;
}

static gchar *unify_line_ends(gchar *text) {
  gchar *to = text;

  for (const gchar *at = text; *at; at++) {
    if (at[0] == '\r' && at[1] == '\n')
      at++;
    *to++ = (gchar)(*at == '\r' ? '\n' : *at);
  }
  *to = '\0';
  return text;
}

gchar *npu_text_decode(const gchar *name, const gchar *bytes, gsize length, GError **error) {
  if (length > NPU_MAX_TEXT_BYTES) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_LIMIT,
                "%s: the file is larger than %zu MiB, the limit for a text file\n"
                "hint: check that this is the right file",
                name, NPU_MAX_TEXT_BYTES >> 20);
    return NULL;
  }

  gchar *text = npu_text_from_bytes(name, bytes, length, error);
  return text ? unify_line_ends(text) : NULL;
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
