/* Resampling with filters of any length. Rows are combined first, since that reads the frame in
 * order and leaves only the picture's rows to be filtered across.
 *
 * A sum is an int16_t, (level - 128) * 128, which leaves room for a filter's overshoot. Every
 * instruction set gives the same bits. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define NPU_FILTER_ONE 16384
/* Pixels are filtered across in whole groups of this many. */
#define NPU_FILTER_GROUP 8

/* Pixel i is the sum of counts[i] neighbours from firsts[i]. Its weights start at i * @pitch, add
 * up to NPU_FILTER_ONE, and are followed by zeros up to the next pixel's. */
typedef struct {
  int n_taps; /* the largest count */
  int pitch;  /* npu_filter_pitch(n_taps) */
  int32_t *firsts, *counts;
  int16_t *weights;
  int advance; /* about how many neighbours further on the next pixel starts */
} NpuFilter;

static inline int npu_filter_pitch(int n_taps) {
  return n_taps <= 4 ? 4 : n_taps <= 8 ? 8 : (n_taps + 15) / 16 * 16;
}

typedef struct {
  /* Combines @n bytes of the rows that make row @y. @column points into the plane's first row. */
  void (*down)(const NpuFilter *filter, int y, const uint8_t *column, ptrdiff_t stride, int n,
               int16_t *sums);
  /* Deals @n pixels of @step sums each, 2 to 4, into as many lines, @distance apart. */
  void (*split)(const int16_t *sums, int step, int n, int16_t *lines, size_t distance);
  /* Makes @n samples, (level - 128) * 256 for levels from 0 to 255, from each of 1 to 3 lines.
   * Reads filter->pitch sums from each pixel's first, and works up to a whole group. */
  void (*across)(const NpuFilter *filter, const int16_t *const lines[], int n_lines, int n,
                 int16_t *const samples[]);
} NpuFilterKernels;

void npu_filter_init_c(NpuFilterKernels *kernels);
void npu_filter_init_avx2(NpuFilterKernels *kernels);
void npu_filter_init_neon(NpuFilterKernels *kernels);
