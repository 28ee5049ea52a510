/* Requests in flight: order, latency, flushes, failing engines, live policies and swaps. */
#include "tests/elements/rig.h"

static GstHarness *emulated(const gchar *options, const gchar *properties) {
  g_autofree gchar *manifest = rig_detector(options);
  GstHarness *harness = rig_harness("npuinfer name=bin manifest=%s %s", manifest, properties);

  rig_set_size(harness, 64, 64);
  return harness;
}

static void flush(GstHarness *harness) {
  GstSegment segment;

  gst_segment_init(&segment, GST_FORMAT_TIME);
  ck_assert(gst_harness_push_event(harness, gst_event_new_flush_start()));
  ck_assert(gst_harness_push_event(harness, gst_event_new_flush_stop(TRUE)));
  while (gst_harness_buffers_in_queue(harness))
    gst_buffer_unref(gst_harness_pull(harness));
  ck_assert(gst_harness_push_event(harness, gst_event_new_segment(&segment)));
}

static guint64 get_stat(GstHarness *harness, const gchar *stage, const gchar *field) {
  g_autoptr(GstStructure) stats = rig_get_stats(harness, stage);
  guint64 value = 0;

  ck_assert(gst_structure_get_uint64(stats, field, &value));
  return value;
}

START_TEST(keeps_order_and_drains_at_the_end) {
  g_autoptr(GstHarness) harness = emulated(_i ? "latency-ms: 2" : NULL, "requests=6");

  rig_push_numbered(harness, 0, 100);
  rig_finish(harness);
  ck_assert_uint_eq(gst_harness_buffers_in_queue(harness), 100);
  rig_pull_numbered(harness, 0, 100);
  ck_assert_uint_eq(get_stat(harness, "infer", "frames"), 100);
}
END_TEST

/* The engine never answers, so each push that returns is a request in flight. */
START_TEST(holds_several_requests_and_drops_them_at_a_flush) {
  g_autoptr(GstHarness) harness = emulated("stall-after: 0", "requests=5");

  for (guint round = 0; round < 3; round++) {
    rig_push_numbered(harness, 0, 5);
    flush(harness);
  }
  rig_finish(harness);
  ck_assert_uint_eq(gst_harness_buffers_received(harness), 0);
  ck_assert_ptr_null(rig_pop(harness, GST_MESSAGE_ERROR));
}
END_TEST

START_TEST(reports_its_latency) {
  g_autoptr(GstHarness) harness = emulated("latency-ms: 30", "");

  rig_push_numbered(harness, 0, 1);
  rig_pull_numbered(harness, 0, 1);
  ck_assert_uint_ge(gst_harness_query_latency(harness), 30 * GST_MSECOND);

  g_autoptr(GstMessage) message = rig_pop(harness, GST_MESSAGE_LATENCY);
  ck_assert_ptr_nonnull(message);
}
END_TEST

START_TEST(its_latency_covers_all_the_regions_of_a_frame) {
  g_autoptr(GstHarness) harness =
      emulated("latency-ms: 20", "requests=1 slice-size=32 slice-overlap=0");

  gst_buffer_unref(gst_harness_push_and_pull(harness, rig_numbered_frame(0)));
  ck_assert_uint_ge(gst_harness_query_latency(harness), 100 * GST_MSECOND);
}
END_TEST

START_TEST(asks_upstream_for_the_frames_that_it_holds) {
  g_autoptr(GstHarness) harness = emulated(NULL, "requests=7");
  g_autoptr(GstCaps) caps = gst_pad_get_current_caps(harness->srcpad);
  g_autoptr(GstQuery) query = gst_query_new_allocation(caps, TRUE);
  guint min;

  ck_assert(gst_pad_peer_query(harness->srcpad, query));
  ck_assert(gst_query_find_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL));
  gst_query_parse_nth_allocation_pool(query, 0, NULL, NULL, &min, NULL);
  ck_assert_uint_ge(min, 7);
}
END_TEST

START_TEST(answers_a_repeated_allocation_query_with_a_request_in_flight) {
  g_autoptr(GstHarness) harness = emulated("stall-after: 1", "timeout=20000 ! npujson");
  g_autoptr(GstCaps) caps = gst_pad_get_current_caps(harness->srcpad);

  for (guint i = 0; i < 2; i++) {
    g_autoptr(GstQuery) query = gst_query_new_allocation(caps, FALSE);

    rig_push_numbered(harness, i, 1);
    ck_assert(gst_pad_peer_query(harness->srcpad, query));
    ck_assert(gst_query_find_allocation_meta(query, GST_VIDEO_CROP_META_API_TYPE, NULL));
  }

  g_autoptr(GstMessage) timed_out = rig_pop(harness, GST_MESSAGE_ERROR);
  ck_assert_ptr_null(timed_out);
}
END_TEST

static const gchar *const faults[] = {"fail-after: 2", "stall-after: 2", "vanish-after: 2"};

START_TEST(stops_with_an_error_when_the_engine_fails) {
  g_autoptr(GstHarness) harness = emulated(faults[_i], "timeout=1000");

  rig_push_numbered(harness, 0, 2);
  rig_pull_numbered(harness, 0, 2);
  rig_push_numbered(harness, 2, 1);

  g_autofree gchar *error = rig_pop_error(harness);
  ck_assert_uint_gt(strlen(error), 10);
  ck_assert_uint_eq(gst_harness_buffers_received(harness), 2);
}
END_TEST

/* The first request comes back long after its frame has gone on, and after a flush. */
START_TEST(carries_on_when_an_engine_that_hung_wakes) {
  g_autoptr(GstHarness) harness =
      emulated("queue-depth: 1, stall-after: 0, stall-ms: 300", "on-error=skip timeout=50");
  g_autoptr(GstBuffer) late = gst_harness_push_and_pull(harness, rig_numbered_frame(0));

  ck_assert_ptr_null(npu_gst_buffer_get_result(late));
  flush(harness);
  g_object_set(rig_element(harness, "bin"), "timeout", 0, NULL);
  rig_push_numbered(harness, 1, 3);
  rig_pull_numbered(harness, 1, 3);
}
END_TEST

START_TEST(passes_a_failed_frame_on_when_told_to_skip) {
  g_autoptr(GstHarness) harness = emulated("fail-after: 2", "on-error=skip requests=1");

  rig_push_numbered(harness, 0, 5);
  rig_pull_numbered(harness, 0, 2);

  g_autoptr(GstBuffer) failed = gst_harness_pull(harness);
  ck_assert_ptr_null(npu_gst_buffer_get_result(failed));
  rig_pull_numbered(harness, 3, 2);

  g_autoptr(GstMessage) warning = rig_pop(harness, GST_MESSAGE_WARNING);
  ck_assert_ptr_nonnull(warning);
}
END_TEST

START_TEST(infers_on_every_nth_frame) {
  g_autoptr(GstHarness) harness = emulated(NULL, "interval=3");

  rig_push_numbered(harness, 0, 9);
  for (guint i = 0; i < 9; i++) {
    g_autoptr(GstBuffer) out = gst_harness_pull(harness);

    ck_assert_uint_eq(GST_BUFFER_PTS(out), i * FRAME_TIME);
    if (i % 3)
      ck_assert_ptr_null(npu_gst_buffer_get_result(out));
    else
      rig_assert_numbered(out, i);
  }
  ck_assert_uint_eq(get_stat(harness, "infer", "frames"), 3);
}
END_TEST

static guint64 count_qos(GstHarness *harness) {
  guint64 count = 0, dropped = 0;

  for (GstMessage *message; (message = rig_pop(harness, GST_MESSAGE_QOS)); count++) {
    gst_message_parse_qos_stats(message, NULL, NULL, &dropped);
    gst_message_unref(message);
  }
  ck_assert_uint_eq(dropped, count);
  return count;
}

/* Forty frames come at once, to an engine that takes a fifth of a second for each. */
START_TEST(drops_the_oldest_frames) {
  g_autoptr(GstHarness) harness = emulated("latency-ms: 200", "policy=drop-oldest requests=1");
  g_autoptr(GstBuffer) last = NULL;

  rig_push_numbered(harness, 0, 40);
  rig_finish(harness);

  guint kept = gst_harness_buffers_in_queue(harness);
  for (guint i = 0; i < kept; i++) {
    gst_clear_buffer(&last);
    last = gst_harness_pull(harness);
    rig_assert_numbered(last, GST_BUFFER_PTS(last) / FRAME_TIME);
  }
  rig_assert_numbered(last, 39);
  ck_assert_uint_lt(kept, 20);
  ck_assert_uint_eq(get_stat(harness, "preprocess", "dropped"), 40 - kept);
  ck_assert_uint_eq(count_qos(harness), 40 - kept);
}
END_TEST

START_TEST(passes_frames_without_results) {
  g_autoptr(GstHarness) harness = emulated("latency-ms: 200", "policy=pass requests=1");
  guint passed = 0;

  rig_push_numbered(harness, 0, 40);
  for (guint i = 0; i < 40; i++) {
    g_autoptr(GstBuffer) out = gst_harness_pull(harness);

    ck_assert_uint_eq(GST_BUFFER_PTS(out), i * FRAME_TIME);
    if (npu_gst_buffer_get_result(out))
      rig_assert_numbered(out, i);
    else
      passed++;
  }
  ck_assert_uint_gt(passed, 20);
  ck_assert_uint_lt(passed, 40);
  ck_assert_uint_eq(count_qos(harness), passed);
}
END_TEST

START_TEST(swaps_the_model_without_losing_a_frame) {
  g_autofree gchar *first = rig_detector("latency-ms: 5");
  g_autofree gchar *second =
      rig_manifest("detector.onnx", "", "decode: {type: yolov8, labels: [a, b, c]}\n");
  g_autoptr(GstHarness) harness =
      rig_harness(_i ? "npuinfer name=first manifest=%s"
                     : "npuprocesscvu name=first manifest=%s ! npuprocessmla ! npuboxdecode",
                  first);

  rig_set_size(harness, 64, 64);
  for (guint round = 0; round < 10; round++) {
    g_object_set(rig_element(harness, "first"), "manifest", round % 2 ? second : first, NULL);
    rig_push_numbered(harness, 5 * round, 5);
  }
  for (guint i = 0; i < 50; i++) {
    g_autoptr(GstBuffer) out = gst_harness_pull(harness);
    const NpuDetection *found = npu_result_get_detection(npu_gst_buffer_get_result(out), 0);

    ck_assert_uint_eq(GST_BUFFER_PTS(out), i * FRAME_TIME);
    ck_assert_str_eq(npu_detection_get_label(found), i / 5 % 2 ? "a" : "red");
  }
}
END_TEST

START_TEST(keeps_the_old_model_when_the_new_is_bad) {
  g_autoptr(GstHarness) harness = emulated(NULL, "");
  g_autofree gchar *bad = _i == 0 ? rig_manifest("detector.onnx", "", "decode: {type: yolov9000}\n")
                          : _i == 1 ? rig_manifest("unknown-op.onnx", "", "")
                                    : rig_manifest("detector.onnx", "", "");

  rig_push_numbered(harness, 0, 3);
  g_object_set(rig_element(harness, "bin"), "manifest", bad, NULL);
  rig_push_numbered(harness, 3, 3);
  rig_pull_numbered(harness, 0, 6);

  g_autoptr(GstMessage) warning = rig_pop(harness, GST_MESSAGE_WARNING);
  ck_assert_ptr_nonnull(warning);
}
END_TEST

START_TEST(keeps_the_old_model_when_the_new_fails_its_first_request) {
  g_autoptr(GstHarness) harness = emulated(NULL, "");
  g_autofree gchar *failing = rig_detector("fail-every: 1");
  g_autoptr(GError) warning = NULL;

  rig_push_numbered(harness, 0, 1);
  g_object_set(rig_element(harness, "bin"), "manifest", failing, NULL);
  rig_push_numbered(harness, 1, 2);
  rig_pull_numbered(harness, 0, 3);

  g_autoptr(GstMessage) message = rig_pop(harness, GST_MESSAGE_WARNING);
  gst_message_parse_warning(message, &warning, NULL);
  assert_contains(warning->message, "keeps its model");
  assert_contains(warning->message, "failed request 1");
}
END_TEST

#define UNRESIZED "preprocess: {resize: none}\ndecode: {type: yolov8, labels: [a, b, c]}\n"
#define STAGES "npuprocesscvu name=first manifest=%s ! npuprocessmla ! npuboxdecode"
#define QUANTISED "  engine: emulator\n  inputs: [{dtype: uint8, scale: 0.003921569}]\n"
#define UNFUSED "fuse: none\ndecode: {type: yolov8, labels: [a, b, c]}\n"

/* Sound manifests, offered while 128x128 frames flow. */
static const struct {
  const gchar *line, *old_rest, *model, *rest, *warning;
} offers[] = {
    {"npuinfer name=first manifest=%s", NULL, "", UNRESIZED, "128x128 picture does not fit"},
    {STAGES, NULL, "", UNRESIZED, "128x128 picture does not fit"},
    {STAGES, NULL, QUANTISED, UNFUSED, "needs npuprocesscvu ! npuquant ! npuprocessmla"},
    {"npuinfer name=first manifest=%s", NULL, QUANTISED, UNFUSED},
    {"npuinfer name=first manifest=%s regions=0,0,64,64",
     "preprocess: {resize: none}\ndecode: {type: yolov8}\n", "", UNRESIZED},
};

START_TEST(swaps_only_to_a_model_that_fits_the_stream) {
  g_autofree gchar *old = offers[_i].old_rest
                              ? rig_manifest("detector.onnx", "", offers[_i].old_rest)
                              : rig_detector(NULL);
  g_autofree gchar *offer = rig_manifest("detector.onnx", offers[_i].model, offers[_i].rest);
  g_auto(GStrv) halves = g_strsplit(offers[_i].line, "%s", 2);
  g_autoptr(GstHarness) harness = rig_harness("%s%s%s", halves[0], old, halves[1]);

  rig_set_size(harness, 128, 128);
  for (guint i = 0; i < 2; i++) {
    if (i == 1)
      g_object_set(rig_element(harness, "first"), "manifest", offer, NULL);

    g_autoptr(GstBuffer) out =
        gst_harness_push_and_pull(harness, rig_frame(128, 128, i, (Area){0, 0, 32, 32}, RED));
    const NpuDetection *found = npu_result_get_detection(npu_gst_buffer_get_result(out), 0);
    ck_assert_str_eq(npu_detection_get_label(found), i == 0 || offers[_i].warning ? "red" : "a");
  }
  if (offers[_i].warning) {
    g_autoptr(GstMessage) message = rig_pop(harness, GST_MESSAGE_WARNING);
    g_autoptr(GError) warning = NULL;

    gst_message_parse_warning(message, &warning, NULL);
    ck_assert_msg(strstr(warning->message, offers[_i].warning), "%s", warning->message);
  }
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("requests");

  tcase_add_loop_test(tcase, keeps_order_and_drains_at_the_end, 0, 2);
  tcase_add_test(tcase, holds_several_requests_and_drops_them_at_a_flush);
  tcase_add_test(tcase, reports_its_latency);
  tcase_add_test(tcase, its_latency_covers_all_the_regions_of_a_frame);
  tcase_add_test(tcase, asks_upstream_for_the_frames_that_it_holds);
  tcase_add_test(tcase, answers_a_repeated_allocation_query_with_a_request_in_flight);
  tcase_add_loop_test(tcase, stops_with_an_error_when_the_engine_fails, 0, G_N_ELEMENTS(faults));
  tcase_add_test(tcase, carries_on_when_an_engine_that_hung_wakes);
  tcase_add_test(tcase, passes_a_failed_frame_on_when_told_to_skip);
  tcase_add_test(tcase, infers_on_every_nth_frame);
  tcase_add_test(tcase, drops_the_oldest_frames);
  tcase_add_test(tcase, passes_frames_without_results);
  tcase_add_loop_test(tcase, swaps_the_model_without_losing_a_frame, 0, 2);
  tcase_add_loop_test(tcase, keeps_the_old_model_when_the_new_is_bad, 0, 3);
  tcase_add_test(tcase, keeps_the_old_model_when_the_new_fails_its_first_request);
  tcase_add_loop_test(tcase, swaps_only_to_a_model_that_fits_the_stream, 0, G_N_ELEMENTS(offers));
  return rig_run("requests", tcase);
}
