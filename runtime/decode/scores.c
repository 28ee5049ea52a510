/* Whether scores are probabilities or logits, and what they must exceed. */
#include "runtime/decode/family.h"

/* Quantising lets a probability stray this far. */
#define LEAST_PROBABILITY (-0.1f)
#define GREATEST_PROBABILITY 1.25f

#define LEAST_SOFTMAX_MEAN (-2.f)

enum {
  SAMPLED_CELLS = 8,
  SAMPLED_CHANNELS = 4,
};

typedef struct {
  guint seen, outside;
} Tally;

void npu_settle_scores(NpuDecoder *self, const NpuHead *head) {
  NpuHeadPlan *plan = &self->plan;

  if (self->stated.scores != NPU_SCORES_AUTO)
    plan->scores = self->stated.scores;
  else if (plan->scores != NPU_SCORES_AUTO)
    return;
  else if (npu_head_is_named(head, "logit"))
    plan->scores = NPU_SCORES_LOGITS;
  else if (npu_head_is_named(head, "prob") ||
           npu_head_is_within(head, LEAST_PROBABILITY, GREATEST_PROBABILITY))
    plan->scores = NPU_SCORES_PROBABILITIES;
}

static guint spread(guint step, guint steps, guint count) {
  return (guint)((2 * (guint64)step + 1) * count / (2 * (guint64)steps));
}

static void sample(const NpuField *field, guint max_channels, Tally *tally) {
  guint cells = field->head ? MIN(field->head->cells, SAMPLED_CELLS) : 0;
  guint channels = MIN(field->count, max_channels);

  for (guint i = 0; i < cells; i++) {
    for (guint j = 0; j < channels; j++) {
      gfloat value = npu_field_get(field, spread(i, cells, field->head->cells),
                                   spread(j, channels, field->count));
      tally->seen += isfinite(value) != 0;
      tally->outside +=
          isfinite(value) && (value < LEAST_PROBABILITY || value > GREATEST_PROBABILITY);
    }
  }
}

/* Nearly every logit for a sigmoid is negative, so a few wild probabilities do not pass for them.
 * Logits for a softmax may be small but for one in each cell. */
static gboolean are_logits(const NpuDecoder *self, NpuRole role) {
  gboolean whole_cells = self->plan.logits != NPU_SCORES_SIGMOID || npu_level(self, 0)->cells == 1;
  Tally tally = {0};

  for (guint i = 0; i < self->plan.levels->len; i++)
    sample(&npu_level(self, i)->fields[role], whole_cells ? G_MAXUINT : SAMPLED_CHANNELS, &tally);
  return tally.outside > (whole_cells ? 0 : tally.seen / 4);
}

/* Training for a softmax leaves a cell's logits summing to about 0; for a sigmoid, far below. */
static NpuScores tell_logits(const NpuDecoder *self) {
  const NpuLevel *level = npu_level(self, 0);
  const NpuField *classes = &level->fields[NPU_ROLE_CLASSES];
  gint votes = 0;

  for (guint i = 0; i < SAMPLED_CELLS; i++) {
    gfloat sum = 0;
    npu_field_read(classes, spread(i, SAMPLED_CELLS, level->cells), self->row);
    for (guint j = 0; j < classes->count; j++)
      sum += self->row[j];
    votes += sum / classes->count > LEAST_SOFTMAX_MEAN ? 1 : -1;
  }
  return votes > 0 ? NPU_SCORES_SOFTMAX : NPU_SCORES_SIGMOID;
}

void npu_detect_scores(NpuDecoder *self) {
  NpuScores scores = self->plan.scores;

  if (scores == NPU_SCORES_AUTO && self->plan.levels->len > 0)
    scores = are_logits(self, NPU_ROLE_OBJECTNESS) || are_logits(self, NPU_ROLE_CLASSES)
                 ? NPU_SCORES_LOGITS
                 : NPU_SCORES_PROBABILITIES;
  if (scores == NPU_SCORES_LOGITS)
    scores = self->plan.logits == NPU_SCORES_AUTO ? tell_logits(self) : self->plan.logits;
  self->scores = scores;
}

static void softmax(gfloat *values, guint count) {
  gfloat top = -INFINITY, sum = 0;

  for (guint i = 0; i < count; i++)
    top = values[i] > top && isfinite(values[i]) ? values[i] : top;
  for (guint i = 0; i < count; i++) {
    values[i] = isfinite(values[i]) ? expf(values[i] - top) : NAN;
    sum += isnan(values[i]) ? 0 : values[i];
  }
  for (guint i = 0; i < count; i++)
    values[i] /= sum;
}

void npu_activate(const NpuDecoder *self, gfloat *values, guint count) {
  if (self->scores == NPU_SCORES_SOFTMAX && count > 1) {
    softmax(values, count);
    return;
  }
  for (guint i = 0; i < count; i++) {
    if (!isfinite(values[i]))
      values[i] = NAN;
    else if (self->scores == NPU_SCORES_PROBABILITIES)
      values[i] = CLAMP(values[i], 0, 1);
    else
      values[i] = npu_sigmoid(values[i]);
  }
}

gfloat npu_threshold_for(const NpuDecoder *self, guint class_id) {
  gfloat own = class_id < self->thresholds->len ? g_array_index(self->thresholds, gfloat, class_id)
                                                : self->other_threshold;
  return own < 0 ? self->limits.threshold : own;
}
