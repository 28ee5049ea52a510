/* mean_bins, for any vector unit. The including file first defines Floats, a vector type, and:
 *   greater(a, b), which is @b if that is NaN; multiply_add(a, b, c);
 *   greatest_lane(a), in every lane; sum_lanes(four vectors), as a vector of four. */
#pragma once

#include "runtime/kernels/scan-row.h"

typedef uint32_t FloatBits __attribute__((vector_size(sizeof(Floats))));

enum {
  LANES = sizeof(Floats) / sizeof(float)
};

NPU_SCAN_INLINE Floats all(float value) {
  return value - (Floats){0};
}

NPU_SCAN_INLINE Floats load_floats(const float *values) {
  Floats loaded;
  memcpy(&loaded, values, sizeof loaded);
  return loaded;
}

/* For @x at most 0, to a few parts in ten million: a power of two times a Taylor series. */
NPU_SCAN_INLINE Floats exponential(Floats x) {
  const Floats round_to_whole = all(0x1.8p23f + 127); /* which leaves a float's exponent field */

  x = greater(all(-80), x);
  Floats shifted = multiply_add(x, all(1.44269504f), round_to_whole);
  Floats r = multiply_add(shifted - round_to_whole, all(-0.693147181f), x);
  Floats series = multiply_add(r, all(1.f / 720), all(1.f / 120));
  series = multiply_add(r, multiply_add(r, series, all(1.f / 24)), all(1.f / 6));
  series = multiply_add(r, multiply_add(r, series, all(1.f / 2)), all(1));
  return multiply_add(r, series, all(1)) * (Floats)((FloatBits)shifted << 23);
}

NPU_SCAN_INLINE void mean_whole_vectors(const float *logits, size_t bins, float means[4]) {
  static const float first_bins[] = {0, 1, 2, 3, 4, 5, 6, 7};
  Floats totals[4], moments[4];

  for (int side = 0; side < 4; side++, logits += bins) {
    Floats top = load_floats(logits), position = load_floats(first_bins);
    for (size_t i = LANES; i < bins; i += LANES)
      top = greater(top, load_floats(logits + i));
    top = greatest_lane(top);
    totals[side] = moments[side] = all(0);
    for (size_t i = 0; i < bins; i += LANES, position += (float)LANES) {
      Floats weight = exponential(load_floats(logits + i) - top);
      totals[side] += weight;
      moments[side] = multiply_add(weight, position, moments[side]);
    }
  }
  __typeof__(sum_lanes(totals)) quotients = sum_lanes(moments) / sum_lanes(totals);
  memcpy(means, &quotients, sizeof quotients);
}

static void mean_bins(const float *logits, size_t bins, float means[4]) {
  if (bins == 16)
    mean_whole_vectors(logits, 16, means);
  else if (bins == 8)
    mean_whole_vectors(logits, 8, means);
  else
    npu_mean_bins_c(logits, bins, means);
}
