#include <immintrin.h>

#include "runtime/kernels/scan-row.h"

typedef __m256i Vector;

enum {
  MASK_BITS = 1
};

NPU_SCAN_INLINE Vector splat(uint32_t value, size_t size) {
  return size == 1   ? _mm256_set1_epi8((char)value)
         : size == 2 ? _mm256_set1_epi16((short)value)
                     : _mm256_set1_epi32((int)value);
}

NPU_SCAN_INLINE Vector distance(const uint8_t *data, Vector low, size_t size) {
  Vector values = _mm256_loadu_si256((const __m256i_u *)data);

  return size == 1   ? _mm256_sub_epi8(values, low)
         : size == 2 ? _mm256_sub_epi16(values, low)
                     : _mm256_sub_epi32(values, low);
}

NPU_SCAN_INLINE Vector least(Vector a, Vector b, size_t size) {
  return size == 1   ? _mm256_min_epu8(a, b)
         : size == 2 ? _mm256_min_epu16(a, b)
                     : _mm256_min_epu32(a, b);
}

NPU_SCAN_INLINE uint64_t within(Vector values, Vector range, size_t size) {
  Vector capped = least(values, range, size);

  return (uint32_t)_mm256_movemask_epi8(size == 1   ? _mm256_cmpeq_epi8(capped, values)
                                        : size == 2 ? _mm256_cmpeq_epi16(capped, values)
                                                    : _mm256_cmpeq_epi32(capped, values));
}

typedef __m256 Floats;

NPU_SCAN_INLINE Floats greater(Floats a, Floats b) {
  return _mm256_max_ps(a, b);
}

NPU_SCAN_INLINE Floats multiply_add(Floats a, Floats b, Floats c) {
  return _mm256_fmadd_ps(a, b, c);
}

NPU_SCAN_INLINE Floats greatest_lane(Floats a) {
  a = greater(a, _mm256_permute2f128_ps(a, a, 1));
  a = greater(a, _mm256_shuffle_ps(a, a, _MM_SHUFFLE(1, 0, 3, 2)));
  return greater(a, _mm256_shuffle_ps(a, a, _MM_SHUFFLE(2, 3, 0, 1)));
}

NPU_SCAN_INLINE __m128 sum_lanes(const Floats a[4]) {
  Floats halves = _mm256_hadd_ps(_mm256_hadd_ps(a[0], a[1]), _mm256_hadd_ps(a[2], a[3]));

  return _mm256_castps256_ps128(halves) + _mm256_extractf128_ps(halves, 1);
}

#include "runtime/kernels/bins-vector.h"
#include "runtime/kernels/scan-vector.h"

void npu_scan_init_avx2(NpuScanKernels *kernels) {
  *kernels = (NpuScanKernels){find8, find16, find32, mean_bins};
}
