/* A long-form stage's segments, inputs and outputs. */
#include "manifest/read/long.h"

#include "manifest/read/picture.h"
#include "runtime/stage/row.h"
#include "runtime/tensor/tensor.h"

static const gchar *const window_keys[] = {"name", "engine-name", "segment", "offset", NULL};

/* An absent key is no fault. */
static gboolean read_text(const NpuNode *entry, const gchar *key, const gchar **value) {
  const NpuNode *node = npu_node_get(entry, key);

  return !node || npu_node_text(node, value);
}

static gboolean read_bytes(const NpuNode *entry, const gchar *key, gint64 least, guint64 *value) {
  const NpuNode *node = npu_node_get(entry, key);

  return !node || npu_node_int(node, least, (gint64)NPU_MAX_TENSOR_BYTES, (gint64 *)value);
}

gboolean npu_read_reference(const NpuNode *node, const gchar **stage, const gchar **name) {
  const gchar *text = NULL;
  const gchar *dot;

  if (!npu_node_text(node, &text))
    return FALSE;
  dot = strchr(text, '.');
  *stage = dot ? npu_arena_take(node->document->arena, g_strndup(text, dot - text)) : text;
  *name = dot ? dot + 1 : NULL;
  return TRUE;
}

static const gchar *reroute(const NpuLongStage *self, const gchar *source) {
  return g_strcmp0(source, self->bypassed) == 0 ? "preprocess" : source;
}

static gboolean holds_picture(const NpuLongStage *self, const gchar *segment) {
  const NpuNode *name = npu_node_get(self->picture, "segment");

  name = name ? name : npu_node_get(self->picture, "name");
  return name && g_strcmp0(name->text, segment) == 0;
}

static gboolean read_segment(NpuLongStage *self, NpuDirection direction, const NpuNode *entry) {
  const NpuNode *from = direction == NPU_INPUT ? npu_node_get(entry, "from") : NULL;
  NpuSegmentDraft draft = {.origin = entry};
  GError *error = NULL;

  if (!npu_node_check_keys(entry, NPU_KEYS("name", "size", "device"),
                           direction == NPU_INPUT ? NPU_KEYS("from", "offset") : NULL, NULL) ||
      !npu_node_text(npu_node_require(entry, "name", "NAME"), &draft.name) ||
      !read_bytes(entry, "size", 1, &draft.size) ||
      !read_bytes(entry, "offset", 0, &draft.source_offset) ||
      (from && !npu_read_reference(from, &draft.source_stage, &draft.source_segment)))
    return FALSE;
  if (direction == NPU_INPUT && !from && npu_node_get(entry, "offset"))
    return npu_node_require(entry, "from", "STAGE.SEGMENT") != NULL;
  /* The first kind, "unknown", is no choice. */
  if (npu_node_choice(npu_node_get(entry, "device"),
                      npu_field_find(npu_segment_fields, "device_kind")->names + 1, &draft.device))
    draft.device++;
  draft.source_segment = draft.source_segment ? draft.source_segment : draft.name;
  if (from)
    draft.source_stage = reroute(self, draft.source_stage);
  else if (direction == NPU_INPUT && holds_picture(self, draft.name))
    draft.source_stage = "preprocess";
  return npu_reader_accept(
      npu_builder_add_segment(self->reader->builder, direction, &draft, &error),
      from ? from : entry, &error);
}

gboolean npu_long_read_segments(NpuLongStage *self, NpuDirection direction) {
  const NpuNode *list =
      npu_node_get(self->node, direction == NPU_INPUT ? "input-segments" : "output-segments");
  gboolean sound = TRUE;

  for (guint i = 0; i < npu_node_count(list); i++)
    sound = read_segment(self, direction, npu_node_item(list, i)) && sound;
  return sound;
}

static gboolean read_window(const NpuNode *entry, NpuTensorDraft *draft) {
  draft->origin = entry;
  draft->has_offset = npu_node_get(entry, "offset") != NULL;
  return read_text(entry, "name", &draft->name) &&
         read_text(entry, "engine-name", &draft->engine_name) &&
         read_text(entry, "segment", &draft->segment) &&
         read_bytes(entry, "offset", 0, &draft->offset);
}

/* An entry with a type and a shape takes nothing from @desc. */
static gboolean restate(const NpuNode *entry, sima_ev_tensor_desc *desc) {
  if (npu_node_is_whole_tensor(entry))
    *desc = (sima_ev_tensor_desc){0};
  return npu_read_tensor(entry, desc);
}

const NpuNode *npu_long_input_source(const NpuNode *entry) {
  return entry && entry->kind == NPU_NODE_SCALAR ? entry : npu_node_get(entry, "from");
}

static gboolean reads_tensors(const NpuLongStage *self) {
  return self->kernel->graph_family != NPU_GRAPH_PREPROC &&
         !g_str_equal(self->kernel->name, "window");
}

gboolean npu_long_is_state(const SimaPluginStageSpec *source, const gchar *output) {
  return source->payload_kind == SIMA_PLUGIN_STAGE_PAYLOAD_PROCESSMLA &&
         npu_state_find_output(&source->payload.processmla, output);
}

gboolean npu_long_stage_follows(const NpuLongStage *self) {
  return self->previous && reads_tensors(self) && !npu_node_get(self->node, "inputs");
}

/* An input whose name the model lacks feeds the model's input in the same place. */
static gboolean fix_model_input(NpuLongStage *self, const NpuNode *place, NpuTensorDraft *draft) {
  NpuModel *model = self->model.model;
  const NpuNode *stated = npu_node_get(place, "engine-name");
  gint index = stated ? npu_contract_find(&self->model, NPU_INPUT, stated)
                      : npu_model_find_tensor(model, NPU_INPUT, draft->name);

  if (stated && index < 0)
    return FALSE;
  index = index >= 0 ? index : (gint)self->row->logical_inputs_len;
  draft->engine_name = npu_model_get_tensor_name(model, NPU_INPUT, (guint)index);
  if (!draft->engine_name)
    return npu_node_fail(place, "gives the model more inputs than its %u",
                         npu_model_get_n_tensors(model, NPU_INPUT));
  return npu_contract_fix_input(&self->model, (guint)index, &draft->desc->logical, place);
}

/* @entry may be NULL. @desc is the source's tensor, or zeroed. */
static gboolean add_input(NpuLongStage *self, const NpuNode *entry, NpuTensorDraft draft,
                          sima_ev_tensor_desc desc) {
  const NpuNode *place = entry ? entry : self->node;
  const NpuNode *value = npu_node_get(entry, "value");
  GError *error = NULL;

  desc.storage.storage_offset_bytes = 0;
  if (!restate(entry, &desc) || !npu_charge_scales(place, &desc))
    return FALSE;
  draft.name = draft.name ? draft.name : draft.source_tensor;
  draft.desc = &desc;
  if (entry && entry == self->picture) {
    draft.source_stage = "preprocess";
    draft.source_tensor = draft.name;
  } else if (draft.source_stage) {
    draft.source_stage = reroute(self, draft.source_stage);
  }
  draft.value = value ? npu_read_constant(value, &desc) : NULL;
  return (!value || draft.value) && (!self->model.model || fix_model_input(self, place, &draft)) &&
         npu_reader_accept(npu_builder_add_input(self->reader->builder, &draft, &error), place,
                           &error);
}

static gboolean add_output_of(NpuLongStage *self, const NpuNode *entry, NpuTensorDraft draft) {
  const SimaPluginStageSpec *source;
  GError *error = NULL;
  const SimaPluginLogicalTensor *output = npu_builder_find_output(
      self->reader->builder, draft.source_stage, draft.source_tensor, &source, &error);

  if (!output)
    return npu_reader_accept(FALSE, npu_long_input_source(entry), &error);
  return add_input(self, entry, draft, npu_stage_output_desc(source, output->output_slot, NULL));
}

static gboolean add_all_outputs_of(NpuLongStage *self, const NpuNode *entry, NpuTensorDraft draft) {
  const SimaPluginStageSpec *source =
      npu_stage_find(npu_builder_get_table(self->reader->builder), draft.source_stage);
  gboolean sound = TRUE;

  if (source->output_order_len == 0)
    return npu_node_fail(entry ? entry : self->node, "reads stage \"%s\", which has no outputs",
                         draft.source_stage);
  for (guint i = 0; sound && i < source->output_order_len; i++) {
    draft.source_tensor =
        npu_stage_name(source, source->logical_outputs[source->output_order[i].output_slot].name);
    sound = npu_long_is_state(source, draft.source_tensor) || add_output_of(self, entry, draft);
  }
  return sound;
}

/* A model's input that nothing feeds has the model's own format by default. */
static gboolean add_outside_input(NpuLongStage *self, const NpuNode *entry, NpuTensorDraft draft) {
  sima_ev_tensor_desc desc = {0};
  gint index;

  if (!npu_node_require(entry, "name", "NAME"))
    return FALSE;
  draft.optional |= npu_state_find_input(&self->model.payload, draft.name) != NULL;
  index = self->model.model
              ? npu_model_find_tensor(self->model.model, NPU_INPUT, npu_contract_name(entry)->text)
              : -1;
  if (index >= 0) {
    const sima_ev_tensor_desc *own = npu_model_get_tensor(self->model.model, NPU_INPUT, index);

    if (npu_tensor_validate(own, NULL))
      desc = *own;
  }
  return add_input(self, entry, draft, desc);
}

static gboolean read_input(NpuLongStage *self, const NpuNode *entry) {
  const NpuNode *source = npu_long_input_source(entry);
  const NpuNode *optional = npu_node_get(entry, "optional");
  NpuTensorDraft draft = {0};
  gint64 pad = 0;

  if ((entry != source &&
       !npu_node_check_keys(entry, window_keys, npu_tensor_keys,
                            NPU_KEYS("from", "sink-pad", "optional", "value"), NULL)) ||
      !read_window(entry, &draft) || (optional && !npu_node_bool(optional, &draft.optional)))
    return FALSE;
  draft.has_pad = npu_node_int(npu_node_get(entry, "sink-pad"), 0, SIMA_EV_MAX_IO - 1, &pad);
  draft.pad = (guint)pad;
  if (!source)
    return add_outside_input(self, entry, draft);
  npu_read_reference(source, &draft.source_stage, &draft.source_tensor);
  return draft.source_tensor ? add_output_of(self, entry, draft)
                             : add_all_outputs_of(self, entry, draft);
}

gboolean npu_long_read_inputs(NpuLongStage *self) {
  const NpuNode *list = npu_node_get(self->node, "inputs");
  gboolean sound = TRUE;

  if (npu_long_stage_follows(self))
    return add_all_outputs_of(self, NULL, (NpuTensorDraft){.source_stage = self->previous});
  if (reads_tensors(self) && npu_node_count(list) == 0)
    return npu_node_fail(self->node,
                         "has no inputs\n"
                         "hint: add \"inputs: [{name: x, dtype: float32, shape: [1, 8]}]\"");
  for (guint i = 0; i < npu_node_count(list); i++)
    sound = read_input(self, npu_node_item(list, i)) && sound;
  return sound;
}

/* What a conversion makes of an input if nothing else is said. */
static gboolean convert_by_default(const NpuLongStage *self, guint index, sima_ev_tensor_desc *desc,
                                   GError **error) {
  sima_ev_tensor_desc input = npu_stage_input_desc(self->row, index, NULL);

  input.storage.storage_offset_bytes = 0;
  if (self->kernel->steps & NPU_STEP_CAST && !(self->kernel->steps & NPU_STEP_QUANT))
    return npu_tensor_host_form(&input, desc, error);
  *desc = input;
  if (self->kernel->steps & NPU_STEP_QUANT && npu_dtype_is_float(input.dtype))
    desc->dtype = SIMA_EV_DTYPE_INT8;
  return npu_tensor_set_layout(desc, &(NpuLayout){NPU_LAYOUT_DENSE}, error);
}

static gboolean read_picture(const NpuNode *entry, sima_ev_tensor_desc *desc) {
  sima_ev_strided_desc shape = {0};

  if (!npu_node_require(entry, "shape", "[1, 3, 640, 640]") || !npu_read_shape(entry, &shape))
    return FALSE;
  npu_picture_name_axes(&shape);
  return npu_read_format(entry, &shape, desc);
}

/* Fills in the name and the format of output @index, whose entry may be NULL. */
static gboolean derive_output(NpuLongStage *self, guint index, NpuEnd *end) {
  const SimaPluginStageSpec *row = self->row;
  GError *error = NULL;

  if (self->kernel->steps != 0 && index < row->logical_inputs_len) {
    end->name = npu_stage_name(row, row->logical_inputs[index].name);
    return npu_reader_accept(convert_by_default(self, index, &end->desc, &error), self->node,
                             &error) &&
           restate(end->node, &end->desc);
  }
  if (self->kernel->graph_family == NPU_GRAPH_PREPROC) {
    end->name = "image";
    return read_picture(end->node, &end->desc);
  }
  if (npu_stage_is_window(row)) {
    end->name = "sound";
    return npu_node_require(end->node, "shape", "[1, 512]") &&
           npu_read_tensor(end->node, &end->desc);
  }
  return npu_node_require(end->node, "name", "NAME") && npu_read_tensor(end->node, &end->desc) &&
         npu_contract_read_varies(end);
}

static gboolean add_output(NpuLongStage *self, const NpuEnd *end) {
  NpuTensorDraft draft = {.name = end->name, .desc = &end->desc, .varies = end->varies};
  GError *error = NULL;

  if (end->node && end->node->kind == NPU_NODE_SCALAR)
    draft.name = end->node->text;
  if (!read_window(end->node, &draft) || !read_text(end->node, "cm-name", &draft.cm_name) ||
      !npu_charge_scales(end->node ? end->node : self->node, &end->desc))
    return FALSE;
  return npu_reader_accept(npu_builder_add_output(self->reader->builder, &draft, &error),
                           end->node ? end->node : self->node, &error);
}

gboolean npu_long_read_outputs(NpuLongStage *self) {
  const NpuNode *list = npu_node_get(self->node, "outputs");
  gboolean runs_model = self->row->payload_kind == SIMA_PLUGIN_STAGE_PAYLOAD_PROCESSMLA;
  gboolean from_model = self->model.model && !npu_contract_is_whole(list);
  g_autofree NpuEnds *outputs = g_new0(NpuEnds, 1);
  gboolean sound = TRUE;

  outputs->count =
      list || self->kernel->steps == 0 ? npu_node_count(list) : self->row->logical_inputs_len;
  for (guint i = 0; i < npu_node_count(list); i++) {
    const NpuNode *entry = npu_node_item(list, i);

    outputs->ends[i].node = entry;
    if (entry->kind != NPU_NODE_SCALAR &&
        !npu_node_check_keys(entry, window_keys, npu_tensor_keys, NPU_KEYS("cm-name"),
                             runs_model ? NPU_KEYS("varies") : NULL, NULL))
      return FALSE;
  }
  if (from_model && !npu_contract_read_outputs(&self->model, list, outputs))
    return FALSE;
  for (guint i = 0; i < outputs->count; i++) {
    if (!(from_model || derive_output(self, i, &outputs->ends[i])) ||
        !add_output(self, &outputs->ends[i]))
      sound = FALSE;
  }
  return sound;
}

gboolean npu_long_read_order(NpuLongStage *self) {
  const NpuNode *list = npu_node_get(self->node, "output-order");
  gboolean sound = TRUE;

  for (guint i = 0; i < npu_node_count(list); i++) {
    const NpuNode *item = npu_node_item(list, i);
    const gchar *name = NULL;
    GError *error = NULL;

    if (!npu_node_text(item, &name) ||
        !npu_reader_accept(npu_builder_publish(self->reader->builder, name, &error), item, &error))
      sound = FALSE;
  }
  return sound;
}
