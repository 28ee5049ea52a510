/* The plain loops that every instruction set's filter kernels share. */
#pragma once

#include "runtime/kernels/filter.h"

/* Before a shift by 7 bits, this centres a weighted sum of levels and rounds it. */
#define DOWN_BIAS (64 - 128 * NPU_FILTER_ONE)
#define HIGHEST_SAMPLE (127 * 256)

/* The rows that the next row of the picture adds. Read side by side, they are more streams than the
 * processor follows from memory. */
typedef struct {
  uintptr_t first;
  int count;
} Ahead;

static inline Ahead look_ahead(const NpuFilter *filter, int y, const uint8_t *top,
                               ptrdiff_t stride) {
  const int own = filter->counts[y], count = filter->advance < own ? filter->advance : own;
  return (Ahead){(uintptr_t)top + (filter->advance + own - count) * stride, count};
}

static inline void prefetch_column(Ahead ahead, ptrdiff_t stride, int x) {
  for (int i = 0; i < ahead.count; i++)
    __builtin_prefetch((const void *)(ahead.first + i * stride + x));
}

static inline void down_plainly(const NpuFilter *filter, int y, const uint8_t *column,
                                ptrdiff_t stride, int n, int16_t *sums) {
  const int16_t *weights = filter->weights + (size_t)y * filter->pitch;
  const uint8_t *top = column + filter->firsts[y] * stride;
  for (int x = 0; x < n; x += 64) {
    const int length = n - x < 64 ? n - x : 64;
    int32_t totals[64] = {0};
    for (int tap = 0; tap < filter->counts[y]; tap++) {
      for (int i = 0; i < length; i++)
        totals[i] += top[tap * stride + x + i] * weights[tap];
    }
    for (int i = 0; i < length; i++)
      sums[x + i] = (int16_t)((totals[i] + DOWN_BIAS) >> 7);
  }
}

static inline __attribute__((always_inline)) void deal(const int16_t *restrict sums, size_t step,
                                                       size_t n, int16_t *restrict a,
                                                       int16_t *restrict b, int16_t *restrict c,
                                                       int16_t *restrict d) {
  for (size_t i = 0; i < n; i++) {
    a[i] = sums[i * step];
    b[i] = sums[i * step + 1];
    if (step > 2)
      c[i] = sums[i * step + 2];
    if (step > 3)
      d[i] = sums[i * step + 3];
  }
}

/* With a constant step, the compiler vectorises this. */
static void split(const int16_t *sums, int step, int n, int16_t *lines, size_t distance) {
  if (step == 2)
    deal(sums, 2, n, lines, lines + distance, NULL, NULL);
  else if (step == 3)
    deal(sums, 3, n, lines, lines + distance, lines + 2 * distance, NULL);
  else
    deal(sums, 4, n, lines, lines + distance, lines + 2 * distance, lines + 3 * distance);
}
