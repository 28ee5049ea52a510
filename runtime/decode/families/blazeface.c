/* MediaPipe's face and palm detectors: a centre, a size and keypoints, in pixels from an anchor. */
#include "runtime/decode/family.h"

enum {
  FACE_KEYPOINTS = 6,
  PALM_KEYPOINTS = 7,
};

/* The short-range face and palm detectors' grid, the back camera's, and the full range's. */
static const NpuGrid grids[] = {
    {2, {8, 16}, {2, 6}, .even = TRUE},
    {2, {16, 32}, {2, 6}, .even = TRUE},
    {1, {4}, {1}, .even = TRUE},
};

static NpuRating match(NpuDecoder *self, guint reading) {
  static const NpuPart parts[] = {
      {NPU_ROLE_BOX, 4}, {NPU_ROLE_KEYPOINTS}, {NPU_ROLE_CLASSES, 1}, {0}};
  const NpuHeadPart from_anchor = {NPU_HEAD_PART_CENTER, .units = NPU_UNITS_PIXELS,
                                   .origin = NPU_ORIGIN_CELL_CENTER};
  NpuHeadPlan *plan = &self->plan;

  if (!npu_match_levels(self, parts, 1, 1) || self->n_heads != 2 * plan->levels->len ||
      npu_grid_count(self, &grids[reading]) != plan->n_candidates)
    return NPU_FIT_NONE;

  const NpuField *fields = npu_level(self, 0)->fields;
  guint keypoints = fields[NPU_ROLE_KEYPOINTS].count / 2;
  if (fields[NPU_ROLE_CLASSES].head->channels != 1 || fields[NPU_ROLE_BOX].head->columns ||
      fields[NPU_ROLE_KEYPOINTS].count % 2 || !npu_use_keypoints(self, keypoints))
    return NPU_FIT_NONE;
  plan->grid = grids[reading];
  plan->units = NPU_BOX_UNITS_OFFSETS;
  plan->geometry = (NpuGeometry){.box = from_anchor, .keypoints = from_anchor};
  plan->scores = NPU_SCORES_LOGITS;
  plan->averages = TRUE;
  if (keypoints != FACE_KEYPOINTS && keypoints != PALM_KEYPOINTS)
    return NPU_FIT_PLAUSIBLE;
  plan->only_label = keypoints == FACE_KEYPOINTS ? "face" : "palm";
  return NPU_FIT_CERTAIN;
}

static const NpuDecodeLimits defaults = {0.5f, 0.3f, 100};

const NpuFamily npu_blazeface_families[] = {
    {"blazeface",
     "a list of boxes with their keypoints and a list of scores, for 2 anchors in each cell of "
     "stride 8 and 6 in each of stride 16",
     match, G_N_ELEMENTS(grids), .defaults = &defaults},
    {NULL},
};
