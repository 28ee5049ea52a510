/* The row kernel that turns video into a model's input. It samples, converts the colour and stores
 * in one loop, so that reading, arithmetic and writing overlap.
 *
 * A sample is an int16_t: (level - 128) * 256. A level is a byte. Every instruction set gives the
 * same bits. */
#pragma once

#include <stdbool.h>

#include "runtime/kernels/filter.h"
#include "runtime/kernels/gather.h"
#include "runtime/kernels/warp.h"

#define NPU_CACHE_LINE 64

/* One as the weight of a row, and as a colour gain; and one level as a colour offset. */
#define NPU_ROW_WEIGHT_ONE 32768
#define NPU_GAIN_ONE 8192
#define NPU_OFFSET_ONE 64

/* What a later row will read: scaling skips rows, which the processor cannot foresee. Each step
 * asks for the next @step_bytes from @start, and jumps by @gap once it is past @row_bytes. */
typedef struct {
  uintptr_t start;
  size_t step_bytes, row_bytes;
  ptrdiff_t gap;
} NpuPrefetch;

/* The components that lie in one plane, @weight (below one) of the way from @top to @bottom. */
typedef struct {
  const NpuGather *gather;
  const uint8_t *top, *bottom; /* a weight of 0 does not read @bottom */
  int weight;
  NpuPrefetch ahead;
} NpuRowPart;

/* How many components each part of a row has. */
typedef enum {
  NPU_PARTS_1, /* the other two samples are zero */
  NPU_PARTS_1_2,
  NPU_PARTS_1_1_1,
  NPU_PARTS_3,
  NPU_PARTS_NONE, /* the samples are given */
  /* Where several rows of the picture come from one of the frame, that is resampled once, into a
   * line for each component. The first is blended by parts[0].weight, the others by parts[1]'s. */
  NPU_PARTS_LINES,
  NPU_PARTS_1_LINES, /* the first component is a part, and the other two are lines */
} NpuParts;

/* With rounded products and sums that saturate, and base = @offset + @gain * s0, the levels are
 *   base + @first * s2,  base + @middle[0] * s1 + @middle[1] * s2,  base + @last * s1,
 * rounded down. With @identity they are the samples, rounded to nearest. */
typedef struct {
  bool identity;
  int16_t offset, gain, first, middle[2], last;
} NpuMatrix;

typedef enum {
  NPU_STORE_FLIPPED, /* level ^ flip */
  NPU_STORE_BYTES,
  NPU_STORE_FP32, /* these three: fmaf(level, scale, bias), which is finite */
  NPU_STORE_FP16,
  NPU_STORE_BF16,
} NpuStoreKind;

typedef struct {
  NpuStoreKind kind;
  int n_channels; /* 3, or 1 for the middle level alone */
  bool packed;    /* the 3 channels lie together in the first row */
  uint8_t flip;
  const uint8_t *tables[3]; /* each channel's 256 values, for every kind but the first */
  float scales[3], biases[3];
} NpuStore;

typedef struct {
  NpuParts kind;
  NpuRowPart parts[3];
  const int16_t *samples[3]; /* read up to a whole step */
  const int16_t *below[3];   /* of lines: the bottom ones; a weight of 0 does not read them */
  const NpuMatrix *matrix;
  const NpuStore *store;
  uint8_t *out[3]; /* of any alignment; written for exactly @n pixels */
  int n;
} NpuRow;

typedef struct {
  void (*draw_row)(const NpuRow *row);
  /* Whether draw_row() is faster from regular gathers than from their lines. */
  bool has_regular_rows;
  /* Resamples @row, for @n pixels and up to a whole step. The order of the samples
   * within a step is known only to this instruction set's draw_row(). */
  void (*make_lines)(const NpuGather *gather, const uint8_t *row, int n, int16_t *const lines[]);
  /* These two make the samples of NPU_PARTS_NONE. */
  NpuFilterKernels filter;
  NpuWarpFunc warp;
} NpuPreprocessKernels;

void npu_preprocess_init_c(NpuPreprocessKernels *kernels);
void npu_preprocess_init_avx2(NpuPreprocessKernels *kernels);
void npu_preprocess_init_neon(NpuPreprocessKernels *kernels);

static inline size_t npu_store_element(NpuStoreKind kind) {
  return kind == NPU_STORE_FP32 ? 4 : kind > NPU_STORE_FP32 ? 2 : 1;
}
