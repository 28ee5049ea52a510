/* An application that loads a plan, gives it to a pipeline, and reads each frame's results.
 *
 *   cc embed.c $(pkg-config --cflags --libs npu-gst) -o embed
 *   embed MANIFEST FILE|URI */
#include <npu/gst.h>

#define PIPELINE                                                                                   \
  "npusrc name=source ! npuinfer name=infer ! fakesink name=sink signal-handoffs=true"

/* Runs in the streaming thread. To keep the result longer than the frame, take a reference. */
static void on_frame(GstElement *sink, GstBuffer *frame, GstPad *pad, gpointer data) {
  const NpuResult *result = npu_gst_buffer_get_result(frame);
  guint *n_frames = data;

  for (guint i = 0; result && i < npu_result_get_n_detections(result); i++) {
    const NpuDetection *detection = npu_result_get_detection(result, i);
    gfloat x, y, width, height;

    npu_detection_get_box(detection, &x, &y, &width, &height);
    g_print("frame %u: %s %.2f at %.0f,%.0f size %.0fx%.0f\n", *n_frames,
            npu_detection_get_label(detection), npu_detection_get_score(detection), x, y, width,
            height);
  }
  ++*n_frames;
}

static gboolean play(GstElement *pipeline, GError **error) {
  g_autoptr(GstBus) bus = gst_element_get_bus(pipeline);

  gst_element_set_state(pipeline, GST_STATE_PLAYING);
  g_autoptr(GstMessage) end =
      gst_bus_timed_pop_filtered(bus, GST_CLOCK_TIME_NONE, GST_MESSAGE_EOS | GST_MESSAGE_ERROR);
  gst_element_set_state(pipeline, GST_STATE_NULL);
  if (GST_MESSAGE_TYPE(end) == GST_MESSAGE_ERROR)
    gst_message_parse_error(end, error, NULL);
  return GST_MESSAGE_TYPE(end) == GST_MESSAGE_EOS;
}

static gboolean run(const gchar *manifest, const gchar *input, GError **error) {
  g_autoptr(NpuPlan) plan = npu_plan_load(manifest, error);
  g_autoptr(GstElement) pipeline =
      plan ? gst_parse_launch_full(PIPELINE, NULL, GST_PARSE_FLAG_FATAL_ERRORS, error) : NULL;
  guint n_frames = 0;

  if (!pipeline)
    return FALSE;

  g_autoptr(GstElement) sink = gst_bin_get_by_name(GST_BIN(pipeline), "sink");
  gst_child_proxy_set(GST_CHILD_PROXY(pipeline), "source::uri", input, "infer::plan", plan, NULL);
  g_signal_connect(sink, "handoff", G_CALLBACK(on_frame), &n_frames);
  return play(pipeline, error);
}

int main(int argc, char **argv) {
  g_autoptr(GError) error = NULL;

  gst_init(&argc, &argv);
  if (argc != 3) {
    g_printerr("Usage: embed MANIFEST FILE|URI\n");
    return 2;
  }
  if (run(argv[1], argv[2], &error))
    return 0;
  g_printerr("%s\n", error ? error->message : "the pipeline failed");
  return 1;
}
