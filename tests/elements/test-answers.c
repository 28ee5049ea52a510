/* Answers that are kept: while the picture is still, and for each track. */
#include "tests/elements/rig.h"

#define CELL ((Area){16, 0, 16, 16})

static guint64 count_requests(GstHarness *harness) {
  g_autoptr(GstStructure) stats = rig_get_stats(harness, "infer");
  guint64 count = 0;

  gst_structure_get_uint64(stats, "frames", &count);
  return count;
}

/* Pushes a frame with one red cell, and says whether its result was a repeat. */
static gboolean is_repeated(GstHarness *harness, guint index, Area cell) {
  g_autoptr(GstBuffer) out =
      gst_harness_push_and_pull(harness, rig_frame(64, 64, index, cell, RED));
  const NpuResult *result = npu_gst_buffer_get_result(out);

  ck_assert_ptr_nonnull(result);
  rig_assert_detection(result, 0, "red", cell);
  ck_assert_int_eq(npu_detection_is_predicted(npu_result_get_detection(result, 0)),
                   npu_result_is_predicted(result));
  return npu_result_is_predicted(result);
}

static GstHarness *open_gated(const gchar *options, const gchar *properties) {
  g_autofree gchar *manifest = rig_detector(options);
  GstHarness *harness =
      rig_harness("npuinfer name=bin manifest=%s motion=0.005 %s", manifest, properties);

  rig_set_size(harness, 64, 64);
  return harness;
}

static const gchar *const ways[] = {"", "slice-size=64", "regions=0,0,64,64", "policy=pass"};

/* Frames are 40 ms apart. */
START_TEST(repeats_results_until_a_change_a_refresh_or_a_seek) {
  g_autofree gchar *properties = g_strconcat("motion-refresh=400 ", ways[_i], NULL);
  g_autoptr(GstHarness) harness = open_gated(NULL, properties);
  GstSegment segment;

  for (guint i = 0; i < 30; i++)
    ck_assert_int_eq(is_repeated(harness, i, i < 13 ? CELL : (Area){32, 32, 16, 16}),
                     i != 0 && i != 10 && i != 13 && i != 23);
  ck_assert_uint_eq(count_requests(harness), 4);
  gst_segment_init(&segment, GST_FORMAT_TIME);
  gst_harness_push_event(harness, gst_event_new_flush_start());
  gst_harness_push_event(harness, gst_event_new_flush_stop(TRUE));
  gst_harness_push_event(harness, gst_event_new_segment(&segment));
  ck_assert(!is_repeated(harness, 30, (Area){32, 32, 16, 16}));
}
END_TEST

START_TEST(frames_behind_a_slow_request_get_its_answer) {
  g_autoptr(GstHarness) harness = open_gated("latency-ms: 30", "");

  for (guint i = 0; i < 20; i++)
    gst_harness_push(harness, rig_frame(64, 64, i, CELL, RED));
  for (guint i = 0; i < 20; i++) {
    g_autoptr(GstBuffer) out = gst_harness_pull(harness);

    rig_assert_detection(npu_gst_buffer_get_result(out), 0, "red", CELL);
  }
  ck_assert_uint_eq(count_requests(harness), 1);
}
END_TEST

START_TEST(asks_again_after_a_failed_request) {
  g_autoptr(GstHarness) harness = open_gated("fail-every: 2", "on-error=skip");

  ck_assert(!is_repeated(harness, 0, (Area){0, 0, 16, 16}));

  g_autoptr(GstBuffer) failed = gst_harness_push_and_pull(harness, rig_frame(64, 64, 1, CELL, RED));
  ck_assert_ptr_null(npu_gst_buffer_get_result(failed));
  ck_assert(!is_repeated(harness, 2, CELL));
  ck_assert(is_repeated(harness, 3, CELL));
}
END_TEST

static const gchar *const formats[] = {"RGB", "BGRx", "xRGB", "GRAY8", "NV12", "YUY2", "UYVY"};

/* The last corner of the picture brightens by six levels in each frame. */
START_TEST(a_slow_change_adds_up_in_every_format) {
  g_autofree gchar *manifest = rig_detector(NULL);
  g_autoptr(GstHarness) harness = rig_harness("videoconvert dither=none ! video/x-raw,format=%s ! "
                                              "npuinfer name=bin manifest=%s motion=0.005",
                                              formats[_i], manifest);

  rig_set_size(harness, 64, 64);
  for (guint i = 0; i < 10; i++) {
    g_autoptr(GstBuffer) out = gst_harness_push_and_pull(
        harness, rig_frame(64, 64, i, (Area){56, 56, 8, 8}, 0x060606 * i + 0x404040));

    ck_assert_uint_eq(count_requests(harness), 1 + i / 3);
  }
}
END_TEST

static const struct {
  const gchar *first, *between, *second;
  guint n_requests;
} cascades[] = {
    {"", "nputrack", "", 12},
    {"", "nputrack", "track-interval=0", 1},
    {"", "nputrack", "track-interval=5", 3},
    {"", "nputrack", "track-interval=4 interval=3", 2},
    {"", "identity", "track-interval=0", 12},
    {"motion=0.005", "identity", "motion=0.005", 2},
    {"motion=0.005", "nputrack", "motion=0.005", 2},
};

/* The object moves half-way through, and the first model's region with it. The second detector's
 * sixteen cells tile its box. */
START_TEST(a_later_model_keeps_its_answer_and_that_moves_with_its_object) {
  g_autofree gchar *manifest = rig_detector(NULL);
  g_autoptr(GstHarness) harness = rig_harness(
      "npuinfer name=first manifest=%s regions=16,0,256,256 %s ! %s ! npuinfer name=bin "
      "manifest=%s %s",
      manifest, cascades[_i].first, cascades[_i].between, manifest, cascades[_i].second);

  rig_set_size(harness, 288, 256);
  for (guint i = 0; i < 12; i++) {
    Area object = {i < 6 ? 80 : 96, 0, 64, 64};
    guint64 before = i ? count_requests(harness) : 0;

    if (i == 6)
      g_object_set(rig_element(harness, "first"), "regions", "32,0,256,256", NULL);

    g_autoptr(GstBuffer) out =
        gst_harness_push_and_pull(harness, rig_frame(288, 256, i, object, RED));
    const NpuResult *inner =
        npu_detection_get_result(npu_result_get_detection(npu_gst_buffer_get_result(out), 0));
    rig_assert_detection(inner, 5, "red", (Area){object.x + 16, 16, 16, 16});
    ck_assert_int_eq(npu_result_is_predicted(inner), count_requests(harness) == before);
  }
  ck_assert_uint_eq(count_requests(harness), cascades[_i].n_requests);
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("answers");

  tcase_add_loop_test(tcase, repeats_results_until_a_change_a_refresh_or_a_seek, 0,
                      G_N_ELEMENTS(ways));
  tcase_add_test(tcase, frames_behind_a_slow_request_get_its_answer);
  tcase_add_test(tcase, asks_again_after_a_failed_request);
  tcase_add_loop_test(tcase, a_slow_change_adds_up_in_every_format, 0, G_N_ELEMENTS(formats));
  tcase_add_loop_test(tcase, a_later_model_keeps_its_answer_and_that_moves_with_its_object, 0,
                      G_N_ELEMENTS(cascades));
  return rig_run("answers", tcase);
}
