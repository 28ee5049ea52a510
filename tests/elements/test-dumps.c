/* What a stream may do to stages that read files of tensors, in blocks that hold many frames. */
#include "tests/elements/rig.h"

#define FRAMES 100
#define VALUES ((gsize)48)
#define CODES "dtype: int8, shape: [1, 4, 4, 3], axes: NHWC, scale: 1"
#define FLOATS "dtype: float32, shape: [1, 4, 4, 3], axes: NHWC"
#define TILES CODES ", layout: compact, tile: [4, 4, 1]"
#define STAGE(kernel, from, to)                                                                    \
  "[{kernel: " kernel ", inputs: [{name: x, " from "}], outputs: [{" to "}]}]"
#define JOIN                                                                                       \
  "[{kernel: dequant, inputs: [{name: x, " CODES "}, {name: y, sink-pad: 1, " CODES "}]}]"

/* Every value of a frame is the frame's number. */
typedef struct {
  const gchar *element, *stages;
  gboolean takes_floats, gives_floats, joins;
} Replay;

static const Replay replays[] = {
    {"npudequant", JOIN, FALSE, TRUE, TRUE},
    {"npuquant", STAGE("quant", FLOATS, CODES), TRUE, FALSE},
    {"nputess", STAGE("tess", CODES, TILES), FALSE, FALSE},
    {"npuquanttess", STAGE("quanttess", FLOATS, TILES), TRUE, FALSE},
    {"npudequant", STAGE("dequant", CODES, FLOATS), FALSE, TRUE},
    {"npudetessdequant", STAGE("detessdequant", TILES, FLOATS), FALSE, TRUE},
    {"npuprocesscvu", STAGE("detess", TILES, CODES), FALSE, FALSE},
    {"npuprocessmla", "[{kernel: infer, path: '@', inputs: [{name: input, shape: [1, 3, 4, 4]}]}]",
     TRUE, TRUE},
};

static gsize frame_size(const Replay *replay) {
  return replay->takes_floats ? VALUES * sizeof(gfloat) : VALUES;
}

static gchar *write_dump(const Replay *replay, const gchar *name, gsize n_values) {
  g_autoptr(GByteArray) bytes = g_byte_array_new();

  for (gsize i = 0; i < n_values; i++) {
    guint8 code = i / VALUES;

    g_byte_array_append(bytes, replay->takes_floats ? (guint8 *)&(gfloat){code} : &code,
                        frame_size(replay) / VALUES);
  }
  return test_write_file(name, bytes->data, bytes->len);
}

static gchar *write_line(const Replay *replay, gsize n_values, gsize n_joined, const gchar *tail) {
  g_autofree gchar *model = test_fixture_path("identity-free.onnx");
  g_autoptr(GString) text = g_string_new("version: 1\nstages: ");

  g_string_replace(g_string_append(text, replay->stages), "@", model, 0);

  g_autofree gchar *manifest = test_write_file("replay.yaml", text->str, -1);
  g_autofree gchar *first = write_dump(replay, "first.bin", n_values);
  g_autofree gchar *second = write_dump(replay, "second.bin", n_joined);
  GString *line = g_string_new(NULL);

  g_string_printf(line, "filesrc location=%s blocksize=500 ! %s name=stage manifest=%s ! %s", first,
                  replay->element, manifest, tail);
  if (replay->joins)
    g_string_append_printf(line, " filesrc location=%s blocksize=70 ! stage.sink_1", second);
  return g_string_free(line, FALSE);
}

static void assert_frame(const Replay *replay, GstSample *sample, guint index) {
  ck_assert_ptr_nonnull(sample);

  GstBuffer *frame = gst_sample_get_buffer(sample);
  gsize step = replay->gives_floats ? sizeof(gfloat) : 1;
  gconstpointer value = replay->gives_floats ? (gconstpointer) & (gfloat){index} : &(guint8){index};
  for (gsize at = 0; at < gst_buffer_get_size(frame); at += step) {
    if (gst_buffer_memcmp(frame, at, value, step) != 0)
      ck_abort_msg("%s: byte %zu is not of frame %u", replay->element, at, index);
  }
}

static GstSample *pull(GstElement *sink) {
  GstSample *sample = NULL;

  g_signal_emit_by_name(sink, "try-pull-sample", 60 * GST_SECOND, &sample);
  return sample;
}

/* The sink is always full, and each tenth seek comes after EOS. */
START_TEST(gives_no_frame_from_before_a_seek) {
  const Replay *replay = &replays[_i];
  g_autofree gchar *line = write_line(replay, VALUES * FRAMES, VALUES * FRAMES,
                                      "appsink name=sink max-buffers=1 sync=false");
  g_autoptr(GstElement) pipeline = gst_parse_launch(line, NULL);
  g_autoptr(GstElement) sink = gst_bin_get_by_name(GST_BIN(pipeline), "sink");
  g_autoptr(GRand) random = g_rand_new_with_seed(_i);
  guint target = 0;

  gst_element_set_state(pipeline, GST_STATE_PLAYING);
  for (guint i = 0; i < rig_share(100) + 3; i++) {
    for (guint frame = target; frame < target + 2; frame++) {
      g_autoptr(GstSample) sample = pull(sink);

      assert_frame(replay, sample, frame);
    }
    if (target == FRAMES - 2) {
      g_autoptr(GstMessage) end = gst_bus_timed_pop_filtered(
          GST_ELEMENT_BUS(pipeline), 60 * GST_SECOND, GST_MESSAGE_EOS | GST_MESSAGE_ERROR);

      ck_assert(end && GST_MESSAGE_TYPE(end) == GST_MESSAGE_EOS);
    }
    target = i % 10 ? (guint)g_rand_int_range(random, 0, FRAMES - 10) : FRAMES - 2;
    ck_assert(gst_element_seek_simple(pipeline, GST_FORMAT_BYTES, GST_SEEK_FLAG_FLUSH,
                                      target * frame_size(replay)));
  }
  ck_assert_int_eq(gst_element_set_state(pipeline, GST_STATE_NULL), GST_STATE_CHANGE_SUCCESS);
}
END_TEST

START_TEST(ends_with_a_sink_that_has_had_enough_or_is_full) {
  gsize size = VALUES * FRAMES;
  g_autofree gchar *enough =
      write_line(&replays[_i], size, size, "identity eos-after=2 ! fakesink");
  g_autofree gchar *full =
      write_line(&replays[_i], size, size, "filesink location=/dev/full buffer-mode=unbuffered");
  g_autofree gchar *error = rig_launch("%s", full);

  ck_assert_ptr_nonnull(error);
  assert_contains(error, "No space left");
  ck_assert_pstr_eq(rig_launch("%s", enough), NULL);
}
END_TEST

static const struct {
  gsize first, second;
  const gchar *error;
} lengths[] = {
    {144, 144, NULL},
    {144, 192, "the dump on stage:sink ends after frame 3, but the one on stage:sink_1 has more"},
    {192, 144, "the dump on stage:sink_1 ends after frame 3, but the one on stage:sink has more"},
    {48, 4800, "stage:sink ends after frame 1,"},
    {144, 150, "stage:sink_1 got 150 bytes, but one frame is 48"},
};

START_TEST(joined_dumps_must_be_of_one_length) {
  g_autofree gchar *line = write_line(replays, lengths[_i].first, lengths[_i].second, "fakesink");
  g_autofree gchar *error = rig_launch("%s", line);

  if (error && lengths[_i].error)
    assert_contains(error, lengths[_i].error);
  else
    ck_assert_pstr_eq(error, lengths[_i].error);
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("dumps");

  tcase_add_loop_test(tcase, gives_no_frame_from_before_a_seek, 0, G_N_ELEMENTS(replays));
  tcase_add_loop_test(tcase, ends_with_a_sink_that_has_had_enough_or_is_full, 0,
                      G_N_ELEMENTS(replays));
  tcase_add_loop_test(tcase, joined_dumps_must_be_of_one_length, 0, G_N_ELEMENTS(lengths));
  return rig_run("dumps", tcase);
}
