/* EfficientDet: nine anchors in each cell of five feature maps, and no background class. */
#include "runtime/decode/family.h"

enum {
  OCTAVES = 3,
  ASPECTS = 3,
  ANCHORS = OCTAVES * ASPECTS,
};

/* Lite0, Lite1 and Lite2 have their own input sizes, and D7 has too. D7x has a sixth stride. */
static gfloat find_anchor_scale(const NpuDecoder *self) {
  guint side = self->width == self->height ? self->width : 0;

  if (self->stated.anchor_scale > 0)
    return self->stated.anchor_scale;
  if (side == 320 || side == 384 || side == 448)
    return 3;
  return side == 1536 && self->plan.grid.n_strides == 5 ? 5 : 4;
}

static void size_anchors(NpuDecoder *self) {
  static const gfloat aspects[ASPECTS] = {1, 2, 0.5f};
  NpuGrid *grid = &self->plan.grid;

  grid->sized = grid->even = TRUE;
  for (guint map = 0; map < grid->n_strides; map++) {
    gdouble step_x = (gdouble)self->width / npu_cells_along(self->width, grid->strides[map]);
    gdouble step_y = (gdouble)self->height / npu_cells_along(self->height, grid->strides[map]);

    for (guint i = 0; i < ANCHORS; i++) {
      guint octave = i / ASPECTS;
      gfloat scale = find_anchor_scale(self) * exp2f((gfloat)octave / OCTAVES);

      grid->sizes[map][i][0] = scale * step_x * sqrtf(aspects[i % ASPECTS]);
      grid->sizes[map][i][1] = scale * step_y / sqrtf(aspects[i % ASPECTS]);
    }
  }
}

static NpuRating match(NpuDecoder *self, guint reading) {
  static const NpuPart parts[] = {{NPU_ROLE_BOX, 4}, {NPU_ROLE_CLASSES}, {0}};
  guint in_cell = self->n_heads > 2 ? ANCHORS : 1;
  NpuHeadPlan *plan = &self->plan;

  if (reading > 0)
    return npu_match_postprocessed(self, TRUE);
  if (!npu_match_levels(self, parts, in_cell, in_cell))
    return NPU_FIT_NONE;
  guint n_strides = npu_find_grid(self, ANCHORS);
  if (n_strides == 0)
    return NPU_FIT_NONE;
  size_anchors(self);
  plan->y_first = plan->corners = TRUE;
  plan->geometry = npu_geometry_of_deltas(NPU_UNITS_ANCHORS, 1, 1);
  if (plan->units == NPU_BOX_UNITS_AUTO || !npu_is_flat(self))
    plan->units = NPU_BOX_UNITS_OFFSETS;
  return n_strides >= 5 ? NPU_FIT_CERTAIN : NPU_FIT_LOOSE;
}

const NpuFamily npu_efficientdet_families[] = {
    {"efficientdet",
     "boxes of 4 channels and scores for 9 anchors in each cell of strides 8 to 128, "
     "as two lists or as two outputs for each stride",
     match, 2},
    {NULL},
};
