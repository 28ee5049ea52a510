/* A payload's keys, read as its fields describe them. */
#include "manifest/read/reader.h"

gboolean npu_reader_accept(gboolean succeeded, const NpuNode *node, GError **error) {
  if (!succeeded)
    npu_node_fail_error(node, *error);
  g_clear_error(error);
  return succeeded;
}

const gchar *const *npu_field_keys(NpuDocument *document, const NpuField *fields) {
  GPtrArray *keys = g_ptr_array_new();

  for (; fields->member; fields++) {
    if (fields->key)
      g_ptr_array_add(keys, (gpointer)fields->key);
  }
  g_ptr_array_add(keys, NULL);
  return npu_arena_take(document->arena, (gpointer)g_ptr_array_free(keys, FALSE));
}

static gboolean read_item(const NpuNode *node, const NpuField *field, gpointer item) {
  gboolean bounded = field->min != 0 || field->max != 0;
  gint64 least = field->type == NPU_FIELD_INT ? G_MININT : 0;
  gint64 number;

  switch (field->type) {
  case NPU_FIELD_BOOL:
    return npu_node_bool(node, item);
  case NPU_FIELD_ENUM:
    return npu_node_choice(node, field->names, item);
  case NPU_FIELD_TEXT:
    return npu_node_text(node, item);
  case NPU_FIELD_FLOAT:
    return npu_node_float(node, bounded ? field->min : -G_MAXFLOAT,
                          bounded ? field->max : G_MAXFLOAT, item);
  default:
    if (!npu_node_int(node, bounded ? (gint64)field->min : least,
                      bounded ? (gint64)field->max : G_MAXINT, &number))
      return FALSE;
    npu_field_set_int(field, item, number);
    return TRUE;
  }
}

/* Lists may be grouped, as anchors are by stride. */
static void flatten(const NpuNode *node, GPtrArray *leaves) {
  if (node->kind != NPU_NODE_LIST)
    g_ptr_array_add(leaves, (gpointer)node);
  for (guint i = 0; node->kind == NPU_NODE_LIST && i < node->length; i++)
    flatten(node->items[i], leaves);
}

gboolean npu_read_field(const NpuNode *node, const NpuField *field, gpointer payload) {
  g_autoptr(GPtrArray) leaves = g_ptr_array_new();
  gboolean per_channel = field->shape == NPU_SHAPE_ARRAY && field->count == 3;

  if (field->shape == NPU_SHAPE_ONE)
    return read_item(node, field, npu_field_item(field, payload, 0));
  flatten(node, leaves);
  if (field->shape == NPU_SHAPE_LIST)
    npu_field_allocate(field, payload, leaves->len, node->document->arena);
  else if (leaves->len != field->count && !(per_channel && leaves->len == 1))
    return npu_node_fail(node,
                         "needs %u numbers%s, but has %u\nhint: write them as [a, b%s], with "
                         "points for decimals",
                         field->count, per_channel ? ", or one for all channels" : "", leaves->len,
                         per_channel ? ", c" : "");
  for (guint i = 0; i < npu_field_count(field, payload); i++) {
    if (!read_item(leaves->pdata[i % leaves->len], field, npu_field_item(field, payload, i)))
      return FALSE;
  }
  return TRUE;
}

gboolean npu_read_fields(const NpuNode *map, const NpuField *fields, gpointer payload) {
  gboolean sound = TRUE;

  for (const NpuField *field = fields; field->member; field++) {
    const NpuNode *node = field->key && !field->custom ? npu_node_get(map, field->key) : NULL;

    if (node && !npu_read_field(node, field, payload))
      sound = FALSE;
  }
  return sound;
}
