/* YOLOX, and YuNet, which finds faces with YOLOX's boxes. */
#include "runtime/decode/family.h"

/* Past any offset in cells and any logarithm of a size. */
#define GREATEST_OFFSET 12.f

/* A box's centre is at most this many cells from its own. */
#define FARTHEST_CENTRE 4.f

static gboolean is_normalized(const NpuDecoder *self, const NpuCandidate *candidate) {
  const NpuPrior *cell = npu_candidate_prior(self, candidate);
  gfloat box[4];

  npu_field_read(npu_candidate_field(self, candidate, NPU_ROLE_BOX), candidate->cell, box);
  return box[2] > 0 && box[2] < 2 && box[3] > 0 && box[3] < 2 &&
         fabsf(box[0] * self->width - cell->centre[0]) < FARTHEST_CENTRE * cell->cell[0] &&
         fabsf(box[1] * self->height - cell->centre[1]) < FARTHEST_CENTRE * cell->cell[1];
}

/* Normalised boxes are small numbers too, but follow their cells. Offsets may do so by chance in
 * mid-picture, so a cell near the top is asked as well. */
static gboolean are_offsets(const NpuDecoder *self, const NpuCandidate *candidate,
                            const gfloat *values) {
  NpuCandidate other = npu_candidate_at(self, 0, npu_level(self, 0)->cells / 8);

  return MAX(MAX(values[0], values[1]), MAX(values[2], values[3])) < GREATEST_OFFSET &&
         !(is_normalized(self, candidate) && is_normalized(self, &other));
}

static NpuRating match_yolox(NpuDecoder *self, guint reading) {
  static const NpuPart parts[] = {
      {NPU_ROLE_BOX, 4}, {NPU_ROLE_OBJECTNESS, 1}, {NPU_ROLE_CLASSES}, {0}};
  NpuHeadPlan *plan = &self->plan;

  if (!npu_match_levels(self, parts, 1, 1))
    return NPU_FIT_NONE;
  plan->geometry = npu_geometry_of_deltas(NPU_UNITS_CELLS, 1, 1);
  if (!npu_find_grid(self, 1)) {
    gboolean decoded =
        plan->units == NPU_BOX_UNITS_PIXELS || plan->units == NPU_BOX_UNITS_NORMALIZED;
    return decoded && !plan->problem ? NPU_FIT_LOOSE : NPU_FIT_NONE;
  }
  if (!npu_is_flat(self)) {
    plan->units = NPU_BOX_UNITS_OFFSETS;
    return plan->levels->len > 1 ? NPU_FIT_LIKELY : NPU_FIT_LOOSE;
  }
  plan->are_offsets = are_offsets;
  return self->heads[0].order == NPU_HEAD_ORDER_BOXES_FIRST ? NPU_FIT_LIKELY : NPU_FIT_PLAUSIBLE;
}

static NpuRating match_yunet(NpuDecoder *self, guint reading) {
  guint keypoints = self->stated.num_keypoints ? self->stated.num_keypoints : 5;
  const NpuPart parts[] = {{NPU_ROLE_CLASSES},
                           {NPU_ROLE_OBJECTNESS, 1},
                           {NPU_ROLE_BOX, 4},
                           {NPU_ROLE_KEYPOINTS, 2 * keypoints},
                           {0}};
  NpuHeadPlan *plan = &self->plan;

  if (!npu_match_levels(self, parts, 1, 1) || !npu_find_grid(self, 1))
    return NPU_FIT_NONE;
  npu_use_keypoints(self, keypoints);
  plan->geometry = npu_geometry_of_deltas(NPU_UNITS_CELLS, 1, 1);
  plan->units = NPU_BOX_UNITS_OFFSETS;
  plan->powers[0] = plan->powers[1] = 0.5f;
  plan->only_label = "face";
  return self->n_heads == 4 * plan->levels->len ? NPU_FIT_CERTAIN : NPU_FIT_LOOSE;
}

const NpuFamily npu_yolox_families[] = {
    {"yolox",
     "one output of 5 + classes channels for each cell of strides 8, 16 and 32, or for "
     "each stride a box of 4 channels, an objectness and the classes",
     match_yolox, 1},
    {"yunet",
     "for each stride a class score, an objectness, a box of 4 channels and 10 of landmarks",
     match_yunet, 1},
    {NULL},
};
