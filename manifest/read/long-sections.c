/* The short form's "preprocess" and "decode" beside "stages", so that a board's contract needs only
 * those two added. A conversion that they make needless stays in the table, for dumps. */
#include "manifest/read/long.h"

#include "manifest/plan-private.h"
#include "manifest/read/picture.h"
#include "runtime/stage/row.h"
#include "runtime/tensor/tensor.h"

static const NpuNode *find_section(const NpuReader *reader) {
  return npu_node_get(reader->document->root, "preprocess");
}

static const SimaPluginStageSpec *last_stage(const NpuReader *reader) {
  const NpuStageTable *table = npu_builder_get_table(reader->builder);

  return &table->stages[table->stages_len - 1];
}

/* @quant is NULL, or the rounding of the conversion that it stands in for. */
static gboolean add_preprocess(NpuReader *reader, NpuTensorDraft output,
                               const SimaPluginQuantLikeStagePayload *quant) {
  const NpuNode *section = find_section(reader);
  sima_ev_tensor_desc desc = *output.desc;
  sima_ev_strided_desc shape = desc.logical;
  GError *error = NULL;
  SimaPluginStageSpec *row;

  if (!npu_picture_name_axes(&shape))
    return npu_node_fail(section, "needs a picture to write, but \"%s\" is %s\nhint: name its axes",
                         output.name, npu_shape_text(reader->document, &shape));
  npu_tensor_take_axes(&desc, &shape);
  output.desc = &desc;
  row = npu_builder_begin_stage(reader->builder, "preprocess", "preproc", NULL, section, &error);
  if (!row || !npu_builder_add_output(reader->builder, &output, &error))
    return npu_reader_accept(FALSE, section, &error);
  if (quant)
    row->payload.processcvu.quant = *quant;
  npu_picture_read(section, &row->payload.processcvu);
  if (!npu_picture_fit(reader, "preprocess", section, section, output.name, &desc,
                       desc.quant.scheme == SIMA_EV_QUANT_NONE, &row->payload.processcvu))
    return FALSE;
  npu_builder_end_stage(reader->builder);
  return TRUE;
}

static gboolean feed_input(NpuReader *reader, const NpuNode *entry) {
  sima_ev_tensor_desc desc = {0};
  NpuTensorDraft output = {.desc = &desc};

  npu_node_text(npu_node_get(entry, "segment"), &output.segment);
  return npu_node_text(npu_node_require(entry, "name", "NAME"), &output.name) &&
         npu_read_tensor(entry, &desc) && add_preprocess(reader, output, NULL);
}

gboolean npu_long_join_preprocess(NpuLongStage *stages, guint count) {
  NpuReader *reader = stages->reader;
  const NpuNode *section = find_section(reader);

  if (!npu_node_check_keys(section, npu_field_keys(reader->document, npu_cvu_fields), NULL))
    return !section;
  for (NpuLongStage *stage = stages; stage < stages + count; stage++) {
    const NpuNode *inputs = npu_node_get(stage->node, "inputs");
    const NpuNode *first = npu_node_item(inputs, 0);

    if (!stage->kernel || !first || npu_long_input_source(first) || npu_node_get(first, "value"))
      continue;
    if (!reader->fuse_input || stage->kernel->steps == 0 || npu_node_count(inputs) > 1) {
      stage->picture = first;
      return feed_input(reader, first);
    }
    for (guint i = 0; i < count; i++)
      stages[i].bypassed = stage->id;
    return TRUE;
  }
  return npu_node_fail(section, "has nothing to feed: every stage's first input has a source");
}

gboolean npu_long_add_fused_preprocess(const NpuLongStage *bypassed) {
  NpuReader *reader = bypassed->reader;
  const SimaPluginStageSpec *row = last_stage(reader);
  const SimaPluginLogicalTensor *output = row->logical_outputs;
  sima_ev_tensor_desc desc;

  if (row->logical_outputs_len != 1)
    return npu_node_fail(bypassed->node, "has one input, so needs one output");
  desc = npu_stage_output_desc(row, 0, NULL);
  npu_builder_note(reader->builder, "preprocess", "%s is fused into this pass", row->kernel_kind);
  npu_builder_note(reader->builder, row->logical_stage_id, NPU_NOTE_FOR_DUMPS);
  return add_preprocess(
      reader,
      (NpuTensorDraft){.name = npu_stage_name(row, output->name),
                       .desc = &desc,
                       .segment = npu_stage_name(row, row->physical_outputs->name)},
      npu_stage_quant_payload(row));
}

/* Whether a decoder may read @row's inputs in place of its outputs. */
static gboolean can_skip(const SimaPluginStageSpec *row) {
  guint steps = npu_kernel_kind_find(row->kernel_kind)->steps;

  if (steps == 0 || steps & (NPU_STEP_QUANT | NPU_STEP_TESS) ||
      row->logical_inputs_len != row->logical_outputs_len)
    return FALSE;
  for (guint i = 0; i < row->logical_inputs_len; i++) {
    if (row->input_bindings[i].source_stage == NPU_NO_NAME ||
        memcmp(row->logical_inputs[i].desc.logical.sizes,
               row->logical_outputs[i].desc.logical.sizes,
               sizeof row->logical_inputs->desc.logical.sizes) != 0)
      return FALSE;
  }
  return TRUE;
}

/* Binds @draft as input @index of @row is bound. */
static void copy_binding(const NpuReader *reader, const SimaPluginStageSpec *row, guint index,
                         NpuTensorDraft *draft) {
  const SimaPluginInputBinding *binding = &row->input_bindings[index];
  const SimaPluginLogicalInput *input = &row->logical_inputs[index];
  const SimaPluginStageSpec *source = npu_stage_find(npu_builder_get_table(reader->builder),
                                                     npu_stage_name(row, binding->source_stage));
  const SimaPluginLogicalTensor *output = npu_stage_find_slot(source, binding->source_slot);

  draft->source_stage = source->logical_stage_id;
  draft->source_tensor = npu_stage_name(source, output->name);
  draft->offset = (guint64)(row->physical_inputs[input->physical_index].source_offset +
                            input->desc.storage.storage_offset_bytes -
                            output->desc.storage.storage_offset_bytes);
}

SimaPluginStageSpec *npu_long_begin_decode(NpuReader *reader, const NpuNode *section) {
  const SimaPluginStageSpec *last = last_stage(reader);
  gboolean skip = reader->fuse_output && can_skip(last);
  GError *error = NULL;
  SimaPluginStageSpec *row;

  if (!npu_node_check_keys(section, npu_field_keys(reader->document, npu_decode_fields), NULL))
    return NULL;
  row = npu_builder_begin_stage(reader->builder, "decode", "boxdecode", NULL, section, &error);
  for (guint i = 0; !error && i < last->output_order_len; i++) {
    guint slot = last->output_order[i].output_slot;
    const gchar *name = npu_stage_name(last, last->logical_outputs[slot].name);
    NpuTensorDraft draft = {
        .name = name, .source_stage = last->logical_stage_id, .source_tensor = name};
    sima_ev_tensor_desc desc;

    if (npu_long_is_state(last, name))
      continue;
    if (skip) {
      desc = npu_stage_input_desc(last, slot, NULL);
      draft.desc = &desc;
      copy_binding(reader, last, slot, &draft);
    }
    npu_builder_add_input(reader->builder, &draft, &error);
  }
  if (skip) {
    npu_builder_note(reader->builder, "decode",
                     "reads the heads as the engine leaves them, with no %s", last->kernel_kind);
    npu_builder_note(reader->builder, last->logical_stage_id, NPU_NOTE_FOR_DUMPS);
  }
  return npu_reader_accept(!error, section, &error) ? row : NULL;
}
