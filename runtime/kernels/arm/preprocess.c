#include "runtime/kernels/preprocess.h"

#include <arm_neon.h>
#include <stdbool.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))

INLINE uint8x16x4_t load_four_windows(const uint8_t *row, const uint32_t *starts) {
  return (uint8x16x4_t){{vld1q_u8(row + starts[0]), vld1q_u8(row + starts[1]),
                         vld1q_u8(row + starts[2]), vld1q_u8(row + starts[3])}};
}

INLINE uint8x16_t pick(const uint8_t *row, const uint32_t *starts, uint8x16_t select, int windows) {
  if (windows == 1)
    return vqtbl1q_u8(vld1q_u8(row + starts[0]), select);
  if (windows == 2)
    return vqtbl2q_u8((uint8x16x2_t){{vld1q_u8(row + starts[0]), vld1q_u8(row + starts[1])}},
                      select);
  const uint8x16_t pairs = vqtbl4q_u8(load_four_windows(row, starts), select);
  if (windows == 4)
    return pairs;
  return vqtbx4q_u8(pairs, load_four_windows(row, starts + 4), vsubq_u8(select, vdupq_n_u8(64)));
}

INLINE int16x8_t weigh(uint8x16_t pairs, uint8x16_t weights) {
  const uint16x8_t sums =
      vpaddq_u16(vmull_u8(vget_low_u8(pairs), vget_low_u8(weights)), vmull_high_u8(pairs, weights));
  return vreinterpretq_s16_u16(veorq_u16(sums, vdupq_n_u16(128 * NPU_TAP_ONE)));
}

typedef struct {
  const NpuGatherVector *vector;
  const uint32_t *starts;
  const uint8_t *top, *bottom;
  int16_t weight;
} Cursor;

INLINE int16x8_t sample_lane(const Cursor *at, size_t v, size_t side, int windows, bool blend) {
  const uint8x16_t select = vld1q_u8(at->vector[v].select[side]);
  const uint8x16_t weights = vld1q_u8(at->vector[v].weights[side]);
  const uint32_t *starts = at->starts + (2 * v + side) * windows;
  const int16x8_t a = weigh(pick(at->top, starts, select, windows), weights);
  if (!blend)
    return a;
  const int16x8_t b = weigh(pick(at->bottom, starts, select, windows), weights);
  return vaddq_s16(vsubq_s16(a, vqrdmulhq_n_s16(a, at->weight)), vqrdmulhq_n_s16(b, at->weight));
}

/* The low halves of @a and @b, or the high ones, zipped by one or two pairs of samples. */
#define ZIP(half, bits, a, b)                                                                      \
  vreinterpretq_s16_s##bits(                                                                       \
      vzip##half##q_s##bits(vreinterpretq_s##bits##_s16(a), vreinterpretq_s##bits##_s16(b)))

INLINE void sample_half(const Cursor *at, size_t side, int16_t *const out[3], int x, int slots,
                        int windows, bool blend) {
  const int16x8_t a = sample_lane(at, 0, side, windows, blend);
  if (slots == 1) {
    vst1q_s16(out[0] + x, a);
    return;
  }
  const int16x8_t b = sample_lane(at, 1, side, windows, blend);
  if (slots == 2) {
    vst1q_s16(out[0] + x, ZIP(1, 64, a, b));
    vst1q_s16(out[1] + x, ZIP(2, 64, a, b));
    return;
  }
  const int16x8_t c = sample_lane(at, 2, side, windows, blend);
  const int16x8_t d = sample_lane(at, 3, side, windows, blend);
  const int16x8_t ab = ZIP(1, 32, a, b), cd = ZIP(1, 32, c, d);
  vst1q_s16(out[0] + x, ZIP(1, 64, ab, cd));
  vst1q_s16(out[1] + x, ZIP(2, 64, ab, cd));
  vst1q_s16(out[2] + x, ZIP(1, 64, ZIP(2, 32, a, b), ZIP(2, 32, c, d)));
}

INLINE void sample_blocks(Cursor at, int n, int16_t *const samples[], int slots, int windows,
                          bool blend) {
  int16_t *const out[3] = {samples[0], samples[slots > 1], samples[slots > 2 ? 2 : 0]};
  for (int x = 0; x < n; x += NPU_GATHER_BLOCK) {
    sample_half(&at, 0, out, x, slots, windows, blend);
    sample_half(&at, 1, out, x + 8, slots, windows, blend);
    at.vector += slots;
    at.starts += (size_t)2 * slots * windows;
  }
}

static void sample(const NpuGather *gather, int first, int n, const uint8_t *top,
                   const uint8_t *bottom, int weight, int16_t *const samples[]) {
  const size_t vector = (size_t)first / NPU_GATHER_BLOCK * gather->slots;
  const Cursor at = {gather->vectors + vector, gather->starts + vector * 2 * gather->windows, top,
                     bottom, (int16_t)weight};
  NPU_GATHER_SPECIALIZE(gather, weight != 0, sample_blocks, at, n, samples);
}

INLINE float32x4x2_t load_floats(const uint8_t *bytes) {
  const uint16x8_t wide = vmovl_u8(vld1_u8(bytes));
  return (float32x4x2_t){
      {vcvtq_f32_u32(vmovl_u16(vget_low_u16(wide))), vcvtq_f32_u32(vmovl_high_u16(wide))}};
}

static void accumulate(const uint8_t *row, float weight, int restart, float *sums, int n) {
  int i = 0;
  for (; i + 8 <= n; i += 8) {
    const float32x4x2_t values = load_floats(row + i);
    for (int half = 0, at = i; half < 2; half++, at += 4) {
      const float32x4_t sum = restart ? vdupq_n_f32(0) : vld1q_f32(sums + at);
      vst1q_f32(sums + at, vaddq_f32(sum, vmulq_n_f32(values.val[half], weight)));
    }
  }
  for (; i < n; i++)
    sums[i] = (restart ? 0.0f : sums[i]) + row[i] * weight;
}

INLINE int16x8_t add_scaled(int16x8_t sum, int16x8_t samples, int16_t gain) {
  return vqaddq_s16(sum, vqrdmulhq_n_s16(samples, gain));
}

INLINE uint8x16_t to_levels(const int16x8_t sums[2]) {
  return vqshrun_high_n_s16(vqshrun_n_s16(sums[0], 6), sums[1], 6);
}

static void yuv_to_rgb(const NpuYuvMatrix *matrix, int16_t *const yuv[3], uint8_t *const rgb[3],
                       int n) {
  const NpuYuvMatrix m = *matrix;
  const int16_t *ys = yuv[0], *us = yuv[1], *vs = yuv[2];
  uint8_t *rs = rgb[0], *gs = rgb[1], *bs = rgb[2];
  for (ptrdiff_t x = 0; x < n; x += 16) {
    const int16x8x2_t y = vld1q_s16_x2(ys + x), u = vld1q_s16_x2(us + x), v = vld1q_s16_x2(vs + x);
    int16x8_t r[2], g[2], b[2];
    for (int half = 0; half < 2; half++) {
      const int16x8_t luma = add_scaled(vdupq_n_s16(m.offset), y.val[half], m.y);
      r[half] = add_scaled(luma, v.val[half], m.rv);
      g[half] = add_scaled(add_scaled(luma, u.val[half], m.gu), v.val[half], m.gv);
      b[half] = add_scaled(luma, u.val[half], m.bu);
    }
    vst1q_u8(rs + x, to_levels(r));
    vst1q_u8(gs + x, to_levels(g));
    vst1q_u8(bs + x, to_levels(b));
  }
}

INLINE void mix_rows(NpuMix mix, int16_t *const samples[], uint8_t *levels, int n, int n_rows) {
  const int16_t *rows[3];
  for (int row = 0; row < n_rows; row++)
    rows[row] = samples[row];
  for (ptrdiff_t x = 0; x < n; x += 16) {
    int16x8_t sums[2] = {vdupq_n_s16(mix.offset), vdupq_n_s16(mix.offset)};
    for (int row = 0; row < n_rows; row++) {
      const int16x8x2_t values = vld1q_s16_x2(rows[row] + x);
      sums[0] = add_scaled(sums[0], values.val[0], mix.gains[row]);
      sums[1] = add_scaled(sums[1], values.val[1], mix.gains[row]);
    }
    vst1q_u8(levels + x, to_levels(sums));
  }
}

static void mix(const NpuMix *mix, int16_t *const samples[], uint8_t *levels, int n) {
  if (mix->n_rows == 1)
    mix_rows(*mix, samples, levels, n, 1);
  else
    mix_rows(*mix, samples, levels, n, 3);
}

static void look_up(const uint8_t *table, uint8_t *levels, int n) {
  const uint8x16x4_t first = vld1q_u8_x4(table), second = vld1q_u8_x4(table + 64);
  const uint8x16x4_t third = vld1q_u8_x4(table + 128), fourth = vld1q_u8_x4(table + 192);
  for (ptrdiff_t x = 0; x < n; x += 16) {
    const uint8x16_t index = vld1q_u8(levels + x);
    uint8x16_t values = vqtbl4q_u8(first, index);
    values = vqtbx4q_u8(values, second, veorq_u8(index, vdupq_n_u8(64)));
    values = vqtbx4q_u8(values, third, veorq_u8(index, vdupq_n_u8(128)));
    vst1q_u8(levels + x, vqtbx4q_u8(values, fourth, veorq_u8(index, vdupq_n_u8(192))));
  }
}

static void store_plane(const uint8_t *levels, uint8_t flip, uint8_t *out, int n) {
  ptrdiff_t x = 0;
  for (; x + 32 <= n; x += 32) {
    vst1q_u8(out + x, veorq_u8(vld1q_u8(levels + x), vdupq_n_u8(flip)));
    vst1q_u8(out + x + 16, veorq_u8(vld1q_u8(levels + x + 16), vdupq_n_u8(flip)));
  }
  for (; x < n; x++)
    out[x] = levels[x] ^ flip;
}

static void store_pixels(uint8_t *const levels[3], uint8_t flip, uint8_t *out, int n) {
  const uint8x16_t flips = vdupq_n_u8(flip);
  const uint8_t *rows[3] = {levels[0], levels[1], levels[2]};
  ptrdiff_t x = 0;
  for (; x + 16 <= n; x += 16, out += 48) {
    uint8x16x3_t pixels;
    for (int c = 0; c < 3; c++)
      pixels.val[c] = veorq_u8(vld1q_u8(rows[c] + x), flips);
    vst3q_u8(out, pixels);
  }
  for (; x < n; x++) {
    for (int c = 0; c < 3; c++)
      *out++ = rows[c][x] ^ flip;
  }
}

static void store_floats(const NpuNormalize *normalize, const uint8_t *levels, void *out, int n) {
  float32x4_t scales[3], biases[3];
  for (size_t i = 0; i < 3; i++) {
    scales[i] = vld1q_f32(normalize->scale + 4 * i);
    biases[i] = vld1q_f32(normalize->bias + 4 * i);
  }
  uint8_t *bytes = out;
  for (; n >= NPU_NORMALIZE_PERIOD; n -= NPU_NORMALIZE_PERIOD) {
    for (int i = 0; i < 6; i += 2, levels += 8) {
      const float32x4x2_t values = load_floats(levels);
      for (int half = 0; half < 2; half++, bytes += 16) {
        const float32x4_t scaled = vmulq_f32(values.val[half], scales[(i + half) % 3]);
        vst1q_u8(bytes, vreinterpretq_u8_f32(vaddq_f32(scaled, biases[(i + half) % 3])));
      }
    }
  }
  for (int i = 0; i < n; i++, bytes += sizeof(float)) {
    const float value = levels[i] * normalize->scale[i] + normalize->bias[i];
    memcpy(bytes, &value, sizeof value);
  }
}

void npu_preprocess_kernels_init_neon(NpuPreprocessKernels *kernels) {
  kernels->sample = sample;
  kernels->accumulate = accumulate;
  kernels->yuv_to_rgb = yuv_to_rgb;
  kernels->mix = mix;
  kernels->look_up = look_up;
  kernels->store_plane = store_plane;
  kernels->store_pixels = store_pixels;
  kernels->store_floats = store_floats;
}
