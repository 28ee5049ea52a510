/* SCRFD: a face's sides and keypoints, in cells from its cell's corner. */
#include "runtime/decode/family.h"

enum {
  KEYPOINTS = 5
};

/* A reading is any mix of these. Three strides have two anchors in a cell, and five have one. */
enum {
  WITH_KEYPOINTS = 1 << 0,
  ONE_ANCHOR = 1 << 1,
  ANCHORS_IN_CHANNELS = 1 << 2,
  N_READINGS = ONE_ANCHOR + ANCHORS_IN_CHANNELS,
};

static NpuRating match(NpuDecoder *self, guint reading) {
  guint keypoints = self->stated.num_keypoints ? self->stated.num_keypoints : KEYPOINTS;
  NpuPart parts[] = {{NPU_ROLE_CLASSES, 1}, {NPU_ROLE_BOX, 4}, {0}, {0}};
  guint anchors = reading & ONE_ANCHOR ? 1 : 2, in_cell = reading & ANCHORS_IN_CHANNELS ? 2 : 1;
  guint roles = reading & WITH_KEYPOINTS ? 3 : 2;
  NpuHeadPlan *plan = &self->plan;

  if (reading & WITH_KEYPOINTS)
    parts[2] = (NpuPart){NPU_ROLE_KEYPOINTS, 2 * keypoints};
  if (!npu_match_levels(self, parts, in_cell, in_cell) ||
      self->n_heads * in_cell != roles * plan->levels->len || npu_find_grid(self, anchors) < 2 ||
      (reading & WITH_KEYPOINTS && !npu_use_keypoints(self, keypoints)))
    return NPU_FIT_NONE;
  plan->units = NPU_BOX_UNITS_OFFSETS;
  plan->geometry.box = (NpuHeadPart){NPU_HEAD_PART_DISTANCES, .units = NPU_UNITS_CELLS,
                                     .origin = NPU_ORIGIN_CELL_CORNER};
  plan->geometry.keypoints.units = NPU_UNITS_CELLS;
  plan->only_label = "face";
  if (npu_is_flat(self) || plan->grid.n_strides != (anchors == 2 ? 3 : 5))
    return NPU_FIT_LOOSE;
  return reading == ONE_ANCHOR ? NPU_FIT_PLAUSIBLE : NPU_FIT_CERTAIN;
}

static const NpuDecodeLimits defaults = {0.5f, 0.4f, 100};

const NpuFamily npu_scrfd_families[] = {
    {"scrfd",
     "for each stride a score, a box of 4 channels and perhaps 10 of keypoints, for two anchors in "
     "each cell",
     match, N_READINGS, .defaults = &defaults},
    {NULL},
};
