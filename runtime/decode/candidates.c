/* From scores to the candidates that pass. */
#include "runtime/decode/family.h"

/* The greatest class id that a float holds exactly. */
#define MAX_CLASS_ID (1 << 24)

NpuField npu_level_scanned(const NpuDecoder *self, const NpuLevel *level) {
  const NpuHeadPlan *plan = &self->plan;
  const NpuField *classes = &level->fields[NPU_ROLE_CLASSES];

  if (plan->run || plan->collect || !classes->head)
    return (NpuField){0};
  if (level->fields[NPU_ROLE_OBJECTNESS].head)
    return level->fields[NPU_ROLE_OBJECTNESS];
  return (NpuField){classes->head, classes->first + plan->first_class,
                    plan->n_classes - plan->first_class};
}

static gboolean passes(const NpuDecoder *self, const NpuCandidate *candidate) {
  return candidate->score > npu_threshold_for(self, candidate->class_id) &&
         (!self->plan.accept || self->plan.accept(self, candidate));
}

void npu_offer(NpuDecoder *self, const NpuCandidate *candidate) {
  if (passes(self, candidate))
    g_array_append_vals(self->candidates, candidate, 1);
}

static gboolean is_multi_label(const NpuDecoder *self) {
  return self->stated.multi_label || self->plan.every_class;
}

/* A value below which no class's threshold can be passed, with room for rounding. */
static gdouble find_bound(const NpuDecoder *self) {
  gdouble least = npu_threshold_for(self, self->thresholds->len);

  for (guint i = 0; i < self->thresholds->len; i++)
    least = MIN(least, npu_threshold_for(self, i));
  least = CLAMP(least, 0, 1);
  least *= (self->plan.geometric_mean ? least : 1) * (1 - 1e-5);
  return self->scores == NPU_SCORES_PROBABILITIES ? MAX(least, FLT_TRUE_MIN)
                                                  : log(least / (1 - least));
}

/* Of equal values, the first; none that is not finite. */
static gint find_best_class(const NpuDecoder *self, const gfloat *values) {
  gfloat top = -INFINITY;
  gint best = -1;

  for (guint i = self->plan.first_class; i < self->plan.n_classes; i++) {
    if (values[i] > top && values[i] < INFINITY) {
      top = values[i];
      best = (gint)i;
    }
  }
  return best;
}

/* Scores the cell whose class values are in self->row. */
static void offer_row(NpuDecoder *self, NpuCandidate candidate, gfloat objectness) {
  guint first = self->plan.first_class, end = self->plan.n_classes;

  if (!is_multi_label(self)) {
    gint best = find_best_class(self, self->row);
    if (best < 0)
      return;
    first = best;
    end = best + 1;
  }
  if (self->scores == NPU_SCORES_SOFTMAX)
    npu_activate(self, self->row, npu_candidate_field(self, &candidate, NPU_ROLE_CLASSES)->count);
  else
    npu_activate(self, self->row + first, end - first);
  for (candidate.class_id = first; candidate.class_id < end; candidate.class_id++) {
    gfloat product = objectness * self->row[candidate.class_id];
    candidate.score = self->plan.geometric_mean ? sqrtf(product) : product;
    npu_offer(self, &candidate);
  }
}

static void collect_by_objectness(NpuDecoder *self, guint number, gdouble bound) {
  const NpuLevel *level = npu_level(self, number);

  npu_scan_run(level->scan, bound, self->hits);
  for (guint i = 0; i < self->hits->len; i++) {
    guint cell = g_array_index(self->hits, NpuHit, i).cell;
    gfloat objectness = npu_field_get(&level->fields[NPU_ROLE_OBJECTNESS], cell, 0);
    npu_activate(self, &objectness, 1);
    npu_field_read(&level->fields[NPU_ROLE_CLASSES], cell, self->row);
    offer_row(self, npu_candidate_at(self, number, cell), objectness);
  }
}

/* A class's share of a softmax is at most its share against the background alone, which rules out
 * nearly every cell without an exponential. */
static void collect_by_softmax(NpuDecoder *self, guint number, gdouble bound) {
  const NpuLevel *level = npu_level(self, number);
  const NpuField *classes = &level->fields[NPU_ROLE_CLASSES];
  gboolean has_background = self->plan.first_class || classes->count > self->plan.n_classes;
  guint background = self->plan.first_class ? 0 : classes->count - 1;

  for (guint cell = 0; cell < level->cells; cell++) {
    npu_field_read(classes, cell, self->row);
    gint best = find_best_class(self, self->row);
    if (best >= 0 && (!has_background || (gdouble)self->row[best] - self->row[background] >= bound))
      offer_row(self, npu_candidate_at(self, number, cell), 1);
  }
}

/* self->slots is never cleared: an entry counts only if its candidate points back. */
static void keep_best(NpuDecoder *self, const NpuCandidate *found, guint first) {
  guint *slot = &self->slots[found->index];

  if (*slot >= first && *slot < self->candidates->len) {
    NpuCandidate *held = &g_array_index(self->candidates, NpuCandidate, *slot);
    if (held->index == found->index) {
      if (found->score > held->score ||
          (found->score == held->score && found->class_id < held->class_id))
        *held = *found;
      return;
    }
  }
  *slot = self->candidates->len;
  g_array_append_vals(self->candidates, found, 1);
}

/* A cell's best class is among its hits, so the rest of its channels are never read. */
static void collect_by_class(NpuDecoder *self, guint number, gdouble bound) {
  const NpuLevel *level = npu_level(self, number);
  guint first = self->candidates->len, kept = first;

  npu_scan_run(level->scan, bound, self->hits);
  for (guint i = 0; i < self->hits->len; i++) {
    const NpuHit *hit = &g_array_index(self->hits, NpuHit, i);
    NpuCandidate found = npu_candidate_at(self, number, hit->cell);
    found.class_id = self->plan.first_class + hit->channel;
    found.score = npu_field_get(&level->fields[NPU_ROLE_CLASSES], hit->cell, found.class_id);
    if (!isfinite(found.score) || found.score < bound)
      continue;
    if (is_multi_label(self))
      g_array_append_val(self->candidates, found);
    else
      keep_best(self, &found, first);
  }
  for (guint i = first; i < self->candidates->len; i++) {
    NpuCandidate found = g_array_index(self->candidates, NpuCandidate, i);
    npu_activate(self, &found.score, 1);
    if (passes(self, &found))
      g_array_index(self->candidates, NpuCandidate, kept++) = found;
  }
  g_array_set_size(self->candidates, kept);
}

static void collect_by_id(NpuDecoder *self, guint number) {
  const NpuLevel *level = npu_level(self, number);
  gfloat rows = self->plan.count.head ? npu_field_get(&self->plan.count, 0, 0) : INFINITY;
  gfloat classes = self->stated.num_classes ? self->stated.num_classes : MAX_CLASS_ID;

  for (guint cell = 0; cell < level->cells && cell < roundf(rows); cell++) {
    NpuCandidate found = npu_candidate_at(self, number, cell);
    gfloat id = roundf(npu_field_get(&level->fields[NPU_ROLE_CLASS_ID], cell, 0));
    gfloat shifted = id + self->stated.class_offset;
    if (!(id >= 0 && shifted >= 0 && shifted < classes))
      continue;
    found.class_id = (guint)shifted;
    found.score = npu_field_get(&level->fields[NPU_ROLE_OBJECTNESS], cell, 0);
    npu_activate(self, &found.score, 1);
    npu_offer(self, &found);
  }
}

void npu_collect_candidates(NpuDecoder *self) {
  gdouble bound = find_bound(self);

  for (guint i = 0; i < self->plan.levels->len; i++) {
    const NpuField *fields = npu_level(self, i)->fields;
    if (fields[NPU_ROLE_CLASS_ID].head)
      collect_by_id(self, i);
    else if (fields[NPU_ROLE_OBJECTNESS].head)
      collect_by_objectness(self, i, bound);
    else if (self->scores == NPU_SCORES_SOFTMAX)
      collect_by_softmax(self, i, bound);
    else
      collect_by_class(self, i, bound);
  }
}
