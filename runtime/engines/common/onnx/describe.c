#include <math.h>

#include "common/makers.h"
#include "common/onnx/file.h"

/* How many nodes are passed in search of a convolution or a scale. */
#define MAX_STEPS 32

static const gchar *const channels_first_ops[] = {
    "Conv",        "ConvTranspose",     "ConvInteger",        "QLinearConv", "MaxPool",
    "AveragePool", "GlobalAveragePool", "BatchNormalization", NULL};
static const gchar *const order_keeping_ops[] = {"Identity",
                                                 "Cast",
                                                 "Add",
                                                 "Sub",
                                                 "Mul",
                                                 "Div",
                                                 "Concat",
                                                 "Slice",
                                                 "Split",
                                                 "Pad",
                                                 "Resize",
                                                 "Clip",
                                                 "Exp",
                                                 "Relu",
                                                 "LeakyRelu",
                                                 "PRelu",
                                                 "Sigmoid",
                                                 "HardSigmoid",
                                                 "HardSwish",
                                                 "Tanh",
                                                 "Softmax",
                                                 "QuantizeLinear",
                                                 "DequantizeLinear",
                                                 "DynamicQuantizeLinear",
                                                 NULL};
static const gchar *const value_keeping_ops[] = {"Identity", "Transpose", "Reshape", "Flatten",
                                                 "Squeeze",  "Unsqueeze", NULL};

/* The next node from @edge, going into the graph from an input or from an output. */
static const NpuOnnxNode *step(const NpuOnnx *onnx, const gchar *edge, NpuDirection from) {
  const NpuOnnxNode *node =
      from == NPU_INPUT ? npu_onnx_find_consumer(onnx, edge) : npu_onnx_find_producer(onnx, edge);
  return node && node->n_inputs && node->n_outputs ? node : NULL;
}

static const gchar *far_edge(const NpuOnnxNode *node, NpuDirection from) {
  return from == NPU_INPUT ? node->outputs[0] : node->inputs[0];
}

static gboolean swaps_channels(const NpuOnnxNode *node, NpuDirection from) {
  static const gint64 orders[][4] = {[NPU_INPUT] = {0, 3, 1, 2}, [NPU_OUTPUT] = {0, 2, 3, 1}};
  gint64 order[5];
  return g_str_equal(node->op, "Transpose") && npu_onnx_read_ints(node, "perm", order, 5) == 4 &&
         memcmp(order, orders[from], sizeof orders[from]) == 0;
}

/* Names the axes that the tensor has if its rank is 4. */
static void trace_axes(const NpuOnnx *onnx, const gchar *edge, NpuDirection from, guint8 *axes) {
  static const guint8 nchw[] = {SIMA_EV_AXIS_N, SIMA_EV_AXIS_C, SIMA_EV_AXIS_H, SIMA_EV_AXIS_W};
  static const guint8 nhwc[] = {SIMA_EV_AXIS_N, SIMA_EV_AXIS_H, SIMA_EV_AXIS_W, SIMA_EV_AXIS_C};
  gboolean swapped = FALSE;
  const NpuOnnxNode *node;
  for (guint i = 0; i < MAX_STEPS && (node = step(onnx, edge, from)); i++) {
    if (g_strv_contains(channels_first_ops, node->op)) {
      memcpy(axes, swapped ? nhwc : nchw, sizeof nchw);
      return;
    }
    if (!swapped && swaps_channels(node, from))
      swapped = TRUE;
    else if (!g_strv_contains(order_keeping_ops, node->op))
      return;
    edge = far_edge(node, from);
  }
}

/* Which of @node's inputs is the scale of the tensor at our end of it; the zero point follows. */
static guint find_scale(const NpuOnnxNode *node, const gchar *edge, NpuDirection from) {
  gboolean has_two_factors =
      g_str_equal(node->op, "QLinearConv") || g_str_equal(node->op, "QLinearMatMul");
  if (from == NPU_OUTPUT)
    return has_two_factors ? 6 : g_str_equal(node->op, "QuantizeLinear");
  return g_str_equal(node->inputs[0], edge) &&
         (has_two_factors || g_str_equal(node->op, "DequantizeLinear"));
}

/* Per-axis arrays are added to @owner, which is NULL where the axes may have moved. */
static void read_quant(const NpuOnnx *onnx, const NpuOnnxNode *node, guint at,
                       sima_ev_tensor_desc *desc, GPtrArray *owner) {
  g_autoptr(GArray) scales = npu_onnx_read_constant(onnx, node->inputs[at]);
  gboolean has_zeros = at + 1 < node->n_inputs && *node->inputs[at + 1];
  g_autoptr(GArray) zeros = has_zeros ? npu_onnx_read_constant(onnx, node->inputs[at + 1]) : NULL;
  if (!scales || (has_zeros && (!zeros || zeros->len != scales->len)))
    return;
  g_autofree gfloat *scale = g_new0(gfloat, scales->len);
  g_autofree gint32 *zero = g_new0(gint32, scales->len);
  for (guint i = 0; i < scales->len; i++) {
    gdouble zero_point = zeros ? g_array_index(zeros, gdouble, i) : 0;
    scale[i] = (gfloat)g_array_index(scales, gdouble, i);
    if (!isnormal(scale[i]) || scale[i] < 0 || !(fabs(zero_point) <= G_MAXINT32))
      return;
    zero[i] = (gint32)zero_point;
  }
  if (scales->len == 1) {
    desc->quant = (sima_ev_quant_desc){SIMA_EV_QUANT_PER_TENSOR_AFFINE, 0, scale[0], zero[0]};
    return;
  }
  gint64 axis = 1;
  npu_onnx_read_ints(node, "axis", &axis, 1);
  axis += axis < 0 ? desc->logical.rank : 0;
  if (!owner || axis < 0 || axis >= desc->logical.rank || desc->logical.sizes[axis] != scales->len)
    return;
  desc->quant = (sima_ev_quant_desc){SIMA_EV_QUANT_PER_AXIS_AFFINE, (guint32)axis,
                                     .scale_addr = (guintptr)scale,
                                     .zero_point_addr = (guintptr)zero, .param_count = scales->len};
  g_ptr_array_add(owner, g_steal_pointer(&scale));
  g_ptr_array_add(owner, g_steal_pointer(&zero));
}

static void trace_quant(const NpuOnnx *onnx, const gchar *edge, NpuDirection from,
                        sima_ev_tensor_desc *desc, GPtrArray *owner) {
  const NpuOnnxNode *node;
  for (guint i = 0; i < MAX_STEPS && (node = step(onnx, edge, from)); i++) {
    guint at = find_scale(node, edge, from);
    if (at > 0 && at < node->n_inputs)
      read_quant(onnx, node, at, desc, i == 0 ? owner : NULL);
    if (!g_strv_contains(value_keeping_ops, node->op) ||
        (from == NPU_INPUT && !g_str_equal(node->inputs[0], edge)))
      return;
    edge = far_edge(node, from);
  }
}

/* Some exporters call every free axis "?" or "None". */
static const gchar *read_axis_name(const NpuOnnx *onnx, NpuSpan dim) {
  const gchar *name = npu_onnx_text(onnx, dim, DIM_NAME);
  return g_ascii_isalpha(*name) && !g_str_equal(name, "None") ? name : NULL;
}

static gboolean read_shape(const NpuOnnx *onnx, NpuSpan shape, NpuEngineTensor *tensor,
                           GError **error) {
  gint64 sizes[SIMA_EV_MAX_RANK];
  guint rank = 0;
  for (NpuField dim, size; npu_protobuf_read_field(&shape, &dim);) {
    if (dim.number != SHAPE_DIM || rank++ >= SIMA_EV_MAX_RANK)
      continue;
    npu_protobuf_find(dim.bytes, DIM_VALUE, &size);
    sizes[rank - 1] = (gint64)size.value > 0 ? (gint64)size.value : NPU_FREE_SIZE;
    tensor->axis_names[rank - 1] = read_axis_name(onnx, dim.bytes);
  }
  if (rank != 4)
    memset(tensor->desc.logical.axis_semantics, 0, SIMA_EV_MAX_RANK);
  return npu_tensor_set_shape(&tensor->desc, rank, sizes, error);
}

/* @value is a ValueInfoProto; it is empty for an inner tensor. */
static gboolean read_type(const NpuOnnx *onnx, NpuSpan value, NpuDirection direction,
                          NpuEngineTensor *tensor, GError **error) {
  NpuField type, dense, element, shape;
  gboolean typed = npu_protobuf_find(value, VALUE_TYPE, &type);
  if (!npu_protobuf_find(type.bytes, TYPE_TENSOR, &dense) && (typed || direction == NPU_INPUT))
    return npu_fail(error, NPU_ERROR_UNSUPPORTED, "it is not a tensor");
  npu_protobuf_find(dense.bytes, TENSOR_TYPE_ELEMENT, &element);
  tensor->desc.dtype = npu_dtype_from_onnx(element.value);
  if (typed && tensor->desc.dtype == SIMA_EV_DTYPE_INVALID)
    return npu_fail(error, NPU_ERROR_UNSUPPORTED,
                    "ONNX's element type %" G_GUINT64_FORMAT " is not supported", element.value);
  if (npu_protobuf_find(dense.bytes, TENSOR_TYPE_SHAPE, &shape))
    return read_shape(onnx, shape.bytes, tensor, error);
  if (direction == NPU_INPUT)
    return npu_fail(error, NPU_ERROR_UNSUPPORTED,
                    "the file gives it no shape\nhint: export the model with its inputs' shapes");
  tensor->any_shape = TRUE;
  tensor->desc.storage.addr_space = SIMA_EV_ADDR_HOST;
  tensor->desc.logical.rank = 1;
  tensor->desc.logical.sizes[0] = NPU_FREE_SIZE;
  tensor->desc.physical.strided = tensor->desc.logical;
  return TRUE;
}

/* NonZero is not among these, since old exporters count with it. */
static gboolean selects_rows(const NpuOnnx *onnx) {
  for (guint i = 0; i < onnx->nodes->len; i++) {
    const NpuOnnxNode *node = onnx->nodes->pdata[i];
    if (g_str_equal(node->op, "NonMaxSuppression") || g_str_equal(node->op, "Compress"))
      return TRUE;
  }
  return FALSE;
}

static gboolean add_tensor(const NpuOnnx *onnx, const gchar *name, NpuSpan value,
                           NpuDirection direction, NpuModelInfo *info, GError **error) {
  if (npu_model_info_get_n_tensors(info, direction) == NPU_MAX_MODEL_TENSORS)
    return npu_fail(error, NPU_ERROR_LIMIT, "the model is over the limit of %d %ss",
                    NPU_MAX_MODEL_TENSORS, npu_maker_name_side(direction));
  NpuEngineTensor tensor = {name};
  trace_axes(onnx, name, direction, tensor.desc.logical.axis_semantics);
  if (!read_type(onnx, value, direction, &tensor, error)) {
    g_prefix_error(error, "%s \"%s\": ", npu_maker_name_side(direction), name);
    return FALSE;
  }
  if (direction == NPU_OUTPUT && tensor.desc.storage.nbytes == 0 && selects_rows(onnx))
    tensor.flags |= NPU_TENSOR_VARIES;
  g_autoptr(GPtrArray) owner = g_ptr_array_new_with_free_func(g_free);
  if (!npu_dtype_is_float(tensor.desc.dtype))
    trace_quant(onnx, name, direction, &tensor.desc, owner);
  npu_model_info_add_tensor(info, direction, &tensor);
  return TRUE;
}

/* A value may be long, such as a thousand labels. */
static void add_metadata(const NpuOnnx *onnx, NpuModelInfo *info) {
  NpuSpan rest = onnx->model;
  for (NpuField entry, value; npu_protobuf_read_field(&rest, &entry);) {
    if (entry.number != MODEL_METADATA)
      continue;
    npu_protobuf_find(entry.bytes, ENTRY_VALUE, &value);
    g_autofree gchar *text = g_strndup((const gchar *)value.bytes.data, value.bytes.size);
    npu_model_info_add_metadata(info, npu_onnx_text(onnx, entry.bytes, ENTRY_KEY),
                                text ? text : "");
  }
}

gboolean npu_onnx_describe(const NpuOnnx *onnx, const gchar *const *outputs, NpuModelInfo *info,
                           GError **error) {
  npu_model_info_add_metadata(info, "graph-name", npu_onnx_text(onnx, onnx->graph, GRAPH_NAME));
  add_metadata(onnx, info);
  NpuSpan rest = onnx->graph;
  for (NpuField field; npu_protobuf_read_field(&rest, &field);) {
    if (field.number != GRAPH_INPUT && (field.number != GRAPH_OUTPUT || outputs))
      continue;
    NpuDirection direction = field.number == GRAPH_INPUT ? NPU_INPUT : NPU_OUTPUT;
    const gchar *name = npu_onnx_text(onnx, field.bytes, VALUE_NAME);
    const NpuOnnxEdge *edge = g_hash_table_lookup(onnx->edges, name);
    /* Old files list their weights among the inputs. */
    if (direction == NPU_INPUT && edge && edge->initializer.size)
      continue;
    if (!add_tensor(onnx, name, field.bytes, direction, info, error))
      return FALSE;
  }
  for (; outputs && *outputs; outputs++) {
    const NpuOnnxEdge *edge = g_hash_table_lookup(onnx->edges, *outputs);
    if (!edge || (!edge->producer && !edge->as_output.size))
      return npu_fail(error, NPU_ERROR_INVALID, "the model has no output or inner tensor \"%s\"",
                      *outputs);
    if (!add_tensor(onnx, *outputs, edge->as_output, NPU_OUTPUT, info, error))
      return FALSE;
  }
  return TRUE;
}

gboolean npu_onnx_describe_file(const gchar *path, const gchar *const *outputs, NpuModelInfo *info,
                                GError **error) {
  g_autoptr(NpuOnnx) onnx = npu_onnx_open(path, error);
  return onnx && npu_onnx_describe(onnx, outputs, info, error);
}
