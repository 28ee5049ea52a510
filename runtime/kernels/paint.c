#include "runtime/kernels/paint.h"

#include <math.h>

void npu_blend_rest(const NpuBlend *blend, int start) {
  const NpuBlend b = *blend;

  for (ptrdiff_t y = 0; y < b.rows; y++) {
    for (ptrdiff_t x = start; x < b.width; x++) {
      const uint8_t *ink = b.ink + x % NPU_PAINT_BLOCK * b.size;
      uint8_t *pixel = b.pixels + y * b.stride + x * b.size;
      unsigned alpha = b.alpha[y * b.alpha_stride + x];

      for (int i = 0; alpha && i < b.size; i++)
        pixel[i] = (uint8_t)npu_divide_by_255(ink[i] * alpha + pixel[i] * (255 - alpha));
    }
  }
}

static void blend(const NpuBlend *blend) {
  npu_blend_rest(blend, 0);
}

static float clamp(float value, float most) {
  return value > most ? most : value > 0 ? value : 0;
}

static void measure_stroke(const NpuStroke *stroke, uint8_t *alpha, int width, int rows) {
  const NpuStroke s = *stroke;

  for (int row = 0; row < rows; row++) {
    for (int column = 0; column < width; column++) {
      float x = s.x + (float)column * s.step_x, y = s.y + (float)row * s.step_y;
      float along = clamp((x * s.end_x + y * s.end_y) * s.inverse_square, 1);
      float across = x - along * s.end_x, down = y - along * s.end_y;
      float distance = sqrtf(across * across + down * down);

      *alpha++ = (uint8_t)clamp((s.reach - distance) * s.slope, 255);
    }
  }
}

void npu_tint_rest(uint8_t *bytes, NpuTintRow above, NpuTintRow below, int weight, size_t start,
                   size_t count) {
  for (size_t i = start; i < count; i++) {
    unsigned keep = npu_paint_mix(above.keep[i], below.keep[i], weight);
    unsigned sum =
        npu_paint_mix(above.color[i], below.color[i], weight) + npu_divide_by_255(bytes[i] * keep);

    bytes[i] = (uint8_t)(sum > 255 ? 255 : sum);
  }
}

static void tint(uint8_t *bytes, NpuTintRow above, NpuTintRow below, int weight, size_t count) {
  npu_tint_rest(bytes, above, below, weight, 0, count);
}

void npu_paint_init_c(NpuPaintKernels *kernels) {
  *kernels = (NpuPaintKernels){blend, measure_stroke, tint};
}
