#include "runtime/preprocess/source.h"

#include <math.h>
#include <string.h>

typedef enum {
  MODEL_YUV,
  MODEL_RGB,
  MODEL_GRAY
} ColorModel;

/* Components that are sampled together. */
typedef struct {
  gint plane;
  NpuPacking packing;
} Part;

/* The parts give Y, U, V or R, G, B in that order. All after the first are chroma. */
typedef struct {
  ColorModel model;
  gint n_parts;
  Part parts[3];
  gboolean half_width, half_height;
} Format;

static const Format formats[] = {
    [NPU_PIXEL_NV12] = {MODEL_YUV, 2, {{0, {1, 1}}, {1, {2, 2, {0, 1}}}}, TRUE, TRUE},
    [NPU_PIXEL_NV21] = {MODEL_YUV, 2, {{0, {1, 1}}, {1, {2, 2, {1, 0}}}}, TRUE, TRUE},
    [NPU_PIXEL_I420] = {MODEL_YUV, 3, {{0, {1, 1}}, {1, {1, 1}}, {2, {1, 1}}}, TRUE, TRUE},
    [NPU_PIXEL_Y42B] = {MODEL_YUV, 3, {{0, {1, 1}}, {1, {1, 1}}, {2, {1, 1}}}, TRUE},
    [NPU_PIXEL_Y444] = {MODEL_YUV, 3, {{0, {1, 1}}, {1, {1, 1}}, {2, {1, 1}}}},
    [NPU_PIXEL_YUY2] = {MODEL_YUV, 2, {{0, {1, 2, {0}}}, {0, {2, 4, {1, 3}}}}, TRUE},
    [NPU_PIXEL_UYVY] = {MODEL_YUV, 2, {{0, {1, 2, {1}}}, {0, {2, 4, {0, 2}}}}, TRUE},
    [NPU_PIXEL_RGB] = {MODEL_RGB, 1, {{0, {3, 3, {0, 1, 2}}}}},
    [NPU_PIXEL_BGR] = {MODEL_RGB, 1, {{0, {3, 3, {2, 1, 0}}}}},
    [NPU_PIXEL_RGBX] = {MODEL_RGB, 1, {{0, {3, 4, {0, 1, 2}}}}},
    [NPU_PIXEL_BGRX] = {MODEL_RGB, 1, {{0, {3, 4, {2, 1, 0}}}}},
    [NPU_PIXEL_XRGB] = {MODEL_RGB, 1, {{0, {3, 4, {1, 2, 3}}}}},
    [NPU_PIXEL_XBGR] = {MODEL_RGB, 1, {{0, {3, 4, {3, 2, 1}}}}},
    [NPU_PIXEL_GRAY8] = {MODEL_GRAY, 1, {{0, {1, 1}}}},
};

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

  Format format; /* cut down, and in the order that the model's colour needs */
  NpuParts kind;
  gint width, height; /* of the picture */
  gboolean filtered;
  Grid grids[2];
  NpuMatrix matrix;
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

static gint count_row_bytes(const Format *format, gint part, gint width) {
  return (part > 0 && format->half_width ? (width + 1) / 2 : width) *
         format->parts[part].packing.step;
}

gboolean npu_source_check(const NpuImage *image, GError **error) {
  const gdouble kr = image->format.kr, kb = image->format.kb;
  if ((guint)image->format.format >= G_N_ELEMENTS(formats))
    return npu_fail(error, NPU_ERROR_INVALID, "%d is not a pixel format", image->format.format);
  const Format *format = &formats[image->format.format];
  if (format->model == MODEL_YUV && !(kr > 0 && kb > 0 && kr + kb <= 0.5))
    return npu_fail(error, NPU_ERROR_INVALID,
                    "the frame's luma weights are not those of a YUV matrix\n"
                    "hint: state the colorimetry in the caps, such as bt601 or bt709");
  for (gint i = 0; i < format->n_parts; i++) {
    const gint plane = format->parts[i].plane;
    const gint row_bytes = count_row_bytes(format, i, image->format.width);
    if (!image->planes[plane])
      return npu_fail(error, NPU_ERROR_INVALID, "the frame lacks plane %d", plane);
    if (ABS(image->strides[plane]) < row_bytes)
      return npu_fail(error, NPU_ERROR_INVALID,
                      "plane %d of the frame has a stride of %td bytes, but its rows take %d",
                      plane, image->strides[plane], row_bytes);
  }
  return TRUE;
}

static gint16 to_gain(gdouble gain) {
  return (gint16)lrint(gain * NPU_GAIN_ONE);
}

static NpuMatrix plan_matrix(ColorModel model, NpuColor color, const NpuImageFormat *format) {
  const gboolean full = format->full_range || model == MODEL_RGB;
  const gdouble luma = full ? 1 : 255 / 219.0, chroma = full ? 2 : 2 * 255 / 224.0;
  /* Samples are centred on level 128, and the extra half rounds to the nearest level. */
  NpuMatrix matrix = {
      .identity = model == MODEL_RGB && color != NPU_COLOR_GRAY,
      .offset = (gint16)lrint(((full ? 128 : 128 - 16) * luma + 0.5) * NPU_OFFSET_ONE),
      .gain = to_gain(model == MODEL_RGB ? 0.299 : luma),
  };
  if (model == MODEL_RGB) {
    matrix.middle[0] = to_gain(0.587);
    matrix.middle[1] = to_gain(0.114);
  } else if (model == MODEL_YUV && color != NPU_COLOR_GRAY) {
    const gdouble first = color == NPU_COLOR_BGR ? format->kb : format->kr;
    const gdouble last = color == NPU_COLOR_BGR ? format->kr : format->kb, kg = 1 - first - last;
    matrix.first = to_gain(chroma * (1 - first));
    matrix.middle[0] = to_gain(-chroma * (1 - last) * last / kg);
    matrix.middle[1] = to_gain(-chroma * (1 - first) * first / kg);
    matrix.last = to_gain(chroma * (1 - last));
  }
  return matrix;
}

static void swap(gint *a, gint *b) {
  const gint was = *a;
  *a = *b;
  *b = was;
}

/* Gray needs no chroma, and BGR is RGB with red and blue, or U and V, exchanged. */
static Format adapt_format(Format format, NpuColor color) {
  Part *parts = format.parts;
  if (color == NPU_COLOR_GRAY)
    format.n_parts = 1;
  if (color == NPU_COLOR_BGR && format.model == MODEL_RGB)
    swap(&parts[0].packing.offsets[0], &parts[0].packing.offsets[2]);
  if (color == NPU_COLOR_BGR && format.n_parts == 2)
    swap(&parts[1].packing.offsets[0], &parts[1].packing.offsets[1]);
  if (color == NPU_COLOR_BGR && format.n_parts == 3)
    swap(&parts[1].plane, &parts[2].plane);
  return format;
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
  return axis->length == 2 * axis->scaled;
}

static gboolean needs_filters(NpuScaling scaling, const NpuAxis *x, const NpuAxis *y) {
  switch (scaling) {
  case NPU_SCALING_BICUBIC:
  case NPU_SCALING_ANTIALIASED_BICUBIC:
    return TRUE;
  case NPU_SCALING_ANTIALIASED_BILINEAR:
    return x->length > x->scaled || y->length > y->scaled;
  case NPU_SCALING_AREA: /* as in OpenCV, it averages only when neither axis grows */
    return x->length >= x->scaled && y->length >= y->scaled && !(is_halved(x) && is_halved(y));
  default:
    return FALSE;
  }
}

static void plan_grid(NpuSource *self, gint part, gint width, const NpuAxis *x, const NpuAxis *y) {
  Grid *grid = &self->grids[part];
  grid->row_bytes = count_row_bytes(&self->format, part, width);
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

void npu_source_plan(NpuSource *self, const NpuImageFormat *format, const NpuGeometry *geometry) {
  static const NpuParts kinds[] = {NPU_PARTS_1, NPU_PARTS_1_2, NPU_PARTS_1_1_1};
  NpuAxis x = geometry->x, y = geometry->y;
  self->format = adapt_format(formats[format->format], self->color);
  self->matrix = plan_matrix(self->format.model, self->color, format);
  self->width = x.count;
  self->height = y.count;
  self->filtered = needs_filters(self->scaling, &x, &y);
  self->kind = self->filtered                    ? NPU_PARTS_NONE
               : self->format.model == MODEL_RGB ? NPU_PARTS_3
                                                 : kinds[self->format.n_parts - 1];
  /* Lines pay where the picture has more rows than the plane. */
  if (!self->filtered && self->kind != NPU_PARTS_1 && self->scaling != NPU_SCALING_NEAREST) {
    if (y.length < y.scaled)
      self->kind = NPU_PARTS_LINES;
    else if (self->format.half_height && y.length < 1.6 * y.scaled)
      self->kind = NPU_PARTS_1_LINES;
  }
  plan_grid(self, 0, format->width, &x, &y);
  if (self->format.n_parts > 1) {
    x.halved = self->format.half_width;
    x.cosited = format->h_cosited;
    y.halved = self->format.half_height;
    y.cosited = format->v_cosited;
    plan_grid(self, 1, format->width, &x, &y);
  }
}

/* What the picture's row @y reads, and the row before it does not. */
static NpuPrefetch look_ahead(const NpuSource *self, const NpuImage *image, gint index, gint y) {
  const Part *part = &self->format.parts[index];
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

static void find_part(const NpuSource *self, Scratch *scratch, const NpuImage *image, gint index,
                      gint y, NpuRowPart *part) {
  const gint plane = self->format.parts[index].plane;
  const ptrdiff_t stride = image->strides[plane];
  const Grid *grid = &self->grids[index > 0];
  const NpuTap row = grid->rows[y];
  const guint8 *top = image->planes[plane] + row.index * stride;

  *part = (NpuRowPart){&grid->gather, top, row.weight ? top + stride : top, row.weight};
  if (grid->row_bytes < NPU_GATHER_WINDOW) {
    part->top = memcpy(scratch->narrow[index][0], part->top, grid->row_bytes);
    part->bottom = memcpy(scratch->narrow[index][1], part->bottom, grid->row_bytes);
  }
  /* Packed chroma shares luma's rows. */
  if ((index == 0 || plane > 0) && y + 1 < self->height)
    part->ahead = look_ahead(self, image, index, y + 1);
}

/* Turns a part into its lines, making those that the thread does not have. */
static void find_lines(const NpuSource *self, Scratch *scratch, gint index, gint y, NpuRow *row) {
  NpuRowPart part = row->parts[index];
  const gint first = self->grids[index > 0].rows[y].index;
  for (gint at = first; at <= first + (part.weight != 0); at++, part.top = part.bottom) {
    if (scratch->line_rows[at % 2][index] != at)
      self->kernels->make_lines(&part, self->width, &scratch->lines[at % 2][index]);
    scratch->line_rows[at % 2][index] = at;
  }
  for (gint c = index; c < index + self->format.parts[index].packing.n_components; c++) {
    row->samples[c] = scratch->lines[first % 2][c];
    row->below[c] = scratch->lines[(first + 1) % 2][c];
    row->parts[c].weight = part.weight;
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
    const Part *part = &self->format.parts[i];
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

void npu_source_get_row(const NpuSource *self, guint thread, const NpuImage *image, gint y,
                        NpuRow *row) {
  Scratch *scratch = &self->scratch[thread];
  row->kind = self->kind;
  row->matrix = &self->matrix;
  row->n = self->width;
  for (gint c = 0; c < 3; c++)
    row->samples[c] = scratch->samples[c];
  if (self->filtered) {
    for (gint first = 0; first < MIN(self->format.n_parts, 2); first++)
      filter_parts(self, scratch, image, first, y);
    return;
  }
  for (gint i = 0; i < self->format.n_parts; i++) {
    find_part(self, scratch, image, i, y, &row->parts[i]);
    if (self->kind == NPU_PARTS_LINES || (self->kind == NPU_PARTS_1_LINES && i > 0))
      find_lines(self, scratch, i, y, row);
  }
}
