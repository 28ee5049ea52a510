/* Bilinear sampling along a line that crosses a plane at any angle. Every instruction set gives the
 * same bits. */
#pragma once

#include "runtime/kernels/gather.h"

/* A position has this many bits after the point. Whole numbers are the centres of pixels. */
#define NPU_WARP_BITS 15
#define NPU_WARP_ONE (1 << NPU_WARP_BITS)
/* Samples are made in whole groups of this many. */
#define NPU_WARP_GROUP 16

/* Sample i lies at @start + i * @step, moved into the plane if it is outside. Every byte of the
 * plane is within 2 GiB of @pixels, and none is read that is not a part of some pixel. */
typedef struct {
  const uint8_t *pixels;
  int32_t stride;
  int width, height; /* from 1 to 65536 */
  NpuPacking packing;
  int32_t start[2], step[2]; /* x, then y */
  int32_t mask;              /* the bits of a position that count: -NPU_WARP_ONE gives no blend */
} NpuWarpLine;

/* Makes @n samples of each component, as (level - 128) * 256, and may go on to a whole group. */
typedef void (*NpuWarpFunc)(const NpuWarpLine *line, int n, int16_t *const samples[]);

void npu_warp_c(const NpuWarpLine *line, int n, int16_t *const samples[]);
void npu_warp_avx2(const NpuWarpLine *line, int n, int16_t *const samples[]);
void npu_warp_neon(const NpuWarpLine *line, int n, int16_t *const samples[]);

/* The last position along a side. It is just short of the last pixel, so that a position's pixel
 * always has a next one. */
static inline int32_t npu_warp_limit(int size) {
  return size > 1 ? (size - 1) * NPU_WARP_ONE - 1 : 0;
}
