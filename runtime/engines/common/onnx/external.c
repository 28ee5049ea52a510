/* Finds the files that hold an ONNX model's external weights. */
#include "common/onnx/file.h"

typedef enum {
  MODEL,
  FUNCTION,
  GRAPH,
  NODE,
  ATTRIBUTE,
  SPARSE,
  TENSOR,
  ENTRY,
} Kind;

typedef struct {
  Kind kind;
  NpuSpan rest;
} Message;

/* Every way from a model to a tensor's external_data, by onnx.proto's field numbers. */
static const struct {
  Kind parent;
  guint field;
  Kind child;
} ways[] = {
    {MODEL, 7, GRAPH},     {MODEL, 25, FUNCTION},   {FUNCTION, 7, NODE},    {GRAPH, 1, NODE},
    {GRAPH, 5, TENSOR},    {GRAPH, 15, SPARSE},     {NODE, 5, ATTRIBUTE},   {ATTRIBUTE, 5, TENSOR},
    {ATTRIBUTE, 6, GRAPH}, {ATTRIBUTE, 10, TENSOR}, {ATTRIBUTE, 11, GRAPH}, {ATTRIBUTE, 22, SPARSE},
    {SPARSE, 1, TENSOR},   {SPARSE, 2, TENSOR},     {TENSOR, 13, ENTRY},
};

static gchar *copy_text(NpuSpan message, guint number) {
  NpuField field;

  if (!npu_protobuf_find(message, number, &field) || field.bytes.size == 0)
    return g_strdup("");
  return g_strndup((const gchar *)field.bytes.data, field.bytes.size);
}

static void note_location(GPtrArray *files, GHashTable *seen, NpuSpan entry) {
  g_autofree gchar *key = copy_text(entry, ENTRY_KEY);
  g_autofree gchar *value = copy_text(entry, ENTRY_VALUE);

  if (g_str_equal(key, "location") && !g_hash_table_contains(seen, value)) {
    g_hash_table_add(seen, value);
    g_ptr_array_add(files, g_steal_pointer(&value));
  }
}

GPtrArray *npu_onnx_list_external_files(const NpuOnnx *onnx) {
  g_autoptr(GArray) stack = g_array_new(FALSE, FALSE, sizeof(Message));
  g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
  GPtrArray *files = g_ptr_array_new_with_free_func(g_free);

  g_array_append_vals(stack, &(Message){MODEL, onnx->model}, 1);
  while (stack->len > 0) {
    Message *top = &g_array_index(stack, Message, stack->len - 1);
    Kind kind = top->kind;
    NpuField field;

    if (kind == ENTRY)
      note_location(files, seen, top->rest);
    if (kind == ENTRY || !npu_protobuf_read_field(&top->rest, &field)) {
      g_array_set_size(stack, stack->len - 1);
      continue;
    }
    for (guint i = 0; i < G_N_ELEMENTS(ways); i++) {
      if (ways[i].parent == kind && ways[i].field == field.number)
        g_array_append_vals(stack, &(Message){ways[i].child, field.bytes}, 1);
    }
  }
  return files;
}

GPtrArray *npu_onnx_list_files(const gchar *path, GError **error) {
  g_autoptr(NpuOnnx) onnx = npu_onnx_open(path, error);

  return onnx ? npu_onnx_list_external_files(onnx) : NULL;
}
