/* npuoverlay, on results that are built here. */
#include <math.h>

#include "tests/elements/rig.h"

#define SIZE 256
#define FRAME_BYTES ((gsize)SIZE * SIZE * 3)
#define GREY 0x808080

static const Area face = {96, 96, 64, 64};

static GstHarness *open_in(const gchar *format, const gchar *properties) {
  GstHarness *harness =
      rig_harness("videoconvert dither=none ! video/x-raw,format=%s ! npuoverlay "
                  "%s ! videoconvert dither=none ! video/x-raw,format=RGB ! identity",
                  format, properties);

  rig_set_size(harness, SIZE, SIZE);
  return harness;
}

/* Squares of two pixels, which any cover must wipe out. */
static GstBuffer *new_checks(guint index) {
  guint8 *pixels = g_malloc(FRAME_BYTES);

  for (gsize i = 0; i < (gsize)SIZE * SIZE; i++)
    memset(pixels + 3 * i, (i / 2 + i / SIZE / 2) % 2 ? 200 : 60, 3);

  GstBuffer *frame = gst_buffer_new_wrapped(pixels, FRAME_BYTES);
  GST_BUFFER_PTS(frame) = index * FRAME_TIME;
  return frame;
}

static GstBuffer *new_grey(void) {
  return rig_frame(SIZE, SIZE, 0, (Area){0, 0, SIZE, SIZE}, GREY);
}

/* Takes @frame and @result, and gives the RGB pixels that come out. */
static guint8 *pass(GstHarness *harness, GstBuffer *frame, NpuResult *result) {
  if (result) {
    npu_gst_buffer_set_result(frame, result, SIZE, SIZE);
    npu_result_unref(result);
  }

  g_autoptr(GstBuffer) out = gst_harness_push_and_pull(harness, frame);
  guint8 *pixels = g_malloc(FRAME_BYTES);
  gst_buffer_extract(out, 0, pixels, FRAME_BYTES);
  return pixels;
}

static gint sample(const guint8 *frame, gsize x, gsize y, gsize channel) {
  return frame[3 * (y * SIZE + x) + channel];
}

static gint distance(const guint8 *frame, gsize x, gsize y, guint32 color) {
  gint most = 0;

  for (gsize i = 0; i < 3; i++)
    most = MAX(most, ABS(sample(frame, x, y, i) - (guint8)(color >> (16 - 8 * i))));
  return most;
}

/* The share of @area in which the checks still show. */
static gdouble find_visible(const guint8 *frame, Area area) {
  guint count = 0;

  for (gint y = area.y; y < area.y + area.height; y++)
    for (gint x = area.x; x < area.x + area.width - 2; x++)
      count += ABS(sample(frame, x, y, 1) - sample(frame, x + 2, y, 1)) > 100;
  return (gdouble)count / (area.height * (area.width - 2));
}

static guint count_painted(const guint8 *frame, Area area) {
  guint count = 0;

  for (gint i = 0; i < area.width * area.height; i++)
    count += distance(frame, area.x + i % area.width, area.y + i / area.width, GREY) > 12;
  return count;
}

static NpuDetection *add(NpuResult *result, Area box, const gchar *label) {
  return npu_result_add_box(result, (gfloat)box.x, (gfloat)box.y, (gfloat)box.width,
                            (gfloat)box.height, 0.9f, 0, label);
}

static NpuResult *find(Area box, const gchar *label) {
  NpuResult *result = npu_result_new_detections();

  add(result, box, label);
  return result;
}

/* Of 8 by 8 cells over @box, the left @columns hold @value. */
static NpuMask *new_mask(Area box, guint columns, guint8 value) {
  guint8 cells[64];

  for (guint i = 0; i < sizeof cells; i++)
    cells[i] = i % 8 < columns ? value : 0;

  g_autoptr(GBytes) bytes = g_bytes_new(cells, sizeof cells);
  return npu_mask_new_from_bytes((gfloat)box.x, (gfloat)box.y, (gfloat)box.width,
                                 (gfloat)box.height, 8, 8, bytes);
}

static const gchar *const formats[] = {"RGB",  "BGRx", "ARGB", "GBR",   "NV12",     "NV21",
                                       "I420", "YV12", "YUY2", "UYVY",  "Y42B",     "Y444",
                                       "A420", "Y41B", "v210", "RGB16", "P010_10LE"};

static NpuResult *new_scene(void) {
  NpuResult *result = find((Area){16, 40, 96, 96}, "cat");
  g_autoptr(NpuMask) mask = new_mask((Area){16, 40, 96, 96}, 4, 1);

  npu_detection_set_mask(npu_result_get_detection(result, 0), mask);
  npu_detection_set_angle(add(result, (Area){150, 150, 80, 50}, "ship"), 0.5f);
  return result;
}

/* GStreamer's converter is the reference for how each format holds a colour. */
START_TEST(draws_the_same_in_every_format) {
  g_autoptr(GstHarness) plain = open_in("RGB", "");
  g_autoptr(GstHarness) other = open_in(formats[_i], "");
  g_autoptr(GstHarness) converter = open_in(formats[_i], "");
  guint8 *drawn = pass(plain, new_grey(), new_scene());
  g_autofree guint8 *expected = pass(converter, gst_buffer_new_wrapped(drawn, FRAME_BYTES), NULL);
  g_autofree guint8 *seen = pass(other, new_grey(), new_scene());
  gdouble sum = 0;

  for (gsize i = 0; i < FRAME_BYTES; i++)
    sum += ABS(seen[i] - expected[i]);
  ck_assert_double_lt(sum / FRAME_BYTES, 1.5);
  ck_assert_int_gt(distance(seen, 40, 90, GREY), 40);
  for (gsize i = 0; i < 3; i++)
    ck_assert_int_le(ABS(sample(seen, 40, 90, i) - sample(expected, 40, 90, i)), 8);
  ck_assert_int_le(distance(seen, 90, 90, GREY), 5);
}
END_TEST

/* A band of width 2 around 80 by 50 pixels has an area of 2 * 260. */
START_TEST(a_turned_box_has_its_area_at_any_angle) {
  g_autoptr(GstHarness) harness = open_in("RGB", "labels=false");
  NpuResult *result = find((Area){88, 103, 80, 50}, "ship");
  gfloat angle = (gfloat)_i * G_PI / 12 + (_i == 1 ? -0.25f : 0);
  gdouble sum = 0, most = 0;

  npu_detection_set_angle(npu_result_get_detection(result, 0), angle);

  g_autofree guint8 *out = pass(harness, rig_frame(SIZE, SIZE, 0, (Area){0}, 0), result);
  for (gsize i = 0; i < (gsize)SIZE * SIZE; i++) {
    sum += sample(out, i % SIZE, i / SIZE, 1);
    most = MAX(most, sample(out, i % SIZE, i / SIZE, 1));
  }
  ck_assert_double_eq_tol(sum / most, 520, 13);
  ck_assert_int_gt(sample(out, (gsize)(128 + 40 * cosf(angle)), (gsize)(128 + 40 * sinf(angle)), 1),
                   most / 2);
}
END_TEST

START_TEST(survives_any_position) {
  const gfloat odd[] = {NAN, INFINITY, -INFINITY, 1e30f, -1e30f, 3e5f, -300, 0, 255.9f, 1e-20f};
  g_autoptr(GstHarness) harness = open_in(formats[_i], _i % 2 ? "redact=blur" : "");
  g_autoptr(GRand) random = g_rand_new_with_seed(_i);
  g_autoptr(GBytes) cells = g_bytes_new_static("\1\0\2\1\1\1", 6);

  for (guint round = 0; round < 6; round++) {
    NpuResult *result = find((Area){201, 211, 55, 45}, "a");
    gfloat v[51];

    for (gsize i = 0; i < G_N_ELEMENTS(v); i++)
      v[i] = g_rand_boolean(random) ? odd[g_rand_int_range(random, 0, G_N_ELEMENTS(odd))]
                                    : (gfloat)g_rand_double_range(random, -50, 300);

    g_autoptr(NpuMask) mask = npu_mask_new_from_bytes((gfloat)g_rand_double_range(random, -99, 300),
                                                      odd[5 + round % 5], 77.7f, 300, 3, 2, cells);
    npu_detection_set_keypoints(npu_result_get_detection(result, 0), v, G_N_ELEMENTS(v));
    npu_detection_set_mask(npu_result_get_detection(result, 0), mask);

    g_autofree guint8 *out = pass(harness, new_grey(), result);
    ck_assert_uint_gt(count_painted(out, (Area){200, 210, 56, 46}), 100);
  }
}
END_TEST

/* The sanitizers see a write outside such a frame. */
START_TEST(covers_and_draws_on_any_size) {
  const gint sizes[][2] = {{1, 1}, {3, 5}, {33, 17}, {47, 2}};
  g_autoptr(GstHarness) harness =
      rig_harness("npuoverlay redact=%s ! identity", _i % 2 ? "blur" : "fill");

  for (gsize i = 0; i < G_N_ELEMENTS(sizes); i++) {
    const Area all = {0, 0, sizes[i][0], sizes[i][1]};
    g_autoptr(NpuResult) result = npu_result_new();
    g_autoptr(NpuMask) mask = new_mask(all, 7, 1);
    GstVideoInfo info;

    gst_video_info_set_format(&info, gst_video_format_from_string(formats[_i]), all.width,
                              all.height);
    gst_harness_set_src_caps(harness, gst_video_info_to_caps(&info));

    g_autofree guint8 *zeros = g_malloc0(info.size);
    GstBuffer *frame = gst_buffer_new_memdup(zeros, info.size);
    npu_detection_set_mask(add(result, all, "a"), mask);
    npu_detection_set_angle(add(result, all, "b"), 1);
    npu_gst_buffer_set_result(frame, result, all.width, all.height);

    g_autoptr(GstBuffer) out = gst_harness_push_and_pull(harness, frame);
    ck_assert_int_ne(gst_buffer_memcmp(out, 0, zeros, info.size), 0);
  }
}
END_TEST

START_TEST(writes_what_was_read_unless_it_is_redacted) {
  const Area below = {96, 166, 160, 20};

  for (guint hides = 0; hides < 2; hides++) {
    g_autoptr(GstHarness) harness = open_in("RGB", hides ? "redact=fill" : "");
    NpuResult *result = find(face, "plate");

    npu_result_set_text(npu_detection_edit_result(npu_result_get_detection(result, 0)), "AB 123");

    g_autofree guint8 *out = pass(harness, new_grey(), result);
    ck_assert_int_eq(count_painted(out, below) > 100, !hides);
  }
}
END_TEST

/* Two cells side by side, or turned so that the first is on top. */
static NpuResult *new_map(const gchar *name, gfloat first, gfloat second, gboolean turned) {
  const gdouble places[][6] = {{128, 0, 0, 0, 256, 0}, {0, -256, 256, 128, 0, 0}};
  g_autoptr(GBytes) values = g_bytes_new((gfloat[]){first, second}, 2 * sizeof(gfloat));
  g_autoptr(NpuArray) array =
      npu_array_new("float32", (gint64[]){1, 2}, 2, values, places[turned], NULL);
  NpuResult *result = npu_result_new();

  npu_result_set_array(result, name, array);
  return result;
}

START_TEST(shows_depths_and_mattes) {
  g_autoptr(GstHarness) harness = open_in("RGB", "");
  g_autofree guint8 *depth = pass(harness, new_grey(), new_map("depth", 700, 900, FALSE));
  g_autofree guint8 *turned = pass(harness, new_grey(), new_map("depth", -1, 0.1f, TRUE));
  g_autofree guint8 *matte = pass(harness, new_grey(), new_map("matte", 0, 1, FALSE));
  g_autofree guint8 *holed = pass(harness, new_grey(), new_map("depth", NAN, 1, FALSE));

  ck_assert_int_lt(sample(depth, 20, 200, 1), 40);
  ck_assert_int_gt(sample(depth, 230, 20, 1), 200);
  ck_assert_int_eq(sample(turned, 230, 20, 1), sample(depth, 20, 200, 1));
  ck_assert_int_eq(sample(turned, 20, 230, 1), sample(depth, 230, 20, 1));
  ck_assert_int_lt(sample(matte, 20, 20, 1), 50);
  ck_assert_int_eq(distance(matte, 230, 20, GREY), 0);
  ck_assert_int_eq(distance(holed, 20, 20, GREY), 0);
}
END_TEST

static NpuResult *new_zones(guint64 crossed) {
  NpuResult *result = npu_result_new();

  npu_result_set_value(
      result, "zones",
      g_variant_new_parsed(
          "{'door': <{'kind': <'line'>, 'points': <[(0.25, 0.0), (0.25, 1.0)]>,"
          "  'left': <{'person': %t}>, 'right': <@a{st} {}>}>,"
          " 'till': <{'kind': <'zone'>, 'points': <[(0.5, 0.75), (1.0, 0.75), (1.0, 1.0)]>}>,"
          " 'odd': <7>}",
          crossed));
  return result;
}

START_TEST(draws_zones_and_counts) {
  g_autoptr(GstHarness) harness = open_in("RGB", "");
  g_autofree guint8 *one = pass(harness, new_grey(), new_zones(1));
  g_autofree guint8 *many = pass(harness, new_grey(), new_zones(123456));
  const Area plate = {70, 112, 186, 16};

  ck_assert_int_lt(distance(one, 64, 20, 0xffffff), 8);
  ck_assert_int_gt(distance(one, 240, 210, GREY), 12);
  ck_assert_int_eq(distance(one, 150, 240, GREY), 0);
  ck_assert_uint_gt(count_painted(one, plate), 500);
  ck_assert_uint_gt(count_painted(many, plate), count_painted(one, plate) + 200);
}
END_TEST

static const gchar *const styles[] = {"blur", "pixelate", "fill"};

START_TEST(covers_the_chosen_labels) {
  g_autofree gchar *properties =
      g_strdup_printf("draw=false redact=%s redact-labels=\"plate, Face\"", styles[_i % 3]);
  g_autoptr(GstHarness) harness = open_in(formats[_i], properties);
  NpuResult *result = find((Area){97, 97, 61, 61}, "face");

  add(result, (Area){0, 0, 64, 64}, "dog");

  g_autofree guint8 *out = pass(harness, new_checks(0), result);
  ck_assert_double_eq(find_visible(out, face), 0);
  ck_assert_int_le(distance(out, 128, 128, _i % 3 == 2 ? 0 : 0x828282), 8);
  ck_assert_double_eq(find_visible(out, (Area){0, 0, SIZE, 92}), 1);
  ck_assert_double_eq(find_visible(out, (Area){164, 0, 92, SIZE}), 1);
}
END_TEST

START_TEST(covers_by_the_mask) {
  const Area box = {0, 0, SIZE, SIZE};
  g_autoptr(GstHarness) harness = open_in("I420", "draw=false redact-labels=person");
  g_autoptr(NpuMask) left = new_mask(box, 3, 15), empty = new_mask(box, 0, 0);
  NpuResult *results[] = {find(box, "person"), npu_result_new(), npu_result_new(),
                          find(box, "person")};
  const gdouble visible[][2] = {{0, 1}, {0, 1}, {1, 1}, {0, 0}};

  npu_detection_set_mask(npu_result_get_detection(results[0], 0), left);
  npu_result_set_mask(results[1], left);
  npu_result_add_class(results[1], 15, 0.4f, "person");
  npu_result_set_mask(results[2], left);
  npu_result_add_class(results[2], 15, 0.4f, "sofa");
  npu_detection_set_mask(npu_result_get_detection(results[3], 0), empty);
  for (guint i = 0; i < G_N_ELEMENTS(results); i++) {
    g_autofree guint8 *out = pass(harness, new_checks(i), results[i]);

    ck_assert_double_eq(find_visible(out, (Area){0, 0, 128, SIZE}), visible[i][0]);
    ck_assert_double_eq(find_visible(out, (Area){136, 0, 120, SIZE}), visible[i][1]);
  }
}
END_TEST

/* Pushes a frame, of which @covered must be covered, and the bottom strip if and only if @whole. */
static void expect(GstHarness *harness, guint index, NpuResult *result, Area covered,
                   gboolean whole) {
  g_autofree guint8 *out = pass(harness, new_checks(index), result);

  ck_assert_double_eq(find_visible(out, covered), 0);
  ck_assert_msg(find_visible(out, (Area){0, 240, SIZE, 16}) == !whole, "frame %u", index);
}

static NpuResult *predict(Area box) {
  NpuResult *result = find(box, "face");

  npu_result_mark_predicted(result);
  return result;
}

START_TEST(fails_closed) {
  const Area wide = {80, 80, 96, 96}, corner = {8, 8, 32, 32};
  g_autoptr(GstHarness) harness = open_in("NV12", "draw=false redact=pixelate");

  expect(harness, 0, NULL, wide, TRUE);
  expect(harness, 1, npu_result_new(), wide, TRUE);
  expect(harness, 2, find(face, "face"), face, FALSE);
  expect(harness, 3, npu_result_new(), wide, FALSE);
  expect(harness, 4, predict(corner), (Area){0, 0, 48, 48}, FALSE);
  expect(harness, 5, predict(corner), wide, FALSE);
  expect(harness, 6, NULL, wide, TRUE);
  expect(harness, 7, new_zones(0), wide, TRUE);

  /* 75 frames last 3 s. */
  for (guint i = 8; i < 80; i++)
    expect(harness, i, npu_result_new(), wide, i > 77);
  expect(harness, 80, find(face, "face"), face, FALSE);
  expect(harness, 200, npu_result_new(), wide, TRUE);

  expect(harness, 201, find(face, "face"), face, FALSE);
  gst_harness_push_event(harness, gst_event_new_stream_start("another"));
  expect(harness, 202, npu_result_new(), wide, TRUE);
}
END_TEST

START_TEST(covers_a_box_that_a_later_model_skipped) {
  const Area person = {32, 32, 160, 192};
  g_autoptr(GstHarness) harness = open_in("I420", "draw=false redact-labels=face");
  NpuResult *searched = find(person, "person");

  add(npu_detection_edit_result(npu_result_get_detection(searched, 0)), face, "face");

  g_autofree guint8 *out = pass(harness, new_checks(0), searched);
  ck_assert_double_eq(find_visible(out, face), 0);
  ck_assert_double_eq(find_visible(out, (Area){32, 170, 160, 54}), 1);
  expect(harness, 1, find(person, "person"), person, FALSE);
}
END_TEST

/* The first model finds one red cell. The second is the one that could find something blue. */
static const struct {
  const gchar *second;
  gboolean covers_cell;
} cascades[] = {
    {"threshold=1", FALSE},
    {"min-size=100", TRUE},
    {"min-size=100 filter-labels=red", TRUE},
    {"filter-labels=green", FALSE},
};

START_TEST(covers_an_unsearched_box_from_the_first_frame) {
  g_autofree gchar *manifest = rig_detector(NULL);
  g_autoptr(GstHarness) harness =
      rig_harness("npuinfer manifest=%s ! npuinfer manifest=%s %s ! npuoverlay draw=false "
                  "redact=fill redact-labels=blue",
                  manifest, manifest, cascades[_i].second);

  rig_set_size(harness, SIZE, SIZE);

  g_autofree guint8 *out =
      pass(harness, rig_frame(SIZE, SIZE, 0, (Area){64, 64, 64, 64}, RED), NULL);
  ck_assert_int_eq(distance(out, 96, 96, cascades[_i].covers_cell ? 0 : RED), 0);
}
END_TEST

START_TEST(covers_a_box_whose_kept_answer_is_empty) {
  g_autofree gchar *manifest = rig_detector(NULL);
  g_autoptr(GstHarness) harness =
      rig_harness("npuinfer manifest=%s ! nputrack ! npuinfer manifest=%s threshold=1 "
                  "track-interval=0 ! npuoverlay draw=false redact=fill redact-labels=blue",
                  manifest, manifest);

  rig_set_size(harness, SIZE, SIZE);
  for (guint i = 0; i < 5; i++) {
    g_autofree guint8 *out =
        pass(harness, rig_frame(SIZE, SIZE, i, (Area){64, 64, 64, 64}, RED), NULL);

    if (i == 0 || i == 4)
      ck_assert_int_eq(distance(out, 96, 96, i ? 0 : RED), 0);
  }
}
END_TEST

/* Both models look at the frame, and the one that sees the blue cell skips the second frame. */
START_TEST(holds_boxes_while_one_of_two_models_rests) {
  g_autofree gchar *manifest = rig_detector(NULL);
  const gchar *resting = "interval=2", *blind = "threshold=1";
  g_autoptr(GstHarness) harness =
      rig_harness("npuinfer manifest=%s %s ! npuinfer manifest=%s operate-on=frame %s ! npuoverlay "
                  "draw=false redact=fill redact-labels=blue",
                  manifest, _i ? resting : blind, manifest, _i ? blind : resting);

  rig_set_size(harness, SIZE, SIZE);
  for (guint i = 0; i < 2; i++) {
    GstBuffer *frame = rig_frame(SIZE, SIZE, i, (Area){64, 64, 64, 64}, BLUE);

    rig_paint(frame, SIZE, (Area){192, 192, 64, 64}, GREY);

    g_autofree guint8 *out = pass(harness, frame, NULL);
    ck_assert_int_eq(distance(out, 96, 96, 0), 0);
    ck_assert_int_eq(distance(out, 224, 224, GREY), 0);
  }
}
END_TEST

START_TEST(covers_every_object_if_no_model_has_a_label) {
  const gchar *const labels[] = {"Blue", "bleu"};
  g_autofree gchar *manifest = rig_detector(NULL);
  g_autoptr(GstHarness) harness = rig_harness(
      "npuinfer manifest=%s ! queue ! npuoverlay draw=false redact=fill redact-labels=%s", manifest,
      labels[_i]);

  rig_set_size(harness, SIZE, SIZE);

  g_autofree guint8 *out =
      pass(harness, rig_frame(SIZE, SIZE, 0, (Area){64, 64, 64, 64}, RED), NULL);
  ck_assert_int_eq(distance(out, 96, 96, _i ? 0 : RED), 0);
  if (_i)
    gst_message_unref(rig_pop(harness, GST_MESSAGE_WARNING));
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("overlay");

  tcase_add_loop_test(tcase, draws_the_same_in_every_format, 0, G_N_ELEMENTS(formats));
  tcase_add_loop_test(tcase, a_turned_box_has_its_area_at_any_angle, 0, 12);
  tcase_add_loop_test(tcase, survives_any_position, 0, G_N_ELEMENTS(formats));
  tcase_add_loop_test(tcase, covers_and_draws_on_any_size, 0, G_N_ELEMENTS(formats));
  tcase_add_test(tcase, writes_what_was_read_unless_it_is_redacted);
  tcase_add_test(tcase, shows_depths_and_mattes);
  tcase_add_test(tcase, draws_zones_and_counts);
  tcase_add_loop_test(tcase, covers_the_chosen_labels, 0, G_N_ELEMENTS(formats));
  tcase_add_test(tcase, covers_by_the_mask);
  tcase_add_test(tcase, fails_closed);
  tcase_add_test(tcase, covers_a_box_that_a_later_model_skipped);
  tcase_add_loop_test(tcase, covers_an_unsearched_box_from_the_first_frame, 0,
                      G_N_ELEMENTS(cascades));
  tcase_add_test(tcase, covers_a_box_whose_kept_answer_is_empty);
  tcase_add_loop_test(tcase, holds_boxes_while_one_of_two_models_rests, 0, 2);
  tcase_add_loop_test(tcase, covers_every_object_if_no_model_has_a_label, 0, 2);
  return rig_run("overlay", tcase);
}
