/* CenterNet: an object is a peak in its class's heat map. */
#include "runtime/decode/family.h"

static NpuRating match(NpuDecoder *self, guint reading) {
  static const NpuPart parts[] = {{NPU_ROLE_CLASSES, 0, "hm|heat|cls|class|logit|prob"},
                                  {NPU_ROLE_SIZE, 2},
                                  {NPU_ROLE_BOX, 2, "reg|off"},
                                  {0}};
  NpuHeadPlan *plan = &self->plan;

  if (!npu_match_levels(self, parts, 1, 1) ||
      !npu_level(self, 0)->fields[NPU_ROLE_CLASSES].head->columns || plan->levels->len != 1 ||
      npu_find_grid(self, 1) != 1)
    return NPU_FIT_NONE;
  plan->units = NPU_BOX_UNITS_OFFSETS;
  plan->peaks = TRUE;
  plan->geometry.box = (NpuHeadPart){NPU_HEAD_PART_CENTER, .units = NPU_UNITS_CELLS};
  return self->n_heads == 3 ? NPU_FIT_CERTAIN : NPU_FIT_LOOSE;
}

const NpuFamily npu_centernet_families[] = {
    {"centernet",
     "a heat map for each class, a size of 2 channels and an offset of 2, all of one stride", match,
     1},
    {NULL},
};
