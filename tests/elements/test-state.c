/* A model's state, and windows of sound. The model adds up its inputs of four numbers. */
#include "tests/elements/rig.h"

static GstHarness *open_sums(const gchar *options, const gchar *properties) {
  g_autofree gchar *model = g_strdup_printf(
      "  engine: emulator\n  options: {%s}\n  state: [{output: next, input: total}]\n", options);
  g_autofree gchar *manifest =
      rig_manifest("sums.onnx", model, "audio: {rate: 1000, hop: 2}\ndecode: {type: embedding}\n");
  GstHarness *harness = rig_harness("npuinfer manifest=%s %s", manifest, properties);

  gst_harness_set_src_caps_str(harness,
                               "audio/x-raw,format=F32LE,rate=1000,channels=1,layout=interleaved");
  return harness;
}

/* @count samples of one @value, from the @first of the stream. */
static void push(GstHarness *harness, guint first, guint count, gfloat value) {
  GstBuffer *buffer = gst_buffer_new_allocate(NULL, count * sizeof value, NULL);

  for (guint i = 0; i < count; i++)
    gst_buffer_fill(buffer, i * sizeof value, &value, sizeof value);
  GST_BUFFER_PTS(buffer) = first * GST_MSECOND;
  ck_assert_int_eq(gst_harness_push(harness, buffer), GST_FLOW_OK);
}

/* The sums of the windows' first samples, which are old, and of their last. */
static void assert_next(GstHarness *harness, guint first, gfloat old, gfloat new) {
  g_autoptr(GstBuffer) hop = gst_harness_pull(harness);
  const gfloat *sums = npu_result_get_embedding(npu_gst_buffer_get_result(hop), NULL);

  ck_assert_uint_eq(GST_BUFFER_PTS(hop), first * GST_MSECOND);
  ck_assert_uint_eq(gst_buffer_get_size(hop), 2 * sizeof(gfloat));
  ck_assert_float_eq(sums[0], old);
  ck_assert_float_eq(sums[3], new);
}

START_TEST(streams_share_a_model_but_no_state_and_drop_no_sound) {
  g_autoptr(GstHarness) ones = open_sums("latency-ms: 1", "policy=drop-oldest requests=8");
  g_autoptr(GstHarness) tens = open_sums("latency-ms: 1", "policy=pass");

  for (guint i = 0; i < 20; i++) {
    push(ones, 3 * i, 3, 1);
    push(tens, 3 * i, 3, 10);
  }
  for (guint i = 0; i < 30; i++) {
    assert_next(ones, 2 * i, i, i + 1);
    assert_next(tens, 2 * i, 10 * i, 10 * (i + 1));
  }
}
END_TEST

/* The flush finds a request in flight, and a sample that waits for its window. */
START_TEST(a_flush_or_a_new_stream_starts_afresh) {
  g_autoptr(GstHarness) harness = open_sums("latency-ms: 2", "");
  GstSegment segment;

  gst_segment_init(&segment, GST_FORMAT_TIME);
  for (guint i = 0; i < 10; i++) {
    g_autofree gchar *id = g_strdup_printf("stream %u", i);

    push(harness, 0, 7, 1);
    assert_next(harness, 0, 0, 1);
    assert_next(harness, 2, 1, 2);
    if (i % 2) {
      gst_harness_push_event(harness, gst_event_new_stream_start(id));
      gst_buffer_unref(gst_harness_pull(harness));
      gst_buffer_unref(gst_harness_pull(harness));
    } else {
      gst_harness_push_event(harness, gst_event_new_flush_start());
      gst_harness_push_event(harness, gst_event_new_flush_stop(TRUE));
    }
    while (gst_harness_buffers_in_queue(harness))
      gst_buffer_unref(gst_harness_pull(harness));
    gst_harness_push_event(harness, gst_event_new_segment(&segment));
  }
}
END_TEST

START_TEST(a_failed_request_leaves_the_state_as_it_was) {
  g_autoptr(GstHarness) harness = open_sums("fail-every: 2", "on-error=skip");

  push(harness, 0, 6, 1);
  assert_next(harness, 0, 0, 1);

  g_autoptr(GstBuffer) failed = gst_harness_pull(harness);
  ck_assert_ptr_null(npu_gst_buffer_get_result(failed));
  assert_next(harness, 4, 1, 2);
}
END_TEST

START_TEST(regions_may_not_share_state) {
  g_autofree gchar *manifest =
      test_write_file("state.yaml",
                      "model:\n  engine: emulator\n  options: {backend: none}\n"
                      "  inputs: [{name: x, dtype: float32, shape: [1, 3, 8, 8]},\n"
                      "           {name: h, dtype: float32, shape: [1, 2]}]\n"
                      "  outputs: [{name: y, dtype: float32, shape: [1, 2]}]\n"
                      "  state: [{output: y, input: h}]\n",
                      -1);
  const gchar *regions = _i ? "0,0,8,8;8,8,8,8" : "0,0,8,8";
  g_autofree gchar *error =
      rig_launch("videotestsrc num-buffers=3 ! npuinfer manifest=%s regions=\"%s\" ! fakesink",
                 manifest, regions);

  if (_i)
    assert_contains(error ? error : "", "has state");
  else
    ck_assert_pstr_eq(error, NULL);
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("state");

  tcase_add_test(tcase, streams_share_a_model_but_no_state_and_drop_no_sound);
  tcase_add_test(tcase, a_flush_or_a_new_stream_starts_afresh);
  tcase_add_test(tcase, a_failed_request_leaves_the_state_as_it_was);
  tcase_add_loop_test(tcase, regions_may_not_share_state, 0, 2);
  return rig_run("state", tcase);
}
