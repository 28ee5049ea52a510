/* EfficientDet: nine anchors in each cell of five feature maps, and no background class. */
#include "runtime/decode/family.h"

enum {
  OCTAVES = 3,
  ASPECTS = 3,
  ANCHORS = OCTAVES * ASPECTS,
};

static void add_priors(NpuDecoder *self, guint stride) {
  static const gfloat aspects[ASPECTS] = {1, 2, 0.5f};
  guint columns = npu_cells_along(self->width, stride),
        rows = npu_cells_along(self->height, stride);
  gdouble step_x = (gdouble)self->width / columns, step_y = (gdouble)self->height / rows;
  gfloat sizes[ANCHORS][2];

  for (guint i = 0; i < ANCHORS; i++) {
    guint octave = i / ASPECTS;
    gfloat scale = (self->stated.anchor_scale > 0 ? self->stated.anchor_scale : 4) *
                   exp2f((gfloat)octave / OCTAVES);
    sizes[i][0] = scale * step_x * sqrtf(aspects[i % ASPECTS]);
    sizes[i][1] = scale * step_y / sqrtf(aspects[i % ASPECTS]);
  }
  npu_add_priors(self, columns, rows, step_x, step_y, (const gfloat(*)[2])sizes, ANCHORS);
}

static NpuFit match(NpuDecoder *self, guint reading) {
  static const NpuPart parts[] = {{NPU_ROLE_BOX, 4}, {NPU_ROLE_CLASSES}, {0}};
  guint in_cell = self->n_heads > 2 ? ANCHORS : 1, strides[NPU_MAX_STRIDES];
  NpuHeadPlan *plan = &self->plan;

  if (reading > 0)
    return npu_match_postprocessed(self, TRUE);
  if (!npu_match_levels(self, parts, in_cell, in_cell))
    return NPU_FIT_NONE;
  guint n_strides = npu_find_strides(self, ANCHORS, strides);
  if (n_strides == 0)
    return NPU_FIT_NONE;
  for (guint i = 0; i < n_strides; i++)
    add_priors(self, strides[i]);
  plan->y_first = plan->corners = TRUE;
  plan->from_offsets = npu_from_deltas;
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
