/* Models whose tensors are those of a row of the stage table. */
#include "runtime/model/model.h"
#include "runtime/model/stale.h"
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
