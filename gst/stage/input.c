#include "gst/stage/input.h"

#include "gst/stage/source-meta.h"
#include "runtime/private.h"

/* An inlet's ready buffer has each segment within one memory. */
static gconstpointer map_segment(NpuStageInput *self, const NpuInlet *inlet,
                                 const SimaPluginPhysicalBuffer *segment) {
  GstMapInfo *map = &self->maps[self->n_maps];
  guint index, length;
  gsize skip;

  if (!gst_buffer_find_memory(inlet->ready, npu_wire_locate(&inlet->wire, segment),
                              segment->size_bytes, &index, &length, &skip) ||
      !gst_memory_map(gst_buffer_peek_memory(inlet->ready, index), map, GST_MAP_READ))
    return NULL;
  gst_memory_ref(map->memory);
  self->n_maps++;
  return map->data + skip;
}

NpuStageInput *npu_stage_input_new(const SimaPluginStageSpec *row, NpuInlet *const *inlets,
                                   NpuBuffer *zeros, GError **error) {
  g_autoptr(NpuStageInput) self = g_new(NpuStageInput, 1);

  self->buffer = gst_buffer_ref(inlets[0]->ready);
  self->zeros = zeros ? npu_buffer_ref(zeros) : NULL;
  self->n_maps = 0;
  self->skipped = FALSE;
  for (guint pad = 0; pad < SIMA_EV_MAX_IO; pad++)
    self->skipped |= inlets[pad] && inlets[pad]->ready && npu_source_is_skipped(inlets[pad]->ready);
  for (guint i = 0; !self->skipped && i < row->physical_inputs_len; i++) {
    const NpuInlet *inlet = inlets[npu_wire_pad_of(row, i)];

    self->segments[i] = inlet && inlet->ready ? map_segment(self, inlet, &row->physical_inputs[i])
                                              : npu_buffer_get_data(zeros);
    if (!self->segments[i]) {
      g_set_error(error, NPU_ERROR, NPU_ERROR_IO, "cannot read the input of stage \"%s\"",
                  row->logical_stage_id);
      return NULL;
    }
  }
  for (guint pad = 0; pad < SIMA_EV_MAX_IO; pad++) {
    if (inlets[pad])
      gst_clear_buffer(&inlets[pad]->ready);
  }
  return g_steal_pointer(&self);
}

void npu_stage_input_free(NpuStageInput *self) {
  for (guint i = 0; i < self->n_maps; i++) {
    GstMemory *memory = self->maps[i].memory;

    gst_memory_unmap(memory, &self->maps[i]);
    gst_memory_unref(memory);
  }
  g_clear_pointer(&self->zeros, npu_buffer_unref);
  gst_buffer_unref(self->buffer);
  g_free(self);
}

gconstpointer npu_stage_input_segment(const NpuStageInput *self, const SimaPluginStageSpec *row,
                                      guint logical_index) {
  return self->segments[row->logical_inputs[logical_index].physical_index];
}
