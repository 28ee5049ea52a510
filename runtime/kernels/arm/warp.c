#include "runtime/kernels/warp.h"

#include <arm_neon.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))

/* So many pixels are located before any is fetched, which keeps the two from waiting in turn. */
#define CHUNK 128

typedef struct {
  int32_t offsets[CHUNK];
  uint8_t across[CHUNK]; /* out of 128 */
  int16_t down[CHUNK];
} Places;

INLINE void locate(const NpuWarpLine *line, int step, int first, int n, Places *places) {
  const uint32x4_t order = vaddq_u32((uint32x4_t){0, 1, 2, 3}, vdupq_n_u32(first));
  const int32x4_t limits[2] = {vdupq_n_s32(npu_warp_limit(line->width)),
                               vdupq_n_s32(npu_warp_limit(line->height))};
  const int32x4_t mask = vdupq_n_s32(line->mask), stride = vdupq_n_s32(line->stride);
  uint32x4_t next[2], fours[2];
  for (int axis = 0; axis < 2; axis++) {
    next[axis] = vmlaq_n_u32(vdupq_n_u32(line->start[axis]), order, line->step[axis]);
    fours[axis] = vshlq_n_u32(vdupq_n_u32(line->step[axis]), 2);
  }
  for (int x = 0; x < n; x += 8) {
    int32x4_t at[2][2];
    int16x8_t parts[2];
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) {
      const int32x4_t kept = vandq_s32(vreinterpretq_s32_u32(next[i / 2]), mask);
      at[i / 2][i % 2] = vminq_s32(vmaxq_s32(kept, vdupq_n_s32(0)), limits[i / 2]);
      next[i / 2] = vaddq_u32(next[i / 2], fours[i / 2]);
    }
#pragma GCC unroll 2
    for (ptrdiff_t i = 0; i < 2; i++) {
      vst1q_s32(places->offsets + x + 4 * i,
                vmlaq_s32(vshrq_n_s32(at[0][i], NPU_WARP_BITS) * step,
                          vshrq_n_s32(at[1][i], NPU_WARP_BITS), stride));
      parts[i] =
          vandq_s16(vuzp1q_s16(vreinterpretq_s16_s32(at[i][0]), vreinterpretq_s16_s32(at[i][1])),
                    vdupq_n_s16(NPU_WARP_ONE - 1));
    }
    vst1_u8(places->across + x, vqrshrun_n_s16(parts[0], 8));
    vst1q_s16(places->down + x, parts[1]);
  }
}

/* Two bytes from each of eight places. */
INLINE uint8x16_t fetch_pairs(const uint8_t *row, const int32_t *at) {
  uint16x8_t pairs = vdupq_n_u16(0);
#pragma GCC unroll 8
  for (int i = 0; i < 8; i++) {
    uint16_t pair;
    memcpy(&pair, row + at[i], sizeof pair);
    pairs[i] = pair;
  }
  return vreinterpretq_u8_u16(pairs);
}

/* Four bytes from each of eight places. */
INLINE uint8x16x2_t fetch_words(const uint8_t *row, const int32_t *at) {
  uint32x4_t low = vdupq_n_u32(0), high = low;
#pragma GCC unroll 8
  for (int i = 0; i < 8; i++) {
    uint32_t word;
    memcpy(&word, row + at[i], sizeof word);
    if (i < 4)
      low[i] = word;
    else
      high[i - 4] = word;
  }
  return (uint8x16x2_t){{vreinterpretq_u8_u32(low), vreinterpretq_u8_u32(high)}};
}

/* Each component of eight pixels, blended with that of the pixel to the right, as level * 128. */
INLINE void blend_across(const uint8_t *row, const int32_t *at, const NpuPacking *packing, int step,
                         uint8x8_t across, int16x8_t sums[3]) {
  const uint8x8_t rest = vsub_u8(vdup_n_u8(128), across), words = {0, 4, 8, 12, 16, 20, 24, 28};
  if (step == 1) {
    const uint16x8_t pairs = vreinterpretq_u16_u8(fetch_pairs(row, at));
    sums[0] = vreinterpretq_s16_u16(
        vmlal_u8(vmull_u8(vmovn_u16(pairs), rest), vshrn_n_u16(pairs, 8), across));
    return;
  }
  const uint8x16x2_t first = fetch_words(row, at);
  const uint8x16x2_t last = step == 2 ? first : fetch_words(row + (ptrdiff_t)2 * step - 4, at);
#pragma GCC unroll 3
  for (int c = 0; c < (step < 3 ? step : 3); c++) {
    const uint8x8_t select = vadd_u8(words, vdup_n_u8(packing->offsets[c]));
    const uint8x8_t right = vqtbl2_u8(last, vadd_u8(select, vdup_n_u8(4 - step)));
    sums[c] =
        vreinterpretq_s16_u16(vmlal_u8(vmull_u8(vqtbl2_u8(first, select), rest), right, across));
  }
}

INLINE void warp(const NpuWarpLine *line, int step, int n, int16_t *const samples[]) {
  const uint8_t *upper = line->pixels, *lower = upper + line->stride;
  const NpuPacking packing = line->packing;
  Places places;
  for (int first = 0; first < n; first += CHUNK) {
    const int count = n - first < CHUNK ? n - first : CHUNK;
    locate(line, step, first, count, &places);
    for (int x = 0; x < count; x += 8) {
      const uint8x8_t across = vld1_u8(places.across + x);
      const int16x8_t down = vld1q_s16(places.down + x);
      int16x8_t top[3], bottom[3];
      blend_across(upper, places.offsets + x, &packing, step, across, top);
      blend_across(lower, places.offsets + x, &packing, step, across, bottom);
#pragma GCC unroll 3
      for (int c = 0; c < (step < 3 ? step : 3); c++) {
        if (c > 0 && c == packing.n_components)
          break;
        const int16x8_t sum = vaddq_s16(top[c], vqrdmulhq_s16(vsubq_s16(bottom[c], top[c]), down));
        vst1q_s16(samples[c] + first + x, veorq_s16(vshlq_n_s16(sum, 1), vdupq_n_s16(INT16_MIN)));
      }
    }
  }
}

void npu_warp_neon(const NpuWarpLine *line, int n, int16_t *const samples[]) {
  if (line->width == 1 || line->height == 1)
    npu_warp_c(line, n, samples);
  else if (line->packing.step == 1)
    warp(line, 1, n, samples);
  else if (line->packing.step == 2)
    warp(line, 2, n, samples);
  else if (line->packing.step == 3)
    warp(line, 3, n, samples);
  else
    warp(line, 4, n, samples);
}
