#include "runtime/kernels/paint.h"

#include <arm_neon.h>

#define INLINE static inline __attribute__((always_inline))

INLINE uint8x16_t divide_by_255(uint16x8_t low, uint16x8_t high) {
  return vraddhn_high_u16(vraddhn_u16(low, vrshrq_n_u16(low, 8)), high, vrshrq_n_u16(high, 8));
}

/* The table look-up that gives each of 16 bytes, from byte @first of a block, its pixel's alpha. */
INLINE uint8x16_t spread(int first, int size) {
  uint8_t order[16];

  for (int i = 0; i < 16; i++)
    order[i] = (uint8_t)((first + i) / size);
  return vld1q_u8(order);
}

INLINE void blend_blocks(const NpuBlend *blend, int width, int size) {
  const NpuBlend b = *blend;

  for (ptrdiff_t y = 0; y < b.rows; y++) {
    for (ptrdiff_t x = 0; x < width; x += NPU_PAINT_BLOCK) {
      uint8x16_t alphas = vld1q_u8(b.alpha + y * b.alpha_stride + x);
      uint8_t *block = b.pixels + y * b.stride + x * size;

      for (int i = 0; i < 16 * size; i += 16) {
        uint8x16_t alpha = size == 1 ? alphas : vqtbl1q_u8(alphas, spread(i, size));
        uint8x16_t rest = vmvnq_u8(alpha), ink = vld1q_u8(b.ink + i), old = vld1q_u8(block + i);
        uint16x8_t low = vmlal_u8(vmull_u8(vget_low_u8(ink), vget_low_u8(alpha)), vget_low_u8(old),
                                  vget_low_u8(rest));
        uint16x8_t high = vmlal_high_u8(vmull_high_u8(ink, alpha), old, rest);

        vst1q_u8(block + i, divide_by_255(low, high));
      }
    }
  }
}

#include "runtime/kernels/paint-loop.h"

INLINE uint16x4_t measure_four(const NpuStroke *s, float32x4_t x, float32x4_t y) {
  float32x4_t along = (x * s->end_x + y * s->end_y) * s->inverse_square;

  along = vminq_f32(vmaxq_f32(along, vdupq_n_f32(0)), vdupq_n_f32(1));

  float32x4_t across = x - along * s->end_x, down = y - along * s->end_y;
  float32x4_t distance = vsqrtq_f32(across * across + down * down);
  return vqmovn_u32(vcvtq_u32_f32((s->reach - distance) * s->slope));
}

static void measure_stroke(const NpuStroke *stroke, uint8_t *alpha, int width, int rows) {
  const NpuStroke s = *stroke;
  const float32x4_t columns = {0, 1, 2, 3};

  for (int row = 0; row < rows; row++) {
    float32x4_t y = vdupq_n_f32(s.y + (float)row * s.step_y);

    for (int column = 0; column < width; column += 8, alpha += 8) {
      float32x4_t x = s.x + (columns + (float)column) * s.step_x;

      vst1_u8(alpha, vqmovn_u16(vcombine_u16(measure_four(&s, x, y),
                                             measure_four(&s, x + 4 * s.step_x, y))));
    }
  }
}

INLINE uint8x16_t mix(const uint8_t *above, const uint8_t *below, uint8x16_t weight) {
  uint8x16_t a = vld1q_u8(above), b = vld1q_u8(below);
  uint8x16_t rest = vsubq_u8(vdupq_n_u8(NPU_PAINT_WEIGHT_ONE), weight);
  uint16x8_t low =
      vmlal_u8(vmull_u8(vget_low_u8(a), vget_low_u8(rest)), vget_low_u8(b), vget_low_u8(weight));
  uint16x8_t high = vmlal_high_u8(vmull_high_u8(a, rest), b, weight);

  return vrshrn_high_n_u16(vrshrn_n_u16(low, NPU_PAINT_WEIGHT_BITS), high, NPU_PAINT_WEIGHT_BITS);
}

static void tint(uint8_t *bytes, NpuTintRow above, NpuTintRow below, int weight, size_t count) {
  const uint8x16_t weights = vdupq_n_u8((uint8_t)weight);
  size_t i = 0;

  for (; i + 16 <= count; i += 16) {
    uint8x16_t old = vld1q_u8(bytes + i), keep = mix(above.keep + i, below.keep + i, weights);
    uint8x16_t kept =
        divide_by_255(vmull_u8(vget_low_u8(old), vget_low_u8(keep)), vmull_high_u8(old, keep));

    vst1q_u8(bytes + i, vqaddq_u8(kept, mix(above.color + i, below.color + i, weights)));
  }
  if (i < count)
    npu_tint_rest(bytes, above, below, weight, i, count);
}

void npu_paint_init_neon(NpuPaintKernels *kernels) {
  *kernels = (NpuPaintKernels){blend, measure_stroke, tint};
}
