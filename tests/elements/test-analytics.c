/* Results as GstAnalytics meta, and GStreamer's own tracker reading them. */
#include <gst/analytics/analytics.h>

#include "gst/result-meta.h"
#include "runtime/result/result.h"
#include "tests/elements/rig.h"

#define CLASSIFY                                                                                   \
  "preprocess: {resize: stretch}\ndecode: {type: classification, labels: [r, g, b]}\n"

static void describe_related(GString *text, const GstAnalyticsMtd *entry) {
  GstAnalyticsRelationMeta *meta = entry->meta;
  GstAnalyticsMtd other;
  gpointer state = NULL;

  while (gst_analytics_relation_meta_get_direct_related(
      meta, entry->id, GST_ANALYTICS_REL_TYPE_ANY, GST_ANALYTICS_MTD_TYPE_ANY, &state, &other)) {
    GstAnalyticsRelTypes relation =
        gst_analytics_relation_meta_get_relation(meta, entry->id, other.id);
    GstAnalyticsMtdType type = gst_analytics_mtd_get_mtd_type(&other);
    guint64 track;

    if (relation != GST_ANALYTICS_REL_TYPE_RELATE_TO)
      g_string_append_printf(text, " %s=%u",
                             relation == GST_ANALYTICS_REL_TYPE_CONTAIN ? "has" : "in", other.id);
    else if (type == gst_analytics_cls_mtd_get_mtd_type())
      g_string_append_printf(text, " class=%s",
                             g_quark_to_string(gst_analytics_cls_mtd_get_quark(&other, 0)));
    else if (gst_analytics_tracking_mtd_get_info(&other, &track, NULL, NULL, NULL))
      g_string_append_printf(text, " track=%" G_GUINT64_FORMAT, track);
  }
}

/* @expected has "ID LABEL X,Y,WIDTH,HEIGHT RELATED...;" for each detection. */
static void assert_entries(GstBuffer *buffer, const gchar *expected) {
  GstAnalyticsRelationMeta *meta = gst_buffer_get_analytics_relation_meta(buffer);
  g_autoptr(GString) text = g_string_new(NULL);
  GstAnalyticsODMtd entry;
  gpointer state = NULL;
  Area box;

  ck_assert_uint_le(gst_buffer_get_n_meta(buffer, GST_ANALYTICS_RELATION_META_API_TYPE), 1);
  while (meta && gst_analytics_relation_meta_iterate(meta, &state,
                                                     gst_analytics_od_mtd_get_mtd_type(), &entry)) {
    gst_analytics_od_mtd_get_location(&entry, &box.x, &box.y, &box.width, &box.height, NULL);
    g_string_append_printf(text, "%u %s %d,%d,%d,%d", entry.id,
                           g_quark_to_string(gst_analytics_od_mtd_get_obj_type(&entry)), box.x,
                           box.y, box.width, box.height);
    describe_related(text, &entry);
    g_string_append_c(text, ';');
  }
  ck_assert_str_eq(text->str, expected);
}

static guint count_entries(GstBuffer *buffer, GstAnalyticsMtdType type) {
  GstAnalyticsMtd entry;
  gpointer state = NULL;
  guint count = 0;

  while (gst_analytics_relation_meta_iterate(gst_buffer_get_analytics_relation_meta(buffer), &state,
                                             type, &entry))
    count++;
  return count;
}

static void assert_region(GstBuffer *buffer, gint id, const gchar *label) {
  const GstVideoRegionOfInterestMeta *roi =
      gst_buffer_get_video_region_of_interest_meta_id(buffer, id);

  ck_assert_ptr_nonnull(roi);
  ck_assert_str_eq(g_quark_to_string(roi->roi_type), label);
}

/* A tracked car with a class and a plate. */
static void add_car(GstBuffer *frame) {
  g_autoptr(NpuResult) result = npu_result_new_detections();
  NpuDetection *car = npu_result_add_detection(result, &(NpuBox){32, 32, 32, 32}, 0.5f, 0, "car");

  car->tracked = TRUE;
  car->track = G_GUINT64_CONSTANT(5000000000);
  car->result = npu_result_new_detections();
  npu_result_add_class(car->result, 0, 0.25f, "blue");
  npu_result_add_detection(car->result, &(NpuBox){40, 48, 8, 4}, 0.75f, 0, "plate");
  npu_result_meta_set(frame, result, 64, 64);
}

#define CAR "class=blue track=5000000000"

static const gchar *const after[][2] = {
    {"identity", "0 car 32,32,32,32 has=1 " CAR ";1 plate 40,48,8,4 in=0;"},
    {"videoscale ! video/x-raw,width=32,height=32",
     "0 car 16,16,16,16 has=1 " CAR ";1 plate 20,24,4,2 in=0;"},
    {"videoflip video-direction=180", ""},
#if GST_CHECK_VERSION(1, 28, 0)
    {"videoscale ! video/x-raw,width=128,height=32,pixel-aspect-ratio=1/1",
     "0 car 64,16,16,16 has=1 " CAR ";1 plate 68,24,4,2 in=0;"},
    {"videocrop left=52 ! video/x-raw", "0 car 0,32,12,32 " CAR ";"},
    {"videocrop right=40 ! video/x-raw", ""},
#endif
};

START_TEST(entries_follow_the_frame_or_go) {
  g_autoptr(GstHarness) harness = rig_harness("%s ! identity", after[_i][0]);
  GstBuffer *frame = rig_frame(64, 64, 0, (Area){0}, 0);

  add_car(frame);
  rig_set_size(harness, 64, 64);

  g_autoptr(GstBuffer) out = gst_harness_push_and_pull(harness, frame);
  g_autoptr(GstBuffer) copy = gst_buffer_copy(out);
  assert_entries(copy, after[_i][1]);
}
END_TEST

START_TEST(other_elements_entries_keep_their_ids_and_ours_are_not_doubled) {
  g_autoptr(GstBuffer) frame = gst_buffer_new();
  GstAnalyticsODMtd entry;
  gfloat score;

  gst_analytics_relation_meta_add_od_mtd(gst_buffer_add_analytics_relation_meta(frame),
                                         g_quark_from_string("dog"), 1, 2, 3, 4, 1, &entry);
  gst_buffer_add_video_region_of_interest_meta(frame, "zone", 0, 0, 8, 8)->id = 2;
  for (guint i = 0; i < 3; i++) {
    add_car(frame);
    assert_entries(frame, "0 dog 1,2,3,4;1 car 32,32,32,32 has=3 " CAR ";3 plate 40,48,8,4 in=1;");
    assert_region(frame, 1, "car");
    assert_region(frame, 3, "plate");
    ck_assert_uint_eq(count_entries(frame, gst_analytics_tracking_mtd_get_mtd_type()), 1);
    ck_assert_uint_eq(count_entries(frame, gst_analytics_cls_mtd_get_mtd_type()), 1);
  }
  gst_analytics_relation_meta_get_od_mtd(gst_buffer_get_analytics_relation_meta(frame), 3, &entry);
  ck_assert(gst_analytics_od_mtd_get_confidence_lvl(&entry, &score) && score == 0.75f);

  g_autoptr(NpuResult) nothing = npu_result_new_detections();
  npu_result_meta_set(frame, nothing, 64, 64);
  assert_entries(frame, "0 dog 1,2,3,4;");
}
END_TEST

START_TEST(a_class_joins_the_entry_of_another_elements_region) {
  g_autofree gchar *manifest = rig_manifest("classifier.onnx", "", CLASSIFY);
  g_autoptr(GstHarness) harness =
      rig_harness("npuinfer manifest=%s operate-on=detections", manifest);
  GstBuffer *frame = rig_frame(64, 64, 0, (Area){5, 7, 20, 30}, GREEN);
  GstAnalyticsODMtd entry;

  gst_analytics_relation_meta_add_od_mtd(gst_buffer_add_analytics_relation_meta(frame),
                                         g_quark_from_string("face"), 5, 7, 20, 30, 1, &entry);
  gst_buffer_add_video_region_of_interest_meta(frame, "face", 5, 7, 20, 30)->id = (gint)entry.id;
  rig_set_size(harness, 64, 64);

  g_autoptr(GstBuffer) out = gst_harness_push_and_pull(harness, frame);
  assert_entries(out, "0 face 5,7,20,30 class=g;");
}
END_TEST

START_TEST(a_detector_a_tracker_and_a_classifier_give_one_entry) {
  g_autofree gchar *detector = rig_detector(NULL);
  g_autofree gchar *classifier = rig_manifest("classifier.onnx", "", CLASSIFY);
  g_autoptr(GstHarness) harness =
      rig_harness("npuinfer manifest=%s ! nputrack ! npuinfer manifest=%s", detector, classifier);

  rig_set_size(harness, 64, 64);
  for (guint i = 0; i < 3; i++) {
    g_autoptr(GstBuffer) out =
        gst_harness_push_and_pull(harness, rig_frame(64, 64, i, (Area){16, 32, 16, 16}, RED));

    assert_entries(out, "0 red 16,32,16,16 class=r track=1;");
    assert_region(out, 0, "red");
    ck_assert_uint_eq(count_entries(out, gst_analytics_tracking_mtd_get_mtd_type()), 1);
  }
}
END_TEST

START_TEST(a_frame_has_its_classes_best_first) {
  g_autofree gchar *manifest = rig_manifest("classifier.onnx", "", CLASSIFY);
  g_autoptr(GstHarness) harness = rig_harness("npuinfer manifest=%s", manifest);
  GstAnalyticsClsMtd entry;

  rig_set_size(harness, 64, 64);
  g_autoptr(GstBuffer) out =
      gst_harness_push_and_pull(harness, rig_frame(64, 64, 0, (Area){0, 0, 64, 64}, 0x0066cc));
  ck_assert(gst_analytics_relation_meta_get_cls_mtd(gst_buffer_get_analytics_relation_meta(out), 0,
                                                    &entry));
  ck_assert_str_eq(g_quark_to_string(gst_analytics_cls_mtd_get_quark(&entry, 0)), "b");
  ck_assert_str_eq(g_quark_to_string(gst_analytics_cls_mtd_get_quark(&entry, 1)), "g");
  ck_assert_float_eq_tol(gst_analytics_cls_mtd_get_level(&entry, 1), 0.4, 0.001);
}
END_TEST

/* A quarter turn makes 20x10 about 30,25 into 10x20. */
START_TEST(a_turned_box_has_its_bounds) {
  g_autoptr(GstBuffer) frame = gst_buffer_new();
  g_autoptr(NpuResult) result = npu_result_new_detections();
  NpuDetection *ship = npu_result_add_detection(result, &(NpuBox){20, 20, 20, 10}, 1, 0, "ship");

  ship->oriented = TRUE;
  ship->angle = G_PI_2;
  npu_result_meta_set(frame, result, 64, 64);
  assert_entries(frame, "0 ship 25,15,10,20;");
}
END_TEST

START_TEST(the_number_of_entries_is_limited) {
  g_autoptr(GstBuffer) frame = gst_buffer_new();
  g_autoptr(NpuResult) result = npu_result_new_detections();

  for (guint i = 0; i < 2000; i++)
    npu_result_add_detection(result, &(NpuBox){0, 0, 8, 8}, 1, 0, "dot");
  npu_result_meta_set(frame, result, 64, 64);
  ck_assert_uint_eq(count_entries(frame, gst_analytics_od_mtd_get_mtd_type()), 1024);
}
END_TEST

#if GST_CHECK_VERSION(1, 28, 0)
/* The two cells swap their places in the result, and each keeps its track: also through a later
 * model and a scale, which both write the entries again. */
START_TEST(ioutracker_follows_our_detections) {
  static const gchar *const expected[][2] = {
      {"0 red 0,0,16,16 track=0;1 blue 32,48,16,16 track=1;",
       "0 blue 32,48,16,16 track=1;1 red 0,0,16,16 track=0;"},
      {"0 red 0,0,8,8 track=0 class=r;1 blue 16,24,8,8 track=1 class=b;",
       "0 blue 16,24,8,8 track=1 class=b;1 red 0,0,8,8 track=0 class=r;"},
  };
  g_autofree gchar *detector = rig_detector(NULL);
  g_autofree gchar *classifier = rig_manifest("classifier.onnx", "", CLASSIFY);
  g_autoptr(GstHarness) harness =
      _i ? rig_harness("npuinfer manifest=%s ! ioutracker ! npuinfer manifest=%s ! videoscale ! "
                       "video/x-raw,width=32,height=32 ! identity",
                       detector, classifier)
         : rig_harness("npuinfer manifest=%s ! ioutracker", detector);

  rig_set_size(harness, 64, 64);
  for (guint i = 0; i < 4; i++) {
    GstBuffer *frame = rig_frame(64, 64, i, (Area){0, 0, 16, 16}, i % 2 ? 0xc00000 : RED);

    rig_paint(frame, 64, (Area){32, 48, 16, 16}, i % 2 ? BLUE : 0x0000c0);
    g_autoptr(GstBuffer) out = gst_harness_push_and_pull(harness, frame);
    assert_entries(out, expected[_i][i % 2]);
    assert_region(out, (gint)i % 2, "red");
  }
}
END_TEST
#endif

int main(void) {
  TCase *tcase = tcase_create("analytics");

  tcase_add_loop_test(tcase, entries_follow_the_frame_or_go, 0, G_N_ELEMENTS(after));
  tcase_add_test(tcase, other_elements_entries_keep_their_ids_and_ours_are_not_doubled);
  tcase_add_test(tcase, a_class_joins_the_entry_of_another_elements_region);
  tcase_add_test(tcase, a_detector_a_tracker_and_a_classifier_give_one_entry);
  tcase_add_test(tcase, a_frame_has_its_classes_best_first);
  tcase_add_test(tcase, a_turned_box_has_its_bounds);
  tcase_add_test(tcase, the_number_of_entries_is_limited);
#if GST_CHECK_VERSION(1, 28, 0)
  tcase_add_loop_test(tcase, ioutracker_follows_our_detections, 0, 2);
#endif
  return rig_run("analytics", tcase);
}
