#include <arm_neon.h>

#include "runtime/kernels/scan-row.h"

typedef uint8x16_t Vector;

enum {
  MASK_BITS = 4
};

/* Applies an unsigned two-operand instruction to lanes of @size bytes. */
#define BY_SIZE(op, a, b, size)                                                                    \
  ((size) == 1 ? op##_u8(a, b)                                                                     \
   : (size) == 2                                                                                   \
       ? vreinterpretq_u8_u16(op##_u16(vreinterpretq_u16_u8(a), vreinterpretq_u16_u8(b)))          \
       : vreinterpretq_u8_u32(op##_u32(vreinterpretq_u32_u8(a), vreinterpretq_u32_u8(b))))

NPU_SCAN_INLINE Vector splat(uint32_t value, size_t size) {
  return size == 1   ? vdupq_n_u8((uint8_t)value)
         : size == 2 ? vreinterpretq_u8_u16(vdupq_n_u16((uint16_t)value))
                     : vreinterpretq_u8_u32(vdupq_n_u32(value));
}

NPU_SCAN_INLINE Vector distance(const uint8_t *data, Vector low, size_t size) {
  return BY_SIZE(vsubq, vld1q_u8(data), low, size);
}

NPU_SCAN_INLINE Vector least(Vector a, Vector b, size_t size) {
  return BY_SIZE(vminq, a, b, size);
}

/* A narrowing shift keeps half of each byte, which packs the comparison into 64 bits. */
NPU_SCAN_INLINE uint64_t within(Vector values, Vector range, size_t size) {
  uint16x8_t passed = vreinterpretq_u16_u8(BY_SIZE(vcleq, values, range, size));

  return vget_lane_u64(vreinterpret_u64_u8(vshrn_n_u16(passed, 4)), 0);
}

typedef float32x4_t Floats;

NPU_SCAN_INLINE Floats greater(Floats a, Floats b) {
  return vmaxq_f32(a, b);
}

NPU_SCAN_INLINE Floats multiply_add(Floats a, Floats b, Floats c) {
  return vfmaq_f32(c, a, b);
}

NPU_SCAN_INLINE Floats greatest_lane(Floats a) {
  return vdupq_n_f32(vmaxvq_f32(a));
}

NPU_SCAN_INLINE Floats sum_lanes(const Floats a[4]) {
  return vpaddq_f32(vpaddq_f32(a[0], a[1]), vpaddq_f32(a[2], a[3]));
}

#include "runtime/kernels/bins-vector.h"
#include "runtime/kernels/scan-vector.h"

void npu_scan_init_neon(NpuScanKernels *kernels) {
  *kernels = (NpuScanKernels){find8, find16, find32, mean_bins};
}
