/* The short form's inputs and outputs: which one is the picture, and how free sizes are fixed. */
#include "manifest/read/picture.h"
#include "manifest/read/short.h"

#include "runtime/stage/row.h"
#include "runtime/tensor/tensor.h"

#define NOMINAL_FRAME 320

gboolean npu_short_form_is_unfed(const NpuShortForm *self, const NpuEnd *end) {
  return npu_node_get(end->node, "value") || npu_state_find_input(&self->model.payload, end->name);
}

static gboolean is_picture(const NpuShortForm *self, const NpuEnd *end, guint32 dtype,
                           sima_ev_strided_desc *shape) {
  sima_ev_strided_desc named = *shape;
  gint64 channels;

  if (self->picture || self->from_tensors || self->audio_node ||
      npu_short_form_is_unfed(self, end) || !npu_picture_name_axes(&named))
    return FALSE;
  channels = npu_shape_get(&named, SIMA_EV_AXIS_C);
  /* With no preprocess section, only what is plainly a picture counts. */
  if (!self->preprocess_node && (named.rank != 4 || (channels != 1 && channels != 3) ||
                                 (npu_dtype_size(dtype) > 2 && !npu_dtype_is_float(dtype))))
    return FALSE;
  *shape = named;
  return TRUE;
}

static void fill_axis(sima_ev_strided_desc *shape, sima_ev_axis_semantic axis, gint64 size) {
  for (guint i = 0; i < shape->rank; i++) {
    if (shape->axis_semantics[i] == axis && shape->sizes[i] == NPU_FREE_SIZE)
      shape->sizes[i] = size;
  }
}

static void follow_frame(NpuShortForm *self, sima_ev_strided_desc *shape) {
  NpuPlanSource *source = &self->reader->source;

  self->reader->canvas_multiple = self->multiple;
  if (source->frame_width == 0)
    source->frame_width = source->frame_height = npu_round_canvas(NOMINAL_FRAME, self->multiple);
  fill_axis(shape, SIMA_EV_AXIS_W, source->frame_width);
  fill_axis(shape, SIMA_EV_AXIS_H, source->frame_height);
  npu_builder_note(self->reader->builder, "preprocess",
                   "the input follows the frame's size, padded to a multiple of %u; this plan is "
                   "for %ux%u",
                   self->multiple, source->frame_width, source->frame_height);
}

/* Ultralytics stores "[height, width]". */
static void use_stored_size(NpuShortForm *self, sima_ev_strided_desc *shape) {
  const gchar *text = npu_model_get_metadata(self->model.model, "imgsz");
  g_autoptr(NpuDocument) size = npu_document_parse("", "", text ? text : "");
  gint64 height, width;

  if (npu_node_int(npu_node_item(size->root, 0), 1, G_MAXUINT16, &height) &&
      npu_node_int(npu_node_item(size->root, 1), 1, G_MAXUINT16, &width)) {
    fill_axis(shape, SIMA_EV_AXIS_H, height);
    fill_axis(shape, SIMA_EV_AXIS_W, width);
    npu_builder_note(self->reader->builder, "preprocess",
                     "the size is the one stored in the model");
  }
}

static void fill_picture(NpuShortForm *self, sima_ev_strided_desc *shape) {
  fill_axis(shape, SIMA_EV_AXIS_C, self->preprocess.color == NPU_COLOR_GRAY ? 1 : 3);
  if (npu_shape_get(shape, SIMA_EV_AXIS_H) != NPU_FREE_SIZE &&
      npu_shape_get(shape, SIMA_EV_AXIS_W) != NPU_FREE_SIZE)
    return;
  if (self->preprocess.resize == NPU_RESIZE_NONE)
    follow_frame(self, shape);
  else
    use_stored_size(self, shape);
}

static gboolean check_fixed(const NpuShortForm *self, const NpuEnd *end,
                            const sima_ev_strided_desc *shape) {
  NpuDocument *document = self->reader->document;
  sima_ev_strided_desc example = *shape;
  gboolean fixed = TRUE;

  for (guint i = 0; i < shape->rank; i++) {
    if (shape->sizes[i] == NPU_FREE_SIZE) {
      example.sizes[i] = end == self->picture ? 640
                         : self->audio_node && !npu_short_form_is_unfed(self, end)
                             ? MAX(self->window.hop, 512)
                             : 1;
      fixed = FALSE;
    }
  }
  return fixed || npu_node_fail(end->node ? end->node : self->model.node,
                                "leaves input \"%s\" %s with a free size\n"
                                "hint: add \"inputs: [{name: %s, shape: %s}]\" to model%s",
                                end->name, npu_shape_text(document, shape), end->name,
                                npu_shape_text(document, &example),
                                end == self->picture ? ", or use \"resize: none\"" : "");
}

static gboolean read_input(NpuShortForm *self, guint index) {
  NpuModelSection *model = &self->model;
  NpuEnd *end = &self->inputs.ends[index];
  guint32 dtype = npu_model_get_tensor(model->model, NPU_INPUT, index)->dtype;
  const NpuNode *value = npu_node_get(end->node, "value");
  sima_ev_strided_desc shape;

  if (!npu_contract_read_shape(model, NPU_INPUT, index, end->node, &shape))
    return FALSE;
  if (is_picture(self, end, dtype, &shape)) {
    self->picture = end;
    fill_picture(self, &shape);
    if (!npu_picture_check_raw(model->model, index, self->preprocess_node, &self->preprocess))
      return FALSE;
  }
  fill_axis(&shape, SIMA_EV_AXIS_N, 1);
  if (shape.rank > 0 && shape.sizes[0] == NPU_FREE_SIZE && !npu_shape_is_named(&shape))
    shape.sizes[0] = shape.rank == 1 && value ? MAX(npu_node_count(value), 1) : 1;
  return check_fixed(self, end, &shape) &&
         npu_contract_fix_input(model, index, &shape, end->node ? end->node : model->node) &&
         npu_contract_read_format(model, NPU_INPUT, index, &shape, end);
}

static gboolean ask_model(NpuShortForm *self, const NpuNode *inputs, const NpuNode *outputs) {
  gboolean selected = npu_contract_select(&self->model, outputs, FALSE);
  gboolean sound = TRUE;

  if (!npu_contract_match(&self->model, NPU_INPUT, inputs, &self->inputs) ||
      !npu_state_check_names(&self->model, NPU_INPUT, &self->inputs))
    return FALSE;
  for (guint i = 0; i < self->inputs.count; i++)
    sound = read_input(self, i) && sound;
  return selected && sound && npu_contract_read_outputs(&self->model, outputs, &self->outputs);
}

static gboolean read_stated(const NpuNode *list, NpuEnds *ends) {
  gboolean sound = TRUE;

  ends->count = npu_node_count(list);
  for (guint i = 0; i < ends->count; i++) {
    NpuEnd *end = &ends->ends[i];

    end->node = npu_node_item(list, i);
    if (!npu_node_text(npu_node_require(end->node, "name", "NAME"), &end->name) ||
        !npu_read_tensor(end->node, &end->desc) || !npu_contract_read_varies(end))
      sound = FALSE;
  }
  return sound;
}

static gboolean take_as_written(NpuShortForm *self, const NpuNode *inputs, const NpuNode *outputs) {
  gboolean sound = read_stated(inputs, &self->inputs) &&
                   npu_state_check_names(&self->model, NPU_INPUT, &self->inputs);

  for (guint i = 0; sound && i < self->inputs.count; i++) {
    NpuEnd *end = &self->inputs.ends[i];
    sima_ev_strided_desc shape = end->desc.logical;

    if (is_picture(self, end, end->desc.dtype, &shape)) {
      self->picture = end;
      sound = npu_read_format(end->node, &shape, &end->desc);
    }
  }
  return read_stated(outputs, &self->outputs) && sound;
}

static void find_sound(NpuShortForm *self) {
  for (const NpuEnd *end = self->inputs.ends; end < self->inputs.ends + self->inputs.count; end++) {
    if (!self->sound && !npu_short_form_is_unfed(self, end))
      self->sound = end;
  }
}

static gboolean check_inputs_are_fed(NpuShortForm *self) {
  NpuDocument *document = self->reader->document;
  gboolean sound = TRUE;

  if (self->inputs.count == 0)
    return npu_node_fail(self->model.node, "has no inputs");
  if (self->audio_node)
    find_sound(self);
  if (self->audio_node && !self->sound)
    return npu_node_fail(self->audio_node, "has nothing to feed: each input has a value or state");
  if (!self->picture && self->preprocess_node)
    return npu_node_fail(self->preprocess_node,
                         "needs an input that is a picture, but \"%s\" is %s\n"
                         "hint: name its axes in model.inputs, or remove this section to start "
                         "from tensors",
                         self->inputs.ends[0].name,
                         npu_shape_text(document, &self->inputs.ends[0].desc.logical));
  for (guint i = 0; (self->picture || self->sound) && i < self->inputs.count; i++) {
    const NpuEnd *end = &self->inputs.ends[i];

    if (end != self->picture && end != self->sound && !npu_short_form_is_unfed(self, end))
      sound = npu_node_fail(end->node ? end->node : self->model.node,
                            "has nothing to feed input \"%s\" %s\n"
                            "hint: add \"inputs: [{name: %s, value: NUMBERS}]\" to model; or, if "
                            "an output goes back to it, \"state: [{output: NAME, input: %s}]\"",
                            end->name, npu_shape_text(document, &end->desc.logical), end->name,
                            end->name);
  }
  return sound;
}

gboolean npu_short_form_read_contract(NpuShortForm *self) {
  const NpuNode *inputs = npu_node_get(self->model.node, "inputs");
  const NpuNode *outputs = npu_node_get(self->model.node, "outputs");

  return (self->model.model ? ask_model(self, inputs, outputs)
                            : take_as_written(self, inputs, outputs)) &&
         npu_state_check_names(&self->model, NPU_OUTPUT, &self->outputs) &&
         check_inputs_are_fed(self);
}
