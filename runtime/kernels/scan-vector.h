/* The scan's loop, for any vector unit. The including file first defines:
 *   Vector, and MASK_BITS: how many bits of a mask stand for one byte;
 *   splat(value, size); distance(data, low, size): the values at @data less @low, wrapped;
 *   least(a, b, size), unsigned; within(distance, range, size): a mask of those at most @range. */
#pragma once

#include <stdbool.h>

#include "runtime/kernels/scan-row.h"

/* @first is the number of the value in the vector's first lane. */
NPU_SCAN_INLINE uint32_t *emit(uint64_t mask, uint32_t first, size_t size, uint32_t *hits) {
  const size_t lane_bits = size * MASK_BITS;

  for (mask &= UINT64_MAX / ((UINT64_C(1) << lane_bits) - 1); mask; mask &= mask - 1)
    *hits++ = first + (uint32_t)(__builtin_ctzll(mask) / lane_bits);
  return hits;
}

/* One core draws a third more from memory when it reads several places at once. */
enum {
  STREAMS = 8,
  GROUP = 4 * sizeof(Vector),
};

typedef struct {
  Vector low, range;
} Test;

NPU_SCAN_INLINE uint64_t test_vector(const uint8_t *data, Test test, size_t size) {
  return within(distance(data, test.low, size), test.range, size);
}

/* Hits are rare, so four vectors share one test. */
NPU_SCAN_INLINE uint32_t *find_in_group(const uint8_t *data, size_t at, uint32_t first, Test test,
                                        size_t size, uint32_t *hits) {
  const size_t step = sizeof(Vector);
  Vector a = distance(data + at, test.low, size), b = distance(data + at + step, test.low, size);
  Vector c = distance(data + at + 2 * step, test.low, size);
  Vector d = distance(data + at + 3 * step, test.low, size);

  if (__builtin_expect(!within(least(least(a, b, size), least(c, d, size), size), test.range, size),
                       1))
    return hits;
  for (size_t end = at + GROUP; at < end; at += step)
    hits = emit(test_vector(data + at, test, size), first + at / size, size, hits);
  return hits;
}

/* The last vector overlaps the one before it. */
NPU_SCAN_INLINE uint32_t *find_in_wide_row(const uint8_t *data, size_t bytes, uint32_t first,
                                           Test test, size_t size, uint32_t *hits) {
  const size_t step = sizeof(Vector), part = bytes / STREAMS / GROUP * GROUP;
  size_t at = STREAMS * part;

  for (size_t start = 0; start < part; start += GROUP) {
    for (size_t group = start; group < at; group += part)
      hits = find_in_group(data, group, first, test, size, hits);
  }
  for (; at + GROUP <= bytes; at += GROUP)
    hits = find_in_group(data, at, first, test, size, hits);
  for (; at + step <= bytes; at += step)
    hits = emit(test_vector(data + at, test, size), first + at / size, size, hits);
  if (at < bytes) {
    uint64_t mask = test_vector(data + bytes - step, test, size);
    hits = emit(mask >> (at + step - bytes) * MASK_BITS, first + at / size, size, hits);
  }
  return hits;
}

NPU_SCAN_INLINE uint32_t *find_in_rows(const NpuScanBlock *block, uint32_t rows, bool wide,
                                       size_t size, uint32_t *hits) {
  const Test test = {splat(block->low, size), splat(block->range, size)};
  const uint32_t width = block->width, part = (rows + STREAMS - 1) / STREAMS;
  const size_t bytes = width * size, stride = block->stride;
  const uint64_t in_row = wide ? 0 : (UINT64_C(1) << bytes * MASK_BITS) - 1;
  const uint8_t *data = block->data;

  for (uint32_t start = 0; start < part; start++) {
    for (uint32_t row = start; row < rows; row += part) {
      if (wide)
        hits = find_in_wide_row(data + row * stride, bytes, row * width, test, size, hits);
      else
        hits = emit(test_vector(data + row * stride, test, size) & in_row, row * width, size, hits);
    }
  }
  return hits;
}

NPU_SCAN_INLINE size_t find(const NpuScanBlock *block, size_t size, uint32_t *hits) {
  const uint32_t rows = npu_scan_vector_rows(block, size, sizeof(Vector));
  uint32_t *end = block->width * size >= sizeof(Vector)
                      ? find_in_rows(block, rows, true, size, hits)
                      : find_in_rows(block, rows, false, size, hits);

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
