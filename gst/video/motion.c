#include "gst/video/motion.h"

#include <stdlib.h>
#include <string.h>

/* A cell has changed if its mean has moved by more levels than this. */
#define LEAST_CHANGE 12

/* Cells are squares, as small as these allow. Two rows of each are read, which is enough to average
 * a sensor's noise away. */
#define LEAST_SIDE 8
#define MAX_SIDE 32
#define MAX_COLUMNS 160

#define EVEN_BYTES G_GUINT64_CONSTANT(0x00ff00ff00ff00ff)

/* Where the brightness is in the first plane. For RGB it is the mean of the three. */
typedef struct {
  gint pixel_size, n_samples;
  guint64 mask; /* of eight bytes, the first lowest */
} Brightness;

static Brightness find_brightness(NpuPixelFormat format) {
  switch (format) {
  case NPU_PIXEL_YUY2:
    return (Brightness){2, 1, EVEN_BYTES};
  case NPU_PIXEL_UYVY:
    return (Brightness){2, 1, ~EVEN_BYTES};
  case NPU_PIXEL_RGB:
  case NPU_PIXEL_BGR:
    return (Brightness){3, 3, G_MAXUINT64};
  case NPU_PIXEL_RGBX:
  case NPU_PIXEL_BGRX:
    return (Brightness){4, 3, G_GUINT64_CONSTANT(0x00ffffff00ffffff)};
  case NPU_PIXEL_XRGB:
  case NPU_PIXEL_XBGR:
    return (Brightness){4, 3, G_GUINT64_CONSTANT(0xffffff00ffffff00)};
  default:
    return (Brightness){1, 1, G_MAXUINT64};
  }
}

/* Eight bytes, added in pairs to four sums of 16 bits. */
static inline guint64 add_pairs(const guint8 *bytes, guint64 mask) {
  guint64 word;

  memcpy(&word, bytes, sizeof word);
  word = GUINT64_FROM_LE(word) & mask;
  return (word & EVEN_BYTES) + (word >> 8 & EVEN_BYTES);
}

static void sum_cells(const guint8 *upper, const guint8 *lower, gint cell_size, guint64 mask,
                      guint16 *cells, gint count) {
  for (gint i = 0; i < count; i++, upper += cell_size, lower += cell_size) {
    guint64 sums = 0;

    for (gint at = 0; at < cell_size; at += 8)
      sums += add_pairs(upper + at, mask) + add_pairs(lower + at, mask);
    cells[i] = (guint16)(sums * G_GUINT64_CONSTANT(0x0001000100010001) >> 48);
  }
}

void npu_motion_clear(NpuMotion *self) {
  g_free(self->cells);
  g_free(self->reference);
  *self = (NpuMotion){0};
}

gdouble npu_motion_measure(NpuMotion *self, const NpuImage *image, NpuRect area) {
  Brightness brightness = find_brightness(image->format.format);
  gint side = LEAST_SIDE;

  while (side < MAX_SIDE && area.width / side > MAX_COLUMNS)
    side *= 2;

  gint columns = area.width / side, rows = area.height / side;
  gsize count = (gsize)columns * rows, n_changed = 0;
  if (columns != self->columns || rows != self->rows) {
    npu_motion_clear(self);
    *self = (NpuMotion){g_new(guint16, count), g_new(guint16, count), columns, rows};
  }
  if (count == 0)
    return 1;

  gssize stride = image->strides[0];
  const guint8 *corner =
      image->planes[0] + area.y * stride + (gssize)area.x * brightness.pixel_size;
  for (gint row = 0; row < rows; row++) {
    const guint8 *upper = corner + (row * side + side / 4) * stride;

    sum_cells(upper, upper + side / 2 * stride, side * brightness.pixel_size, brightness.mask,
              self->cells + (gsize)row * columns, columns);
  }
  if (!self->has_reference)
    return 1;

  gint least = LEAST_CHANGE * 2 * side * brightness.n_samples;
  for (gsize i = 0; i < count; i++)
    n_changed += abs(self->cells[i] - self->reference[i]) > least;
  return (gdouble)n_changed / (gdouble)count;
}

void npu_motion_keep(NpuMotion *self) {
  guint16 *old = self->reference;

  self->reference = self->cells;
  self->cells = old;
  self->has_reference = TRUE;
}
