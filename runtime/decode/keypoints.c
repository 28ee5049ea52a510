/* Keypoints in a detection's extra channels. */
#include "runtime/decode/family.h"

static void place_from_offsets(const NpuDecoder *self, const NpuCandidate *candidate,
                               NpuKeypoint *point) {
  const NpuPrior *cell = npu_candidate_prior(self, candidate);
  const NpuHeadPlan *plan = &self->plan;

  point->x = cell->x + (point->x * plan->keypoint_gain + plan->keypoint_shift) * cell->width;
  point->y = cell->y + (point->y * plan->keypoint_gain + plan->keypoint_shift) * cell->height;
}

static void add_keypoints(NpuDecoder *self, const NpuCandidate *candidate,
                          NpuDetection *detection) {
  const NpuField *field = npu_candidate_field(self, candidate, NPU_ROLE_EXTRA);
  gsize count = self->plan.n_keypoints, values = field->count / count;
  NpuKeypoint *points = g_new(NpuKeypoint, count);
  gboolean offsets = self->units == NPU_BOX_UNITS_OFFSETS;
  /* Some exports normalise boxes and leave keypoints in pixels. */
  gboolean normalized = self->units == NPU_BOX_UNITS_NORMALIZED;

  npu_field_read(field, candidate->cell, self->row);
  for (gsize i = 0; i < count; i++) {
    const gfloat *from = self->row + i * values;
    gfloat score = values < 3 ? 1 : offsets ? npu_sigmoid(from[2]) : CLAMP(from[2], 0, 1);
    points[i] = (NpuKeypoint){from[0], from[1], score};
    if (isfinite(from[0] + from[1]) && MAX(from[0], from[1]) > 4)
      normalized = FALSE;
  }
  for (gsize i = 0; i < count; i++) {
    if (offsets)
      place_from_offsets(self, candidate, &points[i]);
    points[i].x *= normalized ? self->width : 1;
    points[i].y *= normalized ? self->height : 1;
  }
  detection->keypoints = points;
  detection->n_keypoints = count;
}

gboolean npu_use_keypoints(NpuDecoder *self, guint n_keypoints, gfloat gain, gfloat shift) {
  guint channels = npu_level(self, 0)->fields[NPU_ROLE_EXTRA].count;

  self->plan.n_keypoints = n_keypoints;
  self->plan.keypoint_gain = gain;
  self->plan.keypoint_shift = shift;
  self->plan.complete = add_keypoints;
  return n_keypoints > 0 && (channels == 2 * n_keypoints || channels == 3 * n_keypoints);
}
