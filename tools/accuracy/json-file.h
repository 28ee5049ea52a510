/* Large JSON files, as people save them. */
#pragma once

#include <json-glib/json-glib.h>

/* Reads a file or a pipe in UTF-8, UTF-16 or UTF-32. Errors name @path.
 * Returns: (transfer full) (nullable) */
JsonNode *json_file_read(const gchar *path, gsize max_bytes, guint max_depth, GError **error);
