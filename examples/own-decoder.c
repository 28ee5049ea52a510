/* Adds a decoder for a model whose rows are circles: centre x, centre y, radius and score.
 *
 *   own-decoder MANIFEST FILE
 *
 * The manifest says "type: circles" under "decode". */
#include <npu/decoder.h>
#include <npu/gst.h>

static gboolean check_circles(const NpuHeads *heads, guint *n_classes, gpointer user_data,
                              GError **error) {
  if (npu_heads_get_n_outputs(heads) != 1 || npu_heads_get_row_length(heads, 0) != 4) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID, "it reads one output of [circles,4]");
    return FALSE;
  }
  *n_classes = 1;
  return TRUE;
}

static void decode_circles(NpuHeads *heads, gpointer user_data) {
  for (guint i = 0; i < npu_heads_get_n_rows(heads, 0); i++) {
    const gfloat *row = npu_heads_read_row(heads, 0, i);
    gfloat radius = row[2];

    npu_heads_add_box(heads, row[0] - radius, row[1] - radius, 2 * radius, 2 * radius, row[3], 0);
  }
}

static void print_frame(GstElement *sink, GstBuffer *frame, GstPad *pad, gpointer user_data) {
  const NpuResult *result = npu_gst_buffer_get_result(frame);

  for (guint i = 0; result && i < npu_result_get_n_detections(result); i++) {
    const NpuDetection *found = npu_result_get_detection(result, i);
    gfloat x, y, width, height;

    npu_detection_get_box(found, &x, &y, &width, &height);
    g_print("%s %.2f at %.0f,%.0f %.0fx%.0f\n", npu_detection_get_label(found),
            npu_detection_get_score(found), x, y, width, height);
  }
}

static gboolean play(const gchar *manifest, const gchar *file, GError **error) {
  g_autoptr(GstElement) pipeline =
      gst_parse_launch_full("npusrc name=source ! npuinfer name=infer ! fakesink "
                            "name=sink signal-handoffs=true",
                            NULL, GST_PARSE_FLAG_FATAL_ERRORS, error);
  if (!pipeline)
    return FALSE;

  g_autoptr(GstElement) sink = gst_bin_get_by_name(GST_BIN(pipeline), "sink");
  g_signal_connect(sink, "handoff", G_CALLBACK(print_frame), NULL);
  gst_child_proxy_set(GST_CHILD_PROXY(pipeline), "source::uri", file, "infer::manifest", manifest,
                      NULL);
  gst_element_set_state(pipeline, GST_STATE_PLAYING);

  g_autoptr(GstMessage) end = gst_bus_timed_pop_filtered(
      GST_ELEMENT_BUS(pipeline), GST_CLOCK_TIME_NONE, GST_MESSAGE_EOS | GST_MESSAGE_ERROR);
  gst_element_set_state(pipeline, GST_STATE_NULL);
  if (GST_MESSAGE_TYPE(end) == GST_MESSAGE_ERROR)
    gst_message_parse_error(end, error, NULL);
  return GST_MESSAGE_TYPE(end) == GST_MESSAGE_EOS;
}

int main(int argc, char **argv) {
  g_autoptr(GError) error = NULL;

  gst_init(&argc, &argv);
  if (argc != 3) {
    g_printerr("usage: %s MANIFEST FILE\n", argv[0]);
    return 2;
  }
  if (npu_decoder_register("circles", check_circles, decode_circles, NULL, &error) &&
      play(argv[1], argv[2], &error))
    return 0;
  g_printerr("%s\n", error->message);
  return 1;
}
