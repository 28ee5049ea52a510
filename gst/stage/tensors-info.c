#include "gst/stage/tensors-info.h"

#include <npu/binding.h>

#include "runtime/stage/row.h"

static const NpuSegmentInfo *find_segment(const NpuTensorsInfo *info, guint physical_index) {
  for (guint i = 0; i < info->n_segments; i++) {
    if (info->segments[i].physical_index == physical_index)
      return &info->segments[i];
  }
  return NULL;
}

static void add_segment(NpuTensorsInfo *info, const SimaPluginPhysicalBuffer *segment) {
  if (find_segment(info, segment->index))
    return;
  info->segments[info->n_segments++] =
      (NpuSegmentInfo){segment->index, info->size, segment->size_bytes};
  info->size += segment->size_bytes;
}

static void add_tensor(NpuTensorsInfo *info, guint physical_index, sima_ev_tensor_desc desc) {
  info->homes[info->n_tensors] = (guint)(find_segment(info, physical_index) - info->segments);
  info->tensors[info->n_tensors++] = desc;
}

void npu_tensors_info_from_outputs(NpuTensorsInfo *info, const SimaPluginStageSpec *stage) {
  *info = (NpuTensorsInfo){0};
  for (guint i = 0; i < stage->output_order_len; i++) {
    NpuCvuOutputBinding binding;

    npu_stage_get_output_binding(stage, i, &binding);

    guint physical_index = npu_output_binding_get_physical_index(&binding);
    add_segment(info, &stage->physical_outputs[physical_index]);
    add_tensor(info, physical_index,
               npu_stage_output_desc(stage, npu_output_binding_get_logical_index(&binding), NULL));
  }
}

guint npu_row_get_pad(const SimaPluginStageSpec *stage, guint physical_index) {
  for (guint i = 0; i < stage->input_bindings_len; i++) {
    const SimaPluginInputBinding *binding = &stage->input_bindings[i];

    if (stage->logical_inputs[binding->logical_input].physical_index == physical_index)
      return binding->sink_pad;
  }
  return 0;
}

void npu_tensors_info_from_inputs(NpuTensorsInfo *info, const NpuStageTable *table,
                                  const SimaPluginStageSpec *stage, guint pad) {
  const SimaPluginStageSpec *source = npu_stage_find_source(table, stage, pad);

  if (source) {
    npu_tensors_info_from_outputs(info, source);
    return;
  }
  *info = (NpuTensorsInfo){0};
  for (guint i = 0; i < stage->physical_inputs_len; i++) {
    if (npu_row_get_pad(stage, i) == pad)
      add_segment(info, &stage->physical_inputs[i]);
  }
  for (guint i = 0; i < stage->logical_inputs_len; i++) {
    if (npu_row_get_pad(stage, stage->logical_inputs[i].physical_index) == pad)
      add_tensor(info, stage->logical_inputs[i].physical_index,
                 npu_stage_input_desc(stage, i, NULL));
  }
}

gsize npu_tensors_info_locate(const NpuTensorsInfo *info, const SimaPluginPhysicalBuffer *input) {
  return find_segment(info, npu_segment_get_source(input))->offset + (gsize)input->source_offset;
}
