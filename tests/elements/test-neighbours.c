/* What other elements do to a frame: its result follows or goes, and its ROI metas with it. */
#include "gst/result-meta.h"
#include "runtime/result/result.h"
#include "tests/elements/rig.h"

/* From 1.28, elements report borders and crops. */
#define REPORTED(text) (GST_CHECK_VERSION(1, 28, 0) ? (text) : "")

/* "ID/PARENT LABEL X,Y,WIDTH,HEIGHT PARAM...;" for each region. */
static gchar *describe_regions(GstBuffer *buffer) {
  GString *text = g_string_new(NULL);
  gpointer state = NULL;
  const GstVideoRegionOfInterestMeta *roi;

  while ((roi = (gconstpointer)gst_buffer_iterate_meta_filtered(
              buffer, &state, GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE))) {
    g_string_append_printf(text, "%d/%d %s %u,%u,%u,%u", roi->id, roi->parent_id,
                           g_quark_to_string(roi->roi_type), roi->x, roi->y, roi->w, roi->h);
    for (const GList *link = roi->params; link; link = link->next)
      g_string_append_printf(text, " %s", gst_structure_get_name(link->data));
    g_string_append_c(text, ';');
  }
  return g_string_free(text, FALSE);
}

static void assert_regions(GstBuffer *buffer, const gchar *expected) {
  g_autofree gchar *text = describe_regions(buffer);

  ck_assert_str_eq(text, expected);
}

/* The red cell is 16,32,16,16 of 64x64. */
static const struct {
  const gchar *line;
  gboolean needs_report;
  Area box; /* empty if the result must be gone */
} after[] = {
    {"videoconvert ! video/x-raw,format=NV12", FALSE, {16, 32, 16, 16}},
    {"videoscale ! video/x-raw,width=128,height=128", FALSE, {32, 64, 32, 32}},
    {"videoscale ! video/x-raw,width=128,height=32", FALSE, {32, 16, 32, 8}},
    {"videoscale ! video/x-raw,width=128,height=32,pixel-aspect-ratio=1/1", TRUE, {56, 16, 8, 8}},
    {"videocrop left=8 top=8 ! video/x-raw", TRUE, {8, 24, 16, 16}},
    {"videocrop left=20 bottom=24 ! video/x-raw", TRUE, {0, 32, 12, 8}},
    {"videoflip video-direction=180"},
    {"videoflip video-direction=90r"},
};

START_TEST(results_follow_the_frame_or_go) {
  g_autofree gchar *manifest = rig_detector(NULL);
  g_autoptr(GstHarness) harness = rig_harness(
      "npuinfer manifest=%s ! video/x-raw,format=RGB ! %s ! identity", manifest, after[_i].line);
  Area box = after[_i].box;

  rig_set_size(harness, 64, 64);
  g_autoptr(GstBuffer) out = gst_harness_push_and_pull(harness, rig_numbered_frame(9));
  if (!box.width || (after[_i].needs_report && !GST_CHECK_VERSION(1, 28, 0))) {
    ck_assert_ptr_null(npu_gst_buffer_get_result(out));
    assert_regions(out, "");
    return;
  }

  g_autofree gchar *region =
      g_strdup_printf("0/-1 red %d,%d,%d,%d detection;", box.x, box.y, box.width, box.height);
  rig_assert_detection(npu_gst_buffer_get_result(out), 0, "red", box);
  assert_regions(out, region);
}
END_TEST

/* A region counts from the buffer's corner, whether the crop comes after the model or before. */
START_TEST(results_follow_a_crop_meta) {
  g_autofree gchar *manifest = rig_detector(NULL);
  g_autoptr(GstHarness) harness =
      _i ? rig_harness("videocrop left=16 top=16 right=16 bottom=16 ! npuinfer manifest=%s",
                       manifest)
         : rig_harness("npuinfer manifest=%s ! videocrop left=8 top=40", manifest);

  gst_harness_add_propose_allocation_meta(harness, GST_VIDEO_META_API_TYPE, NULL);
  gst_harness_add_propose_allocation_meta(harness, GST_VIDEO_CROP_META_API_TYPE, NULL);
  rig_set_size(harness, 64, 64);

  g_autoptr(GstBuffer) out = gst_harness_push_and_pull(
      harness, _i ? rig_frame(64, 64, 0, (Area){24, 32, 8, 8}, RED) : rig_numbered_frame(9));
  rig_assert_detection(npu_gst_buffer_get_result(out), 0, "red",
                       _i ? (Area){8, 16, 8, 8} : (Area){8, 0, 16, 8});
  assert_regions(out, _i ? "0/-1 red 24,32,8,8 detection;" : "0/-1 red 16,32,16,16 detection;");
}
END_TEST

/* A tracked car with a class and a plate, beside another element's region. */
static GstBuffer *street(void) {
  GstBuffer *frame = rig_frame(64, 64, 0, (Area){0}, 0);
  g_autoptr(NpuResult) result = npu_result_new_detections();
  NpuDetection *car = npu_result_add_detection(result, &(NpuBox){32, 32, 32, 32}, 0.5f, 0, "car");
  GstVideoRegionOfInterestMeta *zone =
      gst_buffer_add_video_region_of_interest_meta(frame, "zone", 2, 2, 8, 8);

  zone->id = 0;
  zone->parent_id = -1;
  car->tracked = TRUE;
  car->result = npu_result_new_detections();
  npu_result_add_class(car->result, 0, 0.25f, "blue");
  npu_result_add_detection(car->result, &(NpuBox){40, 48, 8, 4}, 0.5f, 0, "plate");
  npu_result_meta_set(frame, result, 64, 64);
  return frame;
}

START_TEST(regions_keep_their_params_through_a_scale_and_are_not_doubled) {
  g_autoptr(GstHarness) harness =
      rig_harness("videoscale ! video/x-raw,width=32,height=32 ! identity");
  const gchar *expected = "0/-1 zone 1,1,4,4;1/-1 car 16,16,16,16 detection object_id "
                          "classification;2/1 plate 20,24,4,2 detection;";

  rig_set_size(harness, 64, 64);
  g_autoptr(GstBuffer) out = gst_harness_push_and_pull(harness, street());
  assert_regions(out, expected);
  npu_result_meta_set(out, npu_gst_buffer_get_result(out), 32, 32);
  assert_regions(out, expected);
}
END_TEST

static void keep_frame(GstElement *sink, GstBuffer *frame, GstPad *pad, gpointer kept) {
  gst_buffer_replace(kept, frame);
}

/* Each camera has one region. The second is scaled by half. */
START_TEST(a_compositor_gathers_the_detections_of_its_inputs) {
  g_autofree gchar *manifest =
      rig_manifest("classifier.onnx", "",
                   "decode: {type: classification, labels: [r, g, b], max-detections: 1}\n");
  g_autofree gchar *camera =
      g_strdup_printf("videotestsrc num-buffers=1 pattern=red ! video/x-raw,width=64,height=64 ! "
                      "npuinfer manifest=%s regions=16,32,16,16 ! grid.",
                      manifest);
  g_autofree gchar *line =
      g_strdup_printf("compositor name=grid sink_1::xpos=64 sink_1::width=32 sink_1::height=32 ! "
                      "fakesink name=sink signal-handoffs=true %ssink_0 %ssink_1",
                      camera, camera);
  g_autoptr(GstElement) pipeline = gst_parse_launch(line, NULL);
  g_autoptr(GstElement) sink = gst_bin_get_by_name(GST_BIN(pipeline), "sink");
  g_autoptr(GstBuffer) out = NULL;

  g_signal_connect(sink, "handoff", G_CALLBACK(keep_frame), &out);
  gst_element_set_state(pipeline, GST_STATE_PLAYING);
  gst_message_unref(gst_bus_timed_pop_filtered(GST_ELEMENT_BUS(pipeline), GST_CLOCK_TIME_NONE,
                                               GST_MESSAGE_EOS | GST_MESSAGE_ERROR));
  gst_element_set_state(pipeline, GST_STATE_NULL);
  ck_assert_ptr_nonnull(out);
  assert_regions(out, REPORTED("0/-1 region 16,32,16,16 detection classification;"
                               "1/-1 region 72,16,8,8 detection classification;"));
  if (GST_CHECK_VERSION(1, 28, 0))
    rig_assert_detection(npu_gst_buffer_get_result(out), 1, "region", (Area){72, 16, 8, 8});
  else
    ck_assert_ptr_null(npu_gst_buffer_get_result(out));
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("neighbours");

  tcase_add_loop_test(tcase, results_follow_the_frame_or_go, 0, G_N_ELEMENTS(after));
  tcase_add_loop_test(tcase, results_follow_a_crop_meta, 0, 2);
  tcase_add_test(tcase, regions_keep_their_params_through_a_scale_and_are_not_doubled);
  tcase_add_test(tcase, a_compositor_gathers_the_detections_of_its_inputs);
  return rig_run("neighbours", tcase);
}
