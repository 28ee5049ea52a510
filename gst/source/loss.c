#include "gst/source/loss.h"

#include "gst/source/container.h"
#include "runtime/base/private.h"

void npu_loss_init(NpuLoss *self) {
  *self = (NpuLoss){g_array_new(FALSE, FALSE, sizeof(GstClockTime)),
                    .shortest_step = GST_CLOCK_TIME_NONE};
}

void npu_loss_clear(NpuLoss *self) {
  g_clear_pointer(&self->packets, g_array_unref);
}

/* Other codecs, such as VP8 and MPEG-4, have packets that show nothing. */
static gboolean has_frame_in_each_packet(GstPad *pad) {
  g_autoptr(GstCaps) caps = gst_pad_get_current_caps(pad);
  const gchar *type = caps ? gst_structure_get_name(gst_caps_get_structure(caps, 0)) : "";

  return g_str_equal(type, "video/x-h264") || g_str_equal(type, "video/x-h265") ||
         g_str_equal(type, "image/jpeg");
}

void npu_loss_note_packet(NpuLoss *self, GstPad *pad, GstBuffer *packet) {
  g_autoptr(GstEvent) event = gst_pad_get_sticky_event(pad, GST_EVENT_SEGMENT, 0);
  GstClockTime time =
      GST_BUFFER_PTS_IS_VALID(packet) ? GST_BUFFER_PTS(packet) : GST_BUFFER_DTS(packet);
  const GstSegment *segment;

  if (!event || gst_buffer_get_size(packet) == 0 || !has_frame_in_each_packet(pad))
    return;
  gst_event_parse_segment(event, &segment);
  if (segment->format != GST_FORMAT_TIME || time >= segment->stop)
    return;
  time = gst_segment_to_stream_time(segment, GST_FORMAT_TIME, time);
  g_array_append_val(self->packets, time);
}

void npu_loss_note_frame(NpuLoss *self, GstClockTime time) {
  if (self->n_frames++ == 0)
    self->first = self->last = time;
  if (!GST_CLOCK_TIME_IS_VALID(time) || time <= self->last)
    return;
  self->shortest_step = MIN(self->shortest_step, time - self->last);
  self->longest_step = MAX(self->longest_step, time - self->last);
  self->last = time;
}

static NpuContainerState check_file(const gchar *path) {
  g_autoptr(GMappedFile) file = path ? g_mapped_file_new(path, FALSE, NULL) : NULL;

  return file ? npu_container_check((const guint8 *)g_mapped_file_get_contents(file),
                                    g_mapped_file_get_length(file))
              : NPU_CONTAINER_SOUND;
}

gboolean npu_loss_is_total(const NpuLoss *self, const gchar *path) {
  return self->n_frames == 0 && check_file(path) == NPU_CONTAINER_CUT;
}

/* A recording may start between two key frames, so packets before the first frame do not count. */
static guint64 count_packets(const NpuLoss *self) {
  guint64 count = 0;

  for (guint i = 0; i < self->packets->len; i++) {
    GstClockTime time = g_array_index(self->packets, GstClockTime, i);

    count += GST_CLOCK_TIME_IS_VALID(time) && time >= self->first;
  }
  return count;
}

static gdouble to_seconds(GstClockTime time) {
  return (gdouble)time / GST_SECOND;
}

gboolean npu_loss_check(const NpuLoss *self, const gchar *path, GstClockTime duration,
                        GError **error) {
  NpuContainerState state = check_file(path);
  guint64 n_packets = count_packets(self);
  gboolean timed = self->longest_step > 0;
  gboolean has_gap = timed && self->longest_step > self->shortest_step * 3 / 2;
  /* A duration is that of the longest track, which may be the sound. */
  gboolean ends_early = timed && GST_CLOCK_TIME_IS_VALID(duration) &&
                        duration > self->last + MAX(2 * self->longest_step, GST_SECOND);

  if (ends_early && (state != NPU_CONTAINER_SOUND || (!path && self->n_tracks == 1)))
    return npu_fail(error, NPU_ERROR_INVALID, "it is %s, and the frames end at %.2f s of %.2f s",
                    state == NPU_CONTAINER_DAMAGED ? "damaged" : "cut short",
                    to_seconds(self->last), to_seconds(duration));
  if (state == NPU_CONTAINER_CUT)
    return npu_fail(error, NPU_ERROR_INVALID, "it is cut short after %" G_GUINT64_FORMAT " frames",
                    self->n_frames);
  if (n_packets > self->n_frames)
    return npu_fail(error, NPU_ERROR_INVALID,
                    "it is damaged, and %" G_GUINT64_FORMAT " of its %" G_GUINT64_FORMAT
                    " frames cannot be decoded",
                    n_packets - self->n_frames, n_packets);
  if (has_gap && (state == NPU_CONTAINER_DAMAGED || self->warned))
    return npu_fail(error, NPU_ERROR_INVALID,
                    "it is damaged, and frames are missing for up to %.2f s at a time",
                    to_seconds(self->longest_step));
  return state == NPU_CONTAINER_SOUND ||
         npu_fail(error, NPU_ERROR_INVALID,
                  "it is damaged, and only %" G_GUINT64_FORMAT " frames could be read",
                  self->n_frames);
}
