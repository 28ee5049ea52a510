/* Runs a stage table that was compiled in, with no YAML at run time. The build turns
 * compiled-table.yaml into the header with "gst-npu codegen".
 *
 *   compiled-table [PATTERN]    names the main colour of a videotestsrc pattern, such as "blue" */
#include <npu/gst.h>

#include "colours-table.h"

static int fail(const GError *error) {
  g_printerr("%s\n", error ? error->message : "the pipeline failed");
  return 1;
}

static void print_result(GstElement *sink, GstBuffer *frame, GstPad *pad, gpointer data) {
  NpuResult *result = npu_gst_buffer_get_result(frame);
  const gchar *label;
  gfloat score;
  gint id;

  if (result && npu_result_get_class(result, 0, &id, &score, &label))
    g_print("%s %.2f\n", label, score);
}

static gboolean play(GstElement *pipeline, GError **error) {
  g_autoptr(GstBus) bus = gst_element_get_bus(pipeline);
  g_autoptr(GstMessage) end = NULL;

  gst_element_set_state(pipeline, GST_STATE_PLAYING);
  end = gst_bus_timed_pop_filtered(bus, GST_CLOCK_TIME_NONE, GST_MESSAGE_EOS | GST_MESSAGE_ERROR);
  gst_element_set_state(pipeline, GST_STATE_NULL);
  if (GST_MESSAGE_TYPE(end) == GST_MESSAGE_ERROR)
    gst_message_parse_error(end, error, NULL);
  return GST_MESSAGE_TYPE(end) == GST_MESSAGE_EOS;
}

int main(int argc, char **argv) {
  g_autoptr(GError) error = NULL;
  g_autoptr(NpuPlan) plan = npu_plan_new_static(&colours_table, &error);
  g_autoptr(GstElement) pipeline = NULL;
  g_autoptr(GstElement) source = NULL;
  g_autoptr(GstElement) sink = NULL;
  g_autoptr(GstContext) context = NULL;

  gst_init(&argc, &argv);
  if (!plan)
    return fail(error);
  pipeline = gst_parse_launch("videotestsrc name=source num-buffers=3 ! video/x-raw,format=NV12 ! "
                              "npuinfer ! fakesink name=sink signal-handoffs=true",
                              &error);
  if (error)
    return fail(error);
  source = gst_bin_get_by_name(GST_BIN(pipeline), "source");
  gst_util_set_object_arg(G_OBJECT(source), "pattern", argc > 1 ? argv[1] : "green");
  sink = gst_bin_get_by_name(GST_BIN(pipeline), "sink");
  g_signal_connect(sink, "handoff", G_CALLBACK(print_result), NULL);

  context = npu_gst_context_new(plan);
  gst_element_set_context(pipeline, context);
  return play(pipeline, &error) ? 0 : fail(error);
}
