/* gst-npu calibrate: prints a manifest with an int8, tiled contract on the emulator. */
#include "tools/calibrate/calibration.h"
#include "tools/cli.h"
#include "tools/media/feed.h"

static gchar **input_names, **head_names;

static const GOptionEntry options[] = {
    {"input", 'i', 0, G_OPTION_ARG_FILENAME_ARRAY, &input_names,
     "Sample images, a folder of them or a video; may be repeated", "IMAGES"},
    {"head", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &head_names,
     "A tensor of the graph that the device gives, in place of the cut that is found; may be "
     "repeated",
     "TENSOR"},
    {NULL},
};

static gboolean measure(const FeedFrame *frame, gpointer calibration, GError **error) {
  GstBuffer *buffer = gst_sample_get_buffer(frame->sample);
  GstMapInfo map;

  cli_progress("calibrating on %s", frame->input->name);
  if (!gst_buffer_map(buffer, &map, GST_MAP_READ))
    return npu_fail(error, NPU_ERROR_IO, "cannot read the model's output");

  gboolean added = npu_calibration_add_frame(calibration, map.data, map.size, error);
  gst_buffer_unmap(buffer, &map);
  return added;
}

static gboolean run_samples(NpuCalibration *calibration, GPtrArray *inputs, GError **error) {
  g_autoptr(Feed) feed = feed_new(npu_calibration_get_plan(calibration), error);
  gboolean ran = feed && feed_run_inputs(feed, inputs, 0, measure, calibration, error);

  cli_progress_end();
  if (ran && feed_get_totals(feed)->bad_inputs > 0)
    return npu_fail(error, NPU_ERROR_IO, "not every sample could be read");
  return ran;
}

static gchar *calibrate(const gchar *manifest, GError **error) {
  g_autoptr(GPtrArray) inputs = feed_init(error) ? inputs_expand(input_names, error) : NULL;
  g_autoptr(NpuCalibration) calibration =
      inputs ? npu_calibration_new(manifest, (const gchar *const *)head_names, error) : NULL;

  return calibration && run_samples(calibration, inputs, error)
             ? npu_calibration_finish(calibration, error)
             : NULL;
}

static CliStatus run_command(gchar **arguments) {
  g_autoptr(GError) error = NULL;

  if (!input_names)
    return cli_usage_error("calibrate needs sample images: -i IMAGE, FOLDER or VIDEO");

  g_autofree gchar *text = calibrate(arguments[0], &error);
  return text ? cli_print(text) : cli_fail(error);
}

const CliCommand cli_calibrate = {
    .name = "calibrate",
    .summary = "Print a manifest with an int8, tiled contract on the emulator, from sample images",
    .arguments = "MANIFEST -i IMAGES",
    .min_arguments = 1,
    .max_arguments = 1,
    .options = options,
    .run = run_command,
};
