#include "runtime/base/text.h"

void npu_text_append_float(GString *out, gfloat value) {
  static const gchar *const formats[] = {"%.6g", "%.7g", "%.8g", "%.9g"};
  gchar text[G_ASCII_DTOSTR_BUF_SIZE];

  for (guint i = 0; i < G_N_ELEMENTS(formats); i++) {
    g_ascii_formatd(text, sizeof text, formats[i], value);
    if ((gfloat)g_ascii_strtod(text, NULL) == value)
      break;
  }
  g_string_append(out, text);
}

gchar *npu_text_from_utc(gint64 microseconds) {
  g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(microseconds / G_USEC_PER_SEC);
  g_autofree gchar *seconds = g_date_time_format(time, "%Y-%m-%dT%H:%M:%S");

  return g_strdup_printf("%s.%03dZ", seconds, (gint)(microseconds % G_USEC_PER_SEC / 1000));
}

gchar *npu_text_escape(const gchar *text, gsize max_bytes) {
  g_autofree gchar *valid = g_utf8_make_valid(text, -1);
  GString *out = g_string_new(NULL);

  for (const gchar *at = valid; *at; at = g_utf8_next_char(at)) {
    gunichar c = g_utf8_get_char(at);
    gboolean plain = g_unichar_isalnum(c) || g_unichar_ismark(c) || c == '-' || c == '_';
    gsize size = g_utf8_next_char(at) - at;

    if (out->len + (plain ? size : 3 * size) > max_bytes)
      break;
    for (gsize i = 0; i < size; i++)
      g_string_append_printf(out, plain ? "%c" : "%%%02X", (guchar)at[i]);
  }
  return g_string_free(out, FALSE);
}

gchar *npu_path_get_stem(const gchar *path) {
  gchar *name = g_path_get_basename(path);
  gchar *dot = strrchr(name, '.');

  if (dot && dot > name)
    *dot = '\0';
  return name;
}

gboolean npu_path_stays_inside(const gchar *path) {
  g_auto(GStrv) parts = g_strsplit_set(path, "/\\", -1);

  return !g_path_is_absolute(path) && !g_strv_contains((const gchar *const *)parts, "..");
}

static gint compare_strings(gconstpointer a, gconstpointer b) {
  return strcmp(*(const gchar *const *)a, *(const gchar *const *)b);
}

void npu_strings_sort(GPtrArray *strings) {
  g_ptr_array_sort(strings, compare_strings);
}

gchar *npu_strings_join(GPtrArray *strings) {
  GString *text = g_string_new(strings->len ? "" : "none");
  for (guint i = 0; i < strings->len; i++)
    g_string_append_printf(text, "%s%s", i ? ", " : "", (const gchar *)strings->pdata[i]);
  return g_string_free(text, FALSE);
}
