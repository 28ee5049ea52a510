/* A detection's keypoints. */
#include "runtime/decode/family.h"

gboolean npu_use_keypoints(NpuDecoder *self, guint n_keypoints) {
  guint channels = npu_level(self, 0)->fields[NPU_ROLE_KEYPOINTS].count;

  self->plan.n_keypoints = n_keypoints;
  self->plan.keypoint_values = channels == 2 * n_keypoints ? 2 : 3;
  return n_keypoints > 0 && channels == self->plan.keypoint_values * n_keypoints;
}

gboolean npu_use_keypoint_list(NpuDecoder *self, NpuHead *head) {
  const sima_ev_strided_desc *shape = &head->desc.logical;

  if (shape->rank != 4 || shape->sizes[2] < 2 || shape->sizes[2] > 3 ||
      npu_stride_for_map(self->width, self->height, shape->sizes[3], shape->sizes[2]))
    return FALSE;
  npu_head_set_axes(head, 0, 2);
  head->claimed = TRUE;
  self->plan.keypoint_list = head;
  self->plan.n_keypoints = shape->sizes[1];
  self->plan.keypoint_values = head->channels;
  return TRUE;
}

gboolean npu_keypoints_need_units(const NpuDecoder *self) {
  const NpuHeadPlan *plan = &self->plan;

  return plan->n_keypoints && !plan->get_box &&
         (plan->units == NPU_BOX_UNITS_AUTO || plan->units == NPU_BOX_UNITS_NORMALIZED) &&
         !(plan->described && plan->geometry.keypoints.units);
}

void npu_read_keypoints(const NpuDecoder *self, const NpuCandidate *candidate) {
  const NpuHeadPlan *plan = &self->plan;

  if (!plan->keypoint_list) {
    npu_field_read(npu_candidate_field(self, candidate, NPU_ROLE_KEYPOINTS), candidate->cell,
                   self->row);
    return;
  }
  for (guint i = 0; i < plan->n_keypoints; i++)
    npu_head_read(plan->keypoint_list, i * plan->n_candidates + candidate->index, 0,
                  plan->keypoint_values, self->row + (gsize)i * plan->keypoint_values);
}

void npu_add_keypoints(NpuDecoder *self, const NpuCandidate *candidate, NpuDetection *detection) {
  NpuVisibility visibility = self->keypoints.part.visibility;
  gsize count = self->plan.n_keypoints;
  NpuKeypoint *points = g_new(NpuKeypoint, count);

  npu_read_keypoints(self, candidate);
  for (gsize i = 0; i < count; i++) {
    gfloat *values = self->row + i * self->plan.keypoint_values;

    npu_place_point(self, &self->keypoints, candidate, values);
    points[i] = (NpuKeypoint){values[0], values[1], 1};
    if (visibility != NPU_VISIBILITY_NONE)
      points[i].score =
          visibility == NPU_VISIBILITY_LOGIT ? npu_sigmoid(values[2]) : CLAMP(values[2], 0, 1);
  }
  detection->keypoints = points;
  detection->n_keypoints = count;
}
