/* One row of a scan, a value at a time: the C twin, and what vectors cannot reach. */
#pragma once

#include <string.h>

#include "runtime/kernels/scan.h"

#define NPU_SCAN_INLINE static inline __attribute__((always_inline))

NPU_SCAN_INLINE uint32_t *npu_scan_row(const NpuScanBlock *block, uint32_t row, size_t size,
                                       uint32_t *hits) {
  const uint8_t *data = block->data + row * block->stride;
  const uint32_t mask = UINT32_MAX >> (32 - 8 * size), range = block->range & mask;
  const uint32_t low = block->low, width = block->width;

  for (uint32_t x = 0; x < width; x++) {
    uint32_t value = 0;
    memcpy(&value, data + x * size, size);
    if (((value - low) & mask) <= range)
      *hits++ = row * width + x;
  }
  return hits;
}

/* How many rows can be read a @vector of bytes at a time without passing the block's end. */
NPU_SCAN_INLINE uint32_t npu_scan_vector_rows(const NpuScanBlock *block, size_t size,
                                              size_t vector) {
  size_t bytes = block->width * size;

  if (bytes >= vector)
    return block->rows;
  size_t last = (vector - bytes + block->stride - 1) / block->stride;
  return last < block->rows ? block->rows - (uint32_t)last : 0;
}
