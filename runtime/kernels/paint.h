/* Painting on a plane of bytes. No kernel touches a byte outside the rows that it is given. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
  NPU_PAINT_BLOCK = 16,      /* pixels */
  NPU_PAINT_MAX_SIZE = 4,    /* bytes in a pixel */
  NPU_PAINT_WEIGHT_BITS = 6, /* of the place between two rows */
  NPU_PAINT_WEIGHT_ONE = 1 << NPU_PAINT_WEIGHT_BITS,
};

typedef struct {
  uint8_t *pixels;
  const uint8_t *alpha; /* a byte for each pixel */
  const uint8_t *ink;   /* a block of pixels, which repeats along each row */
  ptrdiff_t stride, alpha_stride;
  int width, rows;
  int size; /* bytes in a pixel */
} NpuBlend;

/* A line with round ends, from the origin to @end. Positions are in the frame's pixels. */
typedef struct {
  float end_x, end_y;
  float inverse_square; /* of its length, or 0 for a dot */
  float reach;          /* the distance at which the alpha has fallen to 0 */
  float slope;          /* alpha for each unit of distance */
  float x, y;           /* the centre of the first pixel to be measured */
  float step_x, step_y; /* from one pixel to the next */
} NpuStroke;

/* A row of a translucent picture: each byte becomes color + byte * keep / 255. */
typedef struct {
  const uint8_t *color, *keep;
} NpuTintRow;

typedef struct {
  /* Each byte becomes (ink * alpha + byte * (255 - alpha)) / 255, rounded. */
  void (*blend)(const NpuBlend *blend);
  /* Writes @rows of @width bytes, with no gaps. @width is a multiple of the block. Twins may differ
   * by one level. */
  void (*measure_stroke)(const NpuStroke *stroke, uint8_t *alpha, int width, int rows);
  /* Applies the row that lies @weight of the way from @above to @below. */
  void (*tint)(uint8_t *bytes, NpuTintRow above, NpuTintRow below, int weight, size_t count);
} NpuPaintKernels;

static inline unsigned npu_divide_by_255(unsigned value) {
  return (value + 128) * 257 >> 16;
}

static inline unsigned npu_paint_mix(unsigned a, unsigned b, unsigned weight) {
  return (a * (NPU_PAINT_WEIGHT_ONE - weight) + b * weight + NPU_PAINT_WEIGHT_ONE / 2) >>
         NPU_PAINT_WEIGHT_BITS;
}

/* What the vector kernels leave: the pixels, or bytes, from @start on. */
void npu_blend_rest(const NpuBlend *blend, int start);
void npu_tint_rest(uint8_t *bytes, NpuTintRow above, NpuTintRow below, int weight, size_t start,
                   size_t count);

void npu_paint_init_c(NpuPaintKernels *kernels);
void npu_paint_init_avx2(NpuPaintKernels *kernels);
void npu_paint_init_neon(NpuPaintKernels *kernels);
