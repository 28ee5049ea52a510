/* nputrack in a stream, and how npuoverlay draws tracks. */
#include "gst/result-meta.h"
#include "runtime/result/result.h"
#include "tests/elements/rig.h"

#define SIZE 400

static GstHarness *open_harness(const gchar *line) {
  GstHarness *harness = rig_harness("%s", line);

  rig_set_size(harness, SIZE, SIZE);
  return harness;
}

/* Takes @result. */
static GstBuffer *frame_with(NpuResult *result, guint index, gint size) {
  GstBuffer *frame = rig_frame(size, size, index, (Area){0}, 0);

  npu_result_meta_set(frame, result, size, size);
  npu_result_unref(result);
  return frame;
}

/* An object a tenth as large as the frame, which crosses it in 100 frames. */
static GstBuffer *moving(guint index, gint size) {
  NpuResult *result = npu_result_new();

  npu_result_add_detection(result, &(NpuBox){index * size / 100.f, 0, size / 10.f, size / 10.f},
                           0.9f, 0, "car");
  return frame_with(result, index, size);
}

static NpuDetection *only_detection(GstBuffer *frame) {
  const NpuResult *result = npu_gst_buffer_get_result(frame);

  ck_assert_ptr_nonnull(result);
  ck_assert_uint_eq(npu_result_get_n_detections(result), 1);
  return npu_result_get_detection(result, 0);
}

static guint64 push(GstHarness *harness, GstBuffer *frame) {
  g_autoptr(GstBuffer) out = gst_harness_push_and_pull(harness, frame);
  guint64 id;

  return npu_detection_get_track(only_detection(out), &id) ? id : 0;
}

static GstHarness *warmed_up(const gchar *line) {
  GstHarness *harness = open_harness(line);

  for (guint i = 0; i < 10; i++)
    ck_assert_uint_eq(push(harness, moving(i, SIZE)), 1);
  return harness;
}

/* The frame's one region, whose one id is given. */
static gint get_region_id(GstBuffer *frame) {
  GType api = GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE;
  GstVideoRegionOfInterestMeta *roi = (gpointer)gst_buffer_get_meta(frame, api);
  gint id = 0, count = 0;

  ck_assert_uint_eq(gst_buffer_get_n_meta(frame, api), 1);
  for (GList *link = roi->params; link; link = link->next)
    count += gst_structure_has_name(link->data, "object_id") &&
             gst_structure_get_int(link->data, "id", &id);
  ck_assert_int_le(count, 1);
  return id;
}

static const struct {
  const gchar *options, *properties;
} skippers[] = {
    {NULL, "interval=3"},
    {"fail-every: 2", "on-error=skip requests=1"},
    {"latency-ms: 100", "policy=pass requests=1"},
};

START_TEST(feeds_a_cascade_on_every_frame) {
  g_autofree gchar *detector = rig_detector(skippers[_i].options);
  g_autofree gchar *classifier = rig_manifest(
      "classifier.onnx", "",
      "preprocess: {resize: stretch}\ndecode: {type: classification, labels: [r, g, b]}\n");
  g_autoptr(GstHarness) harness =
      rig_harness("npuinfer manifest=%s %s ! nputrack ! npuinfer manifest=%s", detector,
                  skippers[_i].properties, classifier);
  const Area area = {16, 32, 16, 16};

  rig_set_size(harness, 64, 64);
  for (guint i = 0; i < 7; i++)
    ck_assert_int_eq(gst_harness_push(harness, rig_frame(64, 64, i, area, RED)), GST_FLOW_OK);
  for (guint i = 0; i < 7; i++) {
    g_autoptr(GstBuffer) out = gst_harness_pull(harness);
    const NpuDetection *detection = only_detection(out);
    const gchar *label = NULL;

    rig_assert_detection(npu_gst_buffer_get_result(out), 0, "red", area);
    ck_assert(detection->tracked && detection->track == 1);
    ck_assert_int_eq(get_region_id(out), 1);
    ck_assert(npu_result_get_class(detection->result, 0, NULL, NULL, &label));
    ck_assert_str_eq(label, "r");
  }
}
END_TEST

START_TEST(leaves_a_shared_frame_and_result_alone) {
  g_autoptr(GstHarness) harness = open_harness("nputrack");
  g_autoptr(GstBuffer) frame = moving(0, SIZE);
  g_autoptr(GstBuffer) out = gst_harness_push_and_pull(harness, gst_buffer_ref(frame));

  ck_assert(only_detection(out)->tracked);
  ck_assert(!only_detection(frame)->tracked);
  ck_assert_ptr_eq(gst_buffer_peek_memory(out, 0), gst_buffer_peek_memory(frame, 0));
}
END_TEST

/* Twenty frames are dropped, so the object is two widths further on. */
START_TEST(goes_by_the_timestamps) {
  g_autoptr(GstHarness) harness = warmed_up("nputrack");

  ck_assert(gst_harness_push_event(harness, gst_event_new_gap(10 * FRAME_TIME, 20 * FRAME_TIME)));

  g_autoptr(GstBuffer) out =
      gst_harness_push_and_pull(harness, frame_with(npu_result_new(), 30, SIZE));
  ck_assert_float_eq_tol(only_detection(out)->box.x, 120, 4);
  ck_assert_int_eq(get_region_id(out), 1);
  ck_assert_uint_eq(push(harness, moving(31, SIZE)), 1);
}
END_TEST

/* None, some, all the same, and backwards. */
START_TEST(copes_with_bad_timestamps) {
  g_autoptr(GstHarness) harness = open_harness("nputrack");

  for (guint i = 0; i < 30; i++) {
    GstClockTime times[] = {GST_CLOCK_TIME_NONE, i % 3 ? GST_CLOCK_TIME_NONE : i * FRAME_TIME, 0,
                            (30 - i) * FRAME_TIME};
    GstBuffer *frame = i % 10 == 9 ? frame_with(npu_result_new(), i, SIZE) : moving(i, SIZE);

    GST_BUFFER_PTS(frame) = times[_i];

    g_autoptr(GstBuffer) out = gst_harness_push_and_pull(harness, frame);
    ck_assert_uint_eq(only_detection(out)->track, 1);
    ck_assert_float_eq_tol(only_detection(out)->box.x, 4.f * i, 2);
  }
}
END_TEST

START_TEST(follows_a_change_of_size) {
  static const gint sizes[] = {1, 801, 33, SIZE};
  g_autoptr(GstHarness) harness = warmed_up("nputrack");

  for (guint i = 0, index = 10; i < G_N_ELEMENTS(sizes); i++, index += 2) {
    rig_set_size(harness, sizes[i], sizes[i]);

    g_autoptr(GstBuffer) out =
        gst_harness_push_and_pull(harness, frame_with(npu_result_new(), index, sizes[i]));
    ck_assert_float_eq_tol(only_detection(out)->box.x / sizes[i], index / 100., 0.003);
    ck_assert_uint_eq(push(harness, moving(index + 1, sizes[i])), 1);
  }
}
END_TEST

START_TEST(forgets_at_a_flush_or_a_new_stream) {
  g_autoptr(GstHarness) harness = warmed_up("nputrack");
  g_autofree gchar *same = gst_pad_get_stream_id(harness->srcpad);
  GstSegment segment;

  ck_assert(gst_harness_push_event(harness, gst_event_new_stream_start(same)));
  ck_assert_uint_eq(push(harness, moving(10, SIZE)), 1);
  if (_i) {
    ck_assert(gst_harness_push_event(harness, gst_event_new_flush_start()));
    ck_assert(gst_harness_push_event(harness, gst_event_new_flush_stop(TRUE)));
  } else {
    ck_assert(gst_harness_push_event(harness, gst_event_new_stream_start("another")));
  }
  gst_segment_init(&segment, GST_FORMAT_TIME);
  ck_assert(gst_harness_push_event(harness, gst_event_new_segment(&segment)));

  g_autoptr(GstBuffer) out =
      gst_harness_push_and_pull(harness, frame_with(npu_result_new(), 11, SIZE));
  ck_assert_ptr_null(npu_gst_buffer_get_result(out));
  ck_assert_uint_eq(push(harness, moving(12, SIZE)), 2);
}
END_TEST

START_TEST(tracks_another_elements_regions) {
  g_autoptr(GstHarness) harness = open_harness("nputrack");

  for (guint i = 0; i < 6; i++) {
    GstBuffer *frame = rig_frame(SIZE, SIZE, i, (Area){0}, 0);

    if (i != 3)
      gst_buffer_add_video_region_of_interest_meta(frame, "face", 4 * i, 0, 40, 40);

    g_autoptr(GstBuffer) out = gst_harness_push_and_pull(harness, frame);
    ck_assert(i == 3 ? !npu_gst_buffer_get_result(out) : get_region_id(out) == 1);
  }
}
END_TEST

/* The id of an object that is unseen for a frame, and jumps by a fifth of its width. */
static const struct {
  const gchar *line;
  guint64 id;
} settings[] = {
    {"nputrack", 1},
    {"nputrack max-age=60", 2},
    {"nputrack match-iou=0.9", 2},
    {"nputrack strong-threshold=0.95 match-iou=0.9", 0},
};

START_TEST(obeys_its_properties) {
  g_autoptr(GstHarness) harness = open_harness(settings[_i].line);
  GstBuffer *jumped = moving(2, SIZE);

  for (guint i = 0; i < 10; i++) {
    GstBuffer *still = moving(0, SIZE);

    GST_BUFFER_PTS(still) = i * FRAME_TIME;
    push(harness, still);
  }
  gst_buffer_unref(
      gst_harness_push_and_pull(harness, frame_with(npu_result_new_detections(), 10, SIZE)));
  GST_BUFFER_PTS(jumped) = 11 * FRAME_TIME;
  ck_assert_uint_eq(push(harness, jumped), settings[_i].id);
}
END_TEST

START_TEST(posts_tracked_results) {
  g_autoptr(GstHarness) harness = warmed_up("nputrack post-messages=true");
  g_autoptr(GstMessage) message = rig_pop(harness, GST_MESSAGE_ELEMENT);
  g_autoptr(NpuResult) result = NULL;

  ck_assert(gst_structure_get(gst_message_get_structure(message), "result", NPU_TYPE_RESULT,
                              &result, NULL));
  ck_assert_uint_eq(npu_result_get_detection(result, 0)->track, 1);
}
END_TEST

static guint32 pixel_at(GstBuffer *frame, gsize x, gsize y) {
  guint32 pixel = 0;

  gst_buffer_extract(frame, 3 * (y * SIZE + x), &pixel, 3);
  return pixel;
}

static guint count_changes(GstBuffer *a, GstBuffer *b, Area area) {
  guint count = 0;

  for (gint i = 0; i < area.width * area.height; i++) {
    gsize x = area.x + i % area.width, y = area.y + i / area.width;

    count += pixel_at(a, x, y) != pixel_at(b, x, y);
  }
  return count;
}

/* A box from 100,100 to 300,300, with a classifier's @answer and a smaller box inside it. */
static GstBuffer *draw(GstHarness *harness, guint64 id, gint class_id, const gchar *answer) {
  NpuResult *result = npu_result_new();
  NpuDetection *outer =
      npu_result_add_detection(result, &(NpuBox){100, 100, 200, 200}, 0.9f, class_id, "car");

  outer->tracked = id != 0;
  outer->track = id;
  outer->result = npu_result_new();
  npu_result_add_class(outer->result, 0, 0.5f, answer);
  npu_result_add_detection(outer->result, &(NpuBox){150, 200, 60, 40}, 0.9f, 5, "plate");
  return gst_harness_push_and_pull(harness, frame_with(result, 0, SIZE));
}

START_TEST(draws_each_track_in_its_own_colour) {
  g_autoptr(GstHarness) harness = open_harness("npuoverlay");
  g_autoptr(GstBuffer) seven = draw(harness, 7, 0, "taxi");
  g_autoptr(GstBuffer) other_class = draw(harness, 7, 1, "taxi");
  g_autoptr(GstBuffer) eight = draw(harness, 8, 0, "taxi");
  g_autoptr(GstBuffer) untracked = draw(harness, 0, 0, "taxi");
  guint32 color = pixel_at(seven, 100, 200);

  ck_assert_uint_ne(color, 0);
  ck_assert_uint_eq(pixel_at(other_class, 100, 200), color);
  ck_assert_uint_ne(pixel_at(eight, 100, 200), color);
  ck_assert_uint_eq(pixel_at(seven, 150, 220), color);
  ck_assert_uint_ne(pixel_at(untracked, 150, 220), pixel_at(untracked, 100, 200));
}
END_TEST

START_TEST(writes_the_id_above_and_the_answer_below) {
  const Area above = {0, 0, SIZE, 100}, below = {0, 300, SIZE, 100};
  g_autoptr(GstHarness) harness = open_harness("npuoverlay");
  g_autoptr(GstBuffer) taxi = draw(harness, 7, 0, "taxi");
  g_autoptr(GstBuffer) wordy =
      draw(harness, 7, 0, "\xff éééé, a label with a great many synonyms, and more");
  /* This id has the same colour. */
  g_autoptr(GstBuffer) later = draw(harness, 7 + (G_GUINT64_CONSTANT(1) << 32), 0, "taxi");

  ck_assert_uint_gt(count_changes(taxi, later, above), 100);
  ck_assert_uint_eq(count_changes(taxi, later, below), 0);
  ck_assert_uint_eq(count_changes(taxi, wordy, above), 0);
  ck_assert_uint_gt(count_changes(taxi, wordy, below), 100);
  ck_assert_uint_eq(count_changes(taxi, wordy, (Area){270, 300, 130, 100}), 0);
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("track");

  tcase_add_loop_test(tcase, feeds_a_cascade_on_every_frame, 0, G_N_ELEMENTS(skippers));
  tcase_add_test(tcase, leaves_a_shared_frame_and_result_alone);
  tcase_add_test(tcase, goes_by_the_timestamps);
  tcase_add_loop_test(tcase, copes_with_bad_timestamps, 0, 4);
  tcase_add_test(tcase, follows_a_change_of_size);
  tcase_add_loop_test(tcase, forgets_at_a_flush_or_a_new_stream, 0, 2);
  tcase_add_test(tcase, tracks_another_elements_regions);
  tcase_add_loop_test(tcase, obeys_its_properties, 0, G_N_ELEMENTS(settings));
  tcase_add_test(tcase, posts_tracked_results);
  tcase_add_test(tcase, draws_each_track_in_its_own_colour);
  tcase_add_test(tcase, writes_the_id_above_and_the_answer_below);
  return rig_run("track", tcase);
}
