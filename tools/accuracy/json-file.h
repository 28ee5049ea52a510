/* Large JSON files, as people save them. */
#pragma once

#include <json-glib/json-glib.h>

/* Reads a file or a pipe as npu_text_from_bytes() does. A pipe may hold a quarter of @max_bytes.
 * The lists under the key @unread are not kept. Errors name @path.
 * Returns: (transfer full) (nullable) */
JsonNode *json_file_read(const gchar *path, gsize max_bytes, guint max_depth, const gchar *unread,
                         GError **error);

/* The member @key, or else the one that differs from it only in letter case and joiners; or NULL.
 */
JsonNode *json_file_get_member(JsonObject *object, const gchar *key);
