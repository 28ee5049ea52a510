/* Instance masks: a detection's coefficients times the prototypes, inside its box. */
#include "runtime/decode/family.h"

static void cover(gfloat low, gfloat high, guint pixels, guint cells, guint *first, guint *count) {
  gdouble scale = (gdouble)cells / pixels;
  gdouble start = CLAMP(floor(low * scale + 1e-3), 0, cells - 1);

  *first = (guint)start;
  *count = (guint)(CLAMP(ceil(high * scale - 1e-3), start + 1, cells) - start);
}

NpuMask *npu_mask_over(const NpuDecoder *self, const NpuEdges *box, guint columns, guint rows,
                       guint first[2], guint8 **cells) {
  const NpuEdges *frame = &self->frame;
  gfloat width = (gfloat)self->width / columns, height = (gfloat)self->height / rows;
  guint count[2];

  cover(MAX(box->left, frame->left), MIN(box->right, frame->right), self->width, columns, &first[0],
        &count[0]);
  cover(MAX(box->top, frame->top), MIN(box->bottom, frame->bottom), self->height, rows, &first[1],
        &count[1]);
  *cells = g_malloc0_n(count[0], count[1]);
  return npu_mask_new(
      &(NpuBox){first[0] * width, first[1] * height, count[0] * width, count[1] * height},
      &(NpuBox){0, 0, self->width, self->height}, count[0], count[1], *cells);
}

/* A pixel's centre lies between two cells of a prototype. */
typedef struct {
  guint before, after;
  gfloat weight;
} Tap;

static Tap find_tap(guint pixel, guint pixels, guint cells) {
  gfloat at = CLAMP((pixel + 0.5f) * cells / pixels - 0.5f, 0, cells - 1);
  guint before = (guint)at;
  return (Tap){before, MIN(before + 1, cells - 1), at - before};
}

/* Fills @logits, which is laid out as a prototype is, from @first to @last inclusive. */
static void combine(NpuDecoder *self, const gfloat *coefficients, const guint first[2],
                    const guint last[2], gfloat *logits) {
  const NpuHead *prototypes = self->plan.prototypes;

  for (guint y = first[1]; y <= last[1]; y++) {
    for (guint x = first[0]; x <= last[0]; x++) {
      gfloat sum = 0;
      npu_head_read(prototypes, y * prototypes->columns + x, 0, prototypes->channels, self->row);
      for (guint i = 0; i < prototypes->channels; i++)
        sum += coefficients[i] * self->row[i];
      logits[y * prototypes->columns + x] = sum;
    }
  }
}

/* The logits are enlarged to the canvas's pixels before they are cut at 0, for a smooth outline. */
void npu_add_mask(NpuDecoder *self, const NpuCandidate *candidate, NpuDetection *detection) {
  const NpuHead *prototypes = self->plan.prototypes;
  const NpuBox *box = &detection->box;
  guint first[2];
  guint8 *cells;
  NpuMask *mask =
      npu_mask_over(self, &(NpuEdges){box->x, box->y, box->x + box->width, box->y + box->height},
                    self->width, self->height, first, &cells);
  Tap *across = g_new(Tap, mask->columns + mask->rows);
  Tap *down = across + mask->columns;

  for (guint x = 0; x < mask->columns; x++)
    across[x] = find_tap(first[0] + x, self->width, prototypes->columns);
  for (guint y = 0; y < mask->rows; y++)
    down[y] = find_tap(first[1] + y, self->height, prototypes->rows);
  const guint from[2] = {across[0].before, down[0].before};
  const guint to[2] = {across[mask->columns - 1].after, down[mask->rows - 1].after};

  g_array_set_size(self->floats, prototypes->cells + prototypes->columns + prototypes->channels);
  gfloat *logits = &g_array_index(self->floats, gfloat, 0), *line = logits + prototypes->cells;
  gfloat *coefficients = line + prototypes->columns;
  npu_field_read(npu_candidate_field(self, candidate, NPU_ROLE_COEFFICIENTS), candidate->cell,
                 coefficients);
  combine(self, coefficients, from, to, logits);

  for (guint y = 0; y < mask->rows; y++) {
    const gfloat *above = logits + (gsize)down[y].before * prototypes->columns;
    const gfloat *below = logits + (gsize)down[y].after * prototypes->columns;
    for (guint x = from[0]; x <= to[0]; x++)
      line[x] = above[x] + (below[x] - above[x]) * down[y].weight;
    for (const Tap *tap = across; tap < down; tap++)
      *cells++ = line[tap->before] + (line[tap->after] - line[tap->before]) * tap->weight > 0;
  }
  g_free(across);
  detection->mask = mask;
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
