/* npuzones, on walks whose events are known. */
#include <math.h>

#include "tests/elements/rig.h"

#define WIDTH 640
#define HEIGHT 480

/* Going down the picture, a walker has the picture's right side on the left. */
#define DOOR "lines: {door: {points: [[0.5, 0], [0.5, 1]]}}"
#define ROOM "zones: {room: {points: [[0.25, 0.5], [0.75, 0.5], [0.75, 1], [0.25, 1]], dwell: 2}}"

typedef struct {
  GstHarness *harness;
  guint n_frames;
  GString *told; /* each event's type, or its side if it is a crossing */
  GHashTable *ids;
  gchar *json; /* of the last frame */
} Walk;

static void walk_clear(Walk *self) {
  rig_free(self->harness);
  g_string_free(self->told, TRUE);
  g_hash_table_unref(self->ids);
  g_free(self->json);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Walk, walk_clear)

static Walk walk_start(const gchar *before, const gchar *config) {
  g_autofree gchar *path = test_write_file("zones.yaml", config, -1);
  Walk self = {rig_harness("%s npuzones config=%s", before, path), 0, g_string_new(NULL),
               g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};

  rig_set_size(self.harness, WIDTH, HEIGHT);
  return self;
}

/* Takes @result, which may be NULL; a frame that was skipped has a blank one. No pixel is read. */
static void show(Walk *self, NpuResult *result) {
  GstBuffer *frame = gst_buffer_new();

  GST_BUFFER_PTS(frame) = self->n_frames++ * FRAME_TIME;
  if (result) {
    npu_gst_buffer_set_result(frame, result, WIDTH, HEIGHT);
    npu_result_unref(result);
  }

  g_autoptr(GstBuffer) out = gst_harness_push_and_pull(self->harness, frame);
  GVariant *events = npu_result_get_value(npu_gst_buffer_get_result(out), "events");
  for (gsize i = 0; events && i < g_variant_n_children(events); i++) {
    g_autoptr(GVariant) event = g_variant_get_child_value(events, i);
    const gchar *word = NULL;
    gchar *id = NULL;

    ck_assert(g_variant_lookup(event, "id", "s", &id) && g_hash_table_add(self->ids, id));
    if (!g_variant_lookup(event, "to", "&s", &word))
      g_variant_lookup(event, "type", "&s", &word);
    g_string_append_printf(self->told, "%s%s", self->told->len ? " " : "", word);
  }
  g_free(self->json);
  self->json = npu_result_to_json(npu_gst_buffer_get_result(out));
}

/* A person of 40 by 100 pixels who stands there. */
static NpuResult *person(gdouble x, gdouble y) {
  NpuResult *result = npu_result_new_detections();

  npu_detection_set_track(npu_result_add_box(result, x - 20, y - 100, 40, 100, 0.9f, 0, "person"),
                          7);
  return result;
}

static void go(Walk *self, gdouble x, gdouble y, gdouble to_x, gdouble to_y, guint frames) {
  for (guint i = 1; i <= frames; i++)
    show(self, person(x + (to_x - x) * i / frames, y + (to_y - y) * i / frames));
}

static void show_nobody(Walk *self, guint frames) {
  for (guint i = 0; i < frames; i++)
    show(self, npu_result_new_detections());
}

static const struct {
  const gchar *config;
  gint path[6][2]; /* a second for each leg; it ends at a 0 */
  const gchar *told;
} walks[] = {
    {DOOR, {{100, 300}, {500, 300}}, "left"},
    {DOOR, {{500, 300}, {100, 300}, {500, 200}}, "right left"},
    {DOOR, {{100, 300}, {328, 300}, {312, 300}, {328, 300}, {100, 300}}, ""},
    {DOOR, {{100, 300}, {328, 300}, {312, 300}, {328, 300}, {500, 300}}, "left"},
    {DOOR, {{315, 300}, {326, 300}, {314, 300}, {500, 300}}, ""},
    {DOOR, {{100, 520}, {500, 520}}, "left"}, /* the feet are below the frame */
    {"lines: {a: {points: [[0.5, 0], [0.5, 1]], to: right}}",
     {{100, 300}, {500, 300}, {100, 300}},
     "right"},
    {"lines: {a: {points: [[0.5, 0], [0.5, 1]], labels: car}}", {{100, 300}, {500, 300}}, ""},
    {"lines: {a: {points: [[0, 0.98], [1, 0.98]]}}", {{100, 300}, {100, 540}}, "right"},
    /* Round the end of a short line, and then through it. */
    {"lines: {a: {points: [[0.5, 0.25], [0.5, 0.5]]}}",
     {{100, 400}, {500, 400}, {500, 180}, {100, 180}},
     "right"},
    /* Through the very corner of a bent line. */
    {"lines: {a: {points: [[0.25, 0.25], [0.5, 0.5], [0.25, 0.75]]}}",
     {{120, 240}, {520, 240}},
     "left"},
    {ROOM, {{20, 400}, {620, 400}}, "enter leave"},
    {ROOM, {{300, 400}, {310, 400}, {300, 400}, {310, 400}}, "enter dwell leave"},
    {ROOM, {{60, 400}, {168, 400}, {152, 400}, {168, 400}, {60, 400}}, ""},
    {ROOM, {{300, 400}, {300, 540}, {400, 540}, {400, 400}}, "enter dwell leave"},
    /* It rests just inside. */
    {ROOM,
     {{60, 400}, {170, 400}, {171, 400}, {170, 400}, {171, 400}, {170, 400}},
     "enter dwell leave"},
    /* The zone is thinner than the margin. */
    {"zones: {a: {points: [[0.5, 0], [0.53, 0], [0.53, 1], [0.5, 1]]}}",
     {{290, 300}, {380, 300}},
     "enter leave"},
};

START_TEST(tells_the_events_of_a_walk) {
  g_auto(Walk) walk = walk_start("", walks[_i].config);
  const gint(*path)[2] = walks[_i].path;

  for (guint i = 1; i < G_N_ELEMENTS(walks[_i].path) && path[i][0]; i++)
    go(&walk, path[i - 1][0], path[i - 1][1], path[i][0], path[i][1], 25);
  show_nobody(&walk, 60);
  ck_assert_str_eq(walk.told->str, walks[_i].told);
}
END_TEST

/* Through the tracker, someone with a trembling box goes to one side, or to the line to sway there.
 */
START_TEST(counts_random_walks_exactly) {
  const guint interval = _i % 2 ? 3 : 1;
  g_auto(Walk) walk = walk_start("nputrack !", DOOR);
  g_autoptr(GRand) random = g_rand_new_with_seed(_i);
  g_autoptr(GString) expected = g_string_new(NULL);
  gdouble x = 100;
  gint side = -1;

  for (guint leg = 0; leg < 60; leg++) {
    gint next = g_rand_int_range(random, -1, 2);
    gdouble goal = WIDTH / 2. + next * g_rand_double_range(random, 40, 250);
    gdouble speed = g_rand_double_range(random, 1, 5);

    for (guint stay = 0; stay < 30; stay += x == goal) {
      gdouble sway = 6 * sin(walk.n_frames / 4.) + g_rand_double_range(random, -4, 4);

      x = fabs(goal - x) <= speed ? goal : x + copysign(speed, goal - x);
      show(&walk, walk.n_frames % interval ? npu_result_new() : person(x + sway, 300));
    }
    if (next == -side)
      g_string_append_printf(expected, "%s%s", expected->len ? " " : "",
                             next > 0 ? "left" : "right");
    side = next ? next : side;
  }
  ck_assert_uint_gt(expected->len, 40);
  ck_assert_str_eq(walk.told->str, expected->str);
}
END_TEST

START_TEST(believes_no_prediction_and_no_single_jump) {
  g_auto(Walk) walk = walk_start("", DOOR);

  go(&walk, 200, 300, 300, 300, 10);
  for (guint i = 0; i < 10; i++) {
    NpuResult *result = person(500, 300);

    npu_result_mark_predicted(result);
    show(&walk, result);
  }
  go(&walk, 300, 300, 290, 300, 5);
  show(&walk, person(350, 300));
  go(&walk, 290, 300, 280, 300, 5);
  ck_assert_str_eq(walk.told->str, "");

  /* Unless nothing contradicts it. */
  show(&walk, person(350, 300));
  show_nobody(&walk, 60);
  ck_assert_str_eq(walk.told->str, "left");
}
END_TEST

START_TEST(keeps_an_object_while_no_model_looks) {
  g_auto(Walk) walk = walk_start("", ROOM);

  show(&walk, person(300, 400));
  assert_contains(walk.json, "\"type\": \"enter\", \"name\": \"room\", \"track\": 7, "
                             "\"label\": \"person\"}]");
  for (guint i = 0; i < 249; i++)
    show(&walk, NULL);
  assert_contains(walk.json, "\"inside\": {\"person\": 1}, \"entered\": {\"person\": 1}");
  show(&walk, person(300, 400));
  assert_contains(walk.json, "\"seconds\": 10}");
  show_nobody(&walk, 49);
  ck_assert_str_eq(walk.told->str, "enter dwell");
  show_nobody(&walk, 2);
  ck_assert_str_eq(walk.told->str, "enter dwell leave");
  assert_contains(walk.json, "\"inside\": {\"person\": 0}, \"entered\": {\"person\": 1}");
}
END_TEST

START_TEST(ends_its_tracks_with_the_stream) {
  g_auto(Walk) walk = walk_start("", DOOR "\n" ROOM);

  go(&walk, 200, 400, 210, 400, 3);
  gst_harness_push_event(walk.harness, gst_event_new_stream_start("another"));
  go(&walk, 600, 400, 610, 400, 3);
  ck_assert_str_eq(walk.told->str, "enter leave");
}
END_TEST

START_TEST(adds_to_an_earlier_element) {
  g_auto(Walk) walk = walk_start("npuzones config-text=\"" DOOR "\" !", ROOM);

  go(&walk, 20, 400, 620, 400, 25);
  ck_assert_str_eq(walk.told->str, "enter left leave");
  assert_contains(walk.json, "\"door\": {\"kind\": \"line\", \"points\": [[0.5, 0], [0.5, 1]], "
                             "\"left\": {\"person\": 1}, \"right\": {}}, \"room\": {");
}
END_TEST

START_TEST(warns_of_a_missing_tracker) {
  g_auto(Walk) walk = walk_start("", DOOR);

  for (guint i = 0; i < 10; i++) {
    NpuResult *result = npu_result_new_detections();

    npu_result_add_box(result, 0, 0, 9, 9, 1, 0, NULL);
    show(&walk, result);
  }

  g_autoptr(GstMessage) warning = rig_pop(walk.harness, GST_MESSAGE_WARNING);
  g_autoptr(GError) error = NULL;
  gst_message_parse_warning(warning, &error, NULL);
  assert_contains(error->message, "put nputrack before it");
}
END_TEST

static const gchar *const faults[][2] = {
    {"", "zones.yaml:1:1: the zones file is empty"},
    {"version: 2\n" DOOR, "reads version 1"},
    {"line: {}", "did you mean \"lines\""},
    {"lines:\n  a: {points: [[320, 0], [320, 480]]}", ":2:17: lines.a.points[0][0] is 320, but"},
    {"lines: {a: {points: [[0,5, 0], [0,5, 1]]}}", "a point in each decimal"},
    {"lines: {a: {points: [[0, 0], [0, 0]]}}", "at least 2 different points"},
    {"lines: {a: {points: [[0, 0], [1, 1]], dwell: 3}}", "unknown key \"dwell\""},
    {"lines: {a: {points: [[0, 0], [1, 1]], labels: []}}", "nothing would match"},
    {"lines:\n  a: {points: [[0, 0], [1, 1]]}\n  a: {points: [[0, 1], [1, 0]]}", "also on line 2"},
    {"zones: {a: {points: [[0, 0], [1, 1], [1, 0], [0, 1]]}}", "edges that cross"},
    {"zones: {a: {points: [[0, 0], [0.5, 0.5], [1, 1]]}}", "the zone is empty"},
    {DOOR "\nzones: {door: {points: [[0, 0], [1, 1], [1, 0]]}}", "the name of a line"},
};

START_TEST(names_the_fault_in_a_file) {
  g_autofree gchar *path = test_write_file("zones.yaml", faults[_i][0], -1);
  g_autofree gchar *error =
      rig_launch("videotestsrc num-buffers=1 ! npuzones config=%s ! fakesink", path);

  ck_assert_ptr_nonnull(error);
  assert_contains(error, faults[_i][1]);
}
END_TEST

START_TEST(dates_only_live_frames) {
  g_autofree gchar *path = test_tmp_path("out.jsonl");
  g_autofree gchar *text = NULL;
  gint64 before = g_get_real_time() / 1000;

  ck_assert_ptr_null(rig_launch(
      "videotestsrc num-buffers=1 is-live=%d ! npujson ! filesink location=%s", _i, path));
  ck_assert(g_file_get_contents(path, &text, NULL, NULL));

  const gchar *field = strstr(text, "\"utc\": \"");
  ck_assert_int_eq(field != NULL, _i);
  if (field) {
    g_autofree gchar *value = g_strndup(field + strlen("\"utc\": \""), 24);
    g_autoptr(GDateTime) utc = g_date_time_new_from_iso8601(value, NULL);

    ck_assert_int_ge(g_date_time_to_unix(utc), before / 1000 - 1);
    ck_assert_int_le(g_date_time_to_unix(utc), g_get_real_time() / G_USEC_PER_SEC);
  }
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("zones");

  tcase_add_loop_test(tcase, tells_the_events_of_a_walk, 0, G_N_ELEMENTS(walks));
  tcase_add_loop_test(tcase, counts_random_walks_exactly, 0, 4);
  tcase_add_test(tcase, believes_no_prediction_and_no_single_jump);
  tcase_add_test(tcase, keeps_an_object_while_no_model_looks);
  tcase_add_test(tcase, ends_its_tracks_with_the_stream);
  tcase_add_test(tcase, adds_to_an_earlier_element);
  tcase_add_test(tcase, warns_of_a_missing_tracker);
  tcase_add_loop_test(tcase, names_the_fault_in_a_file, 0, G_N_ELEMENTS(faults));
  tcase_add_loop_test(tcase, dates_only_live_frames, 0, 2);
  return rig_run("zones", tcase);
}
