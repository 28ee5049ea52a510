/* From scores to the candidates that pass. */
#include "runtime/decode/family.h"

/* The greatest class id that a float holds exactly. */
#define MAX_CLASS_ID (1 << 24)

/* Quantising may leave a sum of probabilities this share of the greatest of them. */
#define LEAST_SUM 0.75

gboolean npu_level_is_listed(const NpuDecoder *self, const NpuLevel *level) {
  return level->fields[NPU_ROLE_CLASS_ID].head || level->fields[NPU_ROLE_BATCH_INDEX].head ||
         self->plan.count.head;
}

/* One past the last class that can be reported. */
static guint find_class_end(const NpuDecoder *self) {
  return npu_level(self, 0)->fields[NPU_ROLE_CLASSES].count - self->plan.last_is_none;
}

NpuField npu_level_scanned(const NpuDecoder *self, const NpuLevel *level) {
  const NpuHeadPlan *plan = &self->plan;
  const NpuField *classes = &level->fields[NPU_ROLE_CLASSES];

  if (plan->run || plan->collect || npu_level_is_listed(self, level))
    return (NpuField){0};
  if (level->fields[NPU_ROLE_OBJECTNESS].head)
    return level->fields[NPU_ROLE_OBJECTNESS];
  if (level->fields[NPU_ROLE_SCORE_SUM].head)
    return level->fields[NPU_ROLE_SCORE_SUM];
  return (NpuField){classes->head, classes->first + plan->first_class,
                    find_class_end(self) - plan->first_class};
}

static gboolean is_peak(const NpuDecoder *self, const NpuCandidate *candidate) {
  const NpuField *heat = npu_candidate_field(self, candidate, NPU_ROLE_CLASSES);
  guint columns = heat->head->columns, rows = heat->head->rows;
  guint column = candidate->cell % columns, row = candidate->cell / columns;
  gfloat own = npu_field_get(heat, candidate->cell, candidate->class_id);

  for (guint y = row ? row - 1 : 0; y < MIN(row + 2, rows); y++) {
    for (guint x = column ? column - 1 : 0; x < MIN(column + 2, columns); x++) {
      gfloat other = npu_field_get(heat, y * columns + x, candidate->class_id);
      if (other > own && isfinite(other))
        return FALSE;
    }
  }
  return TRUE;
}

static inline gboolean passes(const NpuDecoder *self, const NpuCandidate *candidate) {
  return candidate->score > npu_threshold_for(self, candidate->class_id) &&
         (!self->plan.peaks || is_peak(self, candidate));
}

void npu_offer(NpuDecoder *self, const NpuCandidate *candidate) {
  if (passes(self, candidate))
    g_array_append_vals(self->candidates, candidate, 1);
}

void npu_offer_box(NpuDecoder *self, const NpuEdges *box, gfloat score, guint class_id) {
  npu_offer(self, &(NpuCandidate){score, self->boxes->len, class_id});
  g_array_append_vals(self->boxes, box, 1);
}

NpuEdges npu_get_offered_box(const NpuDecoder *self, const NpuCandidate *candidate) {
  return g_array_index(self->boxes, NpuEdges, candidate->index);
}

static gboolean is_multi_label(const NpuDecoder *self) {
  return self->stated.multi_label || self->plan.peaks;
}

static inline gfloat raise_to(gfloat score, gfloat power) {
  return power == 1 ? score : powf(score, power);
}

/* A stored value below which no class's threshold can be passed, with room for rounding. It is of
 * the objectness if there is one, and otherwise of the classes. */
static gdouble find_bound(const NpuDecoder *self) {
  gboolean objectness = npu_level(self, 0)->fields[NPU_ROLE_OBJECTNESS].head != NULL;
  gfloat power = self->plan.powers[objectness ? 0 : 1];
  gdouble least = npu_threshold_for(self, self->thresholds->len);

  for (guint i = 0; i < self->thresholds->len; i++)
    least = MIN(least, npu_threshold_for(self, i));
  least = CLAMP(least, 0, 1);
  least = (power == 1 ? least : pow(least, 1 / (gdouble)power)) * (1 - 1e-5);
  return (objectness ? self->objectness : self->scores) == NPU_SCORES_PROBABILITIES
             ? MAX(least, FLT_TRUE_MIN)
             : log(least / (1 - least));
}

/* The objectness's share of a cell's scores. */
static gfloat read_objectness(const NpuDecoder *self, const NpuLevel *level, guint cell) {
  const NpuField *field = &level->fields[NPU_ROLE_OBJECTNESS];

  if (!field->head)
    return 1;
  return raise_to(npu_activate_one(self->objectness, npu_field_get(field, cell, 0)),
                  self->plan.powers[0]);
}

/* Of equal values, the first; none that is not finite. */
static gint find_best_class(const NpuDecoder *self, const gfloat *values) {
  gfloat top = -INFINITY;
  gint best = -1;

  for (guint i = self->plan.first_class, end = find_class_end(self); i < end; i++) {
    if (values[i] > top && values[i] < INFINITY) {
      top = values[i];
      best = (gint)i;
    }
  }
  return best;
}

/* Scores the cell whose class values are in self->row. */
static void offer_row(NpuDecoder *self, NpuCandidate candidate, gfloat objectness) {
  guint first = self->plan.first_class, end = find_class_end(self);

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
    candidate.score = objectness * raise_to(self->row[candidate.class_id], self->plan.powers[1]);
    npu_offer(self, &candidate);
  }
}

/* Scans one channel, an objectness or a sum, and reads the classes only where that is high. */
static void collect_by_cell(NpuDecoder *self, guint number, gdouble bound) {
  const NpuLevel *level = npu_level(self, number);

  npu_scan_run(level->scan, bound, self->hits);
  for (guint i = 0; i < self->hits->len; i++) {
    guint cell = g_array_index(self->hits, NpuHit, i).cell;
    npu_field_read(&level->fields[NPU_ROLE_CLASSES], cell, self->row);
    offer_row(self, npu_candidate_at(self, number, cell), read_objectness(self, level, cell));
  }
}

/* A class's share of a softmax is at most its share against the background alone, which rules out
 * nearly every cell without an exponential. */
static void collect_by_softmax(NpuDecoder *self, guint number, gdouble bound) {
  const NpuLevel *level = npu_level(self, number);
  const NpuField *classes = &level->fields[NPU_ROLE_CLASSES];
  gboolean has_background = self->plan.first_class || self->plan.last_is_none;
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
    found.score = raise_to(npu_activate_one(self->scores, found.score), self->plan.powers[1]);
    if (passes(self, &found))
      g_array_index(self->candidates, NpuCandidate, kept++) = found;
  }
  g_array_set_size(self->candidates, kept);
}

static guint read_count(const NpuField *count, guint cell, guint most) {
  gfloat rows = roundf(npu_field_get(count, cell, 0));
  return rows > 0 ? (guint)MIN(rows, (gfloat)most) : 0;
}

/* Counts for several pictures share one list between them. A negative batch index ends a list. */
void npu_find_filled_rows(const NpuDecoder *self, const NpuLevel *level, guint *first, guint *end) {
  const NpuField *count = &self->plan.count, *batch = &level->fields[NPU_ROLE_BATCH_INDEX];

  *first = 0;
  *end = count->head ? 0 : level->cells;
  for (guint i = 0; count->head && i < count->head->cells && i <= self->item; i++) {
    *first = *end;
    *end += read_count(count, i, level->cells - *end);
  }
  for (guint row = *first; batch->head && row < *end; row++) {
    if (npu_field_get(batch, row, 0) < -0.5f)
      *end = row;
  }
}

static void offer_by_id(NpuDecoder *self, NpuCandidate found) {
  const NpuField *fields = npu_level(self, found.level)->fields;
  gfloat classes = npu_decoder_limit_ids(self) ? npu_decoder_limit_ids(self) : MAX_CLASS_ID;
  gfloat id = roundf(npu_field_get(&fields[NPU_ROLE_CLASS_ID], found.cell, 0));
  gfloat shifted = id + self->stated.class_offset;

  if (!(id >= 0 && shifted >= 0 && shifted < classes))
    return;
  found.class_id = (guint)shifted;
  if (fields[NPU_ROLE_CLASSES].head)
    found.score *= raise_to(
        npu_activate_one(self->scores, npu_field_get(&fields[NPU_ROLE_CLASSES], found.cell, 0)),
        self->plan.powers[1]);
  npu_offer(self, &found);
}

static void collect_by_row(NpuDecoder *self, guint number, gdouble bound) {
  const NpuLevel *level = npu_level(self, number);
  const NpuField *batch = &level->fields[NPU_ROLE_BATCH_INDEX];
  const NpuField *objectness = &level->fields[NPU_ROLE_OBJECTNESS];
  guint row, end;

  for (npu_find_filled_rows(self, level, &row, &end); row < end; row++) {
    if ((objectness->head && npu_field_get(objectness, row, 0) < bound) ||
        (batch->head && batch->head->batch == 1 &&
         roundf(npu_field_get(batch, row, 0)) != (gfloat)self->item))
      continue;

    NpuCandidate found = npu_candidate_at(self, number, row);
    found.score = read_objectness(self, level, row);
    if (level->fields[NPU_ROLE_CLASS_ID].head) {
      offer_by_id(self, found);
    } else {
      npu_field_read(&level->fields[NPU_ROLE_CLASSES], row, self->row);
      offer_row(self, found, found.score);
    }
  }
}

void npu_collect_candidates(NpuDecoder *self) {
  gdouble bound = find_bound(self);

  for (guint i = 0; i < self->plan.levels->len; i++) {
    const NpuLevel *level = npu_level(self, i);
    if (npu_level_is_listed(self, level))
      collect_by_row(self, i, bound);
    else if (level->fields[NPU_ROLE_OBJECTNESS].head)
      collect_by_cell(self, i, bound);
    else if (level->fields[NPU_ROLE_SCORE_SUM].head)
      collect_by_cell(self, i, MAX(bound * LEAST_SUM, FLT_TRUE_MIN));
    else if (self->scores == NPU_SCORES_SOFTMAX && level->fields[NPU_ROLE_CLASSES].count > 1)
      collect_by_softmax(self, i, bound);
    else
      collect_by_class(self, i, bound);
  }
}
