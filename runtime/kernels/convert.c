/* The arithmetic of conversions in plain C. This defines every instruction set's results. */
#include "runtime/kernels/convert-loops.h"

#include <math.h>
#include <string.h>

static inline float float_of(uint32_t bits) {
  float value;

  memcpy(&value, &bits, sizeof value);
  return value;
}

static inline uint32_t bits_of(float value) {
  uint32_t bits;

  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static inline float half_to_float(uint32_t half) {
  uint32_t sign = (half & 0x8000) << 16, rest = half & 0x7fff;

  if (rest < 0x400)
    return float_of(sign | bits_of((float)rest * 0x1p-24f));
  if (rest < 0x7c00)
    return float_of(sign | ((rest << 13) + (112u << 23)));
  return float_of(sign | 0x7f800000 | rest << 13 | (rest > 0x7c00 ? 0x400000 : 0));
}

static inline uint32_t float_to_half(float value) {
  uint32_t sign = bits_of(value) >> 16 & 0x8000, rest = bits_of(value) & 0x7fffffff;

  if (rest > 0x7f800000)
    return sign | 0x7e00 | (rest >> 13 & 0x3ff);
  if (rest >= bits_of(65520.0f))
    return sign | 0x7c00;
  /* Floats from 0.5 up are spaced like subnormal halves, so the sum rounds to one. */
  if (rest < bits_of(0x1p-14f))
    return sign | (bits_of(float_of(rest) + 0.5f) - bits_of(0.5f));
  return sign | (rest - (112u << 23) + 0xfff + (rest >> 13 & 1)) >> 13;
}

static inline uint32_t float_to_bf16(float value) {
  uint32_t bits = bits_of(value);

  return isnan(value) ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

NPU_SPECIALISED uint64_t load(const uint8_t *row, ptrdiff_t x, int element, ptrdiff_t planes) {
  uint64_t bits = 0;

  if (planes == 1) {
    memcpy(&bits, row + x * element, element);
    return bits;
  }
  for (int b = 0; b < element; b++)
    bits |= (uint64_t)row[x + b * planes] << (8 * b);
  return bits;
}

NPU_SPECIALISED void store(uint8_t *row, ptrdiff_t x, int element, ptrdiff_t planes,
                           uint64_t bits) {
  if (planes == 1) {
    memcpy(row + x * element, &bits, element);
    return;
  }
  for (int b = 0; b < element; b++)
    row[x + b * planes] = (uint8_t)(bits >> (8 * b));
}

NPU_SPECIALISED float dequantise(uint64_t bits, uint32_t dtype, float scale, int32_t zero_point) {
  int64_t difference;

  switch (dtype) {
  case SIMA_EV_DTYPE_FP32:
    return float_of((uint32_t)bits);
  case SIMA_EV_DTYPE_BF16:
    return float_of((uint32_t)bits << 16);
  case SIMA_EV_DTYPE_FP16:
    return half_to_float((uint32_t)bits);
  case SIMA_EV_DTYPE_BOOL:
    return bits != 0;
  case SIMA_EV_DTYPE_INT8:
    return (float)((int8_t)bits - zero_point) * scale;
  case SIMA_EV_DTYPE_INT16:
    return (float)((int16_t)bits - zero_point) * scale;
  case SIMA_EV_DTYPE_UINT8:
  case SIMA_EV_DTYPE_UINT16:
    return (float)((int32_t)bits - zero_point) * scale;
  case SIMA_EV_DTYPE_INT32:
    return (float)((int64_t)(int32_t)bits - zero_point) * scale;
  default:
    /* What overflows is so near 2^63 that the zero point is lost in rounding. */
    if (__builtin_sub_overflow((int64_t)bits, zero_point, &difference))
      difference = (int64_t)bits;
    return (float)difference * scale;
  }
}

static inline float round_as(float value, sima_ev_round_mode rounding) {
  switch (rounding) {
  case SIMA_EV_ROUND_TO_ZERO:
    return truncf(value);
  case SIMA_EV_ROUND_TO_POS_INF:
    return ceilf(value);
  case SIMA_EV_ROUND_TO_NEG_INF:
    return floorf(value);
  default:
    return rintf(value);
  }
}

NPU_SPECIALISED int64_t saturate(int64_t value, uint32_t dtype, int element) {
  bool is_unsigned = dtype == SIMA_EV_DTYPE_UINT8 || dtype == SIMA_EV_DTYPE_UINT16 ||
                     dtype == SIMA_EV_DTYPE_UINT32;
  int64_t high = (int64_t)(UINT64_MAX >> (64 - 8 * element + !is_unsigned));
  int64_t low = is_unsigned ? 0 : -high - 1;

  return value < low ? low : value > high ? high : value;
}

static inline int64_t add_saturating(float whole, int32_t zero_point) {
  int64_t sum;

  if (fabsf(whole) < 0x1p63f)
    return (int64_t)whole + zero_point;
  if (isnan(whole))
    return zero_point;
  /* A zero point can bring 2^63 itself back into range. */
  if (whole == 0x1p63f && zero_point < 0)
    return INT64_MAX + (zero_point + 1);
  if (whole == -0x1p63f && !__builtin_add_overflow(INT64_MIN, zero_point, &sum))
    return sum;
  return whole < 0 ? INT64_MIN : INT64_MAX;
}

NPU_SPECIALISED uint64_t quantise(float value, uint32_t dtype, int element, float scale,
                                  int32_t zero_point, const NpuQuantView *quant) {
  switch (dtype) {
  case SIMA_EV_DTYPE_FP32:
    return bits_of(value);
  case SIMA_EV_DTYPE_BF16:
    return float_to_bf16(value);
  case SIMA_EV_DTYPE_FP16:
    return float_to_half(value);
  case SIMA_EV_DTYPE_BOOL:
    return value != 0;
  default:
    value = round_as(quant->multiply ? value * scale : value / scale, quant->rounding);
    return (uint64_t)saturate(add_saturating(value, zero_point), dtype, element);
  }
}

NPU_SPECIALISED void convert_rows(const NpuBlock *shared, bool to_float, uint32_t dtype,
                                  int element) {
  const NpuBlock block = *shared; /* a copy, which no store can change */
  ptrdiff_t planes = element == 1 ? 1 : to_float ? block.from.byte_stride : block.to.byte_stride;

  for (ptrdiff_t z = 0; z < block.count[NPU_Z]; z++) {
    for (ptrdiff_t y = 0; y < block.count[NPU_Y]; y++) {
      NpuBlockRow row = npu_block_row(&block, y, z);

      for (ptrdiff_t x = 0; x < block.count[NPU_X]; x++) {
        float scale = row.scale[x * block.quant.stride[NPU_X]];
        int32_t zero_point = row.zero_point[x * block.quant.stride[NPU_X]];

        if (to_float)
          store(row.to, x, 4, 1,
                bits_of(dequantise(load(row.from, x, element, planes), dtype, scale, zero_point)));
        else
          store(row.to, x, element, planes,
                quantise(float_of((uint32_t)load(row.from, x, 4, 1)), dtype, element, scale,
                         zero_point, &block.quant));
      }
    }
  }
}

NPU_SPECIALISED void convert_type(const NpuBlock *block, bool to_float, uint32_t dtype) {
  switch (dtype) {
  case SIMA_EV_DTYPE_INT8:
    convert_rows(block, to_float, SIMA_EV_DTYPE_INT8, 1);
    break;
  case SIMA_EV_DTYPE_UINT8:
    convert_rows(block, to_float, SIMA_EV_DTYPE_UINT8, 1);
    break;
  case SIMA_EV_DTYPE_BOOL:
    convert_rows(block, to_float, SIMA_EV_DTYPE_BOOL, 1);
    break;
  case SIMA_EV_DTYPE_INT16:
    convert_rows(block, to_float, SIMA_EV_DTYPE_INT16, 2);
    break;
  case SIMA_EV_DTYPE_UINT16:
    convert_rows(block, to_float, SIMA_EV_DTYPE_UINT16, 2);
    break;
  case SIMA_EV_DTYPE_BF16:
    convert_rows(block, to_float, SIMA_EV_DTYPE_BF16, 2);
    break;
  case SIMA_EV_DTYPE_FP16:
    convert_rows(block, to_float, SIMA_EV_DTYPE_FP16, 2);
    break;
  case SIMA_EV_DTYPE_INT64:
    convert_rows(block, to_float, SIMA_EV_DTYPE_INT64, 8);
    break;
  default:
    convert_rows(block, to_float, dtype, 4);
  }
}

void npu_to_float_c(const NpuBlock *block) {
  convert_type(block, true, block->from.dtype);
}

void npu_from_float_c(const NpuBlock *block) {
  convert_type(block, false, block->to.dtype);
}

NPU_SPECIALISED void cast_rows(const NpuBlock *shared, int from_element, int to_element) {
  const NpuBlock block = *shared;

  for (ptrdiff_t z = 0; z < block.count[NPU_Z]; z++) {
    for (ptrdiff_t y = 0; y < block.count[NPU_Y]; y++) {
      const uint8_t *from = npu_view_row(&block.from, y, z);
      uint8_t *to = npu_view_row(&block.to, y, z);

      for (ptrdiff_t x = 0; x < block.count[NPU_X]; x++) {
        uint64_t bits = load(from, x, from_element, block.from.byte_stride);
        int64_t value = block.from.dtype == SIMA_EV_DTYPE_INT32 ? (int32_t)bits : (int64_t)bits;

        store(to, x, to_element, block.to.byte_stride,
              (uint64_t)saturate(value, block.to.dtype, to_element));
      }
    }
  }
}

void npu_cast_wide(const NpuBlock *block) {
  if (block->from.element == 8)
    cast_rows(block, 8, 4);
  else if (block->to.element == 8)
    cast_rows(block, 4, 8);
  else
    cast_rows(block, 4, 4);
}

void npu_convert_kernels_init_c(NpuConvertKernels *kernels) {
  *kernels = (NpuConvertKernels){npu_to_float_c, npu_from_float_c, npu_copy_c, npu_transpose_c};
}
