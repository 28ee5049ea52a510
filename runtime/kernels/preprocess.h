/* Row kernels that turn video into a model's input: sample, then colour, then store.
 *
 * A sample is an int16_t: (level - 128) * 256. A level is a byte. Every instruction set gives the
 * same bits. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "runtime/kernels/gather.h"

/* Rows of samples and of levels are scratch memory: kernels may read and write them up to the next
 * multiple of this many pixels. Nothing else is touched past its end. */
#define NPU_PIXEL_STEP 32

/* One as a weight of the second row, and as a colour gain; and one level as a colour offset. */
#define NPU_ROW_WEIGHT_ONE 32768
#define NPU_GAIN_ONE 8192
#define NPU_OFFSET_ONE 64

/* With rounded products, and sums that saturate: luma = y * Y + offset, R = luma + rv * V, and so
 * on, each then rounded down to a level. */
typedef struct {
  int16_t y, rv, gu, gv, bu, offset;
} NpuYuvMatrix;

/* Likewise, the weighted sum of 1 or 3 rows. */
typedef struct {
  int n_rows;
  int16_t gains[3], offset;
} NpuMix;

/* A multiple of 3 channels and of every vector's length. */
#define NPU_NORMALIZE_PERIOD 24

/* Value i is level * scale[i % period] + bias[i % period]. Both arrays repeat after 3 entries. */
typedef struct {
  float scale[NPU_NORMALIZE_PERIOD], bias[NPU_NORMALIZE_PERIOD];
} NpuNormalize;

typedef struct {
  /* Pixels @first (a multiple of the step) to @first + @n of a row that lies @weight of the way
   * from @top to @bottom, one row of samples for each component. @weight 0 does not read @bottom.
   */
  void (*sample)(const NpuGather *gather, int first, int n, const uint8_t *top,
                 const uint8_t *bottom, int weight, int16_t *const samples[]);
  /* sums[i] = (@restart ? 0 : sums[i]) + row[i] * weight */
  void (*accumulate)(const uint8_t *row, float weight, int restart, float *sums, int n);

  void (*yuv_to_rgb)(const NpuYuvMatrix *matrix, int16_t *const yuv[3], uint8_t *const rgb[3],
                     int n);
  void (*mix)(const NpuMix *mix, int16_t *const samples[], uint8_t *levels, int n);

  /* In place, through a table of 256. */
  void (*look_up)(const uint8_t *table, uint8_t *levels, int n);
  /* These two store level ^ @flip. */
  void (*store_plane)(const uint8_t *levels, uint8_t flip, uint8_t *out, int n);
  void (*store_pixels)(uint8_t *const levels[3], uint8_t flip, uint8_t *out, int n);
  /* @out need not be aligned. */
  void (*store_floats)(const NpuNormalize *normalize, const uint8_t *levels, void *out, int n);
} NpuPreprocessKernels;

void npu_preprocess_kernels_init_c(NpuPreprocessKernels *kernels);
void npu_preprocess_kernels_init_avx2(NpuPreprocessKernels *kernels);
void npu_preprocess_kernels_init_neon(NpuPreprocessKernels *kernels);
