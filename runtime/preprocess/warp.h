/* The rows of a picture that lies at an angle in its frame. */
#pragma once

#include "runtime/preprocess/pixels.h"

typedef struct {
  const NpuPreprocessKernels *kernels;
  NpuPixels pixels;
  NpuWarpLine lines[3]; /* of each part, without their starts */
  /* From the picture to the pixels that may be read. Whole numbers are the edges between pixels. */
  gdouble affine[6];
  gdouble units[2][2], origins[2][2]; /* from there to luma's x and y, then to chroma's */
  gint width, sizes[2];               /* of the picture, and of what may be read */
} NpuWarp;

/* @affine takes a picture that is @width wide to the frame, of which only @bounds are read. Fails
 * for a frame too large to address. */
gboolean npu_warp_plan(NpuWarp *self, const NpuPreprocessKernels *kernels, const NpuImage *image,
                       NpuColor color, gboolean nearest, NpuRect bounds, const gdouble affine[6],
                       gint width, GError **error);

/* The pixels of row @y whose centres are within the bounds: from *@first to before *@end. */
void npu_warp_find_span(const NpuWarp *self, gint y, gint *first, gint *end);

/* Fills the input side of @row for such a span, which is not empty. @samples have room for whole
 * steps. */
void npu_warp_get_row(const NpuWarp *self, gint y, gint first, gint end, int16_t *const samples[3],
                      NpuRow *row);
