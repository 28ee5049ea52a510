#include "tests/elements/stream.h"

#include <stdio.h>

#define WIDTH 128
#define HEIGHT 64

static gchar *get_video(void) {
  gchar *path = test_tmp_path("numbered.rgb");
  FILE *file = fopen(path, "wxe");

  for (guint i = 0; file && i < STREAM_FRAMES; i++) {
    g_autoptr(GstBuffer) frame = subject_frame(WIDTH, HEIGHT, i);
    guint8 pixels[WIDTH * HEIGHT * 3];

    fwrite(pixels, 1, gst_buffer_extract(frame, 0, pixels, sizeof pixels), file);
  }
  ck_assert(!file || fclose(file) == 0);
  return path;
}

static void on_frame(Stream *stream, GstBuffer *frame) {
  guint index = (guint)(GST_BUFFER_PTS(frame) / FRAME_TIME);

  if (stream->ended ||
      (stream->subject->flags & SUBJECT_DROPS ? index < stream->next : index != stream->next))
    ck_abort_msg("%s: frame %u came in place of %u", stream->subject->name, index, stream->next);
  subject_assert_frame(stream->subject, frame, WIDTH, HEIGHT, index);
  stream->next = index + 1;
  stream->n_frames++;
}

static void on_event(Stream *stream, GstEvent *event) {
  const GstSegment *segment;

  switch (GST_EVENT_TYPE(event)) {
  case GST_EVENT_SEGMENT:
    gst_event_parse_segment(event, &segment);
    stream->first = stream->next = (guint)(segment->start / FRAME_TIME);
    break;
  case GST_EVENT_STREAM_START:
  case GST_EVENT_FLUSH_STOP:
    /* No frame may come before the segment. */
    stream->first = stream->next = G_MAXUINT;
    stream->n_frames = 0;
    stream->ended = FALSE;
    break;
  case GST_EVENT_EOS:
    stream->ended = TRUE;
    break;
  default:
    break;
  }
}

static GstPadProbeReturn watch(GstPad *pad, GstPadProbeInfo *info, gpointer data) {
  Stream *stream = data;

  g_mutex_lock(&stream->lock);
  if (GST_IS_BUFFER(info->data))
    on_frame(stream, info->data);
  else
    on_event(stream, info->data);
  g_cond_broadcast(&stream->changed);
  g_mutex_unlock(&stream->lock);
  return GST_PAD_PROBE_OK;
}

/* The parser starts from the last frame that it has seen before a seek's target. */
static GstPadProbeReturn clip(GstPad *pad, GstPadProbeInfo *info, gpointer data) {
  g_autoptr(GstEvent) event = gst_pad_get_sticky_event(pad, GST_EVENT_SEGMENT, 0);
  const GstSegment *segment = NULL;

  if (event)
    gst_event_parse_segment(event, &segment);
  return segment && GST_BUFFER_PTS(info->data) < segment->start ? GST_PAD_PROBE_DROP
                                                                : GST_PAD_PROBE_OK;
}

Stream *stream_new(const Subject *subject, const gchar *options, const gchar *tail) {
  g_autofree gchar *video = get_video(), *middle = subject_line(subject, options);
  g_autofree gchar *line = g_strdup_printf("filesrc location=%s ! rawvideoparse "
                                           "name=parse format=rgb width=%d height=%d ! %s ! %s",
                                           video, WIDTH, HEIGHT, middle, tail);
  g_autoptr(GError) error = NULL;
  Stream *stream = g_new0(Stream, 1);

  g_mutex_init(&stream->lock);
  g_cond_init(&stream->changed);
  stream->subject = subject;
  stream->pipeline = gst_parse_launch(line, &error);
  assert_no_error(error);
  stream->parse = gst_bin_get_by_name(GST_BIN(stream->pipeline), "parse");
  gst_pad_add_probe(stream->parse->srcpads->data, GST_PAD_PROBE_TYPE_BUFFER, clip, NULL, NULL);
  stream->sink = gst_bin_get_by_name(GST_BIN(stream->pipeline), "sink");
  gst_pad_add_probe(stream->sink->sinkpads->data,
                    GST_PAD_PROBE_TYPE_BUFFER | GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM |
                        GST_PAD_PROBE_TYPE_EVENT_FLUSH,
                    watch, stream, NULL);
  return stream;
}

void stream_free(Stream *stream) {
  ck_assert_int_eq(gst_element_set_state(stream->pipeline, GST_STATE_NULL),
                   GST_STATE_CHANGE_SUCCESS);
  gst_object_unref(stream->parse);
  gst_object_unref(stream->sink);
  gst_object_unref(stream->pipeline);
  g_mutex_clear(&stream->lock);
  g_cond_clear(&stream->changed);
  g_free(stream);
}

static GError *pop_error(Stream *stream, GstClockTime timeout) {
  g_autoptr(GstMessage) message =
      gst_bus_timed_pop_filtered(GST_ELEMENT_BUS(stream->pipeline), timeout, GST_MESSAGE_ERROR);
  GError *error = NULL;

  if (message)
    gst_message_parse_error(message, &error, NULL);
  return error;
}

GError *stream_pop_error(Stream *stream) {
  GError *error = pop_error(stream, 60 * GST_SECOND);

  ck_assert_msg(error, "%s posted no error", stream->subject->name);
  return error;
}

static void assert_well(Stream *stream, gboolean well, const gchar *otherwise) {
  g_autoptr(GError) error = pop_error(stream, 0);

  ck_assert_msg(well && !error, "%s: %s", stream->subject->name,
                error ? error->message : otherwise);
}

void stream_set_state(Stream *stream, GstState state) {
  gst_element_set_state(stream->pipeline, state);
  assert_well(stream,
              gst_element_get_state(stream->pipeline, NULL, NULL, 60 * GST_SECOND) ==
                  GST_STATE_CHANGE_SUCCESS,
              "the state is not reached");
}

void stream_seek(Stream *stream, guint index) {
  assert_well(stream,
              gst_element_seek_simple(stream->pipeline, GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH,
                                      index * FRAME_TIME),
              "the seek is refused");
}

void stream_wait(Stream *stream, guint count) {
  gint64 end = g_get_monotonic_time() + 60 * G_TIME_SPAN_SECOND;
  gboolean in_time = TRUE;

  g_mutex_lock(&stream->lock);
  while (in_time && !stream->ended && stream->n_frames < count)
    in_time = g_cond_wait_until(&stream->changed, &stream->lock, end);
  g_mutex_unlock(&stream->lock);
  if (!in_time)
    assert_well(stream, FALSE, "the stream hangs");
}

void stream_finish(Stream *stream) {
  stream_wait(stream, G_MAXUINT);
  assert_well(stream, stream->next == STREAM_FRAMES, "the last frame never came");
}
