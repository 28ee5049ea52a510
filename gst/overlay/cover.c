#include "gst/overlay/cover.h"

#include <math.h>

#define BLOCKS 8        /* along the longer side, at most */
#define MIN_BLOCK 12    /* pixels on a side */
#define SAMPLES 16      /* along a block's side, at most */
#define ROWS_IN_BLOCK 4 /* that a blur computes; those between are mixed */
#define MASK_MARGIN 4   /* pixels, and at least a cell */

/* The cells to cover, as a byte for each. */
typedef struct {
  const NpuMask *mask;
  guint8 *cells;
} Shape;

/* A plane's part of the work. Here a paired plane's pixel is the pair. */
typedef struct {
  NpuPlane plane;
  NpuRect area;
  gint columns, rows;
  guint8 means[BLOCKS][BLOCKS][NPU_PAINT_MAX_SIZE];
} Patch;

NpuRect npu_box_enclose(const NpuBox *box, gint margin) {
  gint left = npu_to_pixel(floorf(box->x)) - margin, top = npu_to_pixel(floorf(box->y)) - margin;

  return (NpuRect){left, top, npu_to_pixel(ceilf(box->x + box->width)) + margin - left,
                   npu_to_pixel(ceilf(box->y + box->height)) + margin - top};
}

static void measure_block(Patch *self, gint column, gint row) {
  const NpuRect area = self->area;
  gint left = column * area.width / self->columns, top = row * area.height / self->rows;
  gint right = MAX((column + 1) * area.width / self->columns, left + 1);
  gint bottom = MAX((row + 1) * area.height / self->rows, top + 1);
  guint sums[NPU_PAINT_MAX_SIZE] = {0}, count = 0;

  for (gint y = top; y < bottom; y += (bottom - top + SAMPLES - 1) / SAMPLES) {
    for (gint x = left; x < right; x += (right - left + SAMPLES - 1) / SAMPLES, count++)
      for (gint i = 0; i < self->plane.size; i++)
        sums[i] += npu_plane_at(&self->plane, area.x + x, area.y + y)[i];
  }
  for (gint i = 0; i < self->plane.size; i++)
    self->means[row][column][i] = (guint8)((sums[i] + count / 2) / MAX(count, 1));
}

/* The three blocks around a pixel, and their weights in a quadratic B-spline. Without @smooth, the
 * pixel's own block has all the weight. */
typedef struct {
  gint blocks[3];
  gfloat weights[3];
} Taps;

static Taps find_taps(gint pixel, gint length, gint count, gboolean smooth) {
  gfloat place = ((gfloat)pixel + 0.5f) * (gfloat)count / (gfloat)length;
  gint block = MIN((gint)place, count - 1);
  gfloat part = MIN(place - (gfloat)block, 1);
  gfloat before = smooth ? (1 - part) * (1 - part) / 2 : 0, after = smooth ? part * part / 2 : 0;

  return (Taps){{MAX(block - 1, 0), block, MIN(block + 1, count - 1)},
                {before, 1 - before - after, after}};
}

static void compute_row(const Patch *self, const Taps *across, Taps down, guint8 *bytes) {
  gfloat blocks[BLOCKS][NPU_PAINT_MAX_SIZE] = {{0}};

  for (gint column = 0; column < self->columns; column++)
    for (gint i = 0; i < self->plane.size; i++)
      for (gint k = 0; k < 3; k++)
        blocks[column][i] += down.weights[k] * (gfloat)self->means[down.blocks[k]][column][i];
  for (const Taps *taps = across; taps < across + self->area.width; taps++)
    for (gint i = 0; i < self->plane.size; i++)
      *bytes++ = (guint8)(taps->weights[0] * blocks[taps->blocks[0]][i] +
                          taps->weights[1] * blocks[taps->blocks[1]][i] +
                          taps->weights[2] * blocks[taps->blocks[2]][i] + 0.5f);
}

/* Finds the next run of covered pixels in row @y, from the cell @column on. Without a shape, that
 * is the whole row, once. */
static gboolean next_span(const Patch *self, const Shape *shape, gint y, guint *column, gint *start,
                          gint *end) {
  *start = 0;
  *end = self->area.width;
  if (!shape)
    return (*column)++ == 0;

  const NpuMask *mask = shape->mask;
  gfloat centre = ((gfloat)(self->area.y + y) + 0.5f) * (gfloat)(1 << self->plane.shift_y);
  gint row = npu_to_pixel((centre - mask->box.y) / mask->box.height * (gfloat)mask->rows);
  const guint8 *cells = shape->cells + (gsize)CLAMP(row, 0, (gint)mask->rows - 1) * mask->columns;
  const guint8 *first = memchr(cells + *column, 1, mask->columns - *column);
  if (!first)
    return FALSE;

  const guint8 *past = memchr(first, 0, cells + mask->columns - first);
  gfloat unit = (gfloat)(1 << self->plane.shift_x), cell = mask->box.width / (gfloat)mask->columns;
  *column = past ? (guint)(past - cells) : mask->columns;
  if (first > cells)
    *start =
        MAX(npu_to_pixel((mask->box.x + (gfloat)(first - cells) * cell) / unit) - self->area.x, 0);
  if (past)
    *end =
        MIN(npu_to_pixel((mask->box.x + (gfloat)*column * cell) / unit) + 1 - self->area.x, *end);
  return TRUE;
}

static void paint_patch(const NpuCanvas *canvas, const Patch *self, const Shape *shape,
                        gboolean smooth) {
  const NpuRect area = self->area;
  const gsize size = self->plane.size, bytes = area.width * size;
  g_autofree Taps *across = g_new(Taps, area.width);
  g_autofree guint8 *memory = g_malloc0_n(3, bytes);
  guint8 *above = memory, *below = memory + bytes;
  const guint8 *keep = memory + 2 * bytes;
  gint step = MAX(area.height / (self->rows * ROWS_IN_BLOCK), 1), block = -1;

  for (gint x = 0; x < area.width; x++)
    across[x] = find_taps(x, area.width, self->columns, smooth);
  compute_row(self, across, find_taps(0, area.height, self->rows, smooth), below);
  for (gint y = 0; y < area.height; y++) {
    Taps down = find_taps(smooth ? y + step : y, area.height, self->rows, smooth);
    gint weight = smooth ? y % step * NPU_PAINT_WEIGHT_ONE / step : NPU_PAINT_WEIGHT_ONE;

    if (smooth ? y % step == 0 : down.blocks[1] != block) {
      memcpy(above, below, bytes);
      compute_row(self, across, down, below);
      block = down.blocks[1];
    }

    guint column = 0;
    for (gint start, end; next_span(self, shape, y, &column, &start, &end);)
      if (start < end)
        canvas->kernels->tint(npu_plane_at(&self->plane, area.x + start, area.y + y),
                              (NpuTintRow){above + start * size, keep},
                              (NpuTintRow){below + start * size, keep}, weight,
                              (end - start) * size);
  }
}

static void cover(const NpuCanvas *canvas, NpuCoverStyle style, NpuRect rect, const Shape *shape) {
  /* The blocks are sized by the whole object, even if only a part of it is in the picture. */
  gint block = MAX((MAX(rect.width, rect.height) + BLOCKS - 1) / BLOCKS, MIN_BLOCK);
  NpuInk black;

  rect = npu_rect_intersect(rect, (NpuRect){0, 0, canvas->width, canvas->height});
  npu_canvas_mix(canvas, 0, &black);
  for (guint i = 0; !npu_rect_is_empty(rect) && i < canvas->n_planes; i++) {
    Patch patch = {canvas->planes[i], .columns = 1, .rows = 1};

    if (patch.plane.paired)
      patch.plane = (NpuPlane){patch.plane.data,   patch.plane.stride,   patch.plane.width / 2,
                               patch.plane.height, 2 * patch.plane.size, .shift_x = 1};
    patch.area = npu_plane_locate(&patch.plane, rect);
    memcpy(patch.means[0][0], black.planes[i], NPU_PAINT_MAX_SIZE);
    if (style != NPU_COVER_FILL) {
      patch.columns = CLAMP((rect.width + block / 2) / block, 1, BLOCKS);
      patch.rows = CLAMP((rect.height + block / 2) / block, 1, BLOCKS);
      for (gint k = 0; k < patch.columns * patch.rows; k++)
        measure_block(&patch, k % patch.columns, k / patch.columns);
    }
    paint_patch(canvas, &patch, shape, style == NPU_COVER_BLUR);
  }
}

void npu_cover_rect(const NpuCanvas *canvas, NpuCoverStyle style, NpuRect rect) {
  cover(canvas, style, rect, NULL);
}

static gint count_margin_cells(gfloat length, guint count) {
  return CLAMP(npu_to_pixel(ceilf(MASK_MARGIN * (gfloat)count / length)), 1, (gint)count);
}

/* Sets each run of chosen cells, with its margin, in its own row and in those around. Gives the
 * rectangle of cells around all that were set. */
static NpuRect grow(const NpuMask *mask, const gboolean chosen[256], guint8 *grown) {
  const guint8 *cells = g_bytes_get_data(mask->cells, NULL);
  const gint columns = (gint)mask->columns, rows = (gint)mask->rows;
  gint across = count_margin_cells(mask->box.width, columns);
  gint down = count_margin_cells(mask->box.height, rows);
  gint left = columns, top = rows, right = 0, bottom = 0;

  for (gint y = 0; y < rows; y++, cells += columns) {
    for (gint x = 0; x < columns; x++) {
      if (!chosen[cells[x]])
        continue;

      gint start = MAX(x - across, 0);
      while (x < columns && chosen[cells[x]])
        x++;

      gint end = MIN(x + across, columns);
      for (gint row = MAX(y - down, 0); row < MIN(y + down + 1, rows); row++)
        memset(grown + (gsize)row * columns + start, 1, end - start);
      left = MIN(left, start);
      right = MAX(right, end);
      top = MIN(top, MAX(y - down, 0));
      bottom = MIN(y + down + 1, rows);
    }
  }
  return (NpuRect){left, top, right - left, bottom - top};
}

gboolean npu_cover_cells(const NpuCanvas *canvas, NpuCoverStyle style, const NpuMask *mask,
                         const gboolean chosen[256]) {
  const NpuBox *box = &mask->box;

  if (!(box->width > 0 && box->height > 0) || mask->columns == 0 || mask->rows == 0)
    return FALSE;

  g_autofree guint8 *cells = g_malloc0_n(mask->columns, mask->rows);
  NpuRect used = grow(mask, chosen, cells);
  gfloat across = box->width / (gfloat)mask->columns, down = box->height / (gfloat)mask->rows;
  NpuBox part = {box->x + (gfloat)used.x * across, box->y + (gfloat)used.y * down,
                 (gfloat)used.width * across, (gfloat)used.height * down};
  if (npu_rect_is_empty(used))
    return FALSE;
  cover(canvas, style, npu_box_enclose(&part, MASK_MARGIN / 2), &(Shape){mask, cells});
  return TRUE;
}
