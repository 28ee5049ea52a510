/* The builder's inputs and outputs. */
#include "manifest/table/builder-private.h"

#include "runtime/stage/row.h"
#include "runtime/tensor/tensor.h"

/* Layouts that put every element in the same bytes get one spelling. */
static void settle_layout(sima_ev_tensor_desc *desc) {
  sima_ev_tensor_desc named = *desc;
  NpuLayout layout;

  if (npu_tensor_get_layout(desc, &layout) && npu_tensor_set_layout(&named, &layout, NULL) &&
      named.storage.nbytes == desc->storage.nbytes)
    *desc = named;
}

/* Takes the addresses out of @desc. Returns its quantisation, or NULL. */
static const SimaPluginQuantSpec *detach(NpuBuilder *self, sima_ev_tensor_desc *desc) {
  const sima_ev_quant_desc old = desc->quant;
  gboolean per_axis = old.scheme == SIMA_EV_QUANT_PER_AXIS_AFFINE;
  guint count = per_axis ? old.param_count : 1;
  SimaPluginQuantSpec spec = {.scales_len = count, .zero_points_len = count};

  settle_layout(desc);
  desc->storage =
      (sima_ev_storage_desc){.nbytes = desc->storage.nbytes,
                             .addr_space = SIMA_EV_ADDR_HOST,
                             .storage_offset_bytes = desc->storage.storage_offset_bytes};
  desc->quant = (sima_ev_quant_desc){.scheme = old.scheme};
  if (old.scheme == SIMA_EV_QUANT_NONE)
    return NULL;
  if (per_axis) {
    spec.granularity = SIMA_PLUGIN_QUANT_PER_AXIS;
    spec.axis = desc->quant.quant_axis = old.quant_axis;
    desc->quant.param_count = count;
  } else {
    desc->quant.scale = old.scale;
    desc->quant.zero_point = old.zero_point;
  }
  spec.scales =
      npu_arena_copy(self->arena, per_axis ? (gconstpointer)(guintptr)old.scale_addr : &old.scale,
                     count * sizeof(gfloat));
  spec.zero_points = npu_arena_copy(
      self->arena, per_axis ? (gconstpointer)(guintptr)old.zero_point_addr : &old.zero_point,
      count * sizeof(gint32));
  return npu_arena_copy(self->arena, &spec, sizeof spec);
}

/* Pad 0 is kept for inputs that must arrive. */
static guint choose_pad(const SimaPluginStageSpec *row, const SimaPluginInputBinding *binding) {
  guint next = binding->required ? 0 : 1;
  gboolean first_is_taken = FALSE;

  for (guint i = 0; i < row->input_bindings_len; i++) {
    const SimaPluginInputBinding *other = &row->input_bindings[i];

    if (other->source_stage == binding->source_stage && other->required == binding->required)
      return other->sink_pad;
    next = MAX(next, other->sink_pad + 1);
    first_is_taken = first_is_taken || other->sink_pad == 0;
  }
  return binding->required && !first_is_taken ? 0 : next;
}

static guint intern_engine_name(NpuBuilder *self, const gchar *engine_name, const gchar *name) {
  return g_strcmp0(engine_name, name) == 0 ? NPU_NO_NAME : npu_builder_intern(self, engine_name);
}

gboolean npu_builder_add_input(NpuBuilder *self, const NpuTensorDraft *draft, GError **error) {
  SimaPluginStageSpec *row = &self->draft.row;
  guint index = row->logical_inputs_len;
  SimaPluginInputBinding binding = {.logical_input = index,
                                    .source_stage = npu_builder_intern(self, draft->source_stage),
                                    .required = !draft->optional && !draft->value};
  const gchar *name = draft->name ? draft->name : draft->source_tensor;
  SimaPluginLogicalInput input = {.name = npu_builder_intern(self, name),
                                  .engine_name =
                                      intern_engine_name(self, draft->engine_name, name)};
  gint segment;

  if (!has_room(index, SIMA_EV_MAX_IO, "inputs", error))
    return FALSE;
  if (draft->source_stage) {
    const SimaPluginStageSpec *source;
    const SimaPluginLogicalTensor *output =
        npu_builder_find_output(self, draft->source_stage, draft->source_tensor, &source, error);

    segment = output ? npu_builder_find_view(self, draft, source, output, error) : -1;
    if (segment < 0)
      return FALSE;
    binding.source_slot = output->output_slot;
    input.desc =
        draft->desc ? *draft->desc : npu_stage_output_desc(source, output->output_slot, NULL);
    input.desc.storage.storage_offset_bytes = output->desc.storage.storage_offset_bytes +
                                              (gint64)draft->offset -
                                              row->physical_inputs[segment].source_offset;
  } else {
    input.desc = *draft->desc;
    segment = npu_builder_place(self, NPU_INPUT, draft, &input.desc, error);
    if (segment < 0)
      return FALSE;
  }
  input.physical_index = (guint)segment;
  input.quant = detach(self, &input.desc);
  if (draft->value) {
    input.value_len = (guint)input.desc.storage.nbytes;
    input.value = npu_arena_copy(self->arena, draft->value, input.value_len);
  }
  binding.sink_pad = draft->has_pad ? draft->pad : choose_pad(row, &binding);
  set_origin(self, NPU_PART_INPUT, index, draft->origin);
  self->draft.inputs[row->logical_inputs_len++] = input;
  self->draft.bindings[row->input_bindings_len++] = binding;
  return TRUE;
}

gboolean npu_builder_add_output(NpuBuilder *self, const NpuTensorDraft *draft, GError **error) {
  SimaPluginStageSpec *row = &self->draft.row;
  guint index = row->logical_outputs_len;
  SimaPluginLogicalTensor output = {
      .name = npu_builder_intern(self, draft->name),
      .engine_name = intern_engine_name(self, draft->engine_name, draft->name),
      .output_slot = index,
      .quant_index = -1,
      .desc = *draft->desc,
      .varies = draft->varies,
  };
  const SimaPluginQuantSpec *quant;
  gint segment;

  if (!has_room(index, SIMA_EV_MAX_IO, "outputs", error))
    return FALSE;
  segment = npu_builder_place(self, NPU_OUTPUT, draft, &output.desc, error);
  if (segment < 0)
    return FALSE;
  output.physical_index = (guint)segment;
  quant = detach(self, &output.desc);
  if (quant) {
    output.quant_index = (gint)row->output_quant_len;
    self->draft.output_quant[row->output_quant_len++] = *quant;
  }
  set_origin(self, NPU_PART_OUTPUT, index, draft->origin);
  self->draft.cm_names[index] =
      draft->cm_name ? npu_builder_intern(self, draft->cm_name) : output.name;
  self->draft.outputs[row->logical_outputs_len++] = output;
  return TRUE;
}
