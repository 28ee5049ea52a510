#include "tools/guess/levels.h"

#include <math.h>
#include <npu/engine.h>

#include "tools/guess/weights.h"

static void set_levels(NpuDraft *self, NpuLevelsKind kind, const gchar *why) {
  npu_levels_apply(npu_levels_get(kind), &self->preprocess);
  self->why_levels = why;
}

/* A graph that starts with arithmetic normalises by itself, and the size of its first constant
 * shows whether it expects bytes. */
static gboolean read_arithmetic(NpuDraft *self) {
  const NpuStart *start = &self->start;
  gboolean few = start->weights && start->weights->len <= 3 && !g_str_equal(start->op, "Conv");
  gdouble value = few ? fabs(g_array_index(start->weights, gdouble, 0)) : 0;

  if (!(value > 0) || value == 1)
    return FALSE;
  set_levels(
      self,
      (g_str_equal(start->op, "Mul") ? 1 / value : value) > 16 ? NPU_LEVELS_BYTES : NPU_LEVELS_UNIT,
      npu_draft_printf(self, NPU_GUESS "the graph normalises by itself, with %s", start->op));
  return TRUE;
}

static void guess_color(NpuDraft *self, NpuColor color, const gchar *why) {
  if (self->preprocess.color == NPU_COLOR_GRAY || !g_str_has_prefix(self->why_color, NPU_GUESS))
    return;
  self->preprocess.color = color;
  self->why_color = why;
}

/* The weights overrule the habit of one maker only where the two are a hundredfold apart. */
static void read_weights(NpuDraft *self) {
  static const gchar why[] = NPU_GUESS "by the first convolution's weights";
  const SimaPluginProcessCvuStagePayload *payload = &self->preprocess;
  NpuPixels pixels = npu_weights_study(&self->start);
  gboolean large = (payload->range[1] - payload->range[0]) / payload->std[0] > 16;
  gboolean open = self->usual->varies || !self->type;
  gint64 width = npu_usual_get_width(npu_model_get_tensor(self->model, NPU_OUTPUT, 0));
  gboolean imagenet = width == 1000 || width == 1001; /* whose habits are well kept */

  if ((pixels == NPU_PIXELS_BYTES || pixels == NPU_PIXELS_LARGE) && !large) {
    gboolean caffe = pixels == NPU_PIXELS_LARGE && (g_strcmp0(self->type, "classification") == 0 ||
                                                    g_strcmp0(self->type, "embedding") == 0);

    if (caffe || (open && self->onnx))
      guess_color(self, NPU_COLOR_BGR, NPU_GUESS "usual for a model that takes bytes");
    set_levels(self, caffe ? NPU_LEVELS_CAFFE : NPU_LEVELS_BYTES, why);
  } else if (pixels >= NPU_PIXELS_FRACTIONS && g_strcmp0(self->type, "yolox") == 0) {
    guess_color(self, NPU_COLOR_RGB, NPU_GUESS "as the first YOLOX was trained");
    set_levels(self, NPU_LEVELS_IMAGENET, why);
  } else if (pixels == NPU_PIXELS_FRACTIONS && open && !large && !imagenet) {
    set_levels(self, NPU_LEVELS_UNIT, why);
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

/* The zero point may be of either 8-bit type. */
static void read_quantiser(NpuDraft *self) {
  gdouble scale = self->start.scale, zero = self->start.zero;

  if (scale > 0 && (zero < 0 || !match_span(self, -zero * scale, (255 - zero) * scale)))
    match_span(self, (-128 - zero) * scale, (127 - zero) * scale);
}

void npu_draft_read_levels(NpuDraft *self) {
  const sima_ev_tensor_desc *desc = npu_model_get_tensor(self->model, NPU_INPUT, self->picture);

  /* Such a graph takes OpenCV's order, for a network that takes RGB. */
  if (self->start.reverses)
    guess_color(self, NPU_COLOR_BGR, NPU_GUESS "the graph reverses the channels");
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
