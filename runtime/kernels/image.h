/* A video frame in memory. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Planes are given by meaning, so YV12 is I420 with two pointers exchanged. The fourth byte of an
 * RGB format is never read as colour. */
typedef enum {
  NPU_PIXEL_NV12,
  NPU_PIXEL_NV21,
  NPU_PIXEL_I420,
  NPU_PIXEL_Y42B,
  NPU_PIXEL_Y444,
  NPU_PIXEL_YUY2,
  NPU_PIXEL_UYVY,
  NPU_PIXEL_RGB,
  NPU_PIXEL_BGR,
  NPU_PIXEL_RGBX,
  NPU_PIXEL_BGRX,
  NPU_PIXEL_XRGB,
  NPU_PIXEL_XBGR,
  NPU_PIXEL_GRAY8,
} NpuPixelFormat;

typedef struct {
  int x, y, width, height;
} NpuRect;

static inline bool npu_rect_equal(NpuRect a, NpuRect b) {
  return a.x == b.x && a.y == b.y && a.width == b.width && a.height == b.height;
}

/* Its width or its height is 0 if the two do not meet. */
static inline NpuRect npu_rect_intersect(NpuRect a, NpuRect b) {
  const int x = a.x > b.x ? a.x : b.x, y = a.y > b.y ? a.y : b.y;
  const int right = a.x + a.width < b.x + b.width ? a.x + a.width : b.x + b.width;
  const int bottom = a.y + a.height < b.y + b.height ? a.y + a.height : b.y + b.height;

  return (NpuRect){x, y, right > x ? right - x : 0, bottom > y ? bottom - y : 0};
}

static inline bool npu_rect_is_empty(NpuRect rect) {
  return rect.width <= 0 || rect.height <= 0;
}

/* What stays the same from frame to frame. */
typedef struct {
  NpuPixelFormat format;
  int width, height;
  int par_n, par_d; /* a pixel's width over its height */
  double kr, kb;    /* YUV: the matrix's luma weights */
  int full_range;   /* YUV and GRAY8 */
  /* Whether subsampled chroma sits on the first luma column (row) of its pair, not between them. */
  int h_cosited, v_cosited;
} NpuImageFormat;

typedef struct {
  NpuImageFormat format;
  const uint8_t *planes[3]; /* Y, U, V; Y, UV; or the one packed plane */
  ptrdiff_t strides[3];
} NpuImage;
