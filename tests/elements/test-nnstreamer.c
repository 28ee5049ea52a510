/* NNStreamer's "other/tensors" in both directions, with caps in place of its elements. */
#include "tests/elements/rig.h"

#define TENSORS "other/tensors,format=static,"
#define CODES "dtype: int8, shape: [1, 2, 3], scale: 0.5"

static const gint8 codes[8] = {1, 2, 3, 4, 5, 6, -2, 8};
static const gfloat reals[8] = {0.5f, 1, 1.5f, 2, 2.5f, 3, -1, 4};

static GstHarness *one_stage(const gchar *row, const gchar *from, const gchar *to) {
  g_autofree gchar *text = g_strdup_printf("version: 1\nstages:\n- {id: only, %s}\n", row);
  g_autofree gchar *manifest = test_write_file("long.yaml", text, -1);
  GstHarness *harness = rig_harness("identity name=before ! npuprocesscvu name=stage manifest=%s ! "
                                    "identity name=after",
                                    manifest);

  gst_harness_set_sink_caps_str(harness, to);
  gst_harness_set_src_caps_str(harness, from);
  return harness;
}

static void assert_caps(GstHarness *harness, const gchar *expected) {
  g_autoptr(GstCaps) caps = gst_pad_get_current_caps(harness->sinkpad);
  g_autoptr(GstCaps) wanted = gst_caps_from_string(expected);
  g_autofree gchar *text = gst_caps_to_string(caps);

  ck_assert_msg(gst_caps_is_equal(caps, wanted), "the caps are %s", text);
}

static const gchar *const pairs[] = {
    "kernel: dequant, inputs: [{name: a, " CODES "}, {name: b, dtype: int8, shape: [2], "
    "scale: 0.5}]",
    /* The tensors share a segment on each side, with gaps and in the other order. */
    "kernel: dequant, input-segments: [{name: in, size: 128}], output-segments: [{name: out, "
    "size: 128}], inputs: [{name: a, " CODES ", segment: in, offset: 64}, {name: b, dtype: int8, "
    "shape: [2], scale: 0.5, segment: in, offset: 0}], outputs: [{segment: out, offset: 64}, "
    "{segment: out, offset: 0}]",
};

/* What downstream asks for, and what it gets. */
static const gchar *const spellings[][2] = {
    {"other/tensors", "dimensions=\"3:2:1,2\",types=\"float32,float32\""},
    {"other/tensors,types=uint8; other/tensors,dimensions=(string){\"9\",\"3:2:1:1.2:1:1:1\"}",
     "dimensions=\"3:2:1:1.2:1:1:1\",types=\"float32,float32\""},
};

START_TEST(converts_between_two_of_its_elements) {
  g_autoptr(GstHarness) harness = one_stage(
      pairs[_i / 2], TENSORS "num_tensors=2,dimensions=\"3:2.2:1:0\",types=int8.int8,framerate=5/1",
      spellings[_i % 2][0]);
  g_autofree gchar *caps =
      g_strconcat(TENSORS "num_tensors=2,framerate=5/1,", spellings[_i % 2][1], NULL);
  GstBuffer *in =
      gst_buffer_append(gst_buffer_new_memdup(codes, 6), gst_buffer_new_memdup(codes + 6, 2));

  GST_BUFFER_PTS(in) = GST_SECOND;
  g_autoptr(GstBuffer) out = gst_harness_push_and_pull(harness, in);
  assert_caps(harness, caps);
  ck_assert_uint_eq(GST_BUFFER_PTS(out), GST_SECOND);
  ck_assert_uint_eq(gst_buffer_n_memory(out), 2);
  ck_assert_uint_eq(gst_buffer_peek_memory(out, 0)->size, 6 * sizeof(gfloat));
  ck_assert_uint_eq(gst_buffer_get_size(out), sizeof reals);
  ck_assert_int_eq(gst_buffer_memcmp(out, 0, reals, sizeof reals), 0);
}
END_TEST

#define DEQUANT "kernel: dequant, inputs: [{name: x, " CODES "}]"
#define SIX TENSORS "num_tensors=1,framerate=0/1,dimensions=(string)3:2,types=int8"
#define PICTURE "dtype: int8, shape: [1, 1, 2, 3], axes: NHWC, scale: 0.5"

static const struct {
  const gchar *row, *from, *to, *link, *ours, *theirs;
} mismatches[] = {
    {DEQUANT, TENSORS "dimensions=(string)2:3,types=int8", "ANY", "stage cannot follow before",
     "dimensions=3:2:1 types=int8", "dimensions=2:3 types=int8"},
    {DEQUANT, TENSORS "dimensions=(string)3:2,types=uint8", "ANY", "stage cannot follow before",
     "types=int8", "types=uint8"},
    {DEQUANT, "other/tensors,format=flexible", "ANY", "stage cannot follow before", "format=static",
     "format=flexible"},
    {DEQUANT, SIX, "other/tensors,dimensions=3:2:10", "after cannot follow stage",
     "dimensions=3:2:1 types=float32", "dimensions=3:2:10"},
    {"kernel: tess, inputs: [{name: x, " PICTURE
     "}], outputs: [{layout: compact, tile: [1, 1, 3]}]",
     SIX, "other/tensors", "after cannot follow stage", "layout=compact", "has no tiled or padded"},
    {"kernel: detess, inputs: [{name: x, " PICTURE ", layout: compact, tile: [1, 1, 3]}]", SIX,
     "ANY", "stage cannot follow before", "layout=compact", "has no tiled or padded"},
    {"kernel: cast, inputs: [{name: x, dtype: float32, shape: [2]}], outputs: [{dtype: bf16}]",
     TENSORS "types=float32", "other/tensors", "after cannot follow stage", "dtype=bfloat16",
     "has no bfloat16"},
    {DEQUANT, SIX, "ANY", "stage:sink", "one frame is 6 bytes", "got 8 bytes"},
};

START_TEST(names_both_sides_of_a_mismatch) {
  g_autoptr(GstHarness) harness =
      one_stage(mismatches[_i].row, mismatches[_i].from, mismatches[_i].to);

  ck_assert_int_lt(gst_harness_push(harness, gst_buffer_new_memdup(codes, 8)), GST_FLOW_EOS);

  g_autofree gchar *error = rig_pop_error(harness);
  assert_contains(error, mismatches[_i].link);
  assert_contains(error, mismatches[_i].ours);
  assert_contains(error, mismatches[_i].theirs);
}
END_TEST

START_TEST(the_frame_rides_through_to_the_decoder) {
  g_autofree gchar *manifest = rig_detector(NULL);
  g_autoptr(GstHarness) harness = rig_harness(
      "npuprocesscvu manifest=%s ! other/tensors,dimensions=64:64:3:1,framerate=25/1 ! "
      "npuprocessmla ! other/tensors,dimensions=(string)16:7,types=float32 ! npuboxdecode",
      manifest);

  for (gint side = 128; side <= 256; side *= 2) {
    Area cell = {side / 4, side / 2, side / 4, side / 4};

    rig_set_size(harness, side, side);
    g_autoptr(GstBuffer) out =
        gst_harness_push_and_pull(harness, rig_frame(side, side, 0, cell, RED));
    ck_assert_uint_eq(gst_buffer_get_size(out), (gsize)side * side * 3);
    rig_assert_detection(npu_gst_buffer_get_result(out), 0, "red", cell);
  }
}
END_TEST

START_TEST(the_sink_still_constrains_the_source) {
  g_autofree gchar *manifest = rig_detector(NULL);
  g_autoptr(GstHarness) harness =
      rig_harness("npuprocesscvu manifest=%s ! npuprocessmla ! npuboxdecode", manifest);
  g_autoptr(GstCaps) other = gst_caps_from_string("video/x-raw,format=RGB");

  gst_harness_set_sink_caps_str(harness, "video/x-raw,format=NV12");

  g_autoptr(GstCaps) allowed = gst_pad_peer_query_caps(harness->srcpad, NULL);
  ck_assert(!gst_caps_is_empty(allowed) && !gst_caps_can_intersect(allowed, other));
}
END_TEST

START_TEST(a_skipped_frame_becomes_a_gap) {
  g_autofree gchar *manifest = rig_manifest("classifier.onnx", "", "");
  g_autoptr(GstHarness) harness = rig_harness("npuinfer manifest=%s interval=2", manifest);
  guint n_gaps = 0;
  GstEvent *event;

  gst_harness_set_sink_caps_str(harness, "other/tensors");
  rig_set_size(harness, 64, 64);
  for (guint i = 0; i < 3; i++)
    gst_harness_push(harness, rig_numbered_frame(i));
  for (guint i = 0; i < 3; i += 2) {
    g_autoptr(GstBuffer) out = gst_harness_pull(harness);

    ck_assert_uint_eq(GST_BUFFER_PTS(out), i * FRAME_TIME);
  }
  assert_caps(harness, TENSORS "num_tensors=1,dimensions=(string)3:1,types=float32,framerate=25/1");
  for (; (event = gst_harness_try_pull_event(harness)); gst_event_unref(event))
    n_gaps += GST_EVENT_TYPE(event) == GST_EVENT_GAP;
  ck_assert_uint_eq(n_gaps, 1);
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("nnstreamer");

  tcase_add_loop_test(tcase, converts_between_two_of_its_elements, 0, 4);
  tcase_add_loop_test(tcase, names_both_sides_of_a_mismatch, 0, G_N_ELEMENTS(mismatches));
  tcase_add_test(tcase, the_frame_rides_through_to_the_decoder);
  tcase_add_test(tcase, the_sink_still_constrains_the_source);
  tcase_add_test(tcase, a_skipped_frame_becomes_a_gap);
  return rig_run("nnstreamer", tcase);
}
