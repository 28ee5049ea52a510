/* The arithmetic of conversions, eight values to a pair of vectors. Memory is read and written as
 * bytes, which need no alignment. */
#include <arm_neon.h>

#include "runtime/kernels/convert-loops.h"

typedef struct {
  float32x4_t scale;
  int32x4_t zero_point;
} Quant;

NPU_SPECIALISED Quant spread_quant(const float *scale, const int32_t *zero_point) {
  return (Quant){vld1q_dup_f32(scale), vld1q_dup_s32(zero_point)};
}

NPU_SPECIALISED Quant quant_at(NpuForm form, const NpuBlock *block, const NpuBlockRow *row,
                               ptrdiff_t x, Quant only) {
  if (form.plain)
    return only;
  if (!block->quant.stride[NPU_X])
    return spread_quant(row->scale, row->zero_point);
  return (Quant){vld1q_f32(row->scale + x), vld1q_s32(row->zero_point + x)};
}

/* Eight values of one or two bytes, in 16 bits each. */
NPU_SPECIALISED uint16x8_t load_words(NpuForm form, const uint8_t *row, ptrdiff_t x,
                                      ptrdiff_t planes) {
  if (form.dtype == SIMA_EV_DTYPE_INT8)
    return vreinterpretq_u16_s16(vmovl_s8(vreinterpret_s8_u8(vld1_u8(row + x))));
  if (form.dtype == SIMA_EV_DTYPE_UINT8)
    return vmovl_u8(vld1_u8(row + x));
  if (form.planes)
    return vaddw_u8(vshll_n_u8(vld1_u8(row + x + planes), 8), vld1_u8(row + x));
  return vreinterpretq_u16_u8(vld1q_u8(row + 2 * x));
}

NPU_SPECIALISED float32x4_t dequantise(NpuForm form, uint16x4_t words, Quant quant) {
  int32x4_t stored;

  switch (form.dtype) {
  case SIMA_EV_DTYPE_BF16:
    return vreinterpretq_f32_u32(vshll_n_u16(words, 16));
  case SIMA_EV_DTYPE_FP16:
    return vcvt_f32_f16(vreinterpret_f16_u16(words));
  case SIMA_EV_DTYPE_UINT16:
    stored = vreinterpretq_s32_u32(vmovl_u16(words));
    break;
  default:
    stored = vmovl_s16(vreinterpret_s16_u16(words));
  }
  return vmulq_f32(vcvtq_f32_s32(vsubq_s32(stored, quant.zero_point)), quant.scale);
}

/* The difference may need 33 bits, so its size and its sign are found apart. */
NPU_SPECIALISED float32x4_t dequantise_wide(const uint8_t *from, Quant quant) {
  int32x4_t stored = vreinterpretq_s32_u8(vld1q_u8(from));
  float32x4_t size = vcvtq_f32_u32(vreinterpretq_u32_s32(vabdq_s32(stored, quant.zero_point)));

  return vmulq_f32(vbslq_f32(vcltq_s32(stored, quant.zero_point), vnegq_f32(size), size),
                   quant.scale);
}

NPU_SPECIALISED void to_float_at(NpuForm form, const NpuBlock *block, const NpuBlockRow *row,
                                 ptrdiff_t x, Quant only) {
  Quant first = quant_at(form, block, row, x, only),
        second = quant_at(form, block, row, x + 4, only);
  float32x4_t low, high;

  if (form.dtype == SIMA_EV_DTYPE_INT32) {
    low = dequantise_wide(row->from + 4 * x, first);
    high = dequantise_wide(row->from + 4 * x + 16, second);
  } else {
    uint16x8_t words = load_words(form, row->from, x, block->from.byte_stride);

    low = dequantise(form, vget_low_u16(words), first);
    high = dequantise(form, vget_high_u16(words), second);
  }
  vst1q_u8(row->to + 4 * x, vreinterpretq_u8_f32(low));
  vst1q_u8(row->to + 4 * x + 16, vreinterpretq_u8_f32(high));
}

/* These conversions saturate, and give 0 for NaN. */
NPU_SPECIALISED int32x4_t round_narrow(float32x4_t value, sima_ev_round_mode rounding) {
  switch (rounding) {
  case SIMA_EV_ROUND_TO_ZERO:
    return vcvtq_s32_f32(value);
  case SIMA_EV_ROUND_TO_POS_INF:
    return vcvtpq_s32_f32(value);
  case SIMA_EV_ROUND_TO_NEG_INF:
    return vcvtmq_s32_f32(value);
  default:
    return vcvtnq_s32_f32(value);
  }
}

/* A zero point can bring a value from beyond 32 bits back into range. Floats that large are whole,
 * so what the first conversion lost is the value less 2^31, or plus it, found exactly. */
NPU_SPECIALISED int32x4_t round_wide(float32x4_t value, sima_ev_round_mode rounding,
                                     int32x4_t zero_point) {
  int32x4_t first = round_narrow(value, rounding);
  float32x4_t limit = vdupq_n_f32(0x1p31f);
  float32x4_t beyond = vsubq_f32(value, vmaxq_f32(vminq_f32(value, limit), vnegq_f32(limit)));
  /* All ones where the conversion gave 2^31 - 1 for 2^31. */
  int32x4_t short_by_one = vreinterpretq_s32_u32(vcgeq_f32(value, limit));

  return vqsubq_s32(vqaddq_s32(vqaddq_s32(first, zero_point), vcvtq_s32_f32(beyond)), short_by_one);
}

NPU_SPECIALISED uint16x4_t to_bf16(float32x4_t value) {
  uint32x4_t bits = vreinterpretq_u32_f32(value);
  uint32x4_t bias =
      vaddq_u32(vandq_u32(vshrq_n_u32(bits, 16), vdupq_n_u32(1)), vdupq_n_u32(0x7fff));

  return vshrn_n_u32(vbslq_u32(vceqq_f32(value, value), vaddq_u32(bits, bias),
                               vorrq_u32(bits, vdupq_n_u32(0x400000))),
                     16);
}

NPU_SPECIALISED float32x4_t load_floats(const NpuBlockRow *row, ptrdiff_t x) {
  return vreinterpretq_f32_u8(vld1q_u8(row->from + 4 * x));
}

NPU_SPECIALISED int32x4_t quantise(NpuForm form, const NpuBlock *block, const NpuBlockRow *row,
                                   ptrdiff_t x, Quant only) {
  sima_ev_round_mode rounding = form.plain ? SIMA_EV_ROUND_TO_EVEN : block->quant.rounding;
  Quant quant = quant_at(form, block, row, x, only);
  float32x4_t value = load_floats(row, x);

  value = form.multiply ? vmulq_f32(value, quant.scale) : vdivq_f32(value, quant.scale);
  if (form.dtype == SIMA_EV_DTYPE_INT32)
    return round_wide(value, rounding, quant.zero_point);
  return vqaddq_s32(round_narrow(value, rounding), quant.zero_point);
}

/* Four results in 16 bits each. Those of 8 bits are saturated again as they are stored. */
NPU_SPECIALISED uint16x4_t to_words(NpuForm form, const NpuBlock *block, const NpuBlockRow *row,
                                    ptrdiff_t x, Quant only) {
  switch (form.dtype) {
  case SIMA_EV_DTYPE_BF16:
    return to_bf16(load_floats(row, x));
  case SIMA_EV_DTYPE_FP16:
    return vreinterpret_u16_f16(vcvt_f16_f32(load_floats(row, x)));
  case SIMA_EV_DTYPE_UINT16:
    return vqmovun_s32(quantise(form, block, row, x, only));
  default:
    return vreinterpret_u16_s16(vqmovn_s32(quantise(form, block, row, x, only)));
  }
}

NPU_SPECIALISED void from_float_at(NpuForm form, const NpuBlock *block, const NpuBlockRow *row,
                                   ptrdiff_t x, Quant only) {
  if (form.dtype == SIMA_EV_DTYPE_INT32) {
    for (ptrdiff_t i = x; i < x + 8; i += 4)
      vst1q_u8(row->to + 4 * i, vreinterpretq_u8_s32(quantise(form, block, row, i, only)));
    return;
  }

  uint16x8_t words =
      vcombine_u16(to_words(form, block, row, x, only), to_words(form, block, row, x + 4, only));
  if (form.dtype == SIMA_EV_DTYPE_INT8) {
    vst1_u8(row->to + x, vreinterpret_u8_s8(vqmovn_s16(vreinterpretq_s16_u16(words))));
  } else if (form.dtype == SIMA_EV_DTYPE_UINT8) {
    vst1_u8(row->to + x, vqmovun_s16(vreinterpretq_s16_u16(words)));
  } else if (form.planes) {
    vst1_u8(row->to + x, vmovn_u16(words));
    vst1_u8(row->to + x + block->to.byte_stride, vshrn_n_u16(words, 8));
  } else {
    vst1q_u8(row->to + 2 * x, vreinterpretq_u8_u16(words));
  }
}

typedef void (*Step)(NpuForm form, const NpuBlock *block, const NpuBlockRow *row, ptrdiff_t x,
                     Quant only);

NPU_SPECIALISED void convert_rows(const NpuBlock *shared, NpuForm form, Step step) {
  const NpuBlock block = *shared; /* a copy, which no store can change */
  ptrdiff_t length = form.length ? form.length : block.count[NPU_X];
  Quant only = spread_quant(block.quant.scale, block.quant.zero_point);

  for (ptrdiff_t z = 0; z < block.count[NPU_Z]; z++) {
    for (ptrdiff_t y = 0; y < block.count[NPU_Y]; y++) {
      NpuBlockRow row = npu_block_row(&block, y, z);
      ptrdiff_t x = 0;

      for (; x + 16 <= length; x += 16) {
        step(form, &block, &row, x, only);
        step(form, &block, &row, x + 8, only);
      }
      for (; x < length; x += 8)
        step(form, &block, &row, npu_step_back(x, 8, length), only);
    }
  }
}

NPU_SPECIALISED void to_float_rows(const NpuBlock *block, NpuForm form) {
  convert_rows(block, form, to_float_at);
}

NPU_SPECIALISED void from_float_rows(const NpuBlock *block, NpuForm form) {
  convert_rows(block, form, from_float_at);
}

static void to_float(const NpuBlock *block) {
  npu_convert_with(block, true, to_float_rows);
}

static void from_float(const NpuBlock *block) {
  npu_convert_with(block, false, from_float_rows);
}

void npu_convert_kernels_init_neon(NpuConvertKernels *kernels) {
  *kernels = (NpuConvertKernels){to_float, from_float, npu_copy_neon, npu_transpose_neon};
}
