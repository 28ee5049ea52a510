#include "gst/stage/input.h"

#include "gst/stage/source-meta.h"
#include "runtime/stage/row.h"

static const NpuInlet *find_feeder(const SimaPluginStageSpec *row, NpuInlet *const *inlets,
                                   guint physical_index) {
  const NpuInlet *inlet = inlets[npu_wire_pad_of(row, physical_index)];

  return inlet && inlet->wire.size ? inlet : NULL;
}

/* The defaults hold each unfed physical input in turn. */
static gsize locate_default(const SimaPluginStageSpec *row, NpuInlet *const *inlets,
                            guint physical_index) {
  gsize offset = 0;

  for (guint i = 0; i < physical_index; i++) {
    if (!find_feeder(row, inlets, i))
      offset += GST_ROUND_UP_N(row->physical_inputs[i].size_bytes, (gsize)NPU_BUFFER_ALIGNMENT);
  }
  return offset;
}

gboolean npu_stage_input_make_defaults(const SimaPluginStageSpec *row, NpuInlet *const *inlets,
                                       NpuBuffer **defaults, GError **error) {
  gsize size = locate_default(row, inlets, row->physical_inputs_len);

  *defaults = size ? npu_buffer_new(NPU_MEMORY_HOST, size, error) : NULL;
  for (guint i = 0; *defaults && i < row->input_bindings_len; i++) {
    const SimaPluginInputBinding *binding = &row->input_bindings[i];
    const SimaPluginLogicalInput *input = &row->logical_inputs[binding->logical_input];
    guint8 *data = npu_buffer_get_data(*defaults);

    if (find_feeder(row, inlets, input->physical_index))
      continue;
    if (binding->required)
      return npu_fail(
          error, NPU_ERROR_INVALID,
          "stage \"%s\" needs its input \"%s\", but nothing is linked to its pad sink_%u\n"
          "hint: \"gst-npu pipeline\" prints the links that a manifest needs",
          row->logical_stage_id, npu_stage_name(row, input->name), binding->sink_pad);
    if (input->value_len)
      memcpy(data + locate_default(row, inlets, input->physical_index) +
                 input->desc.storage.storage_offset_bytes,
             input->value, input->value_len);
  }
  return !size || *defaults;
}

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
                                   NpuBuffer *defaults, GError **error) {
  g_autoptr(NpuStageInput) self = g_new(NpuStageInput, 1);

  self->buffer = gst_buffer_ref(inlets[0]->ready);
  self->defaults = defaults ? npu_buffer_ref(defaults) : NULL;
  self->n_maps = 0;
  self->skipped = FALSE;
  for (guint pad = 0; pad < SIMA_EV_MAX_IO; pad++)
    self->skipped |= inlets[pad] && inlets[pad]->ready && npu_source_is_skipped(inlets[pad]->ready);
  for (guint i = 0; !self->skipped && i < row->physical_inputs_len; i++) {
    const NpuInlet *inlet = find_feeder(row, inlets, i);

    self->segments[i] =
        inlet ? map_segment(self, inlet, &row->physical_inputs[i])
              : (guint8 *)npu_buffer_get_data(defaults) + locate_default(row, inlets, i);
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
  g_clear_pointer(&self->defaults, npu_buffer_unref);
  gst_buffer_unref(self->buffer);
  g_free(self);
}

gconstpointer npu_stage_input_segment(const NpuStageInput *self, const SimaPluginStageSpec *row,
                                      guint logical_index) {
  return self->segments[row->logical_inputs[logical_index].physical_index];
}
