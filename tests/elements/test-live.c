/* Live streams: a camera's buffers, joins that lose frames, latency, and the age of results. */
#include "gst/plugin/timing.h"
#include "tests/elements/subjects.h"

#define FRAME_BYTES ((gsize)64 * 64 * 3)

static GstQuery *ask_for_allocation(GstHarness *harness) {
  g_autoptr(GstCaps) caps = gst_pad_get_current_caps(harness->srcpad);
  GstQuery *query = gst_query_new_allocation(caps, TRUE);

  ck_assert(gst_pad_peer_query(harness->srcpad, query));
  return query;
}

static GstPadProbeReturn offer_four(GstPad *pad, GstPadProbeInfo *info, gpointer data) {
  if (GST_QUERY_TYPE(info->data) != GST_QUERY_ALLOCATION)
    return GST_PAD_PROBE_OK;
  gst_query_add_allocation_pool(info->data, NULL, FRAME_BYTES, 1, 4);
  return GST_PAD_PROBE_HANDLED;
}

START_TEST(leaves_the_maximum_of_a_pool_alone) {
  g_autofree gchar *manifest = rig_detector(NULL);
  g_autoptr(GstHarness) harness = rig_harness("npuinfer manifest=%s requests=7", manifest);
  guint min, max;

  gst_pad_add_probe(harness->sinkpad, GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM, offer_four, NULL, NULL);
  rig_set_size(harness, 64, 64);

  g_autoptr(GstQuery) query = ask_for_allocation(harness);
  gst_query_parse_nth_allocation_pool(query, 0, NULL, NULL, &min, &max);
  ck_assert(min == 4 && max == 4);
}
END_TEST

static const struct {
  const gchar *fixture, *properties;
  guint n_frames; /* that are taken while the engine does not answer */
} holders[] = {
    {"detector.onnx", "policy=pass", 50}, {"detector.onnx", "policy=drop-oldest", 50},
    {"detector.onnx", "requests=8", 8},   {"detector.onnx", "interval=3", 15},
    {"detector-four.onnx", "", 20},
};

static GstHarness *stalled(guint index) {
  g_autofree gchar *manifest =
      rig_manifest(holders[index].fixture, "  engine: emulator\n  options: {stall-after: 0}\n",
                   "decode: {type: yolov8}\n");
  GstHarness *harness = rig_harness("npuinfer manifest=%s %s", manifest, holders[index].properties);

  rig_set_size(harness, 64, 64);
  return harness;
}

/* A frame that kept the last buffer would make this wait for ever. */
START_TEST(a_camera_with_four_buffers_keeps_running) {
  g_autoptr(GstBufferPool) pool = gst_buffer_pool_new();
  GstStructure *config = gst_buffer_pool_get_config(pool);
  GstHarness *harness = stalled(_i);

  gst_buffer_pool_config_set_params(config, NULL, FRAME_BYTES, 4, 4);
  ck_assert(gst_buffer_pool_set_config(pool, config) && gst_buffer_pool_set_active(pool, TRUE));
  for (guint i = 0; i < holders[_i].n_frames; i++) {
    GstBuffer *frame = NULL;

    ck_assert_int_eq(gst_buffer_pool_acquire_buffer(pool, &frame, NULL), GST_FLOW_OK);
    gst_buffer_memset(frame, 0, 0, FRAME_BYTES);
    ck_assert_int_eq(gst_harness_push(harness, frame), GST_FLOW_OK);
  }
  rig_free(harness);
  gst_buffer_pool_set_active(pool, FALSE);
}
END_TEST

static void count_freed(gpointer n_held, GstMiniObject *frame) {
  g_atomic_int_add((gint *)n_held, -1);
}

START_TEST(holds_no_more_frames_than_it_asks_for) {
  GstHarness *harness = stalled(_i);
  g_autoptr(GstQuery) query = ask_for_allocation(harness);
  gint n_held = 0;
  guint asked;

  gst_query_parse_nth_allocation_pool(query, 0, NULL, NULL, &asked, NULL);
  for (guint i = 0; i < holders[_i].n_frames; i++) {
    GstBuffer *frame = rig_numbered_frame(i);

    g_atomic_int_inc(&n_held);
    gst_mini_object_weak_ref(GST_MINI_OBJECT(frame), count_freed, &n_held);
    ck_assert_int_eq(gst_harness_push(harness, frame), GST_FLOW_OK);
    ck_assert_int_le(g_atomic_int_get(&n_held), asked);
  }
  rig_free(harness);
}
END_TEST

static GstPadProbeReturn drop_multiples(GstPad *pad, GstPadProbeInfo *info, gpointer of) {
  return GST_BUFFER_PTS(info->data) / FRAME_TIME % GPOINTER_TO_UINT(of) ? GST_PAD_PROBE_OK
                                                                        : GST_PAD_PROBE_DROP;
}

/* The model sees the frame from the right, and its results go on the one from the left. */
START_TEST(a_join_pairs_a_frame_only_with_itself) {
  Subject join = subjects[1];

  join.line = "tee name=t ! npuprocesscvu name=left manifest=@ ! npudequant name=join "
              "t. ! npuprocesscvu name=right manifest=@ ! join.sink_1 "
              "join. ! npuprocessmla ! npuboxdecode";
  g_autoptr(GstHarness) harness = subject_harness(&join, "");
  gst_pad_add_probe(rig_element(harness, "left")->srcpads->data, GST_PAD_PROBE_TYPE_BUFFER,
                    drop_multiples, GUINT_TO_POINTER(3), NULL);
  gst_pad_add_probe(rig_element(harness, "right")->srcpads->data, GST_PAD_PROBE_TYPE_BUFFER,
                    drop_multiples, GUINT_TO_POINTER(4), NULL);
  rig_set_size(harness, 64, 64);
  rig_push_numbered(harness, 0, 30);
  rig_finish(harness);
  for (guint i = 0; i < 30; i++) {
    if (i % 3 && i % 4)
      rig_pull_numbered(harness, i, 1);
  }
  ck_assert_uint_eq(gst_harness_buffers_in_queue(harness), 0);
}
END_TEST

/* Requests of @ms each, one after another, for @seconds. Gives the latency in ms. */
static guint64 run_for(NpuLatency *latency, GstClockTime *now, guint ms, guint seconds) {
  for (GstClockTime end = *now + seconds * GST_SECOND; *now < end; *now += ms * GST_MSECOND)
    npu_latency_add(latency, *now, *now + ms * GST_MSECOND);
  return latency->value / GST_MSECOND;
}

START_TEST(latency_ignores_a_stall_and_follows_a_change_both_ways) {
  NpuLatency latency = {0};
  GstClockTime now = GST_SECOND;

  ck_assert_uint_eq(run_for(&latency, &now, 20, 5), 25);
  ck_assert_uint_eq(run_for(&latency, &now, 2000, 2), 25);
  ck_assert_uint_eq(run_for(&latency, &now, 20, 10), 25);
  ck_assert_uint_eq(run_for(&latency, &now, 200, 1), 250);
  ck_assert_uint_eq(run_for(&latency, &now, 20, 5), 25);
  /* Two stalls in a row do raise it. */
  ck_assert_uint_eq(run_for(&latency, &now, 2000, 4), 2500);
  ck_assert_uint_eq(run_for(&latency, &now, 20, 5), 25);
}
END_TEST

/* An engine that works on @n_lanes requests at once, each for @ms. Gives the last limit above 1. */
static guint settle(NpuDepth *depth, GstClockTime *now, guint n_lanes, guint ms) {
  guint settled = 0;

  for (GstClockTime end = *now + 30 * GST_SECOND; *now < end;) {
    guint limit = npu_depth_next(depth, 2, *now);
    GstClockTime took = ms * GST_MSECOND * MAX(limit, n_lanes) / n_lanes;

    npu_depth_add(depth, *now, *now + took, limit);
    *now += took / limit;
    settled = limit > 1 ? limit : settled;
  }
  return settled;
}

START_TEST(a_live_stream_keeps_only_enough_in_flight) {
  NpuDepth depth = {0};
  GstClockTime now = GST_SECOND;

  npu_depth_add(&depth, 0, now, 1); /* the first request is slow */
  ck_assert_uint_eq(settle(&depth, &now, 1, 100), 2);
  for (guint ms = 100; ms <= 300; ms += 200) {
    guint limit = settle(&depth, &now, 4, ms);

    ck_assert(limit > 4 && limit <= 6);
  }
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("live");

  tcase_add_test(tcase, leaves_the_maximum_of_a_pool_alone);
  tcase_add_loop_test(tcase, a_camera_with_four_buffers_keeps_running, 0, G_N_ELEMENTS(holders));
  tcase_add_loop_test(tcase, holds_no_more_frames_than_it_asks_for, 0, G_N_ELEMENTS(holders));
  tcase_add_test(tcase, a_join_pairs_a_frame_only_with_itself);
  tcase_add_test(tcase, latency_ignores_a_stall_and_follows_a_change_both_ways);
  tcase_add_test(tcase, a_live_stream_keeps_only_enough_in_flight);
  return rig_run("live", tcase);
}
