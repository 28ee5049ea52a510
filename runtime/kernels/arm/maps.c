#include <arm_neon.h>
#include <string.h>

enum {
  WIDTH = 16,
  MASK_BITS = 4,
};

#include "runtime/kernels/maps-types.h"

/* A narrowing shift keeps half of each byte, which packs the comparison into 64 bits. */
INLINE uint64_t mask_of(Bytes set) {
  return vget_lane_u64(vreinterpret_u64_u8(vshrn_n_u16((uint16x8_t)set, 4)), 0);
}

INLINE Bytes narrow(const Ints a[4]) {
  return (Bytes)vuzp1q_u8((uint8x16_t)vuzp1q_u16((uint16x8_t)a[0], (uint16x8_t)a[1]),
                          (uint8x16_t)vuzp1q_u16((uint16x8_t)a[2], (uint16x8_t)a[3]));
}

INLINE Ints widen(const uint8_t *bytes) {
  uint32_t four;

  memcpy(&four, bytes, sizeof four);
  return (Ints)vmovl_u16(vget_low_u16(vmovl_u8(vreinterpret_u8_u32(vdup_n_u32(four)))));
}

INLINE Ints evens(Ints a, Ints b) {
  return (Ints)vuzp1q_s32((int32x4_t)a, (int32x4_t)b);
}

INLINE Ints odds(Ints a, Ints b) {
  return (Ints)vuzp2q_s32((int32x4_t)a, (int32x4_t)b);
}

INLINE Floats greater(Floats a, Floats b) {
  return (Floats)vmaxq_f32((float32x4_t)a, (float32x4_t)b);
}

INLINE Floats greatest_lane(Floats a) {
  return (Floats)vdupq_n_f32(vmaxvq_f32((float32x4_t)a));
}

INLINE Shorts least(Shorts a, Shorts b) {
  return (Shorts)vminq_u16((uint16x8_t)a, (uint16x8_t)b);
}

INLINE Shorts least_key(Bytes low, Bytes high) {
  return least((Shorts)vzip1q_u8((uint8x16_t)low, (uint8x16_t)high),
               (Shorts)vzip2q_u8((uint8x16_t)low, (uint8x16_t)high));
}

INLINE uint16_t least_lane(Shorts a) {
  return vminvq_u16((uint16x8_t)a);
}

/* Place p is the bytes 4p to 4p + 3. */
INLINE Floats permute(Floats values, Ints places) {
  return (Floats)vqtbl1q_u8((uint8x16_t)values, (uint8x16_t)(places * 0x04040404 + 0x03020100));
}

INLINE FourFloats fold(const Floats a[EIGHT]) {
  return a[0] + a[1];
}

#include "runtime/kernels/maps-vector.h"

const NpuMapKernels npu_map_kernels_neon = NPU_MAP_KERNELS;
