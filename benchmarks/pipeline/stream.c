#include "benchmarks/pipeline/stream.h"

#include <sys/resource.h>
#include <unistd.h>

#include "benchmarks/bench.h"
#include "benchmarks/harness.h"
#include "tests/support/picture.h"

/* The stream goes on past the measured frames, which so never see its end. */
#define N_AFTER 8

typedef struct {
  gint64 time;
  glong page_faults;
  gdouble resident_kib;
} Mark;

typedef struct {
  guint n_sent, n_received, first, last;
  Mark start, end;
} Stream;

GstBuffer *stream_get_frame(guint index) {
  static NpuImage *frames[STREAM_N_FRAMES];
  NpuImageFormat format = test_format(NPU_PIXEL_NV12, 1920, 1080);
  NpuImage **frame = &frames[index % STREAM_N_FRAMES];

  if (!*frame)
    *frame = test_image_new(&format, TEST_NATURAL, 0, index);
  return harness_wrap((*frame)->planes[0], test_image_size(*frame));
}

void stream_make_frames(void) {
  for (guint i = 0; i < STREAM_N_FRAMES; i++)
    gst_buffer_unref(stream_get_frame(i));
}

void stream_play(GstElement *pipeline) {
  g_autoptr(GError) error = NULL;

  gst_element_set_state(pipeline, GST_STATE_PLAYING);

  g_autoptr(GstMessage) message = gst_bus_timed_pop_filtered(
      GST_ELEMENT_BUS(pipeline), GST_CLOCK_TIME_NONE, GST_MESSAGE_EOS | GST_MESSAGE_ERROR);
  if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR)
    gst_message_parse_error(message, &error, NULL);
  bench_check(error);
}

static void send_frame(GstElement *source, guint length, gpointer data) {
  Stream *stream = data;
  GstFlowReturn flow;

  if (stream->n_sent > stream->last + N_AFTER) {
    g_signal_emit_by_name(source, "end-of-stream", &flow);
    return;
  }

  g_autoptr(GstBuffer) frame = stream_get_frame(stream->n_sent);
  GST_BUFFER_PTS(frame) = stream->n_sent++ * GST_SECOND / 30;
  g_signal_emit_by_name(source, "push-buffer", frame, &flow);
}

gdouble stream_get_resident_kib(void) {
  g_autofree gchar *statm = NULL;

  if (!g_file_get_contents("/proc/self/statm", &statm, NULL, NULL))
    return 0;
  return g_ascii_strtod(strchr(statm, ' '), NULL) * getpagesize() / 1024;
}

static Mark take_mark(void) {
  Mark mark = {.time = g_get_monotonic_time(), .resident_kib = stream_get_resident_kib()};
  struct rusage usage;

  getrusage(RUSAGE_SELF, &usage);
  mark.page_faults = usage.ru_minflt + usage.ru_majflt;
  return mark;
}

static void receive_frame(GstElement *sink, GstBuffer *buffer, GstPad *pad, gpointer data) {
  Stream *stream = data;

  if (stream->n_received == stream->first)
    stream->start = take_mark();
  if (stream->n_received++ == stream->last)
    stream->end = take_mark();
}

StreamFigures stream_run(const gchar *line, NpuPlan *plan, guint n_warm, guint n_frames) {
  g_autofree gchar *whole = g_strdup_printf(
      STREAM_SOURCE " name=source ! %s ! fakesink name=sink sync=false signal-handoffs=true", line);
  g_autoptr(GError) error = NULL;
  g_autoptr(GstElement) pipeline = gst_parse_launch(whole, &error);
  Stream stream = {.first = n_warm, .last = n_warm + n_frames};

  bench_check(error);
  stream_make_frames();

  g_autoptr(GstElement) source = gst_bin_get_by_name(GST_BIN(pipeline), "source");
  g_autoptr(GstElement) sink = gst_bin_get_by_name(GST_BIN(pipeline), "sink");
  g_autoptr(GstElement) npu = gst_bin_get_by_name(GST_BIN(pipeline), "npu");
  if (npu)
    g_object_set(npu, "plan", plan, NULL);
  g_signal_connect(source, "need-data", G_CALLBACK(send_frame), &stream);
  g_signal_connect(sink, "handoff", G_CALLBACK(receive_frame), &stream);
  stream_play(pipeline);
  gst_element_set_state(pipeline, GST_STATE_NULL);
  if (!stream.end.time)
    g_error("frames were lost in: %s", line);

  return (StreamFigures){
      (gdouble)(stream.end.time - stream.start.time) / 1000 / n_frames,
      (gdouble)(stream.end.page_faults - stream.start.page_faults) / n_frames,
      stream.end.resident_kib - stream.start.resident_kib,
  };
}
