/* Pixels are fetched by plain loads, since the gather instructions are slower on AMD's processors,
 * and on Intel's with recent microcode. */
#include "runtime/kernels/warp.h"

#include <immintrin.h>

#define INLINE static inline __attribute__((always_inline))

/* So many pixels are located before any is fetched, which keeps the two from waiting in turn. */
#define CHUNK 128

/* In each group, the offsets are in the order 0 to 3, 8 to 11, 4 to 7, 12 to 15. */
typedef struct {
  _Alignas(32) int32_t offsets[CHUNK];
  __m256i across[CHUNK / NPU_WARP_GROUP]; /* two weights out of 128 for each pixel */
  __m256i down[CHUNK / NPU_WARP_GROUP];
  __m256i shifts[CHUNK / 8]; /* in a plane of bytes: the bits before a pixel in the word fetched */
} Places;

INLINE void locate(const NpuWarpLine *line, int step, int first, int n, Places *places) {
  const __m256i order =
      _mm256_add_epi32(_mm256_setr_epi32(0, 1, 2, 3, 8, 9, 10, 11), _mm256_set1_epi32(first));
  const __m256i limits[2] = {_mm256_set1_epi32(npu_warp_limit(line->width)),
                             _mm256_set1_epi32(npu_warp_limit(line->height))};
  const __m256i mask = _mm256_set1_epi32(line->mask), stride = _mm256_set1_epi32(line->stride);
  __m256i next[2], fours[2];
  for (int axis = 0; axis < 2; axis++) {
    const __m256i each = _mm256_set1_epi32(line->step[axis]);
    next[axis] =
        _mm256_add_epi32(_mm256_set1_epi32(line->start[axis]), _mm256_mullo_epi32(order, each));
    fours[axis] = _mm256_slli_epi32(each, 2);
  }
  for (int group = 0; group * NPU_WARP_GROUP < n; group++) {
    __m256i whole[2][2], parts[2][2];
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) {
      const int axis = i / 2, half = i % 2;
      __m256i at = half ? _mm256_add_epi32(next[axis], fours[axis]) : next[axis];
      at = _mm256_max_epi32(_mm256_and_si256(at, mask), _mm256_setzero_si256());
      at = _mm256_min_epi32(at, limits[axis]);
      whole[axis][half] = _mm256_srli_epi32(at, NPU_WARP_BITS);
      parts[axis][half] = _mm256_and_si256(at, _mm256_set1_epi32(NPU_WARP_ONE - 1));
    }
    for (int i = 0; i < 2; i++) {
      if (step == 1) {
        const __m256i word = _mm256_min_epi32(whole[0][i], _mm256_set1_epi32(line->width - 4));
        places->shifts[2 * group + i] = _mm256_slli_epi32(_mm256_sub_epi32(whole[0][i], word), 3);
        whole[0][i] = word;
      }
      _mm256_store_si256((__m256i *)places->offsets + (ptrdiff_t)2 * group + i,
                         _mm256_add_epi32(_mm256_mullo_epi32(whole[1][i], stride),
                                          (__m256i)((__v8si)whole[0][i] * step)));
      next[i] = _mm256_add_epi32(next[i], _mm256_slli_epi32(fours[i], 2));
    }
    const __m256i right =
        _mm256_mulhrs_epi16(_mm256_packs_epi32(parts[0][0], parts[0][1]), _mm256_set1_epi16(128));
    places->across[group] = _mm256_add_epi16(_mm256_slli_epi16(right, 8),
                                             _mm256_sub_epi16(_mm256_set1_epi16(128), right));
    places->down[group] = _mm256_packs_epi32(parts[1][0], parts[1][1]);
  }
}

INLINE __m256i spread_word(const uint8_t *from) {
  return _mm256_broadcastd_epi32(_mm_loadu_si32(from));
}

typedef struct {
  __m256i row[2];
} Words;

/* Both rows are read while an offset is in a register. */
INLINE Words spread_words(const uint8_t *upper, const uint8_t *lower, ptrdiff_t at) {
  return (Words){{spread_word(upper + at), spread_word(lower + at)}};
}

#define BLEND(a, b, mask)                                                                          \
  (Words) {                                                                                        \
    {                                                                                              \
      _mm256_blend_epi32((a).row[0], (b).row[0], mask),                                            \
          _mm256_blend_epi32((a).row[1], (b).row[1], mask)                                         \
    }                                                                                              \
  }

/* Four bytes from each of eight places. */
INLINE Words fetch_words(const uint8_t *upper, const uint8_t *lower, const int32_t *at) {
  Words pairs[4];
#pragma GCC unroll 4
  for (ptrdiff_t i = 0; i < 4; i++) {
    const Words even = spread_words(upper, lower, at[2 * i]);
    const Words odd = spread_words(upper, lower, at[2 * i + 1]);
    pairs[i] = BLEND(even, odd, 0xaa);
  }
  const Words low = BLEND(pairs[0], pairs[1], 0x0c), high = BLEND(pairs[2], pairs[3], 0xc0);
  return BLEND(low, high, 0xf0);
}

/* For each row and component, its byte in each of a group's pixels and in the pixel to the right.
 * @sorts put the bytes of four first words, and of four last words, in the order of the components.
 */
INLINE void fetch(const uint8_t *upper, const uint8_t *lower, const Places *places, int x, int step,
                  const __m256i sorts[2], __m256i pairs[2][3]) {
  const ptrdiff_t skipped = (ptrdiff_t)2 * step - 4;
  __m256i low[2][2], high[2][2];
#pragma GCC unroll 2
  for (ptrdiff_t i = 0; i < 2; i++) {
    const int32_t *at = places->offsets + x + 8 * i;
    const Words first = fetch_words(upper, lower, at);
    const Words last = step <= 2 ? first : fetch_words(upper + skipped, lower + skipped, at);
#pragma GCC unroll 2
    for (int y = 0; y < 2; y++) {
      if (step == 1) {
        low[y][i] = _mm256_and_si256(_mm256_srlv_epi32(first.row[y], places->shifts[x / 8 + i]),
                                     _mm256_set1_epi32(0xffff));
        continue;
      }
      const __m256i left = _mm256_shuffle_epi8(first.row[y], sorts[0]);
      const __m256i right = _mm256_shuffle_epi8(last.row[y], sorts[1]);
      low[y][i] = _mm256_unpacklo_epi8(left, right);
      high[y][i] = _mm256_unpackhi_epi8(left, right);
    }
  }
#pragma GCC unroll 2
  for (int y = 0; y < 2; y++) {
    if (step == 1) {
      pairs[y][0] = _mm256_packus_epi32(low[y][0], low[y][1]);
      continue;
    }
    pairs[y][0] = _mm256_unpacklo_epi64(low[y][0], low[y][1]);
    pairs[y][1] = _mm256_unpackhi_epi64(low[y][0], low[y][1]);
    pairs[y][2] = _mm256_unpacklo_epi64(high[y][0], high[y][1]);
  }
}

INLINE __m256i sort_words(const NpuPacking *packing, int skipped) {
  const int words = 0x0c080400, each = 0x01010101;
  return _mm256_broadcastsi128_si256(_mm_setr_epi32(words + (packing->offsets[0] + skipped) * each,
                                                    words + (packing->offsets[1] + skipped) * each,
                                                    words + (packing->offsets[2] + skipped) * each,
                                                    0));
}

INLINE __m256i weigh(__m256i pairs, __m256i weights) {
  return _mm256_maddubs_epi16(weights, _mm256_xor_si256(pairs, _mm256_set1_epi8(INT8_MIN)));
}

INLINE void warp(const NpuWarpLine *line, int step, int n, int16_t *const samples[]) {
  const uint8_t *upper = line->pixels, *lower = upper + line->stride;
  const int n_components = line->packing.n_components;
  const __m256i sorts[2] = {sort_words(&line->packing, 0), sort_words(&line->packing, 4 - step)};
  Places places;
  for (int first = 0; first < n; first += CHUNK) {
    const int count = n - first < CHUNK ? n - first : CHUNK;
    locate(line, step, first, count, &places);
    for (int group = 0, x = 0; x < count; group++, x += NPU_WARP_GROUP) {
      __m256i pairs[2][3];
      fetch(upper, lower, &places, x, step, sorts, pairs);
#pragma GCC unroll 3
      for (int c = 0; c < (step < 3 ? step : 3); c++) {
        if (c > 0 && c == n_components)
          break;
        const __m256i top = weigh(pairs[0][c], places.across[group]);
        const __m256i change = _mm256_sub_epi16(weigh(pairs[1][c], places.across[group]), top);
        const __m256i sum = _mm256_add_epi16(top, _mm256_mulhrs_epi16(change, places.down[group]));
        _mm256_storeu_si256((__m256i *)(samples[c] + first + x), _mm256_add_epi16(sum, sum));
      }
    }
  }
}

void npu_warp_avx2(const NpuWarpLine *line, int n, int16_t *const samples[]) {
  if (line->width < 4 || line->height == 1)
    npu_warp_c(line, n, samples);
  else if (line->packing.step == 1)
    warp(line, 1, n, samples);
  else if (line->packing.step == 2)
    warp(line, 2, n, samples);
  else if (line->packing.step == 3)
    warp(line, 3, n, samples);
  else
    warp(line, 4, n, samples);
}
