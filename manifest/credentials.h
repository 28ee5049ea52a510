/* Files that hold a secret. No message quotes what is in one. */
#pragma once

#include <glib.h>

/* The file is "USER:PASSWORD", or those two on a line each. */
gboolean npu_credentials_read(const gchar *path, gchar **user, gchar **password, GError **error);
