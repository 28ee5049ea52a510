#include "manifest/yaml/text.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <unistd.h>

#define MAX_WORD 64
#define MAX_LISTED 48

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

static const gchar *skip_joiners(const gchar *text) {
  return text + strspn(text, "-_ ");
}

guint npu_text_hash_word(gconstpointer word) {
  guint hash = 2166136261u;

  for (const gchar *at = skip_joiners(word); *at; at = skip_joiners(at + 1))
    hash = (hash ^ (guchar)g_ascii_tolower(*at)) * 16777619u;
  return hash;
}

gboolean npu_text_same_word(const gchar *a, const gchar *b) {
  for (;; a++, b++) {
    a = skip_joiners(a);
    b = skip_joiners(b);
    if (g_ascii_tolower(*a) != g_ascii_tolower(*b))
      return FALSE;
    if (!*a)
      return TRUE;
  }
}

/* Insertions, deletions, replacements and swaps of neighbours. */
static guint edit_distance(const gchar *a, gsize a_length, const gchar *b, gsize b_length) {
  guint cost[MAX_WORD + 1][MAX_WORD + 1];

  for (gsize i = 0; i <= a_length; i++) {
    for (gsize j = 0; j <= b_length; j++) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      cost[i][j] =
          MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
    }
  }
  return cost[a_length][b_length];
}

const gchar *npu_text_nearest(const gchar *word, const gchar *const *words) {
  g_autofree gchar *ours = g_ascii_strdown(word, -1);
  gsize length = strlen(ours);
  const gchar *best = NULL;
  guint best_distance = G_MAXUINT;

  for (; *words && length <= MAX_WORD; words++) {
    g_autofree gchar *theirs = g_ascii_strdown(*words, -1);
    gsize their_length = strlen(theirs);
    gboolean nested;
    guint distance;

    if (their_length > MAX_WORD)
      continue;
    nested = MIN(length, their_length) >= 3 && (strstr(ours, theirs) || strstr(theirs, ours));
    distance = edit_distance(ours, length, theirs, their_length);
    if (distance < best_distance && (nested || distance <= (MAX(length, their_length) + 1) / 3)) {
      best = *words;
      best_distance = distance;
    }
  }
  return best;
}

gchar *npu_text_suggest(const gchar *word, const gchar *const *words) {
  const gchar *nearest = npu_text_nearest(word, words);
  GString *hint;

  if (nearest)
    return g_strdup_printf("\nhint: did you mean \"%s\"?", nearest);
  if (!words[0])
    return g_strdup("");
  hint = g_string_new("\nhint: choose from ");
  for (guint i = 0; words[i] && i <= MAX_LISTED; i++)
    g_string_append_printf(hint, "%s%s", i > 0 ? ", " : "", i < MAX_LISTED ? words[i] : "...");
  return g_string_free(hint, FALSE);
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
