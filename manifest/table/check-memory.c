/* Segments, the windows into them, and the order in which outputs are published. */
#include "manifest/table/checker.h"

#include "manifest/table/kinds.h"
#include "runtime/stage/row.h"
#include "runtime/tensor/tensor.h"

#define U64 G_GUINT64_FORMAT

static guint64 window_start(const sima_ev_tensor_desc *desc) {
  return (guint64)desc->storage.storage_offset_bytes;
}

static guint64 window_end(const sima_ev_tensor_desc *desc) {
  return window_start(desc) + desc->storage.nbytes;
}

static void check_segments(NpuChecker *self, NpuPart part, const SimaPluginPhysicalBuffer *segments,
                           guint count) {
  for (guint i = 0; i < count; i++) {
    const SimaPluginPhysicalBuffer *segment = &segments[i];
    const gchar *name = npu_stage_name(self->stage, segment->name);

    if (!name)
      npu_check_fail(self, part, i, "its name is not in the name table");
    if (segment->index != i)
      npu_check_fail(self, part, i, "its index is %u, but its place is %u", segment->index, i);
    if (segment->size_bytes == 0 || segment->size_bytes > NPU_MAX_TENSOR_BYTES)
      npu_check_fail(self, part, i, "it has %" U64 " bytes; a segment has 1 to %" U64,
                     segment->size_bytes, NPU_MAX_TENSOR_BYTES);
    if (segment->device_kind > SIMA_PLUGIN_DEVICE_KIND_EVXX ||
        (segment->memory_flags & ~(guint)SIMA_PLUGIN_MEMORY_ZEROED))
      npu_check_fail(self, part, i, "its device kind or memory flags are unknown");
    if (part == NPU_PART_OUTPUT_SEGMENT && (segment->source_index != -1 || segment->source_offset))
      npu_check_fail(self, part, i, "only an input segment can be a view");
    for (guint j = 0; name && j < i; j++) {
      if (g_strcmp0(name, npu_stage_name(self->stage, segments[j].name)) == 0)
        npu_check_fail(self, part, i, "another segment has the same name");
    }
  }
}

static void check_window(NpuChecker *self, NpuPart part, guint index,
                         const sima_ev_tensor_desc *desc, const SimaPluginPhysicalBuffer *segment) {
  const gchar *name = npu_stage_name(self->stage, segment->name);
  gboolean converts = npu_kernel_kind_find(self->stage->kernel_kind)->steps != 0;

  if (desc->storage.storage_offset_bytes < 0 || window_end(desc) > segment->size_bytes)
    npu_check_fail(self, part, index,
                   "its %" U64 " bytes at offset %" G_GINT64_FORMAT
                   " are out of bounds: segment \"%s\" has %" U64,
                   desc->storage.nbytes, desc->storage.storage_offset_bytes, name ? name : "",
                   segment->size_bytes);
  else if (!converts && desc->physical_kind == SIMA_EV_LAYOUT_STRIDED &&
           window_start(desc) % npu_dtype_size(desc->dtype) != 0)
    npu_check_fail(self, part, index, "offset %" U64 " is not a multiple of the size of %s",
                   window_start(desc), npu_dtype_name(desc->dtype));
}

static void check_apart(NpuChecker *self, NpuPart part, guint index,
                        const sima_ev_tensor_desc *desc, const sima_ev_tensor_desc *other,
                        const gchar *other_name) {
  if (window_start(desc) < window_end(other) && window_start(other) < window_end(desc))
    npu_check_fail(
        self, part, index,
        "bytes %" U64 " to %" U64 " overlap %s \"%s\", at %" U64 " to %" U64 "\nhint: %s",
        window_start(desc), window_end(desc), part == NPU_PART_INPUT ? "input" : "output",
        other_name, window_start(other), window_end(other),
        part == NPU_PART_INPUT ? "give it the offset at which its own bytes start"
                               : "leave out the offsets to place the tensors back to back");
}

static void check_output_overlaps(NpuChecker *self, guint index) {
  const SimaPluginLogicalTensor *output = &self->stage->logical_outputs[index];

  for (const SimaPluginLogicalTensor *other = self->stage->logical_outputs; other < output;
       other++) {
    if (other->physical_index == output->physical_index)
      check_apart(self, NPU_PART_OUTPUT, index, &output->desc, &other->desc,
                  npu_stage_name(self->stage, other->name));
  }
}

/* One tensor read twice, or slices of one, which may interleave. */
static gboolean may_share_bytes(const sima_ev_tensor_desc *a, const sima_ev_tensor_desc *b) {
  if (window_start(a) == window_start(b) && npu_tensor_same_format(a, b))
    return TRUE;
  return a->dtype == b->dtype && a->physical_kind == SIMA_EV_LAYOUT_STRIDED &&
         b->physical_kind == SIMA_EV_LAYOUT_STRIDED &&
         !(npu_tensor_is_dense(a) && npu_tensor_is_dense(b));
}

static void check_input_overlaps(NpuChecker *self, guint index) {
  const SimaPluginLogicalInput *inputs = self->stage->logical_inputs;
  sima_ev_tensor_desc desc = npu_stage_input_desc(self->stage, index, NULL);

  for (guint i = 0; i < index; i++) {
    sima_ev_tensor_desc other = npu_stage_input_desc(self->stage, i, NULL);

    if (inputs[i].physical_index == inputs[index].physical_index && !may_share_bytes(&desc, &other))
      check_apart(self, NPU_PART_INPUT, index, &desc, &other,
                  npu_stage_name(self->stage, inputs[i].name));
  }
}

static void check_segments_are_used(NpuChecker *self) {
  const SimaPluginStageSpec *stage = self->stage;
  guint64 read[SIMA_EV_MAX_IO] = {0};
  guint64 written[SIMA_EV_MAX_IO] = {0};

  for (guint i = 0; i < stage->logical_inputs_len; i++)
    read[stage->logical_inputs[i].physical_index] += stage->logical_inputs[i].desc.storage.nbytes;
  for (guint i = 0; i < stage->logical_outputs_len; i++)
    written[stage->logical_outputs[i].physical_index] +=
        stage->logical_outputs[i].desc.storage.nbytes;
  for (guint i = 0; i < stage->physical_inputs_len; i++) {
    if (read[i] == 0)
      npu_check_fail(self, NPU_PART_INPUT_SEGMENT, i, "no input lies in it");
  }
  for (guint i = 0; i < stage->physical_outputs_len; i++) {
    const SimaPluginPhysicalBuffer *segment = &stage->physical_outputs[i];

    if (written[i] == 0)
      npu_check_fail(self, NPU_PART_OUTPUT_SEGMENT, i, "no output lies in it");
    else if (written[i] < segment->size_bytes &&
             !(segment->memory_flags & SIMA_PLUGIN_MEMORY_ZEROED))
      npu_check_fail(self, NPU_PART_OUTPUT_SEGMENT, i,
                     "its outputs leave gaps, but it is not marked as zeroed");
  }
}

static void check_order(NpuChecker *self) {
  const SimaPluginStageSpec *stage = self->stage;
  gboolean routed[SIMA_EV_MAX_IO] = {FALSE};

  for (guint i = 0; i < stage->output_order_len; i++) {
    const SimaPluginOutputRoute *route = &stage->output_order[i];
    const SimaPluginLogicalTensor *output = npu_stage_find_slot(stage, route->output_slot);

    if (!output) {
      npu_check_fail(self, NPU_PART_ORDER, i, "the output order names slot %u, which is empty",
                     route->output_slot);
      continue;
    }
    if (routed[route->output_slot])
      npu_check_fail(self, NPU_PART_ORDER, i, "the output order names \"%s\" twice",
                     npu_stage_name(stage, output->name));
    routed[route->output_slot] = TRUE;
    if (!npu_stage_name(stage, route->cm_output_name) ||
        g_strcmp0(npu_stage_name(stage, route->segment_name),
                  npu_stage_name(stage, stage->physical_outputs[output->physical_index].name)) != 0)
      npu_check_fail(self, NPU_PART_ORDER, i, "the route of \"%s\" has no name, or another segment",
                     npu_stage_name(stage, output->name));
  }
  for (guint i = 0; i < stage->logical_outputs_len; i++) {
    if (!routed[stage->logical_outputs[i].output_slot])
      npu_check_fail(self, NPU_PART_OUTPUT, i, "the output order leaves it out");
  }
}

void npu_check_memory(NpuChecker *self) {
  const SimaPluginStageSpec *stage = self->stage;

  check_segments(self, NPU_PART_INPUT_SEGMENT, stage->physical_inputs, stage->physical_inputs_len);
  check_segments(self, NPU_PART_OUTPUT_SEGMENT, stage->physical_outputs,
                 stage->physical_outputs_len);
  for (guint i = 0; i < stage->logical_inputs_len; i++) {
    const SimaPluginLogicalInput *input = &stage->logical_inputs[i];

    check_window(self, NPU_PART_INPUT, i, &input->desc,
                 &stage->physical_inputs[input->physical_index]);
    check_input_overlaps(self, i);
  }
  for (guint i = 0; i < stage->logical_outputs_len; i++) {
    const SimaPluginLogicalTensor *output = &stage->logical_outputs[i];

    check_window(self, NPU_PART_OUTPUT, i, &output->desc,
                 &stage->physical_outputs[output->physical_index]);
    check_output_overlaps(self, i);
  }
  check_segments_are_used(self);
  check_order(self);
}
