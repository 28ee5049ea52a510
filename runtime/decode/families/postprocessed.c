/* Models that end in their own NMS: boxes, classes and scores as separate lists. */
#include "runtime/decode/family.h"

/* Class ids are whole numbers and scores are at most 1. */
static gint count_evidence_of_ids(const NpuField *field) {
  gint evidence = 0;

  for (guint cell = 0; cell < field->head->cells; cell++) {
    gfloat value = npu_field_get(field, cell, 0);
    if (isfinite(value))
      evidence += value != roundf(value) ? -1 : value > 1;
  }
  return evidence;
}

/* Converters order the two lists either way, and name them by number. */
static void tell_scores_from_ids(NpuDecoder *self) {
  NpuField *fields = npu_level(self, 0)->fields;
  NpuField scores = fields[NPU_ROLE_OBJECTNESS], ids = fields[NPU_ROLE_CLASS_ID];
  gint lead = count_evidence_of_ids(&scores) - count_evidence_of_ids(&ids);

  if (lead > 0 || (lead == 0 && scores.head < ids.head)) {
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

NpuFit npu_match_postprocessed(NpuDecoder *self, gboolean y_first) {
  static const NpuPart parts[] = {
      {NPU_ROLE_BOX, 4}, {NPU_ROLE_OBJECTNESS, 1, "score|conf"}, {NPU_ROLE_CLASS_ID, 1}, {0}};
  NpuHeadPlan *plan = &self->plan;
  guint lists = self->n_heads;

  for (guint i = 0; self->n_heads > 2 && i < self->n_heads && !plan->count.head; i++) {
    NpuHead *head = &self->heads[i];
    if (head->cells * head->channels == 1) {
      head->claimed = TRUE;
      plan->count = (NpuField){head, 0, 1};
      lists--;
    }
  }
  if (!npu_match_levels(self, parts, 1, 1) || !npu_is_flat(self))
    return NPU_FIT_NONE;
  const NpuField *fields = npu_level(self, 0)->fields;
  gboolean every_cell = lists_every_cell(self);
  if (fields[NPU_ROLE_OBJECTNESS].head == fields[NPU_ROLE_CLASS_ID].head &&
      (y_first || lists > 1 || !every_cell))
    return NPU_FIT_NONE;
  if (plan->by_order)
    plan->begin = tell_scores_from_ids;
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

static NpuFit match(NpuDecoder *self, guint reading) {
  return npu_match_postprocessed(self, self->family->variant);
}

#define LISTS                                                                                      \
  "a list of corners [N,4], one of classes [N] and one of scores [N], and perhaps a count"

const NpuFamily npu_postprocessed_families[] = {
    {"ssd-postprocessed", LISTS, match, 1, .variant = TRUE},
    {"postprocessed", LISTS, match, 1, .variant = FALSE},
    {NULL},
};
