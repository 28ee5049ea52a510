/* NanoDet and PicoDet: each side of a box is a distribution over a few bins. */
#include "runtime/decode/family.h"

enum {
  PLUS = 1, /* measures from a cell's corner */
  PICODET,
};

static const guint box_channels[] = {32, 44, 68, 4};

static NpuRating match(NpuDecoder *self, guint reading) {
  const NpuPart parts[] = {{NPU_ROLE_CLASSES}, {NPU_ROLE_BOX, box_channels[reading]}, {0}};
  guint variant = self->family->variant;
  NpuHeadPlan *plan = &self->plan;

  if (!npu_match_levels(self, parts, 1, 1))
    return NPU_FIT_NONE;
  guint n_strides = npu_find_grid(self, 1);
  gboolean own_heads = self->n_heads > plan->levels->len;
  if (n_strides < 2)
    return NPU_FIT_NONE;
  if (box_channels[reading] == 4) {
    plan->corners = TRUE;
    if (!own_heads || !npu_is_flat(self))
      return NPU_FIT_NONE;
    return variant == PICODET && n_strides == 4 ? NPU_FIT_LIKELY : NPU_FIT_LOOSE;
  }
  plan->units = NPU_BOX_UNITS_OFFSETS;
  plan->geometry.box =
      (NpuHeadPart){NPU_HEAD_PART_DISTANCES, .units = NPU_UNITS_CELLS,
                    .origin = variant == PLUS ? NPU_ORIGIN_CELL_CORNER : NPU_ORIGIN_CELL_CENTER};
  if (!own_heads && (reading > 0 || (n_strides == 3 && plan->n_classes != 80)))
    return NPU_FIT_LOOSE;

  guint usual = n_strides == 3 ? 0 : npu_is_flat(self) ? PLUS : PICODET;
  return variant == usual ? NPU_FIT_LIKELY : NPU_FIT_PLAUSIBLE;
}

#define HEADS "the classes and a box of 32, 44 or 68 channels, for each stride or in one list"

const NpuFamily npu_nanodet_families[] = {
    {"nanodet", HEADS, match, G_N_ELEMENTS(box_channels)},
    {"nanodet-plus", HEADS, match, G_N_ELEMENTS(box_channels), PLUS},
    {"picodet", HEADS ", or a list of corners and a list of scores", match,
     G_N_ELEMENTS(box_channels), PICODET},
    {NULL},
};
