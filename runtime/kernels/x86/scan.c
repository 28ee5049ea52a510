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

#include "runtime/kernels/scan-vector.h"

void npu_scan_init_avx2(NpuScanKernels *kernels) {
  *kernels = (NpuScanKernels){find8, find16, find32};
}
