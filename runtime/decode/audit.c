/* Values that no model would give if it were read rightly. */
#include "runtime/decode/family.h"

static gboolean is_whole(const NpuField *field, gfloat value) {
  gboolean quantised = field->head->desc.quant.scheme != SIMA_EV_QUANT_NONE;
  return fabsf(value - roundf(value)) <= 0.01f + (quantised ? field->head->index.scales[0] : 0);
}

/* A list may be padded with -1. */
static gboolean is_probability(gfloat value) {
  return value == -1 || !(value < NPU_LEAST_PROBABILITY || value > NPU_GREATEST_PROBABILITY);
}

static const gchar *audit_row(const NpuDecoder *self, const NpuField *fields, guint row) {
  const NpuField *ids = &fields[NPU_ROLE_CLASS_ID], *batch = &fields[NPU_ROLE_BATCH_INDEX];
  gfloat score = npu_field_get(&fields[NPU_ROLE_OBJECTNESS], row, 0);
  gfloat id = npu_field_get(ids, row, 0);

  if (self->objectness == NPU_SCORES_PROBABILITIES && !is_probability(score))
    return "its scores are not between 0 and 1";
  if (!(score > 0))
    return NULL;
  if (!is_whole(ids, id))
    return "its class ids are not whole numbers";
  if (self->stated.num_classes &&
      roundf(id) + self->stated.class_offset >= self->stated.num_classes)
    return "its class ids are past the last class";
  if (batch->head && (!is_whole(batch, npu_field_get(batch, row, 0)) ||
                      (row == 0 && npu_field_get(batch, row, 0) > 0.5f)))
    return "its batch indexes do not count pictures";
  return NULL;
}

static const gchar *audit_list(const NpuDecoder *self, const NpuLevel *level) {
  const gchar *violation = NULL;
  guint row, end;

  for (npu_find_filled_rows(self, level, &row, &end); !violation && row < end; row++)
    violation = audit_row(self, level->fields, row);
  return violation;
}

static const gchar *audit_scores(const NpuDecoder *self, const NpuCandidate *candidate) {
  const NpuField *fields = npu_level(self, candidate->level)->fields;
  const NpuField *classes = &fields[NPU_ROLE_CLASSES], *objectness = &fields[NPU_ROLE_OBJECTNESS];
  const NpuField *sum = &fields[NPU_ROLE_SCORE_SUM];
  gfloat total = 0;

  if (objectness->head && self->objectness == NPU_SCORES_PROBABILITIES &&
      !is_probability(npu_field_get(objectness, candidate->cell, 0)))
    return "its scores are not between 0 and 1";
  for (guint i = 0; self->scores == NPU_SCORES_PROBABILITIES && i < classes->count; i++) {
    gfloat value = npu_field_get(classes, candidate->cell, i);

    if (!is_probability(value))
      return "its scores are not between 0 and 1";
    total += value;
  }
  if (sum->head && fabsf(npu_field_get(sum, candidate->cell, 0) - MIN(total, 1)) > 0.2f)
    return "the output that should hold the sum of its scores does not";
  return NULL;
}

/* Boxes overhang the canvas, but by less than its size. */
static gboolean is_absurd(const NpuDecoder *self, const NpuEdges *box) {
  gfloat width = self->width, height = self->height;

  return !(box->left < box->right && box->top < box->bottom && box->left > -width &&
           box->right < 2 * width && box->top > -height && box->bottom < 2 * height &&
           box->left < width && box->top < height && box->right > 0 && box->bottom > 0);
}

const gchar *npu_decoder_find_violation(NpuDecoder *self) {
  const NpuHeadPlan *plan = &self->plan;
  const gchar *violation = NULL;
  guint absurd = 0;

  if (plan->run)
    return NULL;
  if (!plan->collect && npu_level(self, 0)->fields[NPU_ROLE_CLASS_ID].head)
    violation = audit_list(self, npu_level(self, 0));
  for (guint i = 0; !violation && i < self->candidates->len; i++) {
    const NpuCandidate *candidate = &g_array_index(self->candidates, NpuCandidate, i);
    NpuEdges box = npu_get_box(self, candidate);

    absurd += is_absurd(self, &box);
    if (fabsf(box.angle) > 2 * G_PI)
      violation = "its angles are more than a full turn";
    else if (!plan->collect)
      violation = audit_scores(self, candidate);
  }
  if (!violation && 2 * absurd > self->candidates->len)
    return "most of its boxes are inside out, or far outside the picture";
  return violation;
}
