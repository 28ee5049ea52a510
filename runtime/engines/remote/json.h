/* Reads a server's JSON, which may be anything. */
#pragma once

#include <json-glib/json-glib.h>

/* Parses all but the tensors' "data" arrays, whose millions of numbers would each become a node.
 * Each of those is read as [OFFSET]: where it starts in @text. */
JsonObject *remote_json_parse(const gchar *text, gsize size, GError **error);

/* These give NULL or FALSE for a member that is absent or of another type. */
const gchar *remote_json_get_text(JsonObject *object, const gchar *key);
JsonArray *remote_json_get_array(JsonObject *object, const gchar *key);
JsonObject *remote_json_as_object(JsonNode *node);
gboolean remote_json_as_int(JsonNode *node, gint64 *value);

void remote_json_append_text(GString *out, const gchar *text);
