#include "manifest/credentials.h"

#include "manifest/yaml/text.h"

#define MAX_BYTES 16384

gboolean npu_credentials_read(const gchar *path, gchar **user, gchar **password, GError **error) {
  g_autofree gchar *text = npu_text_read(path, error);
  g_autofree gchar *name = g_utf8_make_valid(path, -1);

  if (!text)
    return FALSE;
  /* Spaces may belong to a password, so only empty lines go. */
  for (gsize length = strlen(text); length > 0 && text[length - 1] == '\n'; length--)
    text[length - 1] = '\0';

  const gchar *start = text + strspn(text, "\n");
  g_auto(GStrv) parts = g_strsplit(start, strchr(start, '\n') ? "\n" : ":", 2);
  if (strlen(start) > MAX_BYTES || g_strv_length(parts) != 2 || !*parts[0] ||
      strchr(parts[1], '\n') || strstr(parts[0], ": "))
    return npu_fail(error, NPU_ERROR_INVALID,
                    "%s does not hold a user and a password\n"
                    "hint: write one line, USER:PASSWORD",
                    name);
  *user = g_strdup(parts[0]);
  *password = g_strdup(parts[1]);
  return TRUE;
}
