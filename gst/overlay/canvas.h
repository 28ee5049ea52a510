/* A mapped video frame as planes of bytes to paint on, and colours as those planes hold them.
 * Every file here paints each plane at its own resolution, so the frame is never converted. */
#pragma once

#include <gst/video/video.h>

#include "runtime/kernels/image.h"
#include "runtime/kernels/paint.h"

typedef struct {
  guint8 *data;
  gssize stride;
  gint width, height;    /* in the plane's own pixels */
  gint size;             /* bytes in one of those */
  gint shift_x, shift_y; /* 1 where it is subsampled, or else 0 */
  gboolean paired;       /* as in YUY2, even and odd pixels hold different components */
} NpuPlane;

typedef struct {
  const NpuPaintKernels *kernels;
  gint width, height;
  guint n_planes;
  NpuPlane planes[GST_VIDEO_MAX_PLANES];

  const GstVideoFormatInfo *format; /* of the planes */
  gfloat matrix[3][4];              /* from red, green, blue and 1 to the components */
  GstVideoFrame *frame;
  guint8 *unpacked; /* a copy to paint on, if the frame's components are not plain bytes */
} NpuCanvas;

/* A block of pixels of one colour for each plane, starting at an even pixel. */
typedef struct {
  guint8 planes[GST_VIDEO_MAX_PLANES][NPU_PAINT_BLOCK * NPU_PAINT_MAX_SIZE];
} NpuInk;

/* Positions on the canvas count from the corner of @picture, which lies in @frame. */
void npu_canvas_open(NpuCanvas *self, GstVideoFrame *frame, NpuRect picture,
                     const NpuPaintKernels *kernels);
void npu_canvas_close(NpuCanvas *self);

/* @color is 0xRRGGBB. */
void npu_canvas_mix(const NpuCanvas *self, guint32 color, NpuInk *ink);

static inline guint8 *npu_plane_at(const NpuPlane *plane, gint x, gint y) {
  return plane->data + y * plane->stride + (gssize)x * plane->size;
}

/* The pixels of @plane that @rect touches. A paired plane's start at an even one. */
NpuRect npu_plane_locate(const NpuPlane *plane, NpuRect rect);

/* A position that any result may hold, as a number that is safe to compute with. NaN gives 0. */
static inline gint npu_to_pixel(gfloat position) {
  return position > 0   ? (gint)MIN(position, 1 << 20)
         : position < 0 ? -(gint)MIN(-position, 1 << 20)
                        : 0;
}
