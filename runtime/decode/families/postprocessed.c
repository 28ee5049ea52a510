/* Models that end in their own NMS: boxes, classes and scores as separate lists. */
#include "runtime/decode/family.h"

typedef struct {
  gint fractions, above_one;
} Counts;

static Counts count_values(const NpuDecoder *self, const NpuField *field) {
  Counts counts = {0};
  guint row, end;

  for (npu_find_filled_rows(self, npu_level(self, 0), &row, &end); row < end; row++) {
    gfloat value = npu_field_get(field, row, 0);

    counts.fractions += isfinite(value) && value != roundf(value) && value < 1;
    counts.above_one += isfinite(value) && value > NPU_GREATEST_PROBABILITY;
  }
  return counts;
}

/* Converters order the two lists either way, and name them by number. Class ids are whole numbers,
 * and scores are at most 1. */
static NpuAnswer weigh_ids(const NpuDecoder *self) {
  const NpuField *fields = npu_level(self, 0)->fields;
  const NpuField *scores = &fields[NPU_ROLE_OBJECTNESS], *ids = &fields[NPU_ROLE_CLASS_ID];
  Counts first = count_values(self, ids->head < scores->head ? ids : scores);
  Counts last = count_values(self, ids->head < scores->head ? scores : ids);
  gint lead = first.above_one - first.fractions - (last.above_one - last.fractions);
  Counts winner = lead > 0 ? first : last, loser = lead > 0 ? last : first;

  if (lead == 0)
    return (NpuAnswer){0};
  return (NpuAnswer){lead > 0 ? NPU_CLASS_IDS_FIRST : NPU_CLASS_IDS_LAST,
                     winner.fractions || loser.above_one ? NPU_GRADE_HINT : NPU_GRADE_PROOF};
}

static void place_ids(NpuDecoder *self, NpuClassIds place) {
  NpuField *fields = npu_level(self, 0)->fields;
  NpuField scores = fields[NPU_ROLE_OBJECTNESS], ids = fields[NPU_ROLE_CLASS_ID];

  if ((ids.head < scores.head) != (place == NPU_CLASS_IDS_FIRST)) {
    fields[NPU_ROLE_OBJECTNESS] = ids;
    fields[NPU_ROLE_CLASS_ID] = scores;
  }
}

/* Some exports choose each cell's best class, and leave NMS to their user. */
static gboolean lists_every_cell(NpuDecoder *self) {
  guint strides[NPU_MAX_STRIDES];
  guint count = npu_find_strides(self, 1, strides);

  if (count == 0) {
    g_clear_pointer(&self->plan.problem, g_free);
    count = npu_find_strides(self, 3, strides);
  }
  g_clear_pointer(&self->plan.problem, g_free);
  return count >= 3 && !self->plan.count.head;
}

NpuRating npu_match_postprocessed(NpuDecoder *self, gboolean y_first) {
  NpuPart parts[] = {
      {NPU_ROLE_BOX, 4}, {NPU_ROLE_OBJECTNESS, 1, "score|conf"}, {NPU_ROLE_CLASS_ID, 1}, {0}, {0}};
  NpuHeadPlan *plan = &self->plan;
  guint lists = self->n_heads - (self->n_heads > 2 && npu_use_count(self, 1));

  if (plan->prototypes) {
    parts[3] = (NpuPart){NPU_ROLE_COEFFICIENTS, plan->prototypes->channels};
    lists -= 2;
  }
  if (!npu_match_levels(self, parts, 1, 1) || !npu_is_flat(self))
    return NPU_FIT_NONE;
  const NpuField *fields = npu_level(self, 0)->fields;
  gboolean every_cell = lists_every_cell(self);
  if (fields[NPU_ROLE_OBJECTNESS].head == fields[NPU_ROLE_CLASS_ID].head &&
      (y_first || lists > 1 || !every_cell))
    return NPU_FIT_NONE;
  if (plan->by_order && fields[NPU_ROLE_OBJECTNESS].head != fields[NPU_ROLE_CLASS_ID].head) {
    plan->questions[NPU_ASK_CLASS_IDS] =
        (NpuOwnQuestion){weigh_ids, self->stated.class_ids, NPU_CLASS_IDS_FIRST};
    plan->place_ids = place_ids;
  }
  plan->by_order = FALSE;
  plan->corners = TRUE;
  plan->suppressed = !every_cell;
  plan->y_first = y_first;
  plan->scores = NPU_SCORES_PROBABILITIES;
  plan->note = every_cell ? "each cell's best class" : "post-processed";
  if (lists == 1)
    return NPU_FIT_PLAUSIBLE;
  if (every_cell && lists == 3 && !y_first)
    return NPU_FIT_CERTAIN;
  return y_first == (plan->count.head && lists == 3) ? NPU_FIT_LIKELY : NPU_FIT_PLAUSIBLE;
}

static NpuRating match(NpuDecoder *self, guint reading) {
  return npu_match_postprocessed(self, self->family->variant);
}

#define LISTS                                                                                      \
  "a list of corners [N,4], one of classes [N] and one of scores [N], and perhaps a count"

const NpuFamily npu_postprocessed_families[] = {
    {"ssd-postprocessed", LISTS, match, 1, .variant = TRUE},
    {"postprocessed", LISTS, match, 1, .variant = FALSE},
    {NULL},
};
