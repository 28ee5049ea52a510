#include "gst/stage/input.h"

#include "gst/stage/nnstreamer.h"
#include "gst/stage/source-meta.h"

/* Enough for the widest element. */
#define MIN_ALIGNMENT 8

void npu_input_init(NpuInput *self, GstPad *pad) {
  *self = (NpuInput){.pad = pad, .adapter = gst_adapter_new()};
}

void npu_input_flush(NpuInput *self) {
  gst_adapter_clear(self->adapter);
  gst_clear_buffer(&self->whole);
  self->n_bytes = 0;
  self->cut_short = FALSE;
}

void npu_input_reset(NpuInput *self) {
  npu_input_flush(self);
  gst_clear_caps(&self->caps);
  g_clear_pointer(&self->stream_id, g_free);
  g_clear_pointer(&self->staging, npu_buffer_pool_free);
  self->segment.format = GST_FORMAT_UNDEFINED;
}

void npu_input_set_row(NpuInput *self, const NpuStageTable *table, const SimaPluginStageSpec *row,
                       guint pad) {
  npu_tensors_info_from_inputs(&self->info, table, row, pad);
  g_clear_pointer(&self->staging, npu_buffer_pool_free);
}

gboolean npu_buffer_is_gap(GstBuffer *buffer) {
  return GST_BUFFER_FLAG_IS_SET(buffer, GST_BUFFER_FLAG_GAP) && !gst_buffer_get_size(buffer) &&
         GST_BUFFER_PTS_IS_VALID(buffer) && !npu_source_meta_get(buffer);
}

void npu_input_read_event(NpuInput *self, GstEvent *event) {
  GstEventType type = GST_EVENT_TYPE(event);
  const gchar *stream_id;
  GstCaps *caps;

  if (type == GST_EVENT_CAPS) {
    gst_event_parse_caps(event, &caps);
    gst_caps_replace(&self->caps, caps);
  } else if (type == GST_EVENT_SEGMENT) {
    gst_event_copy_segment(event, &self->segment);
  } else if (type == GST_EVENT_STREAM_START) {
    gst_event_parse_stream_start(event, &stream_id);
    g_free(self->stream_id);
    self->stream_id = g_strdup(stream_id);
  }
  if (type == GST_EVENT_FLUSH_STOP || (type == GST_EVENT_STREAM_START && self->cut_short))
    npu_input_flush(self);
}

static gboolean fail_size(const NpuInput *self, guint64 size, gsize wanted, GError **error) {
  g_autoptr(GstCaps) caps = npu_caps_from_info(&self->info, NULL);
  g_autofree gchar *tensors = npu_caps_describe(caps);

  return npu_fail(error, NPU_ERROR_INVALID,
                  "%s:%s got %" G_GUINT64_FORMAT " bytes, but one frame is %" G_GSIZE_FORMAT
                  " bytes (%s)\n"
                  "hint: feed whole frames, from the stage before this one in the same manifest",
                  GST_DEBUG_PAD_NAME(self->pad), size, wanted, tensors);
}

gboolean npu_input_feed(NpuInput *self, GstBuffer *buffer, GError **error) {
  gboolean nnstreamer = npu_caps_is(self->caps, NPU_NNSTREAMER_CAPS);
  gsize size = gst_buffer_get_size(buffer);
  gsize wanted = nnstreamer ? npu_nnstreamer_get_size(&self->info) : self->info.size;

  self->n_bytes += size;
  if (!wanted || npu_source_is_skipped(buffer) ||
      (size == wanted && !gst_adapter_available(self->adapter))) {
    self->whole = buffer;
  } else if (nnstreamer || (self->segment.format == GST_FORMAT_TIME &&
                            npu_caps_is(self->caps, NPU_TENSOR_CAPS))) {
    gst_buffer_unref(buffer);
    return fail_size(self, size, wanted, error);
  } else {
    gst_adapter_push(self->adapter, buffer);
  }
  return TRUE;
}

/* Whether each segment can be read where it is. */
static gboolean is_usable(const NpuTensorsInfo *info, GstBuffer *buffer) {
  gboolean usable = TRUE;

  for (guint i = 0; usable && i < info->n_segments; i++) {
    guint index, length;
    gsize skip;
    GstMapInfo map;

    if (!gst_buffer_find_memory(buffer, info->segments[i].offset, info->segments[i].size, &index,
                                &length, &skip) ||
        length != 1 || !gst_memory_map(gst_buffer_peek_memory(buffer, index), &map, GST_MAP_READ))
      return FALSE;
    usable = (guintptr)(map.data + skip) % MIN_ALIGNMENT == 0;
    gst_memory_unmap(map.memory, &map);
  }
  return usable;
}

GstBuffer *npu_input_take(NpuInput *self, GError **error) {
  const NpuTensorsInfo *info = &self->info;
  g_autoptr(GstBuffer) frame = g_steal_pointer(&self->whole);
  gboolean scattered =
      npu_caps_is(self->caps, NPU_NNSTREAMER_CAPS) && !npu_nnstreamer_lies_alike(info);
  NpuOutputFrame copy;

  if (!frame && info->size && gst_adapter_available(self->adapter) >= info->size)
    frame = gst_adapter_take_buffer_fast(self->adapter, info->size);
  if (!frame || npu_source_is_skipped(frame) || (!scattered && is_usable(info, frame)))
    return g_steal_pointer(&frame);

  /* Only the stage holds these, for as long as a request lasts, so that bounds their number. */
  if (!self->staging)
    self->staging = npu_tensors_pool_new(info, NPU_MEMORY_HOST, G_MAXUINT16, error);
  if (!self->staging || !npu_tensors_pool_acquire(self->staging, info, &copy, error))
    return NULL;
  if (scattered)
    npu_nnstreamer_scatter(frame, info, copy.segments);
  for (guint i = 0; !scattered && i < info->n_segments; i++) {
    const NpuSegmentInfo *segment = &info->segments[i];

    gst_buffer_extract(frame, segment->offset, copy.segments[segment->physical_index],
                       segment->size);
  }
  gst_buffer_copy_into(copy.buffer, frame, GST_BUFFER_COPY_METADATA, 0, -1);
  return copy.buffer;
}

/* An empty file sends no segment, so its size is asked for too. */
gboolean npu_input_is_dump(const NpuInput *self) {
  gint64 size = -1;

  if (self->segment.format != GST_FORMAT_BYTES)
    gst_pad_peer_query_duration(self->pad, GST_FORMAT_BYTES, &size);
  return self->segment.format == GST_FORMAT_BYTES || size >= 0;
}

gboolean npu_input_check_end(const NpuInput *self, GError **error) {
  gboolean is_empty = !self->n_bytes && self->info.size &&
                      self->segment.format != GST_FORMAT_TIME && npu_input_is_dump(self);

  return self->cut_short || !(is_empty || gst_adapter_available(self->adapter)) ||
         fail_size(self, self->n_bytes, self->info.size, error);
}
