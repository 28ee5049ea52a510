#include "gst/video/answers.h"

#include "runtime/result/result.h"

/* For so many frames, a hidden object may come back with its id. */
#define TRACK_FRAMES 1000

typedef struct {
  guint64 track; /* if @tracked; else the place tells the region */
  gint tracked, kind;
  NpuRect place;
} Key;

/* A long line of text is read in several pieces. */
typedef struct {
  NpuRegion region;
  NpuResult *found;
} Piece;

typedef struct {
  Key key;
  NpuRect rect;
  guint64 asked, seen; /* frames; only for the preprocess */
  GArray *pieces;      /* only for the decoder */
  gint lost;           /* atomic: its request failed, or its frame was dropped */
} Answer;

typedef struct {
  Answer *answer;
  NpuRegion region;
  gboolean repeats;
} Use;

static void piece_clear(gpointer data) {
  npu_result_unref(((Piece *)data)->found);
}

static void answer_clear(gpointer data) {
  g_array_unref(((Answer *)data)->pieces);
}

static void answer_unref(gpointer data) {
  g_atomic_rc_box_release_full(data, answer_clear);
}

static void use_clear(gpointer data) {
  answer_unref(((Use *)data)->answer);
}

static guint key_hash(gconstpointer data) {
  const Key *key = data;

  return (guint)key->track + (guint)key->place.x * 31 + (guint)key->place.y * 65599;
}

static gboolean key_equal(gconstpointer a, gconstpointer b) {
  const Key *first = a, *second = b;

  return first->track == second->track && first->tracked == second->tracked &&
         first->kind == second->kind && npu_rect_equal(first->place, second->place);
}

GHashTable *npu_answers_new(void) {
  return g_hash_table_new_full(key_hash, key_equal, NULL, answer_unref);
}

static Key identify(const NpuRegion *region, const GPtrArray *detections) {
  const NpuDetection *detection =
      region->kind == NPU_REGION_DETECTION ? detections->pdata[region->index] : NULL;

  if (detection && detection->tracked)
    return (Key){detection->track, TRUE};
  return (Key){.kind = (gint)region->kind, .place = region->rect};
}

static gboolean is_valid(const Answer *answer, const NpuReuseRules *rules) {
  /* Two objects in one place have the same key, but not the same answer. */
  if (g_atomic_int_get(&answer->lost) || answer->seen == rules->frame)
    return FALSE;
  if (rules->watches_motion && answer->asked >= rules->still_since)
    return TRUE;
  return answer->key.tracked && rules->track_interval != 1 &&
         (!rules->can_run || !rules->track_interval ||
          rules->frame - answer->asked < rules->track_interval);
}

static Answer *add_answer(GHashTable *answers, const Key *key, NpuRect rect, guint64 frame) {
  Answer *answer = g_atomic_rc_box_new(Answer);

  *answer = (Answer){*key, rect, frame, frame, g_array_new(FALSE, FALSE, sizeof(Piece))};
  g_array_set_clear_func(answer->pieces, piece_clear);
  g_hash_table_replace(answers, &answer->key, answer);
  return answer;
}

static gboolean is_stale(gpointer key, gpointer value, gpointer data) {
  const Answer *answer = value;
  const NpuReuseRules *rules = data;

  if (answer->key.tracked)
    return rules->frame - answer->seen > TRACK_FRAMES;
  return answer->seen != rules->frame && answer->asked < rules->still_since;
}

GArray *npu_answers_assign(GHashTable *answers, GArray *regions, const NpuResult *earlier,
                           const NpuReuseRules *rules) {
  g_autoptr(GPtrArray) detections = npu_result_flatten(earlier);
  GArray *carried = g_array_new(FALSE, FALSE, sizeof(Use));
  guint n_left = 0;

  g_array_set_clear_func(carried, use_clear);
  for (guint i = 0; i < regions->len; i++) {
    NpuRegion region = g_array_index(regions, NpuRegion, i);
    Key key = identify(&region, detections);
    Answer *answer = g_hash_table_lookup(answers, &key);
    gboolean repeats = answer && is_valid(answer, rules);

    if (!repeats) {
      gboolean keeps = rules->can_run && (key.tracked || rules->watches_motion);

      region.data = answer = keeps ? add_answer(answers, &key, region.rect, rules->frame) : NULL;
      g_array_index(regions, NpuRegion, n_left++) = region;
    }
    if (answer) {
      answer->seen = rules->frame;
      g_array_append_vals(carried, &(Use){g_atomic_rc_box_acquire(answer), region, repeats}, 1);
    }
  }
  g_array_set_size(regions, n_left);
  if (rules->can_run)
    g_hash_table_foreach_remove(answers, is_stale, (gpointer)rules);
  return carried;
}

void npu_answers_fill(const NpuRegion *region, const NpuResult *found) {
  const Answer *answer = region->data;

  if (answer)
    g_array_append_vals(answer->pieces, &(Piece){*region, npu_result_copy(found)}, 1);
}

static void repeat(const Use *use, NpuGather *gather, gint width, gint height) {
  NpuRect from = use->answer->rect, to = use->region.rect;
  gdouble across = (gdouble)to.width / from.width, down = (gdouble)to.height / from.height;
  NpuMapping mapping = {across, down, to.x - from.x * across, to.y - from.y * down, width, height};

  for (guint i = 0; i < use->answer->pieces->len; i++) {
    Piece piece = g_array_index(use->answer->pieces, Piece, i);
    NpuResult *moved = npu_result_copy_mapped(piece.found, &mapping);

    piece.region.rect = to;
    piece.region.index = use->region.index;
    npu_result_mark_predicted(moved);
    npu_gather_add(gather, &piece.region, moved);
  }
}

guint npu_answers_repeat(const GArray *carried, NpuGather *gather, gint width, gint height) {
  guint count = 0;

  for (guint i = 0; carried && i < carried->len; i++) {
    const Use *use = &g_array_index(carried, Use, i);

    if (use->answer->pieces->len == 0) {
      g_atomic_int_set(&use->answer->lost, TRUE);
    } else if (use->repeats) {
      repeat(use, gather, width, height);
      count++;
    }
  }
  return count;
}
