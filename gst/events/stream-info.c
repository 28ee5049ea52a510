#include "gst/events/stream-info.h"

#include <math.h>

#include "gst/events/utc.h"
#include "gst/plugin/events.h"
#include "gst/stage/caps.h"
#include "runtime/secrets/secrets.h"

void npu_stream_info_clear(NpuStreamInfo *self) {
  g_free(self->upstream);
  *self = (NpuStreamInfo){0};
}

gboolean npu_stream_info_set_caps(NpuStreamInfo *self, const GstCaps *caps) {
  self->width = self->height = 0;
  return npu_caps_is(caps, NPU_SOUND_CAPS) ||
         gst_structure_get(gst_caps_get_structure(caps, 0), "width", G_TYPE_INT, &self->width,
                           "height", G_TYPE_INT, &self->height, NULL);
}

void npu_stream_info_note_event(NpuStreamInfo *self, GstPad *pad, GstEvent *event) {
  if (npu_event_starts_stream(event, pad)) {
    self->asked = FALSE;
    self->n_frames = 0;
  }
}

static gchar *ask_for_source(GstPad *pad) {
  g_autoptr(GstQuery) query = gst_query_new_uri();
  g_autofree gchar *uri = NULL;

  if (gst_pad_peer_query(pad, query))
    gst_query_parse_uri(query, &uri);
  if (!uri)
    return NULL;

  gchar *path = g_filename_from_uri(uri, NULL, NULL);
  return path ? path : npu_uri_hide_secrets(uri);
}

static gboolean ask_whether_live(GstPad *pad) {
  g_autoptr(GstQuery) query = gst_query_new_latency();
  gboolean live = FALSE;

  if (gst_pad_peer_query(pad, query))
    gst_query_parse_latency(query, &live, NULL, NULL);
  return live;
}

NpuFrameInfo npu_stream_info_next(NpuStreamInfo *self, GstPad *pad, const GstSegment *segment,
                                  GstBuffer *frame) {
  GstClockTime time =
      segment->format == GST_FORMAT_TIME
          ? gst_segment_to_stream_time(segment, GST_FORMAT_TIME, GST_BUFFER_PTS(frame))
          : GST_CLOCK_TIME_NONE;

  if (!self->asked) {
    g_free(self->upstream);
    self->upstream = ask_for_source(pad);
    self->is_live = ask_whether_live(pad);
    self->asked = TRUE;
  }
  return (NpuFrameInfo){
      .source = self->upstream,
      .frame = self->n_frames++,
      .time = GST_CLOCK_TIME_IS_VALID(time) ? (gdouble)time / GST_SECOND : NAN,
      .duration = GST_BUFFER_DURATION_IS_VALID(frame)
                      ? (gdouble)GST_BUFFER_DURATION(frame) / GST_SECOND
                      : NAN,
      .width = self->width,
      .height = self->height,
      .utc = self->is_live ? npu_frame_get_utc(GST_PAD_PARENT(pad), segment, frame) : 0,
  };
}
