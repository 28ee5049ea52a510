/* Models whose tensors are those of a row of the stage table. */
#include "runtime/model/model.h"
#include "runtime/model/stale.h"
#include "runtime/stage/row.h"
#include "runtime/tensor/tensor.h"

static const gchar **list_names(const NpuModelInfo *info, NpuDirection direction) {
  const gchar **names = g_new0(const gchar *, info->tensors[direction]->len + 1);
  for (guint i = 0; i < info->tensors[direction]->len; i++)
    names[i] = npu_model_info_at(info, direction, i)->name;
  return names;
}

static gboolean bind_tensor(NpuEngineTensor *own, const sima_ev_tensor_desc *wanted,
                            NpuDirection direction, GError **error) {
  /* The stage knows best what the model's integers stand for. */
  if (own->desc.dtype == wanted->dtype && wanted->quant.scheme == SIMA_EV_QUANT_PER_TENSOR_AFFINE)
    own->desc.quant = wanted->quant;
  NpuFit fit;
  if (!npu_form_fit(&own->desc, wanted, direction, &fit, NULL) || fit.repeated)
    npu_stale_free_sizes(own);
  if (!npu_form_fit(&own->desc, wanted, direction, &fit, error)) {
    g_prefix_error(error, "the stage's %s \"%s\": ", npu_direction_name(direction), own->name);
    return FALSE;
  }
  npu_model_narrow(own, &fit.native);
  return TRUE;
}

gboolean npu_model_bind_contract(NpuModel *model, GError **error) {
  for (NpuDirection side = NPU_INPUT; side <= NPU_OUTPUT; side++) {
    for (guint i = 0; i < model->own->tensors[side]->len; i++) {
      NpuEngineTensor *own = npu_model_info_at(model->own, side, i);
      NpuEngineTensor *shown = npu_model_info_at(model->shown, side, i);
      *shown = *npu_model_info_at(model->contract, side, i);
      shown->desc.storage.storage_offset_bytes = 0;
      if (!own->any_shape && !bind_tensor(own, &shown->desc, side, error))
        return FALSE;
    }
  }
  return TRUE;
}

gboolean npu_model_take_contract(NpuModel *model, GError **error) {
  g_autofree const gchar **inputs = list_names(model->contract, NPU_INPUT);
  g_autofree const gchar **outputs = list_names(model->contract, NPU_OUTPUT);
  if (!npu_model_describe(model, outputs, error) ||
      !npu_model_info_select(model->own, NPU_INPUT, inputs, error))
    return FALSE;
  for (guint i = 0; i < model->shown->tensors[NPU_INPUT]->len; i++) {
    const gchar *name = npu_model_info_at(model->shown, NPU_INPUT, i)->name;
    if (!g_strv_contains(inputs, name))
      return npu_fail(error, NPU_ERROR_INVALID, "the stage does not feed the model's input \"%s\"",
                      name);
  }
  return npu_model_bind_contract(model, error);
}

static const gchar *engine_name(const SimaPluginStageSpec *stage, guint name, guint in_model) {
  return npu_stage_name(stage, in_model == NPU_NO_NAME ? name : in_model);
}

static NpuEngineContract read_inputs(const SimaPluginStageSpec *stage, NpuEngineTensor *tensors) {
  guint64 end = 0;
  for (guint i = 0; i < stage->logical_inputs_len; i++) {
    const SimaPluginLogicalInput *input = &stage->logical_inputs[i];
    tensors[i].name = engine_name(stage, input->name, input->engine_name);
    tensors[i].desc = npu_stage_input_desc(stage, i, NULL);
  }
  for (guint segment = 0; segment < stage->physical_inputs_len; segment++) {
    for (guint i = 0; i < stage->logical_inputs_len; i++)
      if (stage->logical_inputs[i].physical_index == segment)
        tensors[i].desc.storage.storage_offset_bytes += (gint64)end;
    end += stage->physical_inputs[segment].size_bytes;
  }
  return (NpuEngineContract){tensors, stage->logical_inputs_len, end};
}

static NpuEngineContract read_outputs(const SimaPluginStageSpec *stage, NpuEngineTensor *tensors) {
  g_autofree gint64 *starts = g_new0(gint64, stage->physical_outputs_len);
  g_autofree gboolean *placed = g_new0(gboolean, stage->physical_outputs_len);
  guint64 end = 0;
  for (guint i = 0; i < stage->output_order_len; i++) {
    guint segment = npu_stage_find_slot(stage, stage->output_order[i].output_slot)->physical_index;
    if (placed[segment])
      continue;
    placed[segment] = TRUE;
    starts[segment] = (gint64)end;
    end += stage->physical_outputs[segment].size_bytes;
  }
  for (guint i = 0; i < stage->logical_outputs_len; i++) {
    const SimaPluginLogicalTensor *output = &stage->logical_outputs[i];
    tensors[i].name = engine_name(stage, output->name, output->engine_name);
    tensors[i].desc = npu_stage_output_desc(stage, i, NULL);
    tensors[i].flags = output->varies ? NPU_TENSOR_VARIES : 0;
    tensors[i].desc.storage.storage_offset_bytes += starts[output->physical_index];
  }
  return (NpuEngineContract){tensors, stage->logical_outputs_len, end};
}

NpuModel *npu_model_new_for_stage(const SimaPluginStageSpec *stage, GError **error) {
  if (stage->payload_kind != SIMA_PLUGIN_STAGE_PAYLOAD_PROCESSMLA ||
      stage->logical_outputs_len == 0) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID, "stage \"%s\" does not run a model",
                stage->logical_stage_id);
    return NULL;
  }
  const SimaPluginProcessMlaStagePayload *payload = &stage->payload.processmla;
  g_autofree NpuEngineTensor *inputs = g_new0(NpuEngineTensor, stage->logical_inputs_len);
  g_autofree NpuEngineTensor *outputs = g_new0(NpuEngineTensor, stage->logical_outputs_len);
  NpuEngineConfig config = {payload->model_path, payload->device, payload->options,
                            payload->options_len,
                            .contract = {read_inputs(stage, inputs), read_outputs(stage, outputs)}};
  return npu_model_new_for_config(payload->engine, &config, error);
}
