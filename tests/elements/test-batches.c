/* Frames of several streams in one request. */
#include "tests/elements/rig.h"

#define NEVER "batch-timeout=3600000 "

static const struct {
  const gchar *fixture, *model, *properties;
} models[] = {
    {"detector-batch.onnx", "", "batch-size=4"},
    {"detector-batch.onnx", "  inputs: [{shape: [4, 3, 64, 64]}]\n", ""},
    {"detector-four.onnx", "", ""},
    {"detector-four.onnx",
     "  engine: emulator\n"
     "  inputs: [{dtype: int8, axes: NHWC, scale: 0.003921569, zero-point: -128, tile: [8, 13, "
     "3]}]\n",
     "batch-size=4"},
};

static GstHarness *open_stream(guint model, const gchar *properties) {
  g_autofree gchar *manifest =
      rig_manifest(models[model].fixture, models[model].model, "decode: {type: yolov8}\n");
  GstHarness *harness = rig_harness("npuinfer name=bin manifest=%s %s %s", manifest,
                                    models[model].properties, properties);

  rig_set_size(harness, 64, 64);
  return harness;
}

static gdouble get_mean_batch(GstHarness *harness) {
  g_autoptr(GstStructure) stats = rig_get_stats(harness, "infer");
  gdouble mean = 0;

  ck_assert(gst_structure_get_double(stats, "mean-batch", &mean));
  return mean;
}

/* The last stream has frames of twice the size. */
START_TEST(each_stream_gets_its_own_results) {
  GstHarness *streams[4];

  for (guint i = 0; i < 4; i++)
    streams[i] = open_stream(_i, NEVER);
  rig_set_size(streams[3], 128, 128);
  for (guint round = 0; round < 5; round++) {
    Area area = {32 * (gint)(round % 4), 64, 32, 32};

    for (guint i = 0; i < 3; i++)
      rig_push_numbered(streams[i], 3 * round + i, 1);
    ck_assert_int_eq(gst_harness_push(streams[3], rig_frame(128, 128, round, area, BLUE)),
                     GST_FLOW_OK);
    for (guint i = 0; i < 3; i++)
      rig_pull_numbered(streams[i], 3 * round + i, 1);

    g_autoptr(GstBuffer) large = gst_harness_pull(streams[3]);
    rig_assert_detection(npu_gst_buffer_get_result(large), 0, "blue", area);
  }
  for (guint i = 0; i < 4; i++) {
    ck_assert_double_eq(get_mean_batch(streams[i]), 4);
    rig_free(streams[i]);
  }
}
END_TEST

START_TEST(one_stream_fills_batches_and_ends_on_a_partial_one) {
  g_autoptr(GstHarness) harness = open_stream(_i, NEVER);

  for (guint i = 0; i < 23; i++)
    rig_push_numbered(harness, i, 1);
  ck_assert(gst_harness_push_event(harness, gst_event_new_eos()));
  for (guint i = 0; i < 23; i++)
    rig_pull_numbered(harness, i, 1);
  ck_assert_double_eq_tol(get_mean_batch(harness), (20 * 4 + 3 * 3) / 23.0, 1e-9);
}
END_TEST

START_TEST(a_stalled_stream_delays_the_others_only_until_the_time_out) {
  g_autoptr(GstHarness) stalled = open_stream(0, "batch-timeout=5");
  g_autoptr(GstHarness) harness = open_stream(0, "batch-timeout=5");

  for (guint i = 0; i < 3; i++) {
    rig_push_numbered(harness, i, 1);
    rig_pull_numbered(harness, i, 1);
  }
  ck_assert_uint_ge(gst_harness_query_latency(harness), 5 * GST_MSECOND);
}
END_TEST

START_TEST(a_stream_leaves_a_partial_batch) {
  g_autoptr(GstHarness) harness = open_stream(0, NEVER);
  GstHarness *leaving = open_stream(0, NEVER);

  rig_push_numbered(harness, 0, 1);
  rig_push_numbered(leaving, 9, 1);
  rig_free(leaving);
  for (guint i = 1; i < 4; i++)
    rig_push_numbered(harness, i, 1);
  for (guint i = 0; i < 4; i++)
    rig_pull_numbered(harness, i, 1);
  ck_assert_double_eq(get_mean_batch(harness), 4);
}
END_TEST

/* Two frames of two regions each fill a batch of four. */
START_TEST(regions_of_several_frames_share_a_batch) {
  g_autoptr(GstHarness) harness = open_stream(_i, NEVER "regions=\"0,0,64,64;64,0,64,64\"");

  rig_set_size(harness, 128, 64);
  for (guint i = 0; i < 2; i++)
    gst_harness_push(harness, rig_frame(128, 64, i, (Area){16 + 64 * (gint)i, 16, 16, 16}, GREEN));
  for (guint i = 0; i < 2; i++) {
    g_autoptr(GstBuffer) out = gst_harness_pull(harness);
    const NpuResult *result = npu_gst_buffer_get_result(out);

    rig_assert_detection(result, 0, "green", (Area){16 + 64 * (gint)i, 16, 16, 16});
    ck_assert_uint_eq(npu_result_get_n_detections(result), 1);
  }
  ck_assert_double_eq(get_mean_batch(harness), 4);
}
END_TEST

START_TEST(a_model_that_cannot_batch_warns_and_does_not_wait) {
  g_autofree gchar *manifest = rig_detector(NULL);
  g_autoptr(GstHarness) harness = rig_harness("npuinfer manifest=%s batch-size=4 " NEVER, manifest);
  g_autoptr(GError) error = NULL;

  rig_set_size(harness, 64, 64);
  rig_push_numbered(harness, 0, 1);
  rig_pull_numbered(harness, 0, 1);

  g_autoptr(GstMessage) warning = rig_pop(harness, GST_MESSAGE_WARNING);
  gst_message_parse_warning(warning, &error, NULL);
  assert_contains(error->message, "takes batches of 1");
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("batches");

  tcase_add_loop_test(tcase, each_stream_gets_its_own_results, 0, G_N_ELEMENTS(models));
  tcase_add_loop_test(tcase, one_stream_fills_batches_and_ends_on_a_partial_one, 0,
                      G_N_ELEMENTS(models));
  tcase_add_test(tcase, a_stalled_stream_delays_the_others_only_until_the_time_out);
  tcase_add_test(tcase, a_stream_leaves_a_partial_batch);
  tcase_add_loop_test(tcase, regions_of_several_frames_share_a_batch, 0, G_N_ELEMENTS(models));
  tcase_add_test(tcase, a_model_that_cannot_batch_warns_and_does_not_wait);
  return rig_run("batches", tcase);
}
