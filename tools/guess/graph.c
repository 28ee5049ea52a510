/* What the input's quantisation and the graph's first and last operators show. */
#include "tools/guess/draft.h"

#include <math.h>
#include <npu/engine.h>

#include "tools/guess/weights.h"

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

/* The first value of the constant that is @node's input @index, or NaN. */
static gdouble read_operand(const NpuDraft *self, const NpuOnnxNode *node, guint index) {
  g_autoptr(GArray) values =
      index < node->n_inputs ? npu_onnx_read_constant(self->onnx, node->inputs[index]) : NULL;

  return values && values->len > 0 && values->len <= 3 ? g_array_index(values, gdouble, 0) : NAN;
}

static void set_levels(NpuDraft *self, NpuLevelsKind kind, const gchar *why) {
  npu_levels_apply(npu_levels_get(kind), &self->preprocess);
  self->why_levels = why;
}

/* A graph that starts with arithmetic normalises by itself, and the size of its first constant
 * shows whether it expects bytes. */
static gboolean read_arithmetic(NpuDraft *self) {
  const NpuOnnxNode *node = get_first_to_compute(self);
  gdouble value;

  if (!IS(node, "Sub", "Add", "Mul", "Div"))
    return FALSE;
  value = fabs(read_operand(self, node, 1));
  if (isnan(value) && IS(node, "Add", "Mul"))
    value = fabs(read_operand(self, node, 0));
  if (!(value > 0) || value == 1)
    return FALSE;
  set_levels(self, (IS(node, "Mul") ? 1 / value : value) > 16 ? NPU_LEVELS_BYTES : NPU_LEVELS_UNIT,
             npu_draft_printf(self, NPU_GUESS "the graph normalises by itself, with %s", node->op));
  return TRUE;
}

/* A graph that reverses the channels takes OpenCV's order, for a network that takes RGB. */
static void read_channel_order(NpuDraft *self) {
  const NpuOnnxNode *split = skip_forward(self, get_first(self));
  const NpuOnnxNode *join = IS(split, "Split") && split->n_outputs == 3
                                ? npu_onnx_find_consumer(self->onnx, split->outputs[0])
                                : NULL;

  if (IS(join, "Concat") && join->n_inputs == 3 &&
      g_str_equal(join->inputs[0], split->outputs[2]) &&
      g_str_equal(join->inputs[2], split->outputs[0])) {
    self->preprocess.color = NPU_COLOR_BGR;
    self->why_color = NPU_GUESS "the graph reverses the channels";
  }
}

/* The weights overrule a family's habit only where the two are a hundredfold apart. */
static void read_weights(NpuDraft *self) {
  static const gchar why[] = NPU_GUESS "by the first convolution's weights";
  SimaPluginProcessCvuStagePayload *payload = &self->preprocess;
  NpuPixels pixels = npu_weights_study(self->onnx, get_first_to_compute(self));
  gboolean large = (payload->range[1] - payload->range[0]) / payload->std[0] > 16;
  gboolean open = self->usual->varies || !self->type;
  gboolean recolour =
      payload->color != NPU_COLOR_GRAY && g_str_has_prefix(self->why_color, NPU_GUESS);

  if ((pixels == NPU_PIXELS_BYTES || pixels == NPU_PIXELS_LARGE) && !large) {
    gboolean whole =
        g_strcmp0(self->type, "classification") == 0 || g_strcmp0(self->type, "embedding") == 0;

    if (open && recolour) {
      payload->color = NPU_COLOR_BGR;
      self->why_color = NPU_GUESS "usual for a model that takes bytes";
    }
    set_levels(self, pixels == NPU_PIXELS_LARGE && whole ? NPU_LEVELS_CAFFE : NPU_LEVELS_BYTES,
               why);
  } else if (pixels >= NPU_PIXELS_CENTRED && g_strcmp0(self->type, "yolox") == 0) {
    /* As its first release was trained. */
    if (recolour)
      payload->color = NPU_COLOR_RGB;
    set_levels(self, NPU_LEVELS_IMAGENET, why);
  } else if (pixels == NPU_PIXELS_CENTRED && self->usual->tensorflow) {
    set_levels(self, NPU_LEVELS_SIGNED, why);
  }
}

/* Calibration leaves 256 steps over the values that the model was given. */
static gboolean match_span(NpuDraft *self, gdouble low, gdouble high) {
  const NpuLevelsKind kinds[] = {self->usual->levels, NPU_LEVELS_UNIT,     NPU_LEVELS_BYTES,
                                 NPU_LEVELS_SIGNED,   NPU_LEVELS_IMAGENET, NPU_LEVELS_CAFFE};

  for (guint i = 0; i < G_N_ELEMENTS(kinds); i++) {
    const NpuLevels *levels = npu_levels_get(kinds[i]);
    gdouble least = INFINITY, most = -INFINITY;

    for (guint c = 0; c < 3; c++) {
      least = MIN(least, (levels->range[0] - levels->mean[c]) / levels->std[c]);
      most = MAX(most, (levels->range[1] - levels->mean[c]) / levels->std[c]);
    }
    /* Symmetric quantisation reaches as far below zero as above. */
    gdouble slack = 0.03 * (most - least);
    if (fabs(high - most) < slack && (fabs(low - least) < slack || fabs(low + most) < slack)) {
      set_levels(self, kinds[i], NPU_GUESS "it fits the input's quantisation");
      return TRUE;
    }
  }
  return FALSE;
}

static void read_bytes(NpuDraft *self, const sima_ev_tensor_desc *desc) {
  gboolean scaled = desc->quant.scheme == SIMA_EV_QUANT_PER_TENSOR_AFFINE;
  gfloat scale = scaled ? desc->quant.scale : 1;
  gint least =
      (desc->dtype == SIMA_EV_DTYPE_INT8 ? -128 : 0) - (scaled ? desc->quant.zero_point : 0);
  gfloat low = (gfloat)least * scale, high = (gfloat)(least + 255) * scale;

  /* From -1 to 1 is how TensorFlow labels plain bytes, which rounding would move by one. */
  if (scaled && (fabsf(low + 1) > 0.02f || fabsf(high - 1) > 0.02f) && match_span(self, low, high))
    return;
  set_levels(self, NPU_LEVELS_BYTES, NPU_GUESS "an 8-bit input takes the pixels' own bytes");
  self->preprocess.range[0] = low;
  self->preprocess.range[1] = high;
}

static void read_quantiser(NpuDraft *self) {
  const NpuOnnxNode *node = get_first(self);

  if (IS(node, "Transpose"))
    node = npu_onnx_find_consumer(self->onnx, node->outputs[0]);
  if (!IS(node, "QuantizeLinear"))
    return;

  /* The zero point may be of either 8-bit type. */
  gdouble scale = read_operand(self, node, 1), zero = read_operand(self, node, 2);
  zero = isnan(zero) ? 0 : zero;
  if (zero < 0 || !match_span(self, -zero * scale, (255 - zero) * scale))
    match_span(self, (-128 - zero) * scale, (127 - zero) * scale);
}

void npu_draft_read_levels(NpuDraft *self) {
  const sima_ev_tensor_desc *desc = npu_model_get_tensor(self->model, NPU_INPUT, self->picture);

  if (g_str_has_prefix(self->why_color, NPU_GUESS))
    read_channel_order(self);
  if (npu_model_info_get_tensor(npu_model_get_info(self->model), NPU_INPUT, self->picture)->flags &
      NPU_TENSOR_RAW_PIXELS)
    set_levels(self, NPU_LEVELS_BYTES, "the normalisation is compiled into the model");
  else if (desc->dtype == SIMA_EV_DTYPE_UINT8 || desc->dtype == SIMA_EV_DTYPE_INT8)
    read_bytes(self, desc);
  else if (desc->dtype == SIMA_EV_DTYPE_INT32)
    set_levels(self, NPU_LEVELS_BYTES, NPU_GUESS "an integer input takes the pixels' own values");
  else if (!read_arithmetic(self) && g_str_has_prefix(self->why_levels, NPU_GUESS)) {
    read_weights(self);
    read_quantiser(self);
  }
}
