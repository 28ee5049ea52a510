/* Finding the few scores that may pass a threshold, without converting any, and decoding their
 * boxes. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Rows of little-endian values, at any alignment. A value is a hit if value - @low, wrapped to its
 * width, is at most @range. That one test is "at least the threshold" for signed and unsigned
 * integers, for floats of either sign, and for the top byte of any of them. */
typedef struct {
  const uint8_t *data;
  size_t stride; /* bytes, at least a row's */
  uint32_t rows, width;
  uint32_t low, range;
} NpuScanBlock;

/* Writes row * width + column for each hit, in any order, and returns how many. May load the bytes
 * between rows, but none past the end of the last. */
typedef size_t (*NpuScanFunc)(const NpuScanBlock *block, uint32_t *hits);

typedef struct {
  NpuScanFunc find8, find16, find32;
  /* For each of four runs of @bins logits, the mean bin under their softmax; NaN if one is NaN or
   * positive infinity. */
  void (*mean_bins)(const float *logits, size_t bins, float means[4]);
} NpuScanKernels;

void npu_mean_bins_c(const float *logits, size_t bins, float means[4]);

void npu_scan_init_c(NpuScanKernels *kernels);
void npu_scan_init_avx2(NpuScanKernels *kernels);
void npu_scan_init_neon(NpuScanKernels *kernels);
