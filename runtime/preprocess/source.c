#include "runtime/preprocess/source.h"

#include <math.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#define CACHE_LINE 64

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
  NpuTap *columns, *rows;
  NpuGather gather;
  gpointer gather_memory;
  NpuFilter across, down;
} Grid;

struct NpuSource {
  const NpuPreprocessKernels *kernels;
  NpuColor color;
  NpuScaling scaling;
  guint n_threads;

  const Format *format;
  gint n_parts, height;
  gboolean filtered;
  Grid grids[2];
  NpuYuvMatrix matrix;
  NpuMix mix;
  gfloat *sums; /* a filtered row for each thread */
  gsize sums_length;
};

NpuSource *npu_source_new(const NpuPreprocessKernels *kernels, NpuColor color, NpuScaling scaling,
                          gint width, gint height, guint n_threads) {
  NpuSource *self = g_new(NpuSource, 1);
  *self = (NpuSource){kernels, color, scaling, n_threads};
  for (gsize i = 0; i < G_N_ELEMENTS(self->grids); i++) {
    self->grids[i].columns = g_new(NpuTap, width);
    self->grids[i].rows = g_new(NpuTap, height);
    self->grids[i].gather_memory = g_malloc(npu_gather_size(width) + CACHE_LINE);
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
    npu_filter_clear(&self->grids[i].across);
    npu_filter_clear(&self->grids[i].down);
  }
  g_free(self->sums);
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

static void plan_color(NpuSource *self, const NpuImageFormat *format) {
  const gboolean full = format->full_range || self->format->model == MODEL_RGB;
  const gdouble luma = full ? 1 : 255 / 219.0, chroma = full ? 2 : 2 * 255 / 224.0;
  /* Samples are centred on level 128, and the extra half rounds to the nearest level. */
  const gint16 offset = (gint16)lrint(((full ? 128 : 128 - 16) * luma + 0.5) * NPU_OFFSET_ONE);

  if (self->format->model == MODEL_RGB && self->color == NPU_COLOR_GRAY)
    self->mix = (NpuMix){3, {to_gain(0.299), to_gain(0.587), to_gain(0.114)}, offset};
  else
    self->mix = (NpuMix){1, {to_gain(luma)}, offset};
  if (self->format->model == MODEL_YUV) {
    const gdouble kr = format->kr, kb = format->kb, kg = 1 - kr - kb;
    self->matrix = (NpuYuvMatrix){
        .y = to_gain(luma),
        .rv = to_gain(chroma * (1 - kr)),
        .gu = to_gain(-chroma * (1 - kb) * kb / kg),
        .gv = to_gain(-chroma * (1 - kr) * kr / kg),
        .bu = to_gain(chroma * (1 - kb)),
        .offset = offset,
    };
  }
}

static void plan_grid(NpuSource *self, gint part, gint width, const NpuAxis *x, const NpuAxis *y) {
  Grid *grid = &self->grids[part];
  grid->row_bytes = count_row_bytes(self->format, part, width);
  if (self->filtered) {
    npu_axis_plan_filter(x, self->scaling, &grid->across);
    npu_axis_plan_filter(y, self->scaling, &grid->down);
    if ((gsize)grid->row_bytes > self->sums_length) {
      self->sums_length = grid->row_bytes;
      self->sums = g_renew(gfloat, self->sums, self->sums_length * self->n_threads);
    }
    return;
  }
  npu_axis_plan_taps(x, self->scaling, NPU_TAP_ONE, grid->columns);
  npu_axis_plan_taps(y, self->scaling, NPU_ROW_WEIGHT_ONE, grid->rows);
  guint8 *memory = grid->gather_memory;
  npu_gather_plan(&grid->gather, memory + -(guintptr)memory % CACHE_LINE,
                  &self->format->parts[part].packing, grid->columns, x->count, grid->row_bytes);
}

void npu_source_plan(NpuSource *self, const NpuImageFormat *format, const NpuGeometry *geometry) {
  NpuAxis x = geometry->x, y = geometry->y;
  self->format = &formats[format->format];
  self->n_parts = self->color == NPU_COLOR_GRAY ? 1 : self->format->n_parts;
  self->height = y.count;
  /* As in OpenCV, area scaling averages only when neither axis grows. */
  self->filtered =
      self->scaling == NPU_SCALING_BICUBIC ||
      (self->scaling == NPU_SCALING_AREA && x.length >= x.scaled && y.length >= y.scaled);
  plan_color(self, format);
  plan_grid(self, 0, format->width, &x, &y);
  if (self->n_parts > 1) {
    x.halved = self->format->half_width;
    x.cosited = format->h_cosited;
    y.halved = self->format->half_height;
    y.cosited = format->v_cosited;
    plan_grid(self, 1, format->width, &x, &y);
  }
}

/* A run of the picture's pixels, in one part. */
typedef struct {
  const Grid *grid;
  const NpuPacking *packing;
  const guint8 *plane;
  ptrdiff_t stride;
  gint x, y, n;
} Span;

/* Scaling skips rows, which the processor's own prefetcher cannot foresee. */
static inline __attribute__((always_inline)) void prefetch_row(const Span *span, gint y) {
  const NpuTap *columns = span->grid->columns + span->x, row = span->grid->rows[y];
  const guint8 *top = span->plane + row.index * span->stride;
  const gint end = (columns[span->n - 1].index + 1) * span->packing->step;
  for (gint at = columns[0].index * span->packing->step; at < end; at += CACHE_LINE) {
    __builtin_prefetch(top + at);
    if (row.weight)
      __builtin_prefetch(top + span->stride + at);
  }
}

static void read_taps(const NpuSource *self, const Span *span, gint16 *const samples[]) {
  const Grid *grid = span->grid;
  const NpuTap row = grid->rows[span->y];
  const guint8 *top = span->plane + row.index * span->stride;
  const guint8 *bottom = row.weight ? top + span->stride : top;
  guint8 copies[2][NPU_GATHER_WINDOW] = {0};

  if (grid->row_bytes < NPU_GATHER_WINDOW) {
    top = memcpy(copies[0], top, grid->row_bytes);
    bottom = memcpy(copies[1], bottom, grid->row_bytes);
  }
  if (span->y + 1 < self->height)
    prefetch_row(span, span->y + 1);
  self->kernels->sample(&grid->gather, span->x, span->n, top, bottom, row.weight, samples);
}

static void read_filtered(const NpuSource *self, const Span *span, gfloat *sums,
                          gint16 *const samples[]) {
  const NpuFilter *across = &span->grid->across, *down = &span->grid->down;
  const gint *firsts = across->firsts + span->x, n_taps = across->n_taps;
  const ptrdiff_t step = span->packing->step, from = firsts[0] * step;
  const gint length = (gint)((firsts[span->n - 1] + n_taps) * step - from);
  const guint8 *row = span->plane + down->firsts[span->y] * span->stride + from;

  for (gint tap = 0; tap < down->n_taps; tap++) {
    const gfloat weight = down->weights[(gsize)span->y * down->n_taps + tap];
    if (tap == 0 || weight != 0)
      self->kernels->accumulate(row + tap * span->stride, weight, tap == 0, sums + from, length);
  }
  for (gint c = 0; c < span->packing->n_components; c++) {
    const gfloat *weights = across->weights + (gsize)span->x * n_taps;
    for (gint i = 0; i < span->n; i++, weights += n_taps) {
      const gfloat *column = sums + firsts[i] * step + span->packing->offsets[c];
      gfloat level = 0;
      for (gint tap = 0; tap < n_taps; tap++)
        level += column[tap * step] * weights[tap];
      const gint fixed = (gint)(level * 256 + 0.5f);
      samples[c][i] = (gint16)(CLAMP(fixed, 0, 255 * 256) - 128 * 256);
    }
  }
}

static void to_levels(const NpuSource *self, gint16 *const samples[3], guint8 *const levels[3],
                      gint n) {
  const gint red = self->color == NPU_COLOR_BGR ? 2 : 0;
  guint8 *const rgb[3] = {levels[red], levels[1], levels[2 - red]};
  if (self->color == NPU_COLOR_GRAY) {
    self->kernels->mix(&self->mix, samples, levels[0], n);
  } else if (self->format->model == MODEL_YUV) {
    self->kernels->yuv_to_rgb(&self->matrix, samples, rgb, n);
  } else {
    for (gint c = 0; c < 3; c++)
      self->kernels->mix(&self->mix, samples + (self->format->model == MODEL_RGB ? c : 0), rgb[c],
                         n);
  }
}

void npu_source_read(const NpuSource *self, guint thread, const NpuImage *image, gint x, gint y,
                     gint n, guint8 *const levels[3]) {
  alignas(CACHE_LINE) gint16 rows[3][NPU_CHUNK];
  gint16 *const samples[3] = {rows[0], rows[1], rows[2]};
  for (gint i = 0; i < self->n_parts; i++) {
    const Part *part = &self->format->parts[i];
    const Span span = {&self->grids[i > 0],
                       &part->packing,
                       image->planes[part->plane],
                       image->strides[part->plane],
                       x,
                       y,
                       n};
    if (self->filtered)
      read_filtered(self, &span, self->sums + thread * self->sums_length, samples + i);
    else
      read_taps(self, &span, samples + i);
  }
  to_levels(self, samples, levels, n);
}
