#include <immintrin.h>

enum {
  WIDTH = 32,
  MASK_BITS = 1,
};

#include "runtime/kernels/maps-types.h"

INLINE uint64_t mask_of(Bytes set) {
  return (uint32_t)_mm256_movemask_epi8((__m256i)set);
}

/* Packing works within each half, so the groups of four bytes are then put in order. */
INLINE Bytes narrow(const Ints a[4]) {
  __m256i bytes = _mm256_packus_epi16(_mm256_packs_epi32((__m256i)a[0], (__m256i)a[1]),
                                      _mm256_packs_epi32((__m256i)a[2], (__m256i)a[3]));

  return (Bytes)_mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

INLINE Ints widen(const uint8_t *bytes) {
  return (Ints)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i_u *)bytes));
}

INLINE Ints in_order(__m256 pairs) {
  return (Ints)_mm256_permute4x64_epi64((__m256i)pairs, _MM_SHUFFLE(3, 1, 2, 0));
}

INLINE Ints evens(Ints a, Ints b) {
  return in_order(_mm256_shuffle_ps((__m256)a, (__m256)b, _MM_SHUFFLE(2, 0, 2, 0)));
}

INLINE Ints odds(Ints a, Ints b) {
  return in_order(_mm256_shuffle_ps((__m256)a, (__m256)b, _MM_SHUFFLE(3, 1, 3, 1)));
}

INLINE Floats greater(Floats a, Floats b) {
  return _mm256_max_ps(a, b);
}

INLINE Floats greatest_lane(Floats a) {
  a = greater(a, _mm256_permute2f128_ps(a, a, 1));
  a = greater(a, _mm256_shuffle_ps(a, a, _MM_SHUFFLE(1, 0, 3, 2)));
  return greater(a, _mm256_shuffle_ps(a, a, _MM_SHUFFLE(2, 3, 0, 1)));
}

INLINE Shorts least(Shorts a, Shorts b) {
  return (Shorts)_mm256_min_epu16((__m256i)a, (__m256i)b);
}

INLINE Shorts least_key(Bytes low, Bytes high) {
  return least((Shorts)_mm256_unpacklo_epi8((__m256i)low, (__m256i)high),
               (Shorts)_mm256_unpackhi_epi8((__m256i)low, (__m256i)high));
}

INLINE uint16_t least_lane(Shorts a) {
  __m128i half =
      _mm_min_epu16(_mm256_castsi256_si128((__m256i)a), _mm256_extracti128_si256((__m256i)a, 1));

  return (uint16_t)_mm_cvtsi128_si32(_mm_minpos_epu16(half));
}

INLINE Floats permute(Floats values, Ints places) {
  return _mm256_permutevar8x32_ps(values, (__m256i)places);
}

INLINE FourFloats fold(const Floats a[EIGHT]) {
  return _mm256_castps256_ps128(a[0]) + _mm256_extractf128_ps(a[0], 1);
}

#include "runtime/kernels/maps-vector.h"

const NpuMapKernels npu_map_kernels_avx2 = NPU_MAP_KERNELS;
