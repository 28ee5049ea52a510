/* The builder's segments, and the places of tensors in them. */
#include "manifest/table/builder-private.h"

#include "runtime/stage/row.h"

static gint find_segment(NpuBuilder *self, NpuDirection direction, const gchar *name) {
  for (guint i = 0; i < *count_segments(self, direction); i++) {
    if (g_strcmp0(self->names->pdata[self->draft.segments[direction][i].name], name) == 0)
      return (gint)i;
  }
  return -1;
}

gboolean npu_builder_add_segment(NpuBuilder *self, NpuDirection direction,
                                 const NpuSegmentDraft *draft, GError **error) {
  guint *count = count_segments(self, direction);
  gboolean from_model = direction == NPU_OUTPUT &&
                        self->draft.row.payload_kind == SIMA_PLUGIN_STAGE_PAYLOAD_PROCESSMLA;
  SimaPluginPhysicalBuffer segment = {
      .name = npu_builder_intern(self, draft->name),
      .index = *count,
      .size_bytes = draft->size,
      .device_kind = from_model ? SIMA_PLUGIN_DEVICE_KIND_MLA : SIMA_PLUGIN_DEVICE_KIND_CPU,
      .source_index = -1,
  };
  Space space = {.grows = draft->size == 0};

  if (!has_room(*count, SIMA_EV_MAX_IO, "segments", error))
    return FALSE;
  if (draft->source_stage) {
    const SimaPluginPhysicalBuffer *viewed;

    space = (Space){.source = npu_builder_find_stage(self, draft->source_stage, error)};
    viewed =
        space.source ? npu_stage_find_segment(space.source, draft->source_segment, error) : NULL;
    if (!viewed)
      return FALSE;
    segment.source_index = (gint)viewed->index;
    segment.source_offset = (gint64)draft->source_offset;
    segment.device_kind = viewed->device_kind;
    if (draft->size == 0)
      segment.size_bytes = viewed->size_bytes - MIN(draft->source_offset, viewed->size_bytes - 1);
  }
  if (draft->device != SIMA_PLUGIN_DEVICE_KIND_UNKNOWN)
    segment.device_kind = draft->device;
  set_origin(self, direction == NPU_INPUT ? NPU_PART_INPUT_SEGMENT : NPU_PART_OUTPUT_SEGMENT,
             *count, draft->origin);
  self->draft.spaces[direction][*count] = space;
  self->draft.segments[direction][(*count)++] = segment;
  return TRUE;
}

gint npu_builder_place(NpuBuilder *self, NpuDirection direction, const NpuTensorDraft *draft,
                       sima_ev_tensor_desc *desc, GError **error) {
  NpuSegmentDraft own = {.name = draft->segment ? draft->segment : draft->name,
                         .origin = draft->origin};
  gint index = find_segment(self, direction, own.name);
  Space *space;
  guint64 offset;

  if (index < 0 && !npu_builder_add_segment(self, direction, &own, error))
    return -1;
  index = find_segment(self, direction, own.name);
  space = &self->draft.spaces[direction][index];
  offset = draft->has_offset ? draft->offset : space->end;
  desc->storage.storage_offset_bytes = (gint64)offset;
  space->end = MAX(space->end, offset + desc->storage.nbytes);
  space->covered += desc->storage.nbytes;
  if (space->grows)
    self->draft.segments[direction][index].size_bytes = space->end;
  return index;
}

gint npu_builder_find_view(NpuBuilder *self, const NpuTensorDraft *draft,
                           const SimaPluginStageSpec *source, const SimaPluginLogicalTensor *output,
                           GError **error) {
  const gchar *name = npu_stage_name(source, source->physical_outputs[output->physical_index].name);
  g_autofree gchar *full_name = g_strjoin(".", source->logical_stage_id, name, NULL);
  NpuSegmentDraft view = {.name = find_segment(self, NPU_INPUT, name) < 0 ? name : full_name,
                          .source_stage = source->logical_stage_id,
                          .source_segment = name,
                          .origin = draft->origin};
  guint count = self->draft.row.physical_inputs_len;

  for (guint i = 0; i < count; i++) {
    gboolean fits = self->draft.spaces[NPU_INPUT][i].source == source &&
                    self->draft.segments[NPU_INPUT][i].source_index == (gint)output->physical_index;

    if (fits && (!draft->segment || find_segment(self, NPU_INPUT, draft->segment) == (gint)i))
      return (gint)i;
  }
  if (draft->segment && find_segment(self, NPU_INPUT, draft->segment) >= 0) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID,
                "segment \"%s\" is not a view of \"%s\", which holds this input", draft->segment,
                full_name);
    return -1;
  }
  view.name = draft->segment ? draft->segment : view.name;
  return npu_builder_add_segment(self, NPU_INPUT, &view, error) ? (gint)count : -1;
}
