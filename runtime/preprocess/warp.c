#include "runtime/preprocess/warp.h"

#include <math.h>
#include <string.h>

static gint32 to_fixed(gdouble position) {
  return (gint32)lrint(CLAMP(position * NPU_WARP_ONE, -G_MAXINT32, G_MAXINT32));
}

/* Gives the first of a plane's pixels that cover @length of the frame's from @start, and how many.
 */
static gint plan_axis(NpuWarp *self, gint part, gint axis, gint start, gboolean halved,
                      gboolean cosited, gboolean nearest, gint *count) {
  const gint shift = part > 0 && halved, first = start >> shift;
  const gdouble unit = shift ? 0.5 : 1, siting = shift && !cosited ? -0.25 : 0;
  *count = ((start + self->sizes[axis] - 1) >> shift) - first + 1;
  self->units[part > 0][axis] = unit;
  self->origins[part > 0][axis] = (nearest ? start * unit : (start - 0.5) * unit + siting) - first;
  self->lines[part].step[axis] = to_fixed(self->affine[(gsize)3 * axis] * unit);
  return first;
}

gboolean npu_warp_plan(NpuWarp *self, const NpuPreprocessKernels *kernels, const NpuImage *image,
                       NpuColor color, gboolean nearest, NpuRect bounds, const gdouble affine[6],
                       gint width, GError **error) {
  const NpuImageFormat *format = &image->format;
  *self = (NpuWarp){kernels, npu_pixels_plan(format, color), .width = width,
                    .sizes = {bounds.width, bounds.height}};
  memcpy(self->affine, affine, sizeof self->affine);
  self->affine[2] -= bounds.x;
  self->affine[5] -= bounds.y;
  for (gint i = 0; i < self->pixels.n_parts; i++) {
    const NpuPixelPart *part = &self->pixels.parts[i];
    const ptrdiff_t stride = image->strides[part->plane];
    NpuWarpLine *line = &self->lines[i];
    const ptrdiff_t x = plan_axis(self, i, 0, bounds.x, self->pixels.half_width, format->h_cosited,
                                  nearest, &line->width);
    const ptrdiff_t y = plan_axis(self, i, 1, bounds.y, self->pixels.half_height, format->v_cosited,
                                  nearest, &line->height);
    if (ABS(stride) > G_MAXINT32 / line->height)
      return npu_fail(error, NPU_ERROR_LIMIT,
                      "a turned box cannot be cut from a frame whose planes pass 2 GiB");
    line->pixels = image->planes[part->plane] + y * stride + x * part->packing.step;
    line->stride = (gint32)stride;
    line->packing = part->packing;
    line->mask = nearest ? -NPU_WARP_ONE : -1;
  }
  return TRUE;
}

static gdouble find_centre(const NpuWarp *self, gint axis, gint x, gint y) {
  const gdouble *along = self->affine + (gsize)3 * axis;
  return along[0] * (x + 0.5) + along[1] * (y + 0.5) + along[2];
}

void npu_warp_find_span(const NpuWarp *self, gint y, gint *first, gint *end) {
  gdouble low = 0, high = self->width;
  for (gint axis = 0; axis < 2; axis++) {
    const gdouble start = find_centre(self, axis, 0, y), step = self->affine[(gsize)3 * axis];
    const gdouble last = start + step * (self->width - 1), size = self->sizes[axis];
    if (MAX(start, last) < 0 || MIN(start, last) >= size) {
      high = 0;
    } else if (MIN(start, last) < 0 || MAX(start, last) >= size) {
      const gdouble a = ceil(-start / step), b = ceil((size - start) / step);
      low = MAX(low, MIN(a, b));
      high = MIN(high, MAX(a, b));
    }
  }
  *first = (gint)MIN(low, self->width);
  *end = (gint)MAX(high, *first);
}

void npu_warp_get_row(const NpuWarp *self, gint y, gint first, gint end, int16_t *const samples[3],
                      NpuRow *row) {
  row->kind = NPU_PARTS_NONE;
  row->matrix = &self->pixels.matrix;
  row->n = end - first;
  for (gint c = 0; c < 3; c++)
    row->samples[c] = samples[c];
  for (gint i = 0; i < self->pixels.n_parts; i++) {
    NpuWarpLine line = self->lines[i];
    for (gint axis = 0; axis < 2; axis++)
      line.start[axis] = to_fixed(find_centre(self, axis, first, y) * self->units[i > 0][axis] +
                                  self->origins[i > 0][axis]);
    self->kernels->warp(&line, row->n, samples + i);
  }
}
