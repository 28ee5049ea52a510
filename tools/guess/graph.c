/* What an ONNX graph's first and last operators show. */
#include "tools/guess/draft.h"

#include <math.h>

/* How far a walk along the graph goes. */
#define MAX_STEPS 24

static gboolean is_one_of(const NpuOnnxNode *node, const gchar *const *operators) {
  return node && node->n_inputs > 0 && node->n_outputs > 0 && g_strv_contains(operators, node->op);
}

#define IS(node, ...) is_one_of((node), (const gchar *const[]){__VA_ARGS__, NULL})

static gboolean keeps_values(const NpuOnnxNode *node) {
  return IS(node, "Identity", "Cast", "QuantizeLinear", "DequantizeLinear");
}

static const NpuOnnxNode *get_first(const NpuDraft *self) {
  return self->onnx ? npu_onnx_find_consumer(self->onnx, npu_model_get_tensor_name(
                                                             self->model, NPU_INPUT, self->picture))
                    : NULL;
}

static const NpuOnnxNode *get_last(const NpuDraft *self) {
  const gchar *name = npu_model_get_tensor_name(self->model, NPU_OUTPUT, 0);

  return self->onnx && name ? npu_onnx_find_producer(self->onnx, name) : NULL;
}

static const NpuOnnxNode *skip_forward(const NpuDraft *self, const NpuOnnxNode *node) {
  for (guint i = 0; i < MAX_STEPS && (keeps_values(node) || IS(node, "Transpose")); i++)
    node = npu_onnx_find_consumer(self->onnx, node->outputs[0]);
  return node;
}

/* Past what only rearranges the picture. */
static const NpuOnnxNode *get_first_to_compute(const NpuDraft *self) {
  const NpuOnnxNode *node = skip_forward(self, get_first(self));

  for (guint i = 0; i < MAX_STEPS && IS(node, "Slice", "Split", "Concat", "Pad", "SpaceToDepth");
       i++)
    node = skip_forward(self, npu_onnx_find_consumer(self->onnx, node->outputs[0]));
  return node;
}

const gchar *npu_draft_get_first_operator(const NpuDraft *self) {
  const NpuOnnxNode *node = skip_forward(self, get_first(self));

  return node ? node->op : "";
}

const gchar *npu_draft_get_last_operator(const NpuDraft *self) {
  const NpuOnnxNode *node = get_last(self);

  for (guint i = 0; i < MAX_STEPS && keeps_values(node); i++)
    node = npu_onnx_find_producer(self->onnx, node->inputs[0]);
  return node ? node->op : "";
}

static const NpuOnnxNode *get_source(const NpuDraft *self, const NpuOnnxNode *node, guint index) {
  node = npu_onnx_find_producer(self->onnx, node->inputs[index]);
  for (guint i = 0; i < MAX_STEPS && keeps_values(node); i++)
    node = npu_onnx_find_producer(self->onnx, node->inputs[0]);
  return node;
}

/* Follows the boxes back to where the scores join them. YOLOv8 joins only classes, and YOLOX
 * also an objectness. */
const gchar *npu_draft_recognise_yolo(const NpuDraft *self) {
  const NpuOnnxNode *node = get_last(self);

  for (guint i = 0; i < MAX_STEPS && node && node->n_inputs > 0 && !IS(node, "Conv"); i++) {
    if (IS(node, "Concat") && IS(get_source(self, node, node->n_inputs - 1), "Sigmoid")) {
      if (node->n_inputs == 2)
        return "yolov8";
      return node->n_inputs == 3 && IS(get_source(self, node, 1), "Sigmoid") ? "yolox" : NULL;
    }
    node = get_source(self, node, 0);
  }
  return NULL;
}

gboolean npu_draft_gives_class_ids(const NpuDraft *self) {
  for (guint i = 0; self->onnx && i < npu_model_get_n_tensors(self->model, NPU_OUTPUT); i++) {
    const NpuOnnxNode *node =
        npu_onnx_find_producer(self->onnx, npu_model_get_tensor_name(self->model, NPU_OUTPUT, i));

    for (guint step = 0; step < MAX_STEPS && (keeps_values(node) || IS(node, "Concat", "Transpose",
                                                                       "Reshape", "Unsqueeze"));
         step++)
      node = get_source(self, node, IS(node, "Concat") ? node->n_inputs - 1 : 0);
    if (IS(node, "ArgMax"))
      return TRUE;
  }
  return FALSE;
}

gboolean npu_draft_ends_by_enlarging(const NpuDraft *self) {
  const NpuOnnxNode *node = get_last(self);

  for (guint i = 0; i < MAX_STEPS && (keeps_values(node) || IS(node, "Sigmoid", "Add")); i++)
    node = get_source(self, node, 0);
  return IS(node, "ConvTranspose");
}

gboolean npu_draft_ends_by_measuring(const NpuDraft *self) {
  const NpuOnnxNode *node = get_last(self);

  for (guint i = 0;
       i < MAX_STEPS && (keeps_values(node) || IS(node, "Add", "Sub", "Concat", "Reshape",
                                                  "Flatten", "Squeeze", "Unsqueeze", "Transpose"));
       i++)
    node = get_source(self, node, 0);
  return IS(node, "Mul", "Div", "ReduceSum", "Tanh", "Atan", "Asin", "Exp");
}

guint npu_draft_count_last_channels(const NpuDraft *self) {
  const NpuOnnxNode *node = get_last(self), *source;
  g_autoptr(GArray) bias = NULL;

  for (guint i = 0; i < MAX_STEPS && node && node->n_inputs > 0 && !IS(node, "Conv"); i++)
    node = npu_onnx_find_producer(self->onnx, node->inputs[0]);
  if (!IS(node, "Conv") || node->n_inputs < 3)
    return 0;
  source = npu_onnx_find_producer(self->onnx, node->inputs[2]);
  bias = npu_onnx_read_constant(self->onnx,
                                (keeps_values(source) ? source->inputs[0] : node->inputs[2]));
  return bias ? bias->len : 0;
}

/* The constant that is @node's input @index, or NULL. */
static GArray *read_input(const NpuDraft *self, const NpuOnnxNode *node, guint index) {
  return index < node->n_inputs ? npu_onnx_read_constant(self->onnx, node->inputs[index]) : NULL;
}

static gboolean reverses_channels(const NpuDraft *self) {
  const NpuOnnxNode *split = skip_forward(self, get_first(self));
  const NpuOnnxNode *join = IS(split, "Split") && split->n_outputs == 3
                                ? npu_onnx_find_consumer(self->onnx, split->outputs[0])
                                : NULL;

  return IS(join, "Concat") && join->n_inputs == 3 &&
         g_str_equal(join->inputs[0], split->outputs[2]) &&
         g_str_equal(join->inputs[2], split->outputs[0]);
}

static void read_quantiser(const NpuDraft *self, NpuStart *start) {
  const NpuOnnxNode *node = get_first(self);

  if (IS(node, "Transpose"))
    node = npu_onnx_find_consumer(self->onnx, node->outputs[0]);
  if (!IS(node, "QuantizeLinear"))
    return;

  g_autoptr(GArray) scales = read_input(self, node, 1);
  g_autoptr(GArray) zeros = read_input(self, node, 2);
  start->scale = scales ? g_array_index(scales, gdouble, 0) : 0;
  start->zero = zeros ? g_array_index(zeros, gdouble, 0) : 0;
}

/* Scales the weights, and gives the biases, that make the convolution's results standard. */
static GArray *fold(const NpuDraft *self, const NpuOnnxNode *norm, GArray *weights,
                    const GArray *biases) {
  g_autoptr(GArray) means = read_input(self, norm, 3);
  g_autoptr(GArray) variances = read_input(self, norm, 4);

  if (!means || !variances || means->len != variances->len || weights->len % means->len ||
      (biases && biases->len != means->len))
    return NULL;
  for (guint i = 0, size = weights->len / means->len; i < means->len; i++) {
    gdouble scale = 1 / sqrt(g_array_index(variances, gdouble, i) + 1e-5);
    gdouble *mean = &g_array_index(means, gdouble, i);

    *mean = ((biases ? g_array_index(biases, gdouble, i) : 0) - *mean) * scale;
    for (guint j = 0; j < size; j++)
      g_array_index(weights, gdouble, i * size + j) *= scale;
  }
  return g_steal_pointer(&means);
}

static void read_convolution(const NpuDraft *self, const NpuOnnxNode *node, NpuStart *start) {
  const NpuOnnxNode *next = npu_onnx_find_consumer(self->onnx, node->outputs[0]);
  g_autoptr(GArray) biases = read_input(self, node, 2);

  start->weights = read_input(self, node, 1);
  if (start->weights && IS(next, "BatchNormalization"))
    start->biases = fold(self, next, start->weights, biases);
  else if (IS(next, "Relu", "LeakyRelu", "PRelu", "Clip", "Sigmoid", "HardSwish", "HardSigmoid"))
    start->biases = g_steal_pointer(&biases);
}

NpuStart npu_draft_read_onnx_start(const NpuDraft *self) {
  const NpuOnnxNode *node = get_first_to_compute(self);
  NpuStart start = {node ? node->op : "", .reverses = reverses_channels(self)};

  read_quantiser(self, &start);
  if (IS(node, "Conv"))
    read_convolution(self, node, &start);
  if (IS(node, "Sub", "Add", "Mul", "Div"))
    start.weights = read_input(self, node, 1);
  if (!start.weights && IS(node, "Add", "Mul"))
    start.weights = read_input(self, node, 0);
  return start;
}
