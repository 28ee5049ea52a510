/* Synthetic frames, and a slow double-precision preprocess that shares no code with the real one.
 * The tests and the benchmarks both measure against it. */
#pragma once

#include <npu/stage-payload.h>

#include "runtime/kernels/image.h"

typedef enum {
  TEST_NOISE,   /* every byte at random, so far out of gamut too */
  TEST_EDGES,   /* small blocks of extreme values */
  TEST_NATURAL, /* gradients, edges and a little grain, in gamut */
} TestContent;

/* BT.709, limited range, square pixels, chroma sited as in MPEG-2. */
NpuImageFormat test_format(NpuPixelFormat format, gint width, gint height);

/* The planes follow one another in one allocation that starts at planes[0] and ends with the last
 * row. Rows are @padding bytes apart. */
NpuImage *test_image_new(const NpuImageFormat *format, TestContent content, gint padding,
                         guint32 seed);
void test_image_free(NpuImage *image);
gsize test_image_size(const NpuImage *image);

/* Component @c (Y, U, V or R, G, B) at a position in that component's own grid. */
guint8 *test_image_at(const NpuImage *image, gint c, gint x, gint y);

/* Where the scaled region lies in the canvas; a crop's reaches outside it. */
NpuRect test_place(const SimaPluginProcessCvuStagePayload *payload, const NpuImageFormat *format,
                   NpuRect region, gint width, gint height);

/* The canvas in levels from 0 to 255, as [height][width][channel]. @region may be NULL. */
gdouble *test_preprocess(const SimaPluginProcessCvuStagePayload *payload, const NpuImage *image,
                         const NpuRect *region, gint width, gint height);

/* Red, green, blue and gray at a point of @bounds, by bilinear interpolation. Whole numbers are the
 * edges between pixels. */
void test_sample(const NpuImage *image, NpuRect bounds, gdouble x, gdouble y, gdouble out[4]);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(NpuImage, test_image_free)
