#include "runtime/stage/row.h"

const gchar *npu_stage_name(const SimaPluginStageSpec *stage, guint index) {
  return index < stage->name_table_len ? stage->name_table[index] : NULL;
}

static sima_ev_tensor_desc resolve(const sima_ev_tensor_desc *stored,
                                   const SimaPluginQuantSpec *quant, gconstpointer segment) {
  sima_ev_tensor_desc desc = *stored;

  desc.storage.addr = (guintptr)segment;
  if (quant && quant->granularity == SIMA_PLUGIN_QUANT_PER_AXIS) {
    desc.quant.scale_addr = (guintptr)quant->scales;
    desc.quant.zero_point_addr = (guintptr)quant->zero_points;
  }
  return desc;
}

sima_ev_tensor_desc npu_stage_input_desc(const SimaPluginStageSpec *stage, guint index,
                                         gconstpointer segment) {
  const SimaPluginLogicalInput *input = &stage->logical_inputs[index];

  return resolve(&input->desc, input->quant, segment);
}

sima_ev_tensor_desc npu_stage_output_desc(const SimaPluginStageSpec *stage, guint index,
                                          gconstpointer segment) {
  const SimaPluginLogicalTensor *output = &stage->logical_outputs[index];

  return resolve(&output->desc,
                 output->quant_index < 0 ? NULL : &stage->output_quant[output->quant_index],
                 segment);
}

const SimaPluginStageSpec *npu_stage_find(const NpuStageTable *table, const gchar *id) {
  for (guint i = 0; i < table->stages_len; i++) {
    if (g_strcmp0(table->stages[i].logical_stage_id, id) == 0)
      return &table->stages[i];
  }
  return NULL;
}

const SimaPluginLogicalTensor *npu_stage_find_slot(const SimaPluginStageSpec *stage, guint slot) {
  for (guint i = 0; i < stage->logical_outputs_len; i++) {
    if (stage->logical_outputs[i].output_slot == slot)
      return &stage->logical_outputs[i];
  }
  return NULL;
}

gboolean npu_stage_is_preprocess(const SimaPluginStageSpec *stage) {
  return stage->payload_kind == SIMA_PLUGIN_STAGE_PAYLOAD_PROCESSCVU &&
         stage->payload.processcvu.graph_family == NPU_GRAPH_PREPROC;
}

gboolean npu_stage_is_window(const SimaPluginStageSpec *stage) {
  return stage->payload_kind == SIMA_PLUGIN_STAGE_PAYLOAD_WINDOW;
}

const SimaPluginStageSpec *npu_stage_find_entry(const NpuStageTable *table) {
  for (guint i = 0; i < table->stages_len; i++) {
    if (npu_stage_is_preprocess(&table->stages[i]) || npu_stage_is_window(&table->stages[i]))
      return &table->stages[i];
  }
  return NULL;
}

gint npu_stage_index_input(const SimaPluginStageSpec *stage, const gchar *name) {
  for (guint i = 0; i < stage->logical_inputs_len; i++) {
    if (g_strcmp0(npu_stage_name(stage, stage->logical_inputs[i].name), name) == 0)
      return (gint)i;
  }
  return -1;
}

gint npu_stage_index_output(const SimaPluginStageSpec *stage, const gchar *name) {
  for (guint i = 0; i < stage->logical_outputs_len; i++) {
    if (g_strcmp0(npu_stage_name(stage, stage->logical_outputs[i].name), name) == 0)
      return (gint)i;
  }
  return -1;
}

const NpuStateLink *npu_state_find_input(const SimaPluginProcessMlaStagePayload *model,
                                         const gchar *name) {
  for (guint i = 0; i < model->state_len; i++) {
    if (g_strcmp0(model->state[i].input, name) == 0)
      return &model->state[i];
  }
  return NULL;
}

const NpuStateLink *npu_state_find_output(const SimaPluginProcessMlaStagePayload *model,
                                          const gchar *name) {
  for (guint i = 0; i < model->state_len; i++) {
    if (g_strcmp0(model->state[i].output, name) == 0)
      return &model->state[i];
  }
  return NULL;
}

const SimaPluginQuantLikeStagePayload *npu_stage_quant_payload(const SimaPluginStageSpec *stage) {
  switch (stage->payload_kind) {
  case SIMA_PLUGIN_STAGE_PAYLOAD_PROCESSCVU:
    return &stage->payload.processcvu.quant;
  case SIMA_PLUGIN_STAGE_PAYLOAD_DETESSDEQUANT:
  case SIMA_PLUGIN_STAGE_PAYLOAD_QUANT:
  case SIMA_PLUGIN_STAGE_PAYLOAD_TESS:
  case SIMA_PLUGIN_STAGE_PAYLOAD_DEQUANT:
  case SIMA_PLUGIN_STAGE_PAYLOAD_QUANTTESS:
    return &stage->payload.quant; /* these five members have one type */
  default:
    return NULL;
  }
}

guint npu_stage_count_pads(const SimaPluginStageSpec *stage) {
  guint count = 1;

  for (guint i = 0; i < stage->input_bindings_len; i++)
    count = MAX(count, stage->input_bindings[i].sink_pad + 1);
  return count;
}

const SimaPluginStageSpec *npu_stage_find_source(const NpuStageTable *table,
                                                 const SimaPluginStageSpec *stage, guint pad) {
  for (guint i = 0; i < stage->input_bindings_len; i++) {
    const SimaPluginInputBinding *binding = &stage->input_bindings[i];

    if (binding->sink_pad == pad)
      return npu_stage_find(table, npu_stage_name(stage, binding->source_stage));
  }
  return NULL;
}
