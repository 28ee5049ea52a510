#include <arm_neon.h>

#include "runtime/kernels/filter-loops.h"

#define INLINE static inline __attribute__((always_inline))

static void down(const NpuFilter *filter, int y, const uint8_t *column, ptrdiff_t stride, int n,
                 int16_t *sums) {
  const int16_t *weights = filter->weights + (size_t)y * filter->pitch;
  const uint8_t *top = column + filter->firsts[y] * stride;
  const int count = filter->counts[y];
  const Ahead ahead = look_ahead(filter, y, top, stride);
  if (n < 32) {
    down_plainly(filter, y, column, stride, n, sums);
    return;
  }
  for (int next = 0; next < n; next += 32) {
    const int x = next < n - 32 ? next : n - 32;
    int32x4_t totals[4][2];
    if (next % 64 == 0)
      prefetch_column(ahead, stride, x);
    for (int i = 0; i < 4; i++)
      totals[i][0] = totals[i][1] = vdupq_n_s32(DOWN_BIAS);
    for (int tap = 0; tap < count; tap++) {
      const int16x8_t weight = vld1q_dup_s16(weights + tap);
#pragma GCC unroll 4
      for (ptrdiff_t i = 0; i < 4; i++) {
        const uint8x16_t bytes = vld1q_u8(top + tap * stride + x + i / 2 * 16);
        const int16x8_t wide =
            vreinterpretq_s16_u16(i % 2 ? vmovl_high_u8(bytes) : vmovl_u8(vget_low_u8(bytes)));
        totals[i][0] = vmlal_s16(totals[i][0], vget_low_s16(wide), vget_low_s16(weight));
        totals[i][1] = vmlal_high_s16(totals[i][1], wide, weight);
      }
    }
    for (ptrdiff_t i = 0; i < 4; i++)
      vst1q_s16(sums + x + 8 * i, vshrn_high_n_s32(vshrn_n_s32(totals[i][0], 7), totals[i][1], 7));
  }
}

/* Four pixels' totals. */
INLINE int32x4_t total_four(const int16_t *line, const int32_t *firsts, const int16_t *weights,
                            size_t pitch, int n_taps) {
  int32x4_t v[4];
#pragma GCC unroll 4
  for (size_t i = 0; i < 4; i++)
    v[i] = vmull_s16(vld1_s16(line + firsts[i]), vld1_s16(weights + i * pitch));
  for (int tap = 4; tap < n_taps; tap += 4) {
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++)
      v[i] = vmlal_s16(v[i], vld1_s16(line + firsts[i] + tap), vld1_s16(weights + i * pitch + tap));
  }
  return vpaddq_s32(vpaddq_s32(v[0], v[1]), vpaddq_s32(v[2], v[3]));
}

INLINE void filter_lines(const NpuFilter *filter, size_t pitch, int n_taps,
                         const int16_t *const lines[], int n_lines, int n,
                         int16_t *const samples[]) {
  for (int x = 0; x < n; x += NPU_FILTER_GROUP) {
    const int32_t *firsts = filter->firsts + x;
    const int16_t *weights = filter->weights + x * pitch;
    for (int c = 0; c < n_lines; c++) {
      const int32x4_t low = total_four(lines[c], firsts, weights, pitch, n_taps);
      const int32x4_t high = total_four(lines[c], firsts + 4, weights + 4 * pitch, pitch, n_taps);
      const int16x8_t both = vqrshrn_high_n_s32(vqrshrn_n_s32(low, 13), high, 13);
      vst1q_s16(samples[c] + x, vminq_s16(both, vdupq_n_s16(HIGHEST_SAMPLE)));
    }
  }
}

static void across(const NpuFilter *filter, const int16_t *const lines[], int n_lines, int n,
                   int16_t *const samples[]) {
  if (filter->pitch == 4)
    filter_lines(filter, 4, 4, lines, n_lines, n, samples);
  else if (filter->pitch == 8)
    filter_lines(filter, 8, 8, lines, n_lines, n, samples);
  else
    filter_lines(filter, filter->pitch, filter->n_taps, lines, n_lines, n, samples);
}

void npu_filter_init_neon(NpuFilterKernels *kernels) {
  *kernels = (NpuFilterKernels){.down = down, .split = split, .across = across};
}
