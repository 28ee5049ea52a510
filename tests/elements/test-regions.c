/* Cascades, fixed regions and slices. */
#include "tests/elements/rig.h"

#define CLASSIFY                                                                                   \
  "preprocess: {resize: stretch}\ndecode: {type: classification, labels: [r, g, b]}\n"

static GstHarness *cascade(const gchar *fixture, const gchar *rest, const gchar *properties) {
  g_autofree gchar *first = rig_detector(NULL);
  g_autofree gchar *second = rig_manifest(fixture, "", rest);

  return rig_harness("npuinfer manifest=%s ! npuinfer manifest=%s %s", first, second, properties);
}

static const gchar *best_class(const NpuDetection *detection) {
  const NpuResult *nested = npu_detection_get_result(detection);
  const gchar *label = NULL;

  if (nested)
    npu_result_get_class(nested, 0, NULL, NULL, &label);
  return label;
}

static GstBuffer *red_and_blue(GstHarness *harness) {
  GstBuffer *frame = rig_frame(256, 256, 0, (Area){64, 0, 64, 64}, RED);

  rig_paint(frame, 256, (Area){128, 192, 64, 64}, 0x0000c0);
  rig_set_size(harness, 256, 256);
  return gst_harness_push_and_pull(harness, frame);
}

static const struct {
  const gchar *properties, *of_red, *of_blue;
} filters[] = {
    {"", "r", "b"},
    {"filter-labels=\"green, blue\"", NULL, "b"},
    {"min-size=64", "r", "b"},
    {"min-size=65", NULL, NULL},
    {"operate-on=frame", NULL, NULL},
};

START_TEST(classifies_the_chosen_detections) {
  g_autoptr(GstHarness) harness = cascade("classifier.onnx", CLASSIFY, filters[_i].properties);
  g_autoptr(GstBuffer) out = red_and_blue(harness);
  const NpuResult *result = npu_gst_buffer_get_result(out);

  rig_assert_detection(result, 0, "red", (Area){64, 0, 64, 64});
  rig_assert_detection(result, 1, "blue", (Area){128, 192, 64, 64});
  ck_assert_pstr_eq(best_class(npu_result_get_detection(result, 0)), filters[_i].of_red);
  ck_assert_pstr_eq(best_class(npu_result_get_detection(result, 1)), filters[_i].of_blue);
}
END_TEST

/* The second detector sees red all over, so its sixteen cells tile the parent's box. */
START_TEST(nests_boxes_in_frame_pixels) {
  g_autoptr(GstHarness) harness =
      _i ? cascade("detector-batch.onnx", "decode: {type: yolov8}\n", "")
         : cascade("detector.onnx", "decode: {type: yolov8}\n", "");
  g_autoptr(GstBuffer) out = red_and_blue(harness);
  const NpuResult *result = npu_gst_buffer_get_result(out);

  for (guint i = 0; i < 16; i++) {
    gint x = 16 * (gint)(i % 4), y = 16 * (gint)(i / 4);

    rig_assert_detection(npu_detection_get_result(npu_result_get_detection(result, 0)), i, "red",
                         (Area){64 + x, y, 16, 16});
    rig_assert_detection(npu_detection_get_result(npu_result_get_detection(result, 1)), i, "blue",
                         (Area){128 + x, 192 + y, 16, 16});
  }
}
END_TEST

/* The emulator replays one box that is the whole canvas, letterbox and all. */
START_TEST(a_box_of_the_whole_input_is_exactly_the_parent) {
  gfloat head[7][16] = {{32}, {32}, {64}, {64}, {0.9f}};
  g_autofree gchar *dump = test_write_file("whole.bin", head, sizeof head);
  g_autofree gchar *options = g_strdup_printf("replay: '%s'", dump);
  g_autofree gchar *first =
      rig_manifest("detector.onnx", "", "preprocess: {resize: stretch}\ndecode: {type: yolov8}\n");
  g_autofree gchar *second = rig_detector(options);
  g_autoptr(GstHarness) harness =
      rig_harness("npuinfer manifest=%s ! npuinfer manifest=%s", first, second);
  gfloat outer[4], inner[4];

  rig_set_size(harness, 333, 151);
  g_autoptr(GstBuffer) out =
      gst_harness_push_and_pull(harness, rig_frame(333, 151, 0, (Area){83, 37, 84, 39}, RED));
  const NpuDetection *parent = npu_result_get_detection(npu_gst_buffer_get_result(out), 0);
  npu_detection_get_box(parent, &outer[0], &outer[1], &outer[2], &outer[3]);
  npu_detection_get_box(npu_result_get_detection(npu_detection_get_result(parent), 0), &inner[0],
                        &inner[1], &inner[2], &inner[3]);
  ck_assert_float_eq(outer[0], 83.25f);
  ck_assert_mem_eq(inner, outer, sizeof outer);
}
END_TEST

START_TEST(a_skipped_frame_is_not_taken_for_a_whole_one) {
  g_autofree gchar *first = rig_detector(NULL);
  g_autofree gchar *second = rig_manifest("classifier.onnx", "", CLASSIFY);
  g_autoptr(GstHarness) harness =
      rig_harness("npuinfer manifest=%s interval=2 ! npuinfer manifest=%s", first, second);
  g_autoptr(GstBuffer) seen = red_and_blue(harness);
  g_autoptr(GstBuffer) skipped = red_and_blue(harness);

  ck_assert_ptr_nonnull(npu_gst_buffer_get_result(seen));
  ck_assert_ptr_null(npu_gst_buffer_get_result(skipped));
}
END_TEST

START_TEST(a_frame_that_a_classifier_skipped_is_still_searched) {
  g_autofree gchar *first = rig_manifest("classifier.onnx", "", CLASSIFY);
  g_autofree gchar *second = rig_detector(NULL);
  g_autoptr(GstHarness) harness =
      rig_harness("npuinfer manifest=%s interval=2 ! npuinfer manifest=%s", first, second);

  for (guint i = 0; i < 3; i++) {
    g_autoptr(GstBuffer) out = red_and_blue(harness);
    const NpuResult *result = npu_gst_buffer_get_result(out);

    ck_assert_ptr_nonnull(result);
    rig_assert_detection(result, 0, "red", (Area){64, 0, 64, 64});
    ck_assert_int_eq(npu_result_get_n_classes(result) > 0, i != 1);
  }
}
END_TEST

static GstVideoRegionOfInterestMeta *only_roi(GstBuffer *buffer) {
  ck_assert_uint_eq(gst_buffer_get_n_meta(buffer, GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE), 1);
  return gst_buffer_get_video_region_of_interest_meta(buffer);
}

START_TEST(takes_regions_from_another_element) {
  g_autofree gchar *manifest = rig_manifest("classifier.onnx", "", CLASSIFY);
  g_autoptr(GstHarness) harness =
      rig_harness("npuinfer manifest=%s operate-on=detections", manifest);
  GstBuffer *frame = rig_frame(64, 64, 0, (Area){5, 7, 20, 30}, GREEN);

  gst_buffer_add_video_region_of_interest_meta(frame, "face", 5, 7, 20, 30);
  rig_set_size(harness, 64, 64);

  g_autoptr(GstBuffer) out = gst_harness_push_and_pull(harness, frame);
  const NpuResult *result = npu_gst_buffer_get_result(out);
  rig_assert_detection(result, 0, "face", (Area){5, 7, 20, 30});
  ck_assert_pstr_eq(best_class(npu_result_get_detection(result, 0)), "g");
  ck_assert_pstr_eq(
      gst_structure_get_string(
          gst_video_region_of_interest_meta_get_param(only_roi(out), "classification"), "label"),
      "g");
}
END_TEST

START_TEST(gives_results_as_roi_meta) {
  g_autoptr(GstHarness) harness = cascade("classifier.onnx", CLASSIFY, "");
  gdouble x_min, y_max, confidence;
  gint label_id;

  rig_set_size(harness, 64, 64);
  g_autoptr(GstBuffer) out =
      gst_harness_push_and_pull(harness, rig_frame(64, 64, 0, (Area){16, 32, 16, 16}, BLUE));
  GstVideoRegionOfInterestMeta *roi = only_roi(out);
  ck_assert_str_eq(g_quark_to_string(roi->roi_type), "blue");
  ck_assert(roi->x == 16 && roi->y == 32 && roi->w == 16 && roi->h == 16 && roi->parent_id == -1);
  ck_assert(gst_structure_get(gst_video_region_of_interest_meta_get_param(roi, "detection"),
                              "x_min", G_TYPE_DOUBLE, &x_min, "y_max", G_TYPE_DOUBLE, &y_max,
                              "confidence", G_TYPE_DOUBLE, &confidence, "label_id", G_TYPE_INT,
                              &label_id, NULL));
  ck_assert(x_min == 0.25 && y_max == 0.75 && confidence > 0.99 && label_id == 2);
}
END_TEST

START_TEST(classifies_fixed_regions) {
  g_autofree gchar *manifest = rig_manifest("classifier.onnx", "", CLASSIFY);
  g_autoptr(GstHarness) harness =
      rig_harness("npuinfer manifest=%s regions=\"64,0,64,64; 128,192,64,500\"", manifest);
  g_autoptr(GstBuffer) out = red_and_blue(harness);
  const NpuResult *result = npu_gst_buffer_get_result(out);

  rig_assert_detection(result, 1, "region", (Area){128, 192, 64, 64});
  ck_assert_pstr_eq(best_class(npu_result_get_detection(result, 0)), "r");
  ck_assert_pstr_eq(best_class(npu_result_get_detection(result, 1)), "b");
}
END_TEST

static const gchar *const bad_regions[][2] = {
    {"regions=\"0,0,10\"", "region 1 is \"0,0,10\""},
    {"regions=\"0,0,9,9;1,1,0,5\"", "region 2"},
    {"regions=\"900,0,9,9\"", "outside the frame, which is 320x240"},
    {"slice-size=2", "the limit is 4096"},
};

START_TEST(explains_bad_regions) {
  g_autofree gchar *manifest = rig_detector(NULL);
  g_autofree gchar *error =
      rig_launch("videotestsrc num-buffers=1 ! npuinfer manifest=%s %s ! fakesink", manifest,
                 bad_regions[_i][0]);

  ck_assert_ptr_nonnull(error);
  assert_contains(error, bad_regions[_i][1]);
}
END_TEST

/* The square is too small to see in the whole frame, and four slices see it. */
START_TEST(merges_what_overlapping_slices_find) {
  g_autofree gchar *manifest = rig_detector(NULL);
  g_autoptr(GstHarness) harness =
      rig_harness("npuinfer manifest=%s slice-size=%d slice-overlap=0.5", manifest, 64 * _i);
  Area square = {112, 80, 16, 16};

  rig_set_size(harness, 256, 256);
  g_autoptr(GstBuffer) out =
      gst_harness_push_and_pull(harness, rig_frame(256, 256, 0, square, RED));
  ck_assert_uint_eq(npu_result_get_n_detections(npu_gst_buffer_get_result(out)), _i);
  if (_i)
    rig_assert_detection(npu_gst_buffer_get_result(out), 0, "red", square);
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("regions");

  tcase_add_loop_test(tcase, classifies_the_chosen_detections, 0, G_N_ELEMENTS(filters));
  tcase_add_loop_test(tcase, nests_boxes_in_frame_pixels, 0, 2);
  tcase_add_test(tcase, a_box_of_the_whole_input_is_exactly_the_parent);
  tcase_add_test(tcase, a_skipped_frame_is_not_taken_for_a_whole_one);
  tcase_add_test(tcase, a_frame_that_a_classifier_skipped_is_still_searched);
  tcase_add_test(tcase, takes_regions_from_another_element);
  tcase_add_test(tcase, gives_results_as_roi_meta);
  tcase_add_test(tcase, classifies_fixed_regions);
  tcase_add_loop_test(tcase, explains_bad_regions, 0, G_N_ELEMENTS(bad_regions));
  tcase_add_loop_test(tcase, merges_what_overlapping_slices_find, 0, 2);
  return rig_run("regions", tcase);
}
