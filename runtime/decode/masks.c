/* Instance masks: a detection's coefficients times the prototypes, inside its box. */
#include "runtime/decode/family.h"

#define ROWS_AHEAD 2

/* A pixel's centre lies @weight of the way from a cell of a prototype to the next. */
typedef struct {
  guint before;
  gfloat weight;
} Tap;

/* One mask's work. Each array has the room past its end that the kernels may use. */
typedef struct {
  guint first, count; /* the prototypes' columns that it needs */
  guint pixels;       /* in a row of the mask */
  gfloat *coefficients, *logits, *weights, *rows[2];
  gint32 *befores;
} Work;

static Tap find_tap(guint pixel, guint pixels, guint cells) {
  gfloat at = CLAMP((pixel + 0.5f) * cells / pixels - 0.5f, 0, cells - 1);
  guint before = (guint)at;
  return (Tap){before, at - before};
}

static Work start_work(NpuDecoder *self, const NpuWindow *window) {
  const NpuHead *prototypes = self->plan.prototypes;
  gsize length = window->columns + NPU_MAP_GROUP, line = prototypes->columns + NPU_MAP_GROUP + 1;
  Work work = {find_tap(window->x, self->width, prototypes->columns).before,
               .pixels = window->columns};

  g_array_set_size(self->floats, prototypes->channels + line + 4 * length);
  work.coefficients = &g_array_index(self->floats, gfloat, 0);
  work.logits = memset(work.coefficients + prototypes->channels, 0, line * sizeof(gfloat));
  work.weights = work.logits + line;
  work.rows[0] = work.weights + length;
  work.rows[1] = work.rows[0] + length;
  work.befores = (gint32 *)(work.rows[1] + length);
  for (guint x = 0; x < length; x++) {
    Tap tap = find_tap(window->x + MIN(x, window->columns - 1), self->width, prototypes->columns);

    work.befores[x] = (gint32)(tap.before - work.first);
    work.weights[x] = tap.weight;
    work.rows[0][x] = work.rows[1][x] = 0;
  }
  work.count = MIN((guint)work.befores[length - 1] + 2, prototypes->columns - work.first);
  return work;
}

/* Mixes some of the @count cells from @cell, and returns how many. */
static guint mix_cells(NpuDecoder *self, const gfloat *coefficients, guint cell, guint count,
                       gfloat *logits) {
  const NpuHead *head = self->plan.prototypes;
  NpuByteCoding coding;
  gboolean bytes = npu_head_get_byte_coding(head, &coding);
  NpuMapBlock block;

  if (!(bytes || head->desc.dtype == SIMA_EV_DTYPE_FP32) ||
      !npu_head_find_block(head, cell, count, &block)) {
    npu_head_read(head, cell, 0, head->channels, self->row);
    block = (NpuMapBlock){(const guint8 *)self->row, 0, sizeof(gfloat), 1, head->channels};
    bytes = FALSE;
  } else if (head->index.even && block.channel_stride < block.cell_stride) {
    /* A box's rows are too short for the processor to see that the next is wanted. */
    npu_block_prefetch(&block, block.cell_stride * head->columns * ROWS_AHEAD,
                       block.cell_stride * block.cells);
  }
  if (bytes)
    self->map_kernels->mix_bytes(&block, &coding, coefficients, logits);
  else
    self->map_kernels->mix_floats(&block, coefficients, logits);
  return block.cells;
}

/* The logits of the prototypes' row @y, at the mask's pixels. */
static void make_row(NpuDecoder *self, const Work *work, guint y, gfloat *row) {
  const NpuHead *prototypes = self->plan.prototypes;
  guint cell = MIN(y, prototypes->rows - 1) * prototypes->columns + work->first;

  for (guint x = 0; x < work->count;)
    x += mix_cells(self, work->coefficients, cell + x, work->count - x, work->logits + x);
  self->map_kernels->stretch(work->logits, work->befores, work->weights, work->pixels, row);
}

/* The logits are enlarged to the canvas's pixels before they are cut at 0, for a smooth outline. */
void npu_add_mask(NpuDecoder *self, const NpuCandidate *candidate, NpuDetection *detection) {
  const NpuBox *box = &detection->box;
  NpuEdges edges = {box->x, box->y, box->x + box->width, box->y + box->height};
  NpuWindow window = npu_find_window(self, &edges, self->width, self->height);
  Work work = start_work(self, &window);
  guint next = 0; /* the first of the prototypes' rows that has not been made */
  guint8 *cells;

  detection->mask = npu_mask_over(self, &window, self->width, self->height, &cells);
  npu_field_read(npu_candidate_field(self, candidate, NPU_ROLE_COEFFICIENTS), candidate->cell,
                 work.coefficients);
  for (guint y = window.y; y < window.y + window.rows; y++, cells += window.columns) {
    Tap tap = find_tap(y, self->height, self->plan.prototypes->rows);

    for (next = MAX(next, tap.before); next <= tap.before + 1; next++)
      make_row(self, &work, next, work.rows[next % 2]);
    self->map_kernels->cut(work.rows[tap.before % 2], work.rows[1 - tap.before % 2], tap.weight,
                           window.columns, cells);
  }
}

guint npu_use_masks(NpuDecoder *self) {
  NpuHead *largest = NULL;

  for (guint i = 0; i < self->n_heads; i++) {
    NpuHead *head = &self->heads[i];
    if (head->columns && head->cells == head->columns * head->rows &&
        (!largest || head->cells > largest->cells))
      largest = head;
  }
  if (!largest)
    return 0;
  largest->claimed = TRUE;
  self->plan.prototypes = largest;
  return largest->channels;
}
