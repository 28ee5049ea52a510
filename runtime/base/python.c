#include "runtime/base/python.h"

#include <string.h>

#define ESCAPE_LENGTH 6 /* of \uXXXX */

/* The UTF-16 unit that is escaped at @at, or 0. */
static guint read_unit(const gchar *at) {
  guint unit = 0;

  if (at[0] != '\\' || at[1] != 'u')
    return 0;
  for (guint i = 2; i < ESCAPE_LENGTH; i++) {
    if (!g_ascii_isxdigit(at[i]))
      return 0;
    unit = 16 * unit + g_ascii_xdigit_value(at[i]);
  }
  return unit;
}

/* YAML has all of Python's escapes but \', and none of JSON's surrogate pairs. */
static const gchar *copy_escape(GString *out, const gchar *at) {
  guint high = read_unit(at);
  guint low = high >> 10 == 0xd800 >> 10 ? read_unit(at + ESCAPE_LENGTH) : 0;

  if (low >> 10 == 0xdc00 >> 10) {
    g_string_append_printf(out, "\\U%08x", 0x10000 + ((high & 0x3ff) << 10) + (low & 0x3ff));
    return at + ESCAPE_LENGTH + ESCAPE_LENGTH;
  }
  if (at[1] != '\'')
    g_string_append_c(out, '\\');
  g_string_append_c(out, at[1]);
  return at + 2;
}

/* Returns what follows the string. One that is not closed is left so, for the parser to refuse. */
static const gchar *copy_string(GString *out, const gchar *at) {
  const gchar quote = *at++;

  g_string_append_c(out, '"');
  while (*at) {
    if (*at == '\\' && at[1]) {
      at = copy_escape(out, at);
    } else if (quote == '\'' && at[0] == quote && at[1] == quote) { /* YAML's apostrophe */
      g_string_append_c(out, quote);
      at += 2;
    } else if (*at == quote) {
      g_string_append_c(out, '"');
      return at + 1;
    } else {
      g_string_append(out, *at == '"' ? "\\" : "");
      g_string_append_c(out, *at++);
    }
  }
  return at;
}

gchar *npu_python_to_yaml(const gchar *text) {
  GString *out = g_string_new(NULL);
  gboolean value_starts = TRUE;

  while (*text) {
    if (value_starts && (*text == '\'' || *text == '"')) {
      text = copy_string(out, text);
      value_starts = FALSE;
      continue;
    }
    if (!g_ascii_isspace(*text))
      value_starts = strchr("[{,:", *text) != NULL;
    g_string_append_c(out, *text++);
  }
  return g_string_free(out, FALSE);
}

void npu_python_append_string(GString *out, const gchar *text) {
  g_string_append_c(out, '\'');
  for (; *text; text = g_utf8_next_char(text)) {
    gunichar letter = g_utf8_get_char(text);

    if (letter == '\'' || letter == '\\')
      g_string_append_c(out, '\\');
    if (g_unichar_isprint(letter))
      g_string_append_unichar(out, letter);
    else
      g_string_append_printf(out, "\\U%08x", letter);
  }
  g_string_append_c(out, '\'');
}

gboolean npu_python_has_true(const gchar *text, const gchar *key) {
  g_autofree gchar *entry = g_strdup_printf("'%s': True", key);

  return text && strstr(text, entry);
}
