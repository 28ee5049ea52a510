#include "gst/stage/wire.h"

#include <npu/binding.h>

#include "runtime/stage/row.h"

static const NpuWireSegment *find_segment(const NpuWire *wire, guint physical_index) {
  for (guint i = 0; i < wire->n_segments; i++) {
    if (wire->segments[i].physical_index == physical_index)
      return &wire->segments[i];
  }
  return NULL;
}

static void add_segment(NpuWire *wire, const SimaPluginPhysicalBuffer *segment) {
  if (find_segment(wire, segment->index))
    return;
  wire->segments[wire->n_segments++] =
      (NpuWireSegment){segment->index, wire->size, segment->size_bytes};
  wire->size += segment->size_bytes;
}

static void add_tensor(NpuWire *wire, guint physical_index, sima_ev_tensor_desc desc) {
  wire->homes[wire->n_tensors] = (guint)(find_segment(wire, physical_index) - wire->segments);
  wire->tensors[wire->n_tensors++] = desc;
}

void npu_wire_init_output(NpuWire *wire, const SimaPluginStageSpec *stage) {
  *wire = (NpuWire){0};
  for (guint i = 0; i < stage->output_order_len; i++) {
    NpuCvuOutputBinding binding;

    npu_stage_get_output_binding(stage, i, &binding);

    guint physical_index = npu_output_binding_get_physical_index(&binding);
    add_segment(wire, &stage->physical_outputs[physical_index]);
    add_tensor(wire, physical_index,
               npu_stage_output_desc(stage, npu_output_binding_get_logical_index(&binding), NULL));
  }
}

guint npu_wire_pad_of(const SimaPluginStageSpec *stage, guint physical_index) {
  for (guint i = 0; i < stage->input_bindings_len; i++) {
    const SimaPluginInputBinding *binding = &stage->input_bindings[i];

    if (stage->logical_inputs[binding->logical_input].physical_index == physical_index)
      return binding->sink_pad;
  }
  return 0;
}

void npu_wire_init_input(NpuWire *wire, const NpuStageTable *table,
                         const SimaPluginStageSpec *stage, guint pad) {
  const SimaPluginStageSpec *source = npu_stage_find_source(table, stage, pad);

  if (source) {
    npu_wire_init_output(wire, source);
    return;
  }
  *wire = (NpuWire){0};
  for (guint i = 0; i < stage->physical_inputs_len; i++) {
    if (npu_wire_pad_of(stage, i) == pad)
      add_segment(wire, &stage->physical_inputs[i]);
  }
  for (guint i = 0; i < stage->logical_inputs_len; i++) {
    if (npu_wire_pad_of(stage, stage->logical_inputs[i].physical_index) == pad)
      add_tensor(wire, stage->logical_inputs[i].physical_index,
                 npu_stage_input_desc(stage, i, NULL));
  }
}

gsize npu_wire_locate(const NpuWire *wire, const SimaPluginPhysicalBuffer *input) {
  guint index = input->source_index < 0 ? input->index : (guint)input->source_index;

  return find_segment(wire, index)->offset + (gsize)input->source_offset;
}
