/* CenterNet: an object is a peak in its class's heat map. */
#include "runtime/decode/family.h"

static gboolean is_peak(const NpuDecoder *self, const NpuCandidate *candidate) {
  const NpuField *heat = npu_candidate_field(self, candidate, NPU_ROLE_CLASSES);
  guint columns = heat->head->columns, rows = heat->head->rows;
  guint column = candidate->cell % columns, row = candidate->cell / columns;
  gfloat own = npu_field_get(heat, candidate->cell, candidate->class_id);

  for (guint y = row ? row - 1 : 0; y < MIN(row + 2, rows); y++) {
    for (guint x = column ? column - 1 : 0; x < MIN(column + 2, columns); x++) {
      gfloat other = npu_field_get(heat, y * columns + x, candidate->class_id);
      if (other > own && isfinite(other))
        return FALSE;
    }
  }
  return TRUE;
}

static NpuEdges get_box(const NpuDecoder *self, const NpuCandidate *candidate) {
  const NpuPrior *cell = npu_candidate_prior(self, candidate);
  guint x = self->stated.box_order == NPU_BOX_ORDER_YX, y = 1 - x;
  gfloat size[2], shift[2];

  npu_field_read(npu_candidate_field(self, candidate, NPU_ROLE_BOX), candidate->cell, size);
  npu_field_read(npu_candidate_field(self, candidate, NPU_ROLE_EXTRA), candidate->cell, shift);
  return npu_edges_around(cell->x + shift[x] * cell->width, cell->y + shift[y] * cell->height,
                          size[x] * cell->width, size[y] * cell->height);
}

static NpuFit match(NpuDecoder *self, guint reading) {
  static const NpuPart parts[] = {{NPU_ROLE_CLASSES, 0, "hm|heat|cls|class|logit|prob"},
                                  {NPU_ROLE_BOX, 2, "wh|size|scale"},
                                  {NPU_ROLE_EXTRA, 2, "reg|off"},
                                  {0}};
  NpuHeadPlan *plan = &self->plan;

  if (!npu_match_levels(self, parts, 1, 1) ||
      !npu_level(self, 0)->fields[NPU_ROLE_CLASSES].head->columns || plan->levels->len != 1 ||
      npu_lay_out_grid(self) != 1)
    return NPU_FIT_NONE;
  plan->units = NPU_BOX_UNITS_OFFSETS;
  plan->every_class = TRUE;
  plan->accept = is_peak;
  plan->get_box = get_box;
  return self->n_heads == 3 ? NPU_FIT_CERTAIN : NPU_FIT_LOOSE;
}

const NpuFamily npu_centernet_families[] = {
    {"centernet",
     "a heat map for each class, a size of 2 channels and an offset of 2, all of one stride", match,
     1},
    {NULL},
};
