#include "runtime/kernels/paint.h"

#include <immintrin.h>

#define INLINE static inline __attribute__((always_inline))

INLINE __m128i load16(const uint8_t *bytes) {
  return _mm_loadu_si128((const __m128i_u *)bytes);
}

INLINE __m256i load32(const uint8_t *bytes) {
  return _mm256_loadu_si256((const __m256i_u *)bytes);
}

INLINE __m256i divide_by_255(__m256i words) {
  return _mm256_mulhi_epu16(_mm256_add_epi16(words, _mm256_set1_epi16(128)),
                            _mm256_set1_epi16(257));
}

/* The shuffle that gives each of 16 bytes, from byte @first of a block, its pixel's alpha. */
INLINE __m256i spread(int first, int size) {
  uint16_t order[16];

  for (int i = 0; i < 16; i++)
    order[i] = (uint16_t)(0x8000 | (first + i) / size);
  return _mm256_loadu_si256((const __m256i_u *)order);
}

INLINE void blend_blocks(const NpuBlend *blend, int width, int size) {
  const NpuBlend b = *blend;

  for (ptrdiff_t y = 0; y < b.rows; y++) {
    for (ptrdiff_t x = 0; x < width; x += NPU_PAINT_BLOCK) {
      __m256i alphas = _mm256_broadcastsi128_si256(load16(b.alpha + y * b.alpha_stride + x));
      uint8_t *block = b.pixels + y * b.stride + x * size;

      for (int i = 0; i < 16 * size; i += 16) {
        __m256i alpha = _mm256_shuffle_epi8(alphas, spread(i, size));
        __m256i rest = _mm256_xor_si256(alpha, _mm256_set1_epi16(255));
        __m256i words = divide_by_255(
            _mm256_add_epi16(_mm256_mullo_epi16(_mm256_cvtepu8_epi16(load16(b.ink + i)), alpha),
                             _mm256_mullo_epi16(_mm256_cvtepu8_epi16(load16(block + i)), rest)));

        _mm_storeu_si128(
            (__m128i_u *)(block + i),
            _mm_packus_epi16(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1)));
      }
    }
  }
}

#include "runtime/kernels/paint-loop.h"

INLINE __m256i measure_eight(const NpuStroke *s, __m256 x, __m256 y) {
  __m256 along = (x * s->end_x + y * s->end_y) * s->inverse_square;

  along = _mm256_min_ps(_mm256_max_ps(along, _mm256_setzero_ps()), _mm256_set1_ps(1));

  __m256 across = x - along * s->end_x, down = y - along * s->end_y;
  return _mm256_cvttps_epi32((s->reach - _mm256_sqrt_ps(across * across + down * down)) * s->slope);
}

static void measure_stroke(const NpuStroke *stroke, uint8_t *alpha, int width, int rows) {
  const NpuStroke s = *stroke;
  /* Packing takes four values from each half in turn. */
  const __m256 columns = _mm256_setr_ps(0, 1, 2, 3, 8, 9, 10, 11);

  for (int row = 0; row < rows; row++) {
    __m256 y = _mm256_set1_ps(s.y + (float)row * s.step_y);

    for (int column = 0; column < width; column += NPU_PAINT_BLOCK, alpha += NPU_PAINT_BLOCK) {
      __m256 x = s.x + (columns + (float)column) * s.step_x;
      __m256i words =
          _mm256_packs_epi32(measure_eight(&s, x, y), measure_eight(&s, x + 4 * s.step_x, y));

      _mm_storeu_si128((__m128i_u *)alpha, _mm_packus_epi16(_mm256_castsi256_si128(words),
                                                            _mm256_extracti128_si256(words, 1)));
    }
  }
}

INLINE __m256i mix(__m256i pairs, __m256i weights) {
  return _mm256_mulhrs_epi16(_mm256_maddubs_epi16(pairs, weights),
                             _mm256_set1_epi16(1 << (15 - NPU_PAINT_WEIGHT_BITS)));
}

INLINE __m256i tint_half(__m256i words, __m256i colors, __m256i keeps, __m256i weights) {
  return _mm256_add_epi16(mix(colors, weights),
                          divide_by_255(_mm256_mullo_epi16(words, mix(keeps, weights))));
}

static void tint(uint8_t *bytes, NpuTintRow above, NpuTintRow below, int weight, size_t count) {
  const __m256i weights = _mm256_set1_epi16((short)(weight << 8 | (NPU_PAINT_WEIGHT_ONE - weight)));
  const __m256i zero = _mm256_setzero_si256();
  size_t i = 0;

  for (; i + 32 <= count; i += 32) {
    __m256i old = load32(bytes + i);
    __m256i color[] = {load32(above.color + i), load32(below.color + i)};
    __m256i keep[] = {load32(above.keep + i), load32(below.keep + i)};
    __m256i low =
        tint_half(_mm256_unpacklo_epi8(old, zero), _mm256_unpacklo_epi8(color[0], color[1]),
                  _mm256_unpacklo_epi8(keep[0], keep[1]), weights);
    __m256i high =
        tint_half(_mm256_unpackhi_epi8(old, zero), _mm256_unpackhi_epi8(color[0], color[1]),
                  _mm256_unpackhi_epi8(keep[0], keep[1]), weights);

    _mm256_storeu_si256((__m256i_u *)(bytes + i), _mm256_packus_epi16(low, high));
  }
  if (i < count)
    npu_tint_rest(bytes, above, below, weight, i, count);
}

void npu_paint_init_avx2(NpuPaintKernels *kernels) {
  *kernels = (NpuPaintKernels){blend, measure_stroke, tint};
}
