#include <npu/binding.h>

#include "runtime/stage/row.h"
#include "runtime/tensor/tensor.h"

void npu_stage_get_output_binding(const SimaPluginStageSpec *stage, guint position,
                                  NpuCvuOutputBinding *binding) {
  g_return_if_fail(stage && binding && position < stage->output_order_len);

  const SimaPluginOutputRoute *route = &stage->output_order[position];
  const SimaPluginLogicalTensor *tensor = npu_stage_find_slot(stage, route->output_slot);
  const sima_ev_tensor_desc *desc = &tensor->desc;
  const SimaPluginPhysicalBuffer *segment = &stage->physical_outputs[tensor->physical_index];
  gboolean dense = npu_tensor_is_dense(desc) && desc->storage.nbytes == segment->size_bytes;
  g_autofree gchar *axes = npu_tensor_axes_string(desc);

  *binding = (NpuCvuOutputBinding){
      .output_slot = (gint)route->output_slot,
      .logical_output_index = (gint)(tensor - stage->logical_outputs),
      .physical_output_index = (gint)tensor->physical_index,
      .byte_offset = desc->storage.storage_offset_bytes,
      .dispatcher_name = npu_stage_name(
          stage, tensor->engine_name == NPU_NO_NAME ? tensor->name : tensor->engine_name),
      .cm_output_name = npu_stage_name(stage, route->cm_output_name),
      .segment_name = npu_stage_name(stage, route->segment_name),
      .contract_kind = dense ? NPU_CONTRACT_DENSE : NPU_CONTRACT_PACKED,
      .shape = desc->logical.sizes,
      .shape_len = desc->logical.rank,
      .size_bytes = desc->storage.nbytes,
      .dtype = npu_dtype_name(desc->dtype),
  };
  g_strlcpy(binding->layout, axes, sizeof binding->layout);
}

guint npu_output_binding_get_logical_index(const NpuCvuOutputBinding *binding) {
  return (guint)(binding->logical_output_index >= 0 ? binding->logical_output_index
                                                    : binding->output_slot);
}

guint npu_output_binding_get_physical_index(const NpuCvuOutputBinding *binding) {
  return binding->physical_output_index >= 0 ? (guint)binding->physical_output_index
                                             : npu_output_binding_get_logical_index(binding);
}
