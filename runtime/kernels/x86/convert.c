/* The arithmetic of conversions, eight values to a vector. */
#include <immintrin.h>

#include "runtime/kernels/convert-loops.h"

typedef struct {
  __m256 scale;
  __m256i zero_point;
} Quant;

NPU_SPECIALISED Quant spread_quant(const float *scale, const int32_t *zero_point) {
  return (Quant){_mm256_set1_ps(*scale), _mm256_set1_epi32(*zero_point)};
}

NPU_SPECIALISED Quant quant_at(NpuForm form, const NpuBlock *block, const NpuBlockRow *row,
                               ptrdiff_t x, Quant only) {
  if (form.plain)
    return only;
  if (!block->quant.stride[NPU_X])
    return spread_quant(row->scale, row->zero_point);
  return (Quant){_mm256_loadu_ps(row->scale + x),
                 _mm256_loadu_si256((const __m256i_u *)(row->zero_point + x))};
}

NPU_SPECIALISED __m128i load_words(NpuForm form, const uint8_t *row, ptrdiff_t x,
                                   ptrdiff_t planes) {
  if (!form.planes)
    return _mm_loadu_si128((const __m128i_u *)(row + 2 * x));
  return _mm_unpacklo_epi8(_mm_loadu_si64(row + x), _mm_loadu_si64(row + x + planes));
}

/* The difference may need 33 bits, which a double holds. */
NPU_SPECIALISED __m128 subtract_wide(__m128i stored, __m128i zero_point) {
  return _mm256_cvtpd_ps(_mm256_sub_pd(_mm256_cvtepi32_pd(stored), _mm256_cvtepi32_pd(zero_point)));
}

NPU_SPECIALISED __m256 dequantise(NpuForm form, const uint8_t *row, ptrdiff_t x, ptrdiff_t planes,
                                  Quant quant) {
  __m256i stored;

  switch (form.dtype) {
  case SIMA_EV_DTYPE_BF16:
    stored = _mm256_cvtepu16_epi32(load_words(form, row, x, planes));
    return _mm256_castsi256_ps(_mm256_slli_epi32(stored, 16));
  case SIMA_EV_DTYPE_FP16:
    return _mm256_cvtph_ps(load_words(form, row, x, planes));
  case SIMA_EV_DTYPE_INT32:
    return _mm256_mul_ps(
        _mm256_setr_m128(subtract_wide(_mm_loadu_si128((const __m128i_u *)(row + 4 * x)),
                                       _mm256_castsi256_si128(quant.zero_point)),
                         subtract_wide(_mm_loadu_si128((const __m128i_u *)(row + 4 * x + 16)),
                                       _mm256_extracti128_si256(quant.zero_point, 1))),
        quant.scale);
  case SIMA_EV_DTYPE_INT8:
    stored = _mm256_cvtepi8_epi32(_mm_loadu_si64(row + x));
    break;
  case SIMA_EV_DTYPE_UINT8:
    stored = _mm256_cvtepu8_epi32(_mm_loadu_si64(row + x));
    break;
  case SIMA_EV_DTYPE_INT16:
    stored = _mm256_cvtepi16_epi32(load_words(form, row, x, planes));
    break;
  default:
    stored = _mm256_cvtepu16_epi32(load_words(form, row, x, planes));
  }
  return _mm256_mul_ps(_mm256_cvtepi32_ps(_mm256_sub_epi32(stored, quant.zero_point)), quant.scale);
}

NPU_SPECIALISED void to_float_at(NpuForm form, const NpuBlock *block, const NpuBlockRow *row,
                                 ptrdiff_t x, Quant only) {
  _mm256_storeu_ps(
      (float *)(row->to + 4 * x),
      dequantise(form, row->from, x, block->from.byte_stride, quant_at(form, block, row, x, only)));
}

NPU_SPECIALISED void to_float_rows(const NpuBlock *shared, NpuForm form) {
  const NpuBlock block = *shared; /* a copy, which no store can change */
  ptrdiff_t length = form.length ? form.length : block.count[NPU_X];
  /* Tiles of wide values are small and scatter the output: ask for its lines some 16 rows early. */
  ptrdiff_t ahead = (15 / block.count[NPU_Y] + 1) * block.to.stride[NPU_Z];
  Quant only = spread_quant(block.quant.scale, block.quant.zero_point);

  for (ptrdiff_t z = 0; z < block.count[NPU_Z]; z++) {
    for (ptrdiff_t y = 0; y < block.count[NPU_Y]; y++) {
      NpuBlockRow row = npu_block_row(&block, y, z);
      ptrdiff_t x = 0;

      if (form.planes && form.length == 16)
        __builtin_prefetch((const void *)((uintptr_t)row.to + ahead), 1, 2);
      for (; x + 16 <= length; x += 16) {
        npu_read_ahead(row.from + x * block.from.stride[NPU_X]);
        to_float_at(form, &block, &row, x, only);
        to_float_at(form, &block, &row, x + 8, only);
      }
      for (; x < length; x += 8)
        to_float_at(form, &block, &row, npu_step_back(x, 8, length), only);
    }
  }
}

NPU_SPECIALISED __m256 round_as(__m256 value, sima_ev_round_mode rounding) {
  switch (rounding) {
  case SIMA_EV_ROUND_TO_ZERO:
    return _mm256_round_ps(value, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC);
  case SIMA_EV_ROUND_TO_POS_INF:
    return _mm256_ceil_ps(value);
  case SIMA_EV_ROUND_TO_NEG_INF:
    return _mm256_floor_ps(value);
  default:
    return value; /* the conversion to integers rounds to even */
  }
}

NPU_SPECIALISED __m128i add_wide(__m128 whole, __m128i zero_point) {
  __m256d sum = _mm256_add_pd(_mm256_cvtps_pd(whole), _mm256_cvtepi32_pd(zero_point));

  /* Anything too low converts to the lowest value. */
  return _mm256_cvtpd_epi32(_mm256_min_pd(sum, _mm256_set1_pd(INT32_MAX)));
}

NPU_SPECIALISED __m256i to_bf16(__m256 value) {
  __m256i bits = _mm256_castps_si256(value), high = _mm256_srli_epi32(bits, 16);
  __m256i bias =
      _mm256_add_epi32(_mm256_and_si256(high, _mm256_set1_epi32(1)), _mm256_set1_epi32(0x7fff));

  return _mm256_blendv_epi8(_mm256_srli_epi32(_mm256_add_epi32(bits, bias), 16),
                            _mm256_or_si256(high, _mm256_set1_epi32(0x40)),
                            _mm256_castps_si256(_mm256_cmp_ps(value, value, _CMP_UNORD_Q)));
}

/* Eight results in 32 bits each. Narrower integers are saturated later, as they are packed. */
NPU_SPECIALISED __m256i quantise(NpuForm form, const NpuBlock *block, const NpuBlockRow *row,
                                 ptrdiff_t x, Quant only) {
  __m256 value = _mm256_loadu_ps((const float *)(row->from + 4 * x));

  npu_read_ahead(row->from + 4 * x);
  if (form.dtype == SIMA_EV_DTYPE_BF16)
    return to_bf16(value);
  if (form.dtype == SIMA_EV_DTYPE_FP16)
    return _mm256_cvtepu16_epi32(_mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));

  Quant quant = quant_at(form, block, row, x, only);
  value = form.multiply ? _mm256_mul_ps(value, quant.scale) : _mm256_div_ps(value, quant.scale);
  value = _mm256_and_ps(value, _mm256_cmp_ps(value, value, _CMP_ORD_Q));
  if (!form.plain)
    value = round_as(value, block->quant.rounding);
  if (form.dtype == SIMA_EV_DTYPE_INT32) {
    value = _mm256_round_ps(value, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
    return _mm256_setr_m128i(
        add_wide(_mm256_castps256_ps128(value), _mm256_castsi256_si128(quant.zero_point)),
        add_wide(_mm256_extractf128_ps(value, 1), _mm256_extracti128_si256(quant.zero_point, 1)));
  }
  value = _mm256_min_ps(_mm256_max_ps(value, _mm256_set1_ps(-0x1p20f)), _mm256_set1_ps(0x1p20f));
  return _mm256_add_epi32(_mm256_cvtps_epi32(value), quant.zero_point);
}

NPU_SPECIALISED bool is_byte(NpuForm form) {
  return form.dtype == SIMA_EV_DTYPE_INT8 || form.dtype == SIMA_EV_DTYPE_UINT8;
}

NPU_SPECIALISED __m256i pack_bytes(NpuForm form, __m256i a, __m256i b, __m256i c, __m256i d) {
  __m256i low = _mm256_packs_epi32(a, b), high = _mm256_packs_epi32(c, d);

  return _mm256_permutevar8x32_epi32(form.dtype == SIMA_EV_DTYPE_INT8
                                         ? _mm256_packs_epi16(low, high)
                                         : _mm256_packus_epi16(low, high),
                                     _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

NPU_SPECIALISED __m256i pack_words(NpuForm form, __m256i a, __m256i b) {
  __m256i words = _mm256_permute4x64_epi64(
      form.dtype == SIMA_EV_DTYPE_INT16 ? _mm256_packs_epi32(a, b) : _mm256_packus_epi32(a, b),
      0xd8);

  if (!form.planes)
    return words;
  /* In each half, the low bytes and then the high ones. */
  return _mm256_shuffle_epi8(words, _mm256_broadcastsi128_si256(_mm_setr_epi8(
                                        0, 2, 4, 6, 8, 10, 12, 14, 1, 3, 5, 7, 9, 11, 13, 15)));
}

NPU_SPECIALISED void store_8(NpuForm form, uint8_t *row, ptrdiff_t x, ptrdiff_t planes, __m256i a) {
  __m128i words = _mm256_castsi256_si128(pack_words(form, a, a));

  if (form.dtype == SIMA_EV_DTYPE_INT32) {
    _mm256_storeu_si256((__m256i_u *)(row + 4 * x), a);
  } else if (is_byte(form)) {
    _mm_storeu_si64(row + x, _mm256_castsi256_si128(pack_bytes(form, a, a, a, a)));
  } else if (form.planes) {
    _mm_storeu_si64(row + x, words);
    _mm_storeu_si64(row + x + planes, _mm_unpackhi_epi64(words, words));
  } else {
    _mm_storeu_si128((__m128i_u *)(row + 2 * x), words);
  }
}

NPU_SPECIALISED void store_16(NpuForm form, uint8_t *row, ptrdiff_t x, ptrdiff_t planes, __m256i a,
                              __m256i b) {
  if (is_byte(form))
    _mm_storeu_si128((__m128i_u *)(row + x), _mm256_castsi256_si128(pack_bytes(form, a, b, a, b)));
  else if (form.planes)
    _mm256_storeu2_m128i((__m128i_u *)(row + x + planes), (__m128i_u *)(row + x),
                         _mm256_permute4x64_epi64(pack_words(form, a, b), 0xd8));
  else
    _mm256_storeu_si256((__m256i_u *)(row + 2 * x), pack_words(form, a, b));
}

NPU_SPECIALISED void from_float_rows(const NpuBlock *shared, NpuForm form) {
  const NpuBlock block = *shared;
  ptrdiff_t length = block.count[NPU_X], planes = block.to.byte_stride;
  Quant only = spread_quant(block.quant.scale, block.quant.zero_point);

  for (ptrdiff_t z = 0; z < block.count[NPU_Z]; z++) {
    for (ptrdiff_t y = 0; y < block.count[NPU_Y]; y++) {
      NpuBlockRow row = npu_block_row(&block, y, z);
      ptrdiff_t x = 0;

      for (; is_byte(form) && form.plain && x + 32 <= length; x += 32)
        _mm256_storeu_si256((__m256i_u *)(row.to + x),
                            pack_bytes(form, quantise(form, &block, &row, x, only),
                                       quantise(form, &block, &row, x + 8, only),
                                       quantise(form, &block, &row, x + 16, only),
                                       quantise(form, &block, &row, x + 24, only)));
      for (; form.dtype != SIMA_EV_DTYPE_INT32 && x + 16 <= length; x += 16)
        store_16(form, row.to, x, planes, quantise(form, &block, &row, x, only),
                 quantise(form, &block, &row, x + 8, only));
      for (; x < length; x += 8) {
        x = npu_step_back(x, 8, length);
        store_8(form, row.to, x, planes, quantise(form, &block, &row, x, only));
      }
    }
  }
}

static void to_float(const NpuBlock *block) {
  npu_convert_with(block, true, to_float_rows);
}

static void from_float(const NpuBlock *block) {
  npu_convert_with(block, false, from_float_rows);
}

void npu_convert_kernels_init_avx2(NpuConvertKernels *kernels) {
  *kernels = (NpuConvertKernels){to_float, from_float, npu_copy_avx2, npu_transpose_avx2};
}
