#include "tools/calibrate/cut.h"

/* How many quantising nodes may stand between two others. */
#define MAX_QUANTISERS 4

static gboolean is(const NpuOnnxNode *node, const gchar *op) {
  return node && node->n_inputs > 0 && g_str_equal(node->op, op);
}

static const NpuOnnxNode *find_writer(const NpuOnnx *onnx, const gchar *edge) {
  const NpuOnnxNode *node = npu_onnx_find_producer(onnx, edge);

  for (guint i = 0; i < MAX_QUANTISERS; i++) {
    if (is(node, "QuantizeLinear") || is(node, "DequantizeLinear"))
      node = npu_onnx_find_producer(onnx, node->inputs[0]);
  }
  return node;
}

gboolean npu_is_probability(const NpuOnnx *onnx, const gchar *edge) {
  return is(find_writer(onnx, edge), "Sigmoid");
}

/* The edges whose values depend on an input's values, and not only on its shape. */
static GHashTable *find_live_edges(const NpuOnnx *onnx, const NpuModel *model) {
  GHashTable *live = g_hash_table_new(g_str_hash, g_str_equal);

  for (guint i = 0; i < npu_model_get_n_tensors(model, NPU_INPUT); i++)
    g_hash_table_add(live, (gpointer)npu_model_get_tensor_name(model, NPU_INPUT, i));
  for (guint i = 0; i < npu_onnx_count_nodes(onnx); i++) {
    const NpuOnnxNode *node = npu_onnx_get_node(onnx, i);
    gboolean is_live = FALSE;

    for (guint j = 0; j < node->n_inputs && !is(node, "Shape"); j++)
      is_live |= *node->inputs[j] && g_hash_table_contains(live, node->inputs[j]);
    for (guint j = 0; is_live && j < node->n_outputs; j++)
      g_hash_table_add(live, (gpointer)node->outputs[j]);
  }
  return live;
}

static gboolean joins_levels(const NpuOnnx *onnx, const NpuOnnxNode *node) {
  for (guint i = 0; i < node->n_inputs; i++) {
    if (!is(find_writer(onnx, node->inputs[i]), "Reshape"))
      return FALSE;
  }
  return is(node, "Concat") && node->n_inputs > 1;
}

static void add_head(GPtrArray *heads, const gchar *edge) {
  if (heads->len <= SIMA_EV_MAX_IO &&
      !g_ptr_array_find_with_equal_func(heads, edge, g_str_equal, NULL))
    g_ptr_array_add(heads, (gpointer)edge);
}

/* Boxes and scores get a scale each, so they are taken before they are joined. */
static void add_level(GPtrArray *heads, const NpuOnnx *onnx, const gchar *edge) {
  const NpuOnnxNode *node = find_writer(onnx, edge);

  if (!is(node, "Concat"))
    add_head(heads, edge);
  for (guint i = 0; is(node, "Concat") && i < node->n_inputs; i++)
    add_head(heads, node->inputs[i]);
}

/* Walks back from @output, first inputs first. FALSE if a way leads to an input of the model. */
static gboolean walk_back(GPtrArray *heads, const NpuOnnx *onnx, GHashTable *unvisited,
                          const gchar *output) {
  g_autoptr(GPtrArray) stack = g_ptr_array_new();

  g_ptr_array_add(stack, (gpointer)output);
  while (stack->len > 0) {
    const gchar *edge = g_ptr_array_steal_index(stack, stack->len - 1);
    const NpuOnnxNode *node = npu_onnx_find_producer(onnx, edge);

    if (!g_hash_table_remove(unvisited, edge))
      continue;
    if (!node)
      return FALSE;

    gboolean found = joins_levels(onnx, node);
    for (guint i = 0; i < node->n_inputs; i++) {
      if (found)
        add_level(heads, onnx, find_writer(onnx, node->inputs[i])->inputs[0]);
      else
        g_ptr_array_add(stack, (gpointer)node->inputs[node->n_inputs - 1 - i]);
    }
  }
  return TRUE;
}

GPtrArray *npu_find_heads(const NpuOnnx *onnx, const NpuModel *model) {
  g_autoptr(GHashTable) unvisited = find_live_edges(onnx, model);
  GPtrArray *heads = g_ptr_array_new();
  gboolean found = TRUE;

  for (guint i = 0; found && i < npu_model_get_n_tensors(model, NPU_OUTPUT); i++) {
    const gchar *name = npu_model_get_tensor_name(model, NPU_OUTPUT, i);

    if (npu_model_get_tensor(model, NPU_OUTPUT, i)->logical.rank == 4)
      add_head(heads, name);
    else
      found = walk_back(heads, onnx, unvisited, name);
  }
  if (!found || heads->len > SIMA_EV_MAX_IO)
    g_ptr_array_set_size(heads, 0);
  return heads;
}
