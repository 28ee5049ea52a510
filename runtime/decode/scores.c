/* Scores as probabilities, and what they must exceed. */
#include "runtime/decode/family.h"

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

gfloat npu_activate_one(NpuScores scores, gfloat value) {
  if (!isfinite(value))
    return NAN;
  return scores == NPU_SCORES_PROBABILITIES ? CLAMP(value, 0, 1) : npu_sigmoid(value);
}

void npu_activate(const NpuDecoder *self, gfloat *values, guint count) {
  if (self->scores == NPU_SCORES_SOFTMAX && count > 1) {
    softmax(values, count);
    return;
  }
  for (guint i = 0; i < count; i++)
    values[i] = npu_activate_one(self->scores, values[i]);
}

gfloat npu_stored_bound(NpuScores scores, gfloat threshold) {
  if (threshold >= 1)
    return INFINITY;
  return scores == NPU_SCORES_PROBABILITIES ? threshold : logf(threshold / (1 - threshold));
}

gfloat npu_threshold_for(const NpuDecoder *self, guint class_id) {
  gfloat own = class_id < self->thresholds->len ? g_array_index(self->thresholds, gfloat, class_id)
                                                : self->other_threshold;
  return own < 0 ? self->limits.threshold : own;
}
