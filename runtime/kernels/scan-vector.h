/* The scan's loop, for any vector unit. The including file first defines:
 *   Vector, and MASK_BITS: how many bits of a mask stand for one byte;
 *   splat(value, size); distance(data, low, size): the values at @data less @low, wrapped;
 *   least(a, b, size), unsigned; within(distance, range, size): a mask of those at most @range. */
#pragma once

#include "runtime/kernels/scan-row.h"

/* @first is the number of the value in the vector's first lane. */
NPU_SCAN_INLINE uint32_t *emit(uint64_t mask, uint32_t first, size_t size, uint32_t *hits) {
  const size_t lane_bits = size * MASK_BITS;

  for (mask &= UINT64_MAX / ((UINT64_C(1) << lane_bits) - 1); mask; mask &= mask - 1)
    *hits++ = first + (uint32_t)(__builtin_ctzll(mask) / lane_bits);
  return hits;
}

/* Hits are rare, so four vectors share one test. The last vector overlaps the one before it. */
NPU_SCAN_INLINE uint32_t *find_in_wide_row(const uint8_t *data, size_t bytes, uint32_t first,
                                           Vector low, Vector range, size_t size, uint32_t *hits) {
  const size_t step = sizeof(Vector);
  size_t at = 0;

  for (; at + 4 * step <= bytes; at += 4 * step) {
    Vector a = distance(data + at, low, size), b = distance(data + at + step, low, size);
    Vector c = distance(data + at + 2 * step, low, size);
    Vector d = distance(data + at + 3 * step, low, size);
    Vector nearest = least(least(a, b, size), least(c, d, size), size);
    if (__builtin_expect(within(nearest, range, size) == 0, 1))
      continue;
    hits = emit(within(a, range, size), first + at / size, size, hits);
    hits = emit(within(b, range, size), first + (at + step) / size, size, hits);
    hits = emit(within(c, range, size), first + (at + 2 * step) / size, size, hits);
    hits = emit(within(d, range, size), first + (at + 3 * step) / size, size, hits);
  }
  for (; at + step <= bytes; at += step)
    hits = emit(within(distance(data + at, low, size), range, size), first + at / size, size, hits);
  if (at < bytes) {
    uint64_t mask = within(distance(data + bytes - step, low, size), range, size);
    hits = emit(mask >> (at + step - bytes) * MASK_BITS, first + at / size, size, hits);
  }
  return hits;
}

NPU_SCAN_INLINE size_t find(const NpuScanBlock *block, size_t size, uint32_t *hits) {
  const Vector low = splat(block->low, size), range = splat(block->range, size);
  const uint32_t width = block->width, rows = npu_scan_vector_rows(block, size, sizeof(Vector));
  const size_t bytes = width * size, stride = block->stride;
  const uint8_t *data = block->data;
  uint32_t *end = hits;

  if (bytes >= sizeof(Vector)) {
    for (uint32_t row = 0; row < rows; row++)
      end = find_in_wide_row(data + row * stride, bytes, row * width, low, range, size, end);
    return end - hits;
  }
  const uint64_t in_row = (UINT64_C(1) << bytes * MASK_BITS) - 1;
  for (uint32_t row = 0; row < rows; row++) {
    uint64_t mask = within(distance(data + row * stride, low, size), range, size);
    end = emit(mask & in_row, row * width, size, end);
  }
  for (uint32_t row = rows; row < block->rows; row++)
    end = npu_scan_row(block, row, size, end);
  return end - hits;
}

static size_t find8(const NpuScanBlock *block, uint32_t *hits) {
  return find(block, 1, hits);
}

static size_t find16(const NpuScanBlock *block, uint32_t *hits) {
  return find(block, 2, hits);
}

static size_t find32(const NpuScanBlock *block, uint32_t *hits) {
  return find(block, 4, hits);
}
