#include "manifest/read/picture.h"

#include "manifest/read/region.h"
#include "manifest/yaml/text.h"
#include "runtime/tensor/tensor.h"

#include <math.h>

/* A picture of fewer levels than this has been lost. */
#define FEWEST_LEVELS 16

void npu_picture_read(const NpuNode *node, SimaPluginProcessCvuStagePayload *payload) {
  npu_fields_init(npu_cvu_fields, payload);
  npu_read_fields(node, npu_cvu_fields, payload);
  npu_region_read(npu_node_get(node, "region"), &payload->region);
  if (payload->range[0] == payload->range[1]) {
    npu_node_fail(npu_node_get(node, "range"),
                  "maps every pixel to one value\nhint: the usual ranges are [0, 1] and [0, 255]");
    payload->range[1] += 1 + fabsf(payload->range[1]);
  }
  if (payload->crop_fraction != 0 && payload->resize != NPU_RESIZE_CROP &&
      payload->resize != NPU_RESIZE_STRETCH) {
    npu_node_fail(npu_node_get(node, "crop-fraction"),
                  "cuts the picture's edges off, which \"resize: %s\" never does\n"
                  "hint: use \"resize: crop\", or remove this key",
                  npu_field_find(npu_cvu_fields, "resize")->names[payload->resize]);
    payload->crop_fraction = 0;
  }
  if (payload->std[0] == 0 || payload->std[1] == 0 || payload->std[2] == 0) {
    npu_node_fail(npu_node_get(node, "std"),
                  "is a divisor, so cannot hold 0\nhint: 1 changes nothing");
    payload->std[0] = payload->std[1] = payload->std[2] = 1;
  }
}

static gboolean is_channels(gint64 size) {
  return size == 1 || size == 3;
}

gboolean npu_picture_name_axes(sima_ev_strided_desc *shape) {
  if (!npu_shape_is_named(shape) && (shape->rank == 3 || shape->rank == 4)) {
    guint skip = 4 - shape->rank;
    gint64 first = shape->sizes[1 - skip];
    gint64 last = shape->sizes[3 - skip];

    if (is_channels(first) && !(first == 1 && last == 3))
      npu_shape_name(shape, &"NCHW"[skip]);
    else if (is_channels(last))
      npu_shape_name(shape, &"NHWC"[skip]);
  }
  return npu_shape_get(shape, SIMA_EV_AXIS_H) != 0 && npu_shape_get(shape, SIMA_EV_AXIS_W) != 0;
}

static gboolean fit_color(NpuReader *reader, const gchar *id, const NpuNode *node,
                          const gchar *name, const sima_ev_tensor_desc *desc,
                          SimaPluginProcessCvuStagePayload *payload) {
  const NpuNode *color = npu_node_get(node, "color");
  gint64 channels = MAX(npu_shape_get(&desc->logical, SIMA_EV_AXIS_C), 1);

  if (!color && channels == 1) {
    payload->color = NPU_COLOR_GRAY;
    npu_builder_note(reader->builder, id, "the input has one channel, so color is gray");
  }
  if (!color || !color->text || !is_channels(channels) ||
      (channels == 1) == (payload->color == NPU_COLOR_GRAY))
    return TRUE;
  return npu_node_fail(color, "is %s, but input \"%s\" %s has %s\nhint: use %s", color->text, name,
                       npu_shape_text(reader->document, &desc->logical),
                       channels == 1 ? "one channel" : "three channels",
                       channels == 1 ? "gray" : "rgb or bgr");
}

/* The real values that an 8-bit tensor's least and greatest codes stand for. */
static void find_span(const sima_ev_tensor_desc *desc, gfloat span[2]) {
  gboolean scaled = desc->quant.scheme == SIMA_EV_QUANT_PER_TENSOR_AFFINE;
  gint least =
      (desc->dtype == SIMA_EV_DTYPE_INT8 ? -128 : 0) - (scaled ? desc->quant.zero_point : 0);

  span[0] = (gfloat)least * (scaled ? desc->quant.scale : 1);
  span[1] = (gfloat)(least + 255) * (scaled ? desc->quant.scale : 1);
}

/* How many of the tensor's levels the pixels 0 to 255 come out as, in the first channel. */
static guint count_levels(const SimaPluginProcessCvuStagePayload *payload, const gfloat span[2]) {
  gdouble step = ((gdouble)payload->range[1] - payload->range[0]) / 255;
  gdouble previous = -1;
  guint levels = 0;

  for (guint pixel = 0; pixel < 256; pixel++) {
    gdouble value = (payload->range[0] + pixel * step - payload->mean[0]) / payload->std[0];
    gdouble code = round((value - span[0]) * 255 / ((gdouble)span[1] - span[0]));

    code = CLAMP(code, 0, 255);
    levels += code != previous;
    previous = code;
  }
  return levels;
}

static gboolean fit_range(NpuReader *reader, const gchar *id, const NpuNode *node,
                          const NpuNode *place, const gchar *name, const sima_ev_tensor_desc *desc,
                          SimaPluginProcessCvuStagePayload *payload) {
  gboolean normalised = npu_node_get(node, "mean") || npu_node_get(node, "std");
  gboolean wants_bytes =
      !npu_node_get(node, "range") || (payload->range[0] == 0 && payload->range[1] == 255);
  g_autoptr(GString) whole = g_string_new("range: [");
  gfloat span[2];
  guint levels;

  find_span(desc, span);
  levels = count_levels(payload, span);
  npu_text_append_float(whole, span[0]);
  g_string_append(whole, ", ");
  npu_text_append_float(whole, span[1]);
  g_string_append_c(whole, ']');
  if (levels < FEWEST_LEVELS && (normalised || !wants_bytes))
    return npu_node_fail(npu_node_place(node ? node : place, "range"),
                         "leaves %u of 256 levels in the %s input \"%s\"\n"
                         "hint: \"%s\" hands the model the pixels' own bytes",
                         levels, npu_dtype_name(desc->dtype), name, whole->str);
  if (levels < FEWEST_LEVELS) {
    memcpy(payload->range, span, sizeof span);
    npu_builder_note(reader->builder, id, "the input takes the pixels' own bytes: %s", whole->str);
  } else if (levels < 160) {
    npu_builder_note(reader->builder, id,
                     "warning: pixels reach %u of the input's 256 levels; \"%s\" reaches all",
                     levels, whole->str);
  }
  return TRUE;
}

gboolean npu_picture_fit(NpuReader *reader, const gchar *id, const NpuNode *node,
                         const NpuNode *place, const gchar *name, const sima_ev_tensor_desc *desc,
                         gboolean check_range, SimaPluginProcessCvuStagePayload *payload) {
  gboolean sound = fit_color(reader, id, node, name, desc, payload);

  sound &= npu_region_check_places(npu_node_get(node, "region"), &payload->region,
                                   npu_shape_get(&desc->logical, SIMA_EV_AXIS_W),
                                   npu_shape_get(&desc->logical, SIMA_EV_AXIS_H));
  if (payload->mean[0] > 2 * MAX(fabsf(payload->range[0]), fabsf(payload->range[1])))
    npu_builder_note(reader->builder, id,
                     "warning: the mean lies outside the range; one in pixel values needs "
                     "\"range: [0, 255]\"");
  if (payload->range[1] >= 255 && payload->std[0] > 0 && payload->std[0] < 1 &&
      payload->mean[0] > 0 && payload->mean[0] < 1)
    npu_builder_note(reader->builder, id,
                     "warning: the mean and std are fractions, which need \"range: [0, 1]\"");
  if (check_range && (desc->dtype == SIMA_EV_DTYPE_INT8 || desc->dtype == SIMA_EV_DTYPE_UINT8) &&
      desc->quant.scheme != SIMA_EV_QUANT_PER_AXIS_AFFINE)
    return fit_range(reader, id, node, place, name, desc, payload) && sound;
  return sound;
}

/* The first key that would change the pixels' values, or NULL. */
static const NpuNode *find_change(const NpuNode *node,
                                  const SimaPluginProcessCvuStagePayload *payload) {
  for (guint channel = 0; channel < 3; channel++) {
    if (payload->mean[channel] != 0)
      return npu_node_get(node, "mean");
    if (payload->std[channel] != 1)
      return npu_node_get(node, "std");
  }
  return payload->range[0] == 0 && payload->range[1] == 255 ? NULL : npu_node_get(node, "range");
}

gboolean npu_picture_check_raw(const NpuModel *model, guint index, const NpuNode *node,
                               const SimaPluginProcessCvuStagePayload *payload) {
  const NpuEngineTensor *input =
      npu_model_info_get_tensor(npu_model_get_info(model), NPU_INPUT, index);
  const NpuNode *change =
      input && input->flags & NPU_TENSOR_RAW_PIXELS ? find_change(node, payload) : NULL;

  return !change ||
         npu_node_fail(change,
                       "would normalise the picture twice: its normalisation is compiled "
                       "into the model, whose input \"%s\" takes pixels from 0 to 255\n"
                       "hint: remove range, mean and std",
                       input->name);
}
