#include "tools/serve/log.h"

#include <stdio.h>

#include "manifest/yaml/text.h"
#include "runtime/secrets/secrets.h"

void serve_log(const gchar *subject, const gchar *format, ...) {
  g_autofree gchar *time = npu_text_from_utc(g_get_real_time());
  g_autofree gchar *name = npu_text_printable(subject);
  g_autoptr(GString) out = g_string_new(NULL);
  va_list arguments;

  va_start(arguments, format);
  g_autofree gchar *text = g_strchomp(g_strdup_vprintf(format, arguments));
  va_end(arguments);

  g_autofree gchar *hidden = npu_text_hide_secrets(text);
  g_auto(GStrv) lines = g_strsplit(hidden, "\n", 0);
  for (guint i = 0; lines[i]; i++) {
    g_autofree gchar *line = npu_text_printable(lines[i]);

    g_string_append_printf(out, "%s %s: %s\n", time, name, line);
  }
  fputs(out->str, stderr);
}

gchar *serve_message_get_text(GstMessage *message) {
  g_autoptr(GError) error = NULL;

  if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR)
    gst_message_parse_error(message, &error, NULL);
  else if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_WARNING)
    gst_message_parse_warning(message, &error, NULL);
  else if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_INFO)
    gst_message_parse_info(message, &error, NULL);
  if (!error)
    return NULL;

  g_autofree gchar *valid = g_utf8_make_valid(error->message, -1);
  return npu_text_hide_secrets(valid);
}
