#include "remote/reply.h"

#include "common/makers.h"

#define MAX_DEPTH 32
#define MAX_BYTES_BESIDES_DATA (1 << 20)
#define QUOTED_BYTES ((gsize)32768) /* room for a whole token, so that it can be blanked */

RemoteReply *remote_reply_new(void) {
  RemoteReply *self = g_new(RemoteReply, 1);
  *self = (RemoteReply){g_string_new(""), g_string_new(""), NULL,
                        g_ptr_array_new_with_free_func((GDestroyNotify)remote_values_free)};
  return self;
}

void remote_reply_free(RemoteReply *self) {
  g_clear_pointer(&self->parser, npu_json_parser_free);
  g_clear_pointer(&self->root, json_node_unref);
  g_ptr_array_unref(self->lists);
  g_string_free(self->raw, TRUE);
  g_string_free(self->start, TRUE);
  g_free(self);
}

static RemoteValues *get_list(RemoteReply *self, guint index) {
  while (self->lists->len <= index)
    g_ptr_array_add(self->lists, remote_values_new());
  return self->lists->pdata[index];
}

static void take_value(guint list, JsonObject *tensor, const gchar *text, gpointer data) {
  RemoteValues *values = get_list(data, list);
  if (values->count == 0)
    values->dtype = remote_dtype_from_name(remote_json_get_text(tensor, "datatype"));
  remote_values_add(values, text);
}

void remote_reply_begin(RemoteReply *self) {
  static const NpuJsonRules rules = {MAX_DEPTH, MAX_BYTES_BESIDES_DATA, "data", take_value};
  g_clear_pointer(&self->parser, npu_json_parser_free);
  g_clear_pointer(&self->root, json_node_unref);
  for (guint i = 0; i < self->lists->len; i++)
    remote_values_reset(self->lists->pdata[i]);
  g_string_truncate(self->start, 0);
  g_string_truncate(self->raw, 0);
  self->size = 0;
  self->parser = npu_json_parser_new(&rules, self);
}

void remote_reply_add(RemoteReply *self, const gchar *bytes, gsize size, gsize json_size) {
  gsize n_json = MIN(size, json_size - MIN(json_size, self->size));
  g_string_append_len(self->start, bytes, (gssize)MIN(size, QUOTED_BYTES - self->start->len));
  if (n_json > 0)
    npu_json_parser_feed(self->parser, bytes, n_json);
  g_string_append_len(self->raw, bytes + n_json, (gssize)(size - n_json));
  self->size += size;
}

JsonObject *remote_reply_finish(RemoteReply *self, GError **error) {
  g_autoptr(GError) cause = NULL;
  self->root = npu_json_parser_finish(self->parser, NULL, &cause);
  JsonObject *object = remote_json_as_object(self->root);
  if (cause && cause->code == NPU_ERROR_LIMIT)
    g_set_error(error, NPU_ERROR, NPU_ERROR_LIMIT, "the reply's JSON: %s", cause->message);
  else if (!object)
    g_set_error(error, NPU_ERROR, NPU_ERROR_ENGINE, "the reply is not a JSON object%s%s",
                cause ? ": " : "", cause ? cause->message : "");
  return object;
}

RemoteValues *remote_reply_get_data(RemoteReply *self, JsonObject *tensor) {
  JsonArray *data = remote_json_get_array(tensor, "data");
  return data ? get_list(self, (guint)json_array_get_int_element(data, 0)) : NULL;
}

const gchar *remote_json_get_text(JsonObject *object, const gchar *key) {
  JsonNode *node = json_object_get_member(object, key);
  return node && json_node_get_value_type(node) == G_TYPE_STRING ? json_node_get_string(node)
                                                                 : NULL;
}

JsonArray *remote_json_get_array(JsonObject *object, const gchar *key) {
  JsonNode *node = json_object_get_member(object, key);
  return node && JSON_NODE_HOLDS_ARRAY(node) ? json_node_get_array(node) : NULL;
}

JsonObject *remote_json_as_object(JsonNode *node) {
  return node && JSON_NODE_HOLDS_OBJECT(node) ? json_node_get_object(node) : NULL;
}

gboolean remote_json_as_int(JsonNode *node, gint64 *value) {
  if (!node || json_node_get_value_type(node) != G_TYPE_INT64)
    return FALSE;
  *value = json_node_get_int(node);
  return TRUE;
}
