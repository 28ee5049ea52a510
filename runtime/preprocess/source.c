#include "runtime/preprocess/source.h"

#include <string.h>

#include "runtime/preprocess/pixels.h"

/* How luma, or chroma, is resampled: by taps, or by filters. */
typedef struct {
  gint row_bytes;
  gint first_byte, n_bytes, step_bytes; /* that the picture covers, and that a step does */
  NpuTap *columns, *rows;
  NpuGather gather;
  gpointer gather_memory;
  NpuFilter across, down;
  NpuRoom across_room, down_room;
  gint first_pixel, n_pixels; /* that the filter across reads */
} Grid;

/* One for a row of packed pixels, and one for each byte of a pixel. */
#define SUM_LINES 5
#define LINES_AHEAD 4

/* What a thread needs for its row. */
typedef struct {
  guint8 narrow[3][2][NPU_GATHER_WINDOW]; /* copies of rows that are shorter than a window */
  gint16 *samples[3];
  NpuRoom sums; /* SUM_LINES lines */
  /* The lines of the last even and odd row that each part has read, and which rows those are. */
  gint16 *lines[2][3];
  gint line_rows[2][3];
  gpointer memory; /* of the samples and the lines */
} Scratch;

struct NpuSource {
  const NpuPreprocessKernels *kernels;
  NpuColor color;
  NpuScaling scaling;
  guint n_threads;
  Scratch *scratch;
  gsize sums_length; /* of a line */

  NpuPixels format;
  NpuParts kind;
  gint width, height; /* of the picture */
  gboolean filtered;
  gint n_prefetched; /* of the first parts */
  Grid grids[2];
};

static gpointer align_to_line(guint8 *memory) {
  return memory + -(guintptr)memory % NPU_CACHE_LINE;
}

NpuSource *npu_source_new(const NpuPreprocessKernels *kernels, NpuColor color, NpuScaling scaling,
                          gint width, gint height, guint n_threads) {
  NpuSource *self = g_new(NpuSource, 1);
  *self = (NpuSource){kernels, color, scaling, n_threads, g_new0(Scratch, n_threads)};
  for (Scratch *scratch = self->scratch; scratch < self->scratch + n_threads; scratch++) {
    const gsize length = (gsize)(width / NPU_PIXEL_STEP + 1) * NPU_PIXEL_STEP;
    scratch->memory = g_malloc0(9 * length * sizeof(gint16) + NPU_CACHE_LINE);
    gint16 *next = align_to_line(scratch->memory);
    for (gint c = 0; c < 3; c++, next += 3 * length) {
      scratch->samples[c] = next;
      scratch->lines[0][c] = next + length;
      scratch->lines[1][c] = next + 2 * length;
    }
  }
  for (gsize i = 0; i < G_N_ELEMENTS(self->grids); i++) {
    self->grids[i].columns = g_new(NpuTap, width);
    self->grids[i].rows = g_new(NpuTap, height);
    self->grids[i].gather_memory = g_malloc(npu_gather_size(width) + NPU_CACHE_LINE);
  }
  return self;
}

void npu_source_free(NpuSource *self) {
  if (!self)
    return;
  for (gsize i = 0; i < G_N_ELEMENTS(self->grids); i++) {
    g_free(self->grids[i].columns);
    g_free(self->grids[i].rows);
    g_free(self->grids[i].gather_memory);
    g_free(self->grids[i].across_room.data);
    g_free(self->grids[i].down_room.data);
  }
  for (guint i = 0; i < self->n_threads; i++) {
    g_free(self->scratch[i].memory);
    g_free(self->scratch[i].sums.data);
  }
  g_free(self->scratch);
  g_free(self);
}

static void plan_filters(NpuSource *self, Grid *grid, const NpuAxis *x, const NpuAxis *y) {
  gint first = G_MAXINT, end = 0;
  grid->across = npu_axis_plan_filter(x, self->scaling, &grid->across_room);
  grid->down = npu_axis_plan_filter(y, self->scaling, &grid->down_room);
  for (gint i = 0; i < x->count; i++) {
    first = MIN(first, grid->across.firsts[i]);
    end = MAX(end, grid->across.firsts[i] + grid->across.counts[i]);
  }
  grid->first_pixel = first;
  grid->n_pixels = end - first;
  for (gint i = 0; i < x->count; i++)
    grid->across.firsts[i] -= first;

  const gsize length = (gsize)(grid->row_bytes + grid->across.pitch) / 32 * 32 + 32;
  self->sums_length = MAX(self->sums_length, length);
  for (guint i = 0; i < self->n_threads; i++)
    npu_room_reserve(&self->scratch[i].sums,
                     SUM_LINES * self->sums_length * sizeof(gint16) + NPU_CACHE_LINE);
}

/* An average over two pixels needs no more than two taps. */
static gboolean is_halved(const NpuAxis *axis) {
  return axis->span == 2 * axis->scaled && axis->from == (gint)axis->from;
}

static gboolean needs_filters(NpuScaling scaling, const NpuAxis *x, const NpuAxis *y) {
  switch (scaling) {
  case NPU_SCALING_BICUBIC:
  case NPU_SCALING_ANTIALIASED_BICUBIC:
    return TRUE;
  case NPU_SCALING_ANTIALIASED_BILINEAR:
    return x->span > x->scaled || y->span > y->scaled;
  case NPU_SCALING_AREA: /* as in OpenCV, it averages only when neither axis grows */
    return x->span >= x->scaled && y->span >= y->scaled && !(is_halved(x) && is_halved(y));
  default:
    return FALSE;
  }
}

static void plan_grid(NpuSource *self, gint part, gint width, const NpuAxis *x, const NpuAxis *y) {
  Grid *grid = &self->grids[part];
  grid->row_bytes = npu_pixels_count_row_bytes(&self->format, part, width);
  if (self->filtered) {
    plan_filters(self, grid, x, y);
    return;
  }
  npu_axis_plan_taps(x, self->scaling, NPU_TAP_ONE, grid->columns);
  npu_axis_plan_taps(y, self->scaling, NPU_ROW_WEIGHT_ONE, grid->rows);
  npu_gather_plan(&grid->gather, align_to_line(grid->gather_memory),
                  &self->format.parts[part].packing, grid->columns, x->count, grid->row_bytes);

  const gint step = self->format.parts[part].packing.step;
  const gint n_steps = (x->count + NPU_PIXEL_STEP - 1) / NPU_PIXEL_STEP;
  const gint end = MIN((grid->columns[x->count - 1].index + 2) * step, grid->row_bytes);
  grid->first_byte = grid->columns[0].index * step;
  grid->n_bytes = end - grid->first_byte;
  grid->step_bytes = (grid->n_bytes + n_steps - 1) / n_steps;
}

/* How rows with two taps are read. */
static void plan_reading(NpuSource *self, const NpuAxis *y) {
  const gint n_parts = self->format.n_parts;
  const gint ratio = self->kernels->has_regular_rows && n_parts > 1
                         ? npu_gather_find_ratio(&self->grids[0].gather, &self->grids[1].gather)
                         : 0;
  if (ratio > 0 && y->span == ratio * y->scaled) {
    self->n_prefetched = ratio == 3; /* only its luma skips rows */
    return;
  }
  /* Packed chroma shares luma's rows. */
  self->n_prefetched = n_parts > 1 && self->format.parts[1].plane == 0 ? 1 : n_parts;
  if (self->kind == NPU_PARTS_1 || self->scaling == NPU_SCALING_NEAREST)
    return;
  /* Lines pay where the picture has more rows than the plane. */
  if (y->span < y->scaled)
    self->kind = NPU_PARTS_LINES;
  else if (self->format.half_height && y->span < 1.6 * y->scaled)
    self->kind = NPU_PARTS_1_LINES;
}

void npu_source_plan(NpuSource *self, const NpuImageFormat *format, const NpuGeometry *geometry) {
  static const NpuParts kinds[] = {NPU_PARTS_1, NPU_PARTS_1_2, NPU_PARTS_1_1_1};
  NpuAxis x = geometry->x, y = geometry->y;
  self->format = npu_pixels_plan(format, self->color);
  self->width = x.count;
  self->height = y.count;
  self->filtered = needs_filters(self->scaling, &x, &y);
  self->kind = self->filtered                        ? NPU_PARTS_NONE
               : self->format.model == NPU_MODEL_RGB ? NPU_PARTS_3
                                                     : kinds[self->format.n_parts - 1];
  plan_grid(self, 0, format->width, &x, &y);
  if (self->format.n_parts > 1) {
    x.halved = self->format.half_width;
    x.cosited = format->h_cosited;
    y.halved = self->format.half_height;
    y.cosited = format->v_cosited;
    plan_grid(self, 1, format->width, &x, &y);
  }
  if (!self->filtered)
    plan_reading(self, &y);
}

/* What the picture's row @y reads, and the row before it does not. */
static NpuPrefetch look_ahead(const NpuSource *self, const NpuImage *image, gint index, gint y) {
  const NpuPixelPart *part = &self->format.parts[index];
  const Grid *grid = &self->grids[index > 0];
  const NpuTap before = grid->rows[y - 1], tap = grid->rows[y];
  const gint first = MAX(tap.index, before.index + (before.weight ? 2 : 1));
  const gint n_rows = tap.index + (tap.weight ? 2 : 1) - first;
  const ptrdiff_t stride = image->strides[part->plane];
  if (n_rows <= 0)
    return (NpuPrefetch){0};
  return (NpuPrefetch){(guintptr)(image->planes[part->plane] + first * stride + grid->first_byte),
                       (gsize)n_rows * grid->step_bytes, grid->n_bytes,
                       n_rows > 1 ? stride - grid->n_bytes : 0};
}

/* A row that is shorter than a window is read from the copy at @narrow. */
static inline const guint8 *find_row(const NpuSource *self, const NpuImage *image, gint index,
                                     gint y, guint8 *narrow) {
  const gint plane = self->format.parts[index].plane, size = self->grids[index > 0].row_bytes;
  const guint8 *row = image->planes[plane] + y * image->strides[plane];
  return size < NPU_GATHER_WINDOW ? memcpy(narrow, row, size) : row;
}

static void find_part(const NpuSource *self, Scratch *scratch, const NpuImage *image, gint index,
                      gint y, NpuRowPart *part) {
  const Grid *grid = &self->grids[index > 0];
  const NpuTap row = grid->rows[y];

  part->gather = &grid->gather;
  part->top = find_row(self, image, index, row.index, scratch->narrow[index][0]);
  part->bottom = row.weight ? find_row(self, image, index, row.index + 1, scratch->narrow[index][1])
                            : part->top;
  part->weight = row.weight;
  if (index < self->n_prefetched && y + 1 < self->height)
    part->ahead = look_ahead(self, image, index, y + 1);
  else
    part->ahead = (NpuPrefetch){0};
}

/* Lines are made of every row in turn, but a crop's rows are too short for the processor to
 * foresee.
 */
static void make_line(const NpuSource *self, Scratch *scratch, const NpuImage *image, gint index,
                      gint y) {
  const Grid *grid = &self->grids[index > 0];
  const guint8 *row = find_row(self, image, index, y, scratch->narrow[index][0]);
  const guintptr later = (guintptr)row + grid->first_byte +
                         LINES_AHEAD * image->strides[self->format.parts[index].plane];

  for (gint at = 0; at < grid->n_bytes + NPU_CACHE_LINE - 1; at += NPU_CACHE_LINE)
    __builtin_prefetch((const void *)(later + at));
  self->kernels->make_lines(&grid->gather, row, self->width, &scratch->lines[y & 1][index]);
  scratch->line_rows[y & 1][index] = y;
}

/* Gives a part as its lines, making those that the thread does not have. */
static void find_lines(const NpuSource *self, Scratch *scratch, const NpuImage *image, gint index,
                       gint y, NpuRow *row) {
  const NpuTap tap = self->grids[index > 0].rows[y];
  const gint end = index + self->format.parts[index].packing.n_components;
  for (gint at = tap.index; at <= tap.index + (tap.weight != 0); at++) {
    if (scratch->line_rows[at & 1][index] != at)
      make_line(self, scratch, image, index, at);
  }
  for (gint c = index; c < end; c++) {
    row->samples[c] = scratch->lines[tap.index & 1][c];
    row->below[c] = scratch->lines[~tap.index & 1][c];
    row->parts[c].weight = tap.weight;
  }
}

void npu_source_begin_frame(NpuSource *self) {
  for (guint i = 0; i < self->n_threads; i++)
    memset(self->scratch[i].line_rows, -1, sizeof self->scratch[i].line_rows);
}

/* Makes the samples of luma or RGB, or with @first at 1, of both chroma components. */
static void filter_parts(const NpuSource *self, Scratch *scratch, const NpuImage *image, gint first,
                         gint y) {
  const NpuFilterKernels *kernels = &self->kernels->filter;
  const Grid *grid = &self->grids[first];
  const gsize length = self->sums_length;
  gint16 *sums = align_to_line(scratch->sums.data);
  const gint16 *lines[3];
  gint n_lines = 0;

  for (gint i = first; i < (first ? self->format.n_parts : 1); i++, sums += length) {
    const NpuPixelPart *part = &self->format.parts[i];
    const gint step = part->packing.step;
    kernels->down(&grid->down, y, image->planes[part->plane] + (ptrdiff_t)grid->first_pixel * step,
                  image->strides[part->plane], grid->n_pixels * step, sums);
    if (step > 1)
      kernels->split(sums, step, grid->n_pixels, sums + length, length);
    for (gint c = 0; c < part->packing.n_components; c++)
      lines[n_lines++] = step > 1 ? sums + (1 + part->packing.offsets[c]) * length : sums;
  }
  kernels->across(&grid->across, lines, n_lines, self->width, scratch->samples + first);
}

gint16 *const *npu_source_get_samples(const NpuSource *self, guint thread) {
  return self->scratch[thread].samples;
}

void npu_source_get_row(const NpuSource *self, guint thread, const NpuImage *image, gint y,
                        NpuRow *row) {
  Scratch *scratch = &self->scratch[thread];
  row->kind = self->kind;
  row->matrix = &self->format.matrix;
  row->n = self->width;
  for (gint c = 0; c < 3; c++)
    row->samples[c] = scratch->samples[c];
  if (self->filtered) {
    for (gint first = 0; first < MIN(self->format.n_parts, 2); first++)
      filter_parts(self, scratch, image, first, y);
    return;
  }
  for (gint i = 0; i < self->format.n_parts; i++) {
    if (self->kind == NPU_PARTS_LINES || (self->kind == NPU_PARTS_1_LINES && i > 0))
      find_lines(self, scratch, image, i, y, row);
    else
      find_part(self, scratch, image, i, y, &row->parts[i]);
  }
}
