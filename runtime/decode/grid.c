/* Where on the canvas each candidate is. */
#include "runtime/decode/family.h"

static guint64 count_cells(const NpuDecoder *self, const guint *strides, guint n_strides) {
  guint64 cells = 0;
  for (guint i = 0; i < n_strides; i++)
    cells += (guint64)npu_cells_along(self->width, strides[i]) *
             npu_cells_along(self->height, strides[i]);
  return cells;
}

/* Strides of 8, 16 and 32 give a square input 21 cells for each 32 by 32 pixels. */
static void blame_size(NpuDecoder *self, guint per_cell) {
  guint candidates = self->plan.n_candidates;
  guint blocks = (guint)lround(sqrt(candidates / (21.0 * per_cell)));

  if (self->stated.strides_len)
    self->plan.problem = g_strdup_printf(
        "there are %u candidates, but the stated strides give %" G_GUINT64_FORMAT
        "\nhint: correct the strides, or remove them so that they are detected",
        candidates, per_cell * count_cells(self, self->stated.strides, self->stated.strides_len));
  else if (blocks >= 4 && 21 * blocks * blocks * per_cell == candidates)
    self->plan.problem = g_strdup_printf("%u candidates are those of a %ux%u input", candidates,
                                         32 * blocks, 32 * blocks);
}

static guint find_flat_strides(NpuDecoder *self, guint per_cell, guint strides[NPU_MAX_STRIDES]) {
  static const struct {
    guint finest, count;
  } usual[] = {{8, 3}, {8, 4}, {4, 4}, {16, 2}, {8, 2}, {8, 5}, {4, 5}, {8, 6}};
  guint stated = self->stated.strides_len;

  for (guint i = 0; i < (stated ? 1 : G_N_ELEMENTS(usual)); i++) {
    guint count = stated ? stated : usual[i].count;
    for (guint j = 0; j < count; j++)
      strides[j] = stated ? self->stated.strides[j] : usual[i].finest << j;
    if (count_cells(self, strides, count) * per_cell == self->plan.n_candidates)
      return count;
  }
  blame_size(self, per_cell);
  return 0;
}

static guint find_level_stride(const NpuDecoder *self, const NpuLevel *level, guint per_cell) {
  const NpuHead *head = level->fields[NPU_ROLE_BOX].head;

  return head->columns ? npu_stride_for_map(self->width, self->height, head->columns, head->rows)
                       : npu_stride_for_cells(self->width, self->height,
                                              level->cells * level->n_anchors / per_cell);
}

guint npu_find_strides(NpuDecoder *self, guint per_cell, guint strides[NPU_MAX_STRIDES]) {
  guint count = 0;

  if (npu_is_flat(self) || self->stated.strides_len)
    return find_flat_strides(self, per_cell, strides);
  for (guint i = 0; i < self->plan.levels->len; i += npu_level(self, i)->n_anchors) {
    guint stride = find_level_stride(self, npu_level(self, i), per_cell);

    if (!stride || count == NPU_MAX_STRIDES)
      return 0;
    strides[count++] = stride;
  }
  return count_cells(self, strides, count) * per_cell == self->plan.n_candidates ? count : 0;
}

guint npu_find_grid(NpuDecoder *self, guint per_cell) {
  NpuGrid *grid = &self->plan.grid;

  grid->n_strides = npu_find_strides(self, per_cell, grid->strides);
  for (guint i = 0; i < grid->n_strides; i++)
    grid->per_cell[i] = per_cell;
  return grid->n_strides;
}

guint64 npu_grid_count(const NpuDecoder *self, const NpuGrid *grid) {
  guint64 count = 0;

  for (guint i = 0; i < grid->n_strides; i++)
    count += count_cells(self, &grid->strides[i], 1) * grid->per_cell[i];
  return count;
}

/* Returns the prior after its last. */
static NpuPrior *lay_out_stride(const NpuDecoder *self, guint number, NpuPrior *prior) {
  const NpuGrid *grid = &self->plan.grid;
  guint stride = grid->strides[number], anchors = grid->per_cell[number];
  guint columns = npu_cells_along(self->width, stride),
        rows = npu_cells_along(self->height, stride);
  guint cells = columns * rows;
  gdouble step_x = grid->even ? (gdouble)self->width / columns : stride;
  gdouble step_y = grid->even ? (gdouble)self->height / rows : stride;

  for (guint i = 0; i < cells * anchors; i++, prior++) {
    guint cell = grid->by_anchor ? i % cells : i / anchors, row = cell / columns;
    guint anchor = grid->by_anchor ? i / cells : i % anchors;

    *prior = (NpuPrior){.centre = {(cell % columns + 0.5) * step_x, (row + 0.5) * step_y},
                        .cell = {step_x, step_y}};
    memcpy(prior->anchor, grid->sized ? grid->sizes[number][anchor] : prior->cell,
           sizeof prior->anchor);
  }
  return prior;
}

void npu_lay_out_priors(NpuDecoder *self) {
  const NpuHeadPlan *plan = &self->plan;

  if (!plan->given_priors && !plan->grid.n_strides)
    return;
  NpuPrior *next = self->priors = g_new(NpuPrior, plan->n_candidates);
  for (guint i = 0; i < plan->grid.n_strides; i++)
    next = lay_out_stride(self, i, next);
  for (gsize i = 0; plan->given_priors && i < plan->n_candidates; i++) {
    const gfloat *row = self->stated.priors + 4 * i;
    gfloat width = row[3] * self->width, height = row[2] * self->height;

    self->priors[i] =
        (NpuPrior){{row[1] * self->width, row[0] * self->height}, {width, height}, {width, height}};
  }
}
