/* Byte planes and transposition. */
#include <immintrin.h>

#include "runtime/kernels/convert-loops.h"
#include "runtime/kernels/convert-shuffle.h"

static inline __m128i load(const uint8_t *from) {
  return _mm_loadu_si128((const __m128i_u *)from);
}

static inline void store(uint8_t *to, __m128i bytes) {
  _mm_storeu_si128((__m128i_u *)to, bytes);
}

static inline void store_halves(uint8_t *low, uint8_t *high, __m128i bytes) {
  _mm_storeu_si64(low, bytes);
  _mm_storeu_si64(high, _mm_unpackhi_epi64(bytes, bytes));
}

static inline __m128i zip_bytes(const uint8_t *first, const uint8_t *second) {
  return _mm_unpacklo_epi8(_mm_loadu_si64(first), _mm_loadu_si64(second));
}

NPU_SPECIALISED void join(const uint8_t *from, uint8_t *to, ptrdiff_t planes, int element) {
  __m128i low = zip_bytes(from, from + planes);

  if (element == 2) {
    store(to, low);
    return;
  }
  __m128i high = zip_bytes(from + 2 * planes, from + 3 * planes);
  store(to, _mm_unpacklo_epi16(low, high));
  store(to + 16, _mm_unpackhi_epi16(low, high));
}

NPU_SPECIALISED void split(const uint8_t *from, uint8_t *to, ptrdiff_t planes, int element) {
  __m128i of_words = _mm_setr_epi8(0, 2, 4, 6, 8, 10, 12, 14, 1, 3, 5, 7, 9, 11, 13, 15);
  __m128i of_longs = _mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);

  if (element == 2) {
    store_halves(to, to + planes, _mm_shuffle_epi8(load(from), of_words));
    return;
  }
  __m128i a = _mm_shuffle_epi8(load(from), of_longs),
          b = _mm_shuffle_epi8(load(from + 16), of_longs);
  store_halves(to, to + planes, _mm_unpacklo_epi32(a, b));
  store_halves(to + 2 * planes, to + 3 * planes, _mm_unpackhi_epi32(a, b));
}

static void shuffle_planes(const NpuBlock *block, const NpuPlaneShuffle *plan) {
  __m128i index = load(plan->index), exact = load(plan->exact);
  ptrdiff_t step = plan->step, length = plan->sheet_bytes;

  for (ptrdiff_t z = 0; z < block->count[NPU_Z]; z++) {
    const uint8_t *from = npu_view_row(&block->from, 0, z);
    uint8_t *to = npu_view_row(&block->to, 0, z);
    ptrdiff_t at = 0;

    /* A sheet is a row of a tile, and the tile's next row comes a picture's width later. */
    for (ptrdiff_t line = 0; line < length; line += 64)
      __builtin_prefetch((const void *)((uintptr_t)to + length + line), 1, 2);
    for (; at + 16 <= length; at += step)
      store(to + at, _mm_shuffle_epi8(load(from + at), index));
    for (; at < length; at += step) {
      at = npu_step_back(at, step, length);
      __m128i ends =
          _mm_unpacklo_epi64(_mm_loadu_si64(from + at), _mm_loadu_si64(from + at + step - 8));
      store_halves(to + at, to + at + step - 8, _mm_shuffle_epi8(ends, exact));
    }
  }
}

void npu_copy_avx2(const NpuBlock *block) {
  NpuPlaneShuffle plan;

  if (npu_plan_plane_shuffle(&plan, block))
    shuffle_planes(block, &plan);
  else if (!npu_copy_planes(block, split, join))
    npu_copy_c(block);
}

NPU_SPECIALISED void transpose_bytes(const uint8_t *from, ptrdiff_t from_stride, uint8_t *to,
                                     ptrdiff_t to_stride) {
  __m128i pairs[4], quads[4];

  for (ptrdiff_t i = 0; i < 4; i++)
    pairs[i] = zip_bytes(from + 2 * i * from_stride, from + (2 * i + 1) * from_stride);
  for (ptrdiff_t i = 0; i < 4; i += 2) {
    quads[i] = _mm_unpacklo_epi16(pairs[i], pairs[i + 1]);
    quads[i + 1] = _mm_unpackhi_epi16(pairs[i], pairs[i + 1]);
  }
  for (ptrdiff_t i = 0; i < 2; i++, to += 4 * to_stride) {
    store_halves(to, to + to_stride, _mm_unpacklo_epi32(quads[i], quads[i + 2]));
    store_halves(to + 2 * to_stride, to + 3 * to_stride,
                 _mm_unpackhi_epi32(quads[i], quads[i + 2]));
  }
}

/* Rows @i and @i + 4, in the two halves of a vector. */
static inline __m256i load_two_rows(const uint8_t *from, ptrdiff_t stride, ptrdiff_t i) {
  return _mm256_setr_m128i(load(from + i * stride), load(from + (i + 4) * stride));
}

NPU_SPECIALISED void transpose_words(const uint8_t *from, ptrdiff_t from_stride, uint8_t *to,
                                     ptrdiff_t to_stride) {
  __m256i pairs[4];

  for (ptrdiff_t i = 0; i < 4; i += 2) {
    __m256i a = load_two_rows(from, from_stride, i), b = load_two_rows(from, from_stride, i + 1);

    pairs[i] = _mm256_unpacklo_epi16(a, b);
    pairs[i + 1] = _mm256_unpackhi_epi16(a, b);
  }
  for (ptrdiff_t i = 0; i < 4; i++, to += 2 * to_stride) {
    __m256i quads = i % 2 ? _mm256_unpackhi_epi32(pairs[i / 2], pairs[i / 2 + 2])
                          : _mm256_unpacklo_epi32(pairs[i / 2], pairs[i / 2 + 2]);

    _mm256_storeu2_m128i((__m128i_u *)(to + to_stride), (__m128i_u *)to,
                         _mm256_permute4x64_epi64(quads, 0xd8));
  }
}

NPU_SPECIALISED void transpose_longs(const uint8_t *from, ptrdiff_t from_stride, uint8_t *to,
                                     ptrdiff_t to_stride) {
  for (ptrdiff_t half = 0; half < 2; half++, from += 16) {
    __m256i pairs[4];

    for (ptrdiff_t i = 0; i < 4; i += 2) {
      __m256i a = load_two_rows(from, from_stride, i), b = load_two_rows(from, from_stride, i + 1);

      pairs[i] = _mm256_unpacklo_epi32(a, b);
      pairs[i + 1] = _mm256_unpackhi_epi32(a, b);
    }
    for (ptrdiff_t i = 0; i < 4; i++, to += to_stride)
      _mm256_storeu_si256((__m256i_u *)to,
                          i % 2 ? _mm256_unpackhi_epi64(pairs[i / 2], pairs[i / 2 + 2])
                                : _mm256_unpacklo_epi64(pairs[i / 2], pairs[i / 2 + 2]));
  }
}

NPU_SPECIALISED void weave(const NpuBlock *block, const NpuWeave *shared, ptrdiff_t ways) {
  const NpuWeave plan = *shared; /* a copy, which no store can change */
  __m128i masks[NPU_MAX_WAYS][NPU_MAX_WAYS];

  /* The sum sets the top bit, which selects zero, in every index that is another vector's. */
  for (ptrdiff_t out = 0; out < ways; out++) {
    for (ptrdiff_t in = 0; in < ways; in++)
      masks[out][in] =
          _mm_adds_epu8(_mm_sub_epi8(load(plan.index + 16 * out), _mm_set1_epi8((char)(16 * in))),
                        _mm_set1_epi8(0x70));
  }
  for (ptrdiff_t z = 0; z < block->count[NPU_Z]; z++) {
    const uint8_t *from = npu_view_row(&block->from, 0, z);
    uint8_t *to = npu_view_row(&block->to, 0, z);

    for (ptrdiff_t at = 0; at < plan.length; at += 16) {
      __m128i sources[NPU_MAX_WAYS];

      at = npu_step_back(at, 16, plan.length);
      for (ptrdiff_t in = 0; in < ways; in++) {
        const uint8_t *source = from + at * plan.from_pace + in * plan.from_gap;

        npu_read_ahead(source);
        sources[in] = load(source);
      }
      for (ptrdiff_t out = 0; out < ways; out++) {
        __m128i bytes = _mm_setzero_si128();

        for (ptrdiff_t in = 0; in < ways; in++)
          bytes = _mm_or_si128(bytes, _mm_shuffle_epi8(sources[in], masks[out][in]));
        store(to + at * plan.to_pace + out * plan.to_gap, bytes);
      }
    }
  }
}

void npu_transpose_avx2(const NpuBlock *block) {
  NpuWeave plan;

  if (!npu_plan_weave(&plan, block))
    npu_transpose_with(block, transpose_bytes, transpose_words, transpose_longs);
  else if (plan.ways == 2)
    weave(block, &plan, 2);
  else if (plan.ways == 3)
    weave(block, &plan, 3);
  else
    weave(block, &plan, 4);
}
