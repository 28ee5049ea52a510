#include "common/onnx/file.h"

static gboolean has_subgraph(const NpuOnnxFileNode *node) {
  NpuSpan rest = node->field.bytes;
  for (NpuField field, graph; npu_protobuf_read_field(&rest, &field);)
    if (field.number == NODE_ATTRIBUTE && npu_protobuf_find(field.bytes, ATTRIBUTE_GRAPH, &graph))
      return TRUE;
  return FALSE;
}

static gboolean *find_needed_nodes(const NpuOnnx *onnx, const gchar *const *outputs) {
  gboolean *needed = g_new0(gboolean, onnx->nodes->len + 1);
  g_autoptr(GHashTable) edges = g_hash_table_new(g_str_hash, g_str_equal);
  for (; *outputs; outputs++)
    g_hash_table_add(edges, (gpointer)*outputs);
  /* A subgraph may read any earlier edge without listing it. */
  gboolean keep_the_rest = FALSE;
  for (guint i = onnx->nodes->len; i-- > 0;) {
    const NpuOnnxFileNode *node = onnx->nodes->pdata[i];
    needed[i] = keep_the_rest;
    for (const gchar *const *edge = node->base.outputs; *edge; edge++)
      needed[i] |= **edge && g_hash_table_contains(edges, *edge);
    for (const gchar *const *edge = node->base.inputs; needed[i] && *edge; edge++)
      g_hash_table_add(edges, (gpointer)*edge);
    keep_the_rest |= needed[i] && has_subgraph(node);
  }
  return needed;
}

static void append(GString *out, NpuSpan span) {
  g_string_append_len(out, (const gchar *)span.data, (gssize)span.size);
}

/* An inner tensor is given only its name: the engine infers the rest. */
static void append_output(GString *graph, const NpuOnnx *onnx, const gchar *name) {
  const NpuOnnxEdge *edge = g_hash_table_lookup(onnx->edges, name);
  g_autoptr(GString) value = g_string_new("");
  if (edge && edge->as_output.size) {
    append(value, edge->as_output);
  } else {
    npu_protobuf_write_header(value, VALUE_NAME, strlen(name));
    g_string_append(value, name);
  }
  npu_protobuf_write_header(graph, GRAPH_OUTPUT, value->len);
  g_string_append_len(graph, value->str, (gssize)value->len);
}

GBytes *npu_onnx_wrap_graph(NpuSpan model, GString *graph) {
  g_autoptr(GString) head = g_string_new("");
  for (NpuField field; npu_protobuf_read_field(&model, &field);)
    if (field.number != MODEL_GRAPH)
      append(head, field.whole);
  npu_protobuf_write_header(head, MODEL_GRAPH, graph->len);
  return g_string_free_to_bytes(g_string_prepend_len(graph, head->str, (gssize)head->len));
}

GBytes *npu_onnx_cut(const NpuOnnx *onnx, const gchar *const *outputs) {
  g_autofree gboolean *needed = find_needed_nodes(onnx, outputs);
  GString *out = g_string_sized_new(onnx->model.size);
  NpuSpan rest = onnx->graph;
  NpuField field;
  for (guint node = 0; npu_protobuf_read_field(&rest, &field);)
    if (field.number == GRAPH_NODE ? needed[node++] : field.number != GRAPH_OUTPUT)
      append(out, field.whole);
  for (; *outputs; outputs++)
    append_output(out, onnx, *outputs);
  return npu_onnx_wrap_graph(onnx->model, out);
}
