/* The assignment, the life of a track, and IDF1 against known identities. */
#include <math.h>

#include "runtime/track/assign.h"
#include "runtime/track/tracker.h"
#include "tests/support/support.h"
#include "tests/track/scene.h"

#define SIDE 7
#define FRAME_SECONDS 0.04

/* The heaviest matching, by trying them all. */
static gdouble search(gfloat weights[SIDE][SIDE], guint row, guint taken) {
  gdouble best = row < SIDE ? search(weights, row + 1, taken) : 0;

  for (guint column = 0; row < SIDE && column < SIDE; column++) {
    if (weights[row][column] > 0 && !(taken >> column & 1))
      best = fmax(best, weights[row][column] + search(weights, row + 1, taken | 1U << column));
  }
  return best;
}

START_TEST(assigns_as_well_as_a_full_search) {
  g_autoptr(GRand) rand = g_rand_new_with_seed(1);

  for (guint trial = 0; trial < 600; trial++) {
    gfloat weights[SIDE][SIDE] = {0};
    NpuAssignRow rows[SIDE] = {0};
    gdouble density = g_rand_double(rand), sum = 0;
    guint taken = 0;

    for (guint i = 0; i < SIDE * SIDE; i++) {
      if (g_rand_double(rand) > density)
        continue;
      /* Every other trial is full of ties. */
      weights[i / SIDE][i % SIDE] = g_rand_int_range(rand, 1, trial % 2 ? 4 : 1000) / 1000.f;
      npu_assign_offer(&rows[i / SIDE], i % SIDE, weights[i / SIDE][i % SIDE]);
    }
    npu_assign(rows, SIDE, SIDE);
    for (guint i = 0; i < SIDE; i++) {
      if (rows[i].chosen < 0)
        continue;
      ck_assert(weights[i][rows[i].chosen] > 0 && !(taken >> rows[i].chosen & 1));
      taken |= 1U << rows[i].chosen;
      sum += weights[i][rows[i].chosen];
    }
    ck_assert_double_eq_tol(sum, search(weights, 0, 0), 1e-5);
  }
}
END_TEST

START_TEST(keeps_a_rows_heaviest_choices) {
  NpuAssignRow row = {0};

  for (guint column = 0; column < 100; column++)
    npu_assign_offer(&row, column, 100.f - ABS((gint)column - 60));
  npu_assign(&row, 1, 100);
  ck_assert_int_eq(row.chosen, 60);
}
END_TEST

static NpuResult *step(NpuTracker *tracker, NpuResult *taken, gdouble elapsed) {
  g_autoptr(NpuResult) found = taken;

  return npu_tracker_step(tracker, found, &(NpuTrackFrame){1000, 1000, elapsed},
                          &NPU_TRACK_DEFAULTS);
}

static NpuResult *one(gfloat x, gfloat score, gint class_id) {
  NpuResult *result = npu_result_new_detections();

  npu_result_add_detection(result, &(NpuBox){x, 100, 40, 100}, score, class_id, NULL);
  return result;
}

static guint64 get_id(const NpuResult *result, guint index) {
  guint64 id;

  return npu_detection_get_track(npu_result_get_detection(result, index), &id) ? id : 0;
}

static guint64 see(NpuTracker *tracker, gfloat x, gfloat score) {
  g_autoptr(NpuResult) result = step(tracker, one(x, score, 0), FRAME_SECONDS);

  return get_id(result, 0);
}

static void see_nothing(NpuTracker *tracker, guint n_frames) {
  for (guint i = 0; i < n_frames; i++) {
    g_autoptr(NpuResult) result = step(tracker, npu_result_new_detections(), FRAME_SECONDS);

    ck_assert_uint_eq(npu_result_get_n_detections(result), 0);
  }
}

/* It comes out five widths from where it went in, unless it takes longer than two seconds. */
START_TEST(keeps_an_id_through_an_occlusion) {
  g_autoptr(NpuTracker) tracker = npu_tracker_new();
  guint hidden = _i ? 51 : 40;

  for (guint i = 0; i < 20; i++)
    ck_assert_uint_eq(see(tracker, 5.f * i, 0.9f), 1);
  see_nothing(tracker, hidden);
  ck_assert_uint_eq(see(tracker, 5.f * (20 + hidden), 0.9f), _i ? 2 : 1);
}
END_TEST

/* Balls of 10 or 20 pixels that fall as they fly, one alone or three close together. */
START_TEST(keeps_the_ids_of_small_fast_objects) {
  static const struct {
    gfloat rate, size, speed, gravity;
    guint count;
  } flights[] = {{30, 20, 8, 0, 1}, {30, 20, 12, 0, 1},    {30, 20, 16, 1, 1}, {10, 20, 24, 0, 1},
                 {5, 10, 24, 0, 1}, {60, 10, 30, 0.5f, 1}, {30, 10, 24, 0, 3}};
  g_autoptr(NpuTracker) tracker = npu_tracker_new();
  guint64 ids[3] = {0};
  /* Among several, it takes three sightings to tell which went where. */
  guint settled = flights[_i].count > 1 ? 2 : 0;

  for (guint frame = 0; frame < 25; frame++) {
    NpuResult *found = npu_result_new_detections();
    gfloat time = (gfloat)frame;

    for (guint i = 0; i < flights[_i].count; i++)
      npu_result_add_box(found, 30 + flights[_i].speed * time,
                         40 + 25.f * (gfloat)i + flights[_i].gravity * time * time / 2,
                         flights[_i].size, flights[_i].size, 0.9f, 0, NULL);

    g_autoptr(NpuResult) result = step(tracker, found, 1 / flights[_i].rate);
    for (guint i = 0; i < flights[_i].count; i++) {
      if (frame <= settled)
        ids[i] = get_id(result, i);
      ck_assert_uint_ne(ids[i], 0);
      ck_assert_uint_eq(get_id(result, i), ids[i]);
    }
  }
}
END_TEST

typedef struct {
  gfloat x, look[3];
} Person;

static NpuResult *see_people(NpuTracker *tracker, const Person *people, guint count) {
  NpuResult *found = npu_result_new_detections();

  for (guint i = 0; i < count; i++) {
    NpuDetection *person = npu_result_add_box(found, people[i].x, 100, 40, 100, 0.9f, 0, NULL);

    npu_result_set_embedding(npu_detection_edit_result(person), people[i].look, 3);
  }
  return step(tracker, found, FRAME_SECONDS);
}

/* Two people hide for a second, ten or forty, and come back in each other's places. */
START_TEST(knows_people_again_by_their_embeddings) {
  static const guint hidden[] = {25, 250, 1000};
  g_autoptr(NpuTracker) tracker = npu_tracker_new();

  for (guint i = 0; i < 5; i++)
    npu_result_unref(see_people(tracker, (Person[]){{100, {1, 0, 0}}, {600, {0, 2, 0}}}, 2));
  see_nothing(tracker, hidden[_i]);

  g_autoptr(NpuResult) result = see_people(
      tracker, (Person[]){{600, {3, 0.5f, 0.5f}}, {100, {0.1f, 1, 0}}, {900, {0, 0.3f, 1}}}, 3);
  ck_assert_uint_eq(get_id(result, 0), _i < 2 ? 1 : 3);
  ck_assert_uint_eq(get_id(result, 1), _i < 2 ? 2 : 4);
  ck_assert_uint_eq(get_id(result, 2), _i < 2 ? 3 : 5);
}
END_TEST

/* The newcomer is as like the one who stayed as the one who left. */
START_TEST(distrusts_embeddings_that_are_all_alike) {
  g_autoptr(NpuTracker) tracker = npu_tracker_new();
  const Person people[] = {{100, {5, 1, 0}}, {600, {5, -1, 0}}},
               later[] = {people[0], {900, {5, 0, 1}}};

  for (guint i = 0; i < 100; i++)
    npu_result_unref(see_people(tracker, people, i < 5 ? 2 : 1));

  g_autoptr(NpuResult) result = see_people(tracker, later, 2);
  ck_assert_uint_eq(get_id(result, 1), 3);
}
END_TEST

START_TEST(makes_weak_detections_earn_an_id) {
  g_autoptr(NpuTracker) tracker = npu_tracker_new();

  ck_assert_uint_eq(see(tracker, 500, 0.31f), 0);
  see_nothing(tracker, 2);
  ck_assert_uint_eq(see(tracker, 500, 0.31f), 0);
  ck_assert_uint_eq(see(tracker, 500, 0.31f), 0);
  for (guint i = 0; i < 100; i++)
    ck_assert_uint_eq(see(tracker, 500, 0.31f), 1);
}
END_TEST

START_TEST(prefers_a_strong_detection_of_its_own_class) {
  g_autoptr(NpuTracker) tracker = npu_tracker_new();
  NpuResult *found = one(500, 0.95f, 1);

  see(tracker, 500, 0.9f);
  see(tracker, 500, 0.9f);
  npu_result_add_detection(found, &(NpuBox){500, 100, 40, 100}, 0.9f, 0, "another model's");
  npu_result_add_detection(found, &(NpuBox){510, 100, 40, 100}, 0.8f, 0, NULL);
  npu_result_add_detection(found, &(NpuBox){500, 100, 40, 100}, 0.4f, 0, NULL);

  g_autoptr(NpuResult) result = step(tracker, found, FRAME_SECONDS);
  ck_assert_uint_eq(get_id(result, 0), 2);
  ck_assert_uint_eq(get_id(result, 1), 3);
  ck_assert_uint_eq(get_id(result, 2), 1);
  ck_assert_uint_eq(get_id(result, 3), 0);
}
END_TEST

START_TEST(follows_a_slow_camera_but_not_over_an_outage) {
  static const gdouble elapsed[] = {0, 5, 5, 10, 600};
  g_autoptr(NpuTracker) tracker = npu_tracker_new();

  for (guint i = 0; i < G_N_ELEMENTS(elapsed); i++) {
    g_autoptr(NpuResult) result = step(tracker, one(500, 0.9f, 0), elapsed[i]);

    ck_assert_uint_eq(get_id(result, 0), elapsed[i] < 600 ? 1 : 2);
  }
}
END_TEST

START_TEST(moves_all_that_a_predicted_box_holds) {
  g_autoptr(NpuTracker) tracker = npu_tracker_new();

  for (guint i = 0; i <= 20; i++) {
    NpuResult *found = one(10.f * i, 0.9f, 0);
    NpuDetection *outer = npu_result_get_detection(found, 0);

    outer->oriented = _i;
    outer->angle = _i ? 0.5f : 0;
    outer->keypoints = g_memdup2(&(NpuKeypoint){10.f * i + 7, 110, 1}, sizeof(NpuKeypoint));
    outer->n_keypoints = 1;
    outer->result = one(10.f * i + 3, 0.5f, 1);
    npu_result_unref(step(tracker, found, FRAME_SECONDS));
  }

  g_autoptr(NpuResult) result = step(tracker, npu_result_new(), 3 * FRAME_SECONDS);
  const NpuDetection *moved = npu_result_get_detection(result, 0);
  ck_assert_uint_eq(get_id(result, 0), 1);
  ck_assert_float_eq_tol(moved->box.x, 230, 0.5);
  ck_assert_float_eq_tol(moved->box.width, 40, 0.01);
  ck_assert_float_eq(moved->angle, _i ? 0.5f : 0);
  ck_assert_float_eq_tol(moved->keypoints[0].x, 237, 0.5);
  ck_assert_float_eq_tol(npu_result_get_detection(moved->result, 0)->box.x, 233, 0.5);
}
END_TEST

START_TEST(predicts_only_what_was_lately_seen) {
  g_autoptr(NpuTracker) tracker = npu_tracker_new();

  ck_assert_ptr_null(step(tracker, npu_result_new(), FRAME_SECONDS));
  see(tracker, 100, 0.9f);
  see(tracker, 100, 0.9f);
  see(tracker, 800, 0.9f);

  g_autoptr(NpuResult) result = step(tracker, npu_result_new(), 1);
  ck_assert_uint_eq(npu_result_get_n_detections(result), 1);
  ck_assert_uint_eq(get_id(result, 0), 2);
  ck_assert_ptr_null(step(tracker, npu_result_new(), 1.1));
}
END_TEST

START_TEST(passes_broken_boxes_by) {
  static const NpuBox boxes[] = {
      {NAN, 0, 9, 9},         {0, 0, NAN, 9},
      {0, 0, 0, 9},           {9, 9, -5, -5},
      {0, 0, INFINITY, 9},    {-INFINITY, 0, 9, 9},
      {0, 0, 9, 9}, /* with no score */
      {0, 0, 1e-44f, 1e-44f}, {-1e37f, 0, 1e38f, 1e38f},
  };
  g_autoptr(NpuTracker) tracker = npu_tracker_new();

  for (guint frame = 0; frame < 4; frame++) {
    NpuResult *found = one(500, 0.9f, 0);

    for (guint i = 0; i < G_N_ELEMENTS(boxes); i++)
      npu_result_add_detection(found, &boxes[i], i == 6 ? NAN : 0.8f, 0, NULL);

    g_autoptr(NpuResult) result = step(tracker, found, FRAME_SECONDS);
    g_autoptr(NpuResult) predicted = step(tracker, npu_result_new(), FRAME_SECONDS);
    ck_assert_uint_eq(get_id(result, 0), 1);
    ck_assert_uint_eq(get_id(predicted, 0), 1);
    for (guint i = 1; i <= 7; i++)
      ck_assert_uint_eq(get_id(result, i), 0);
    for (guint i = 0; i < predicted->detections->len; i++) {
      NpuBox box = npu_result_get_detection(predicted, i)->box;

      ck_assert(box.x >= 0 && box.y >= 0 && box.x + box.width <= 1000 && box.height <= 1000);
    }
  }
}
END_TEST

/* On a grid each keeps its id. In one heap they cannot, but no id is given twice. */
START_TEST(follows_thousands_of_boxes) {
  g_autoptr(NpuTracker) tracker = npu_tracker_new();
  gfloat pitch = _i ? 0.01f : 12;

  for (guint frame = 0; frame < 3; frame++) {
    g_autoptr(GHashTable) ids = g_hash_table_new(NULL, NULL);
    NpuResult *found = npu_result_new_detections();

    for (guint i = 0; i < 5000; i++) {
      guint column = i % 80, row = i / 80;

      npu_result_add_detection(found, &(NpuBox){column * pitch + frame, row * pitch, 14, 14}, 0.9f,
                               0, "dot");
    }

    g_autoptr(NpuResult) result = step(tracker, found, FRAME_SECONDS);
    for (guint i = 0; i < 5000; i++) {
      guint64 id = get_id(result, i);

      ck_assert(i < NPU_MAX_TRACKED ? id && (_i || id == i + 1) : !id);
      ck_assert(!id || g_hash_table_add(ids, GSIZE_TO_POINTER(id)));
    }
  }
}
END_TEST

#define MAX_IDS 1024

/* Identities are paired greedily, so this is never above the true IDF1. */
static gdouble measure_idf1(const GPtrArray *truth, const GPtrArray *tracked) {
  g_autofree guint(*together)[MAX_IDS] = g_malloc0(sizeof(guint[MAX_IDS][MAX_IDS]));
  g_autoptr(GArray) pairs = g_array_new(FALSE, FALSE, sizeof(guint[2]));
  gboolean paired[2][MAX_IDS] = {0};
  guint n_boxes = 0, n_right = 0;

  for (guint frame = 0; frame < truth->len; frame++) {
    const NpuResult *real = truth->pdata[frame], *ours = tracked->pdata[frame];

    n_boxes += real->detections->len;
    for (guint i = 0; i < ours->detections->len; i++) {
      n_boxes += get_id(ours, i) != 0;
      for (guint j = 0; get_id(ours, i) && j < real->detections->len; j++) {
        guint pair[2] = {get_id(real, j), get_id(ours, i)};

        g_assert(pair[0] < MAX_IDS && pair[1] < MAX_IDS);
        if (scene_iou(&npu_result_get_detection(real, j)->box,
                      &npu_result_get_detection(ours, i)->box) >= 0.5 &&
            together[pair[0]][pair[1]]++ == 0)
          g_array_append_vals(pairs, pair, 1);
      }
    }
  }
  for (guint count = truth->len; count > 0; count--) {
    for (gsize i = 0; i < pairs->len; i++) {
      const guint *pair = (guint *)pairs->data + 2 * i;

      if (together[pair[0]][pair[1]] == count && !paired[0][pair[0]] && !paired[1][pair[1]]) {
        paired[0][pair[0]] = paired[1][pair[1]] = TRUE;
        n_right += count;
      }
    }
  }
  return 200. * n_right / n_boxes;
}

/* The better IDF1 of the Python ByteTrack on each scene, by motmetrics: `./dev bench track`. */
static const gdouble peer_scores[N_SCENE_RECIPES] = {93.0, 81.6, 77.5, 92.5, 77.1};

START_TEST(keeps_identities_as_well_as_bytetrack) {
  g_autoptr(Scene) scene = scene_generate(&scene_recipes[_i], 600, 100);
  g_autoptr(GPtrArray) tracked = scene_track(scene, 1);

  ck_assert_double_eq(measure_idf1(scene->truth, scene->truth), 100);
  ck_assert_double_ge(measure_idf1(scene->truth, tracked), peer_scores[_i] - 2);
}
END_TEST

/* Without predicted boxes, one result in three could not score above 50. */
START_TEST(keeps_identities_on_skipped_frames) {
  g_autoptr(Scene) scene = scene_generate(&scene_recipes[0], 600, 100);
  g_autoptr(GPtrArray) tracked = scene_track(scene, 3);

  ck_assert_double_ge(measure_idf1(scene->truth, tracked), 90);
}
END_TEST

int main(void) {
  TCase *tcase = tcase_create("track");

  tcase_add_test(tcase, assigns_as_well_as_a_full_search);
  tcase_add_test(tcase, keeps_a_rows_heaviest_choices);
  tcase_add_loop_test(tcase, keeps_an_id_through_an_occlusion, 0, 2);
  tcase_add_loop_test(tcase, keeps_the_ids_of_small_fast_objects, 0, 7);
  tcase_add_loop_test(tcase, knows_people_again_by_their_embeddings, 0, 3);
  tcase_add_test(tcase, distrusts_embeddings_that_are_all_alike);
  tcase_add_test(tcase, makes_weak_detections_earn_an_id);
  tcase_add_test(tcase, prefers_a_strong_detection_of_its_own_class);
  tcase_add_test(tcase, follows_a_slow_camera_but_not_over_an_outage);
  tcase_add_loop_test(tcase, moves_all_that_a_predicted_box_holds, 0, 2);
  tcase_add_test(tcase, predicts_only_what_was_lately_seen);
  tcase_add_test(tcase, passes_broken_boxes_by);
  tcase_add_loop_test(tcase, follows_thousands_of_boxes, 0, 2);
  tcase_add_loop_test(tcase, keeps_identities_as_well_as_bytetrack, 0, N_SCENE_RECIPES);
  tcase_add_test(tcase, keeps_identities_on_skipped_frames);
  return test_run("track", tcase);
}
