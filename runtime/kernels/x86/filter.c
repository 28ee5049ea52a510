#include <immintrin.h>

#include "runtime/kernels/filter-loops.h"

#define INLINE static inline __attribute__((always_inline))

INLINE __m256i load(const void *from) {
  return _mm256_loadu_si256(from);
}

/* Adds 32 bytes of two rows, by the two weights at @weights. */
INLINE void add_rows(__m256i a, __m256i b, const int16_t *weights, __m256i totals[4]) {
  const __m256i both = _mm256_broadcastd_epi32(_mm_loadu_si32(weights));
  const __m256i zero = _mm256_setzero_si256();
  const __m256i pairs[2] = {_mm256_unpacklo_epi8(a, b), _mm256_unpackhi_epi8(a, b)};
#pragma GCC unroll 4
  for (int i = 0; i < 4; i++) {
    const __m256i wide =
        i % 2 ? _mm256_unpackhi_epi8(pairs[i / 2], zero) : _mm256_unpacklo_epi8(pairs[i / 2], zero);
    totals[i] = _mm256_add_epi32(totals[i], _mm256_madd_epi16(wide, both));
  }
}

INLINE __m256i narrow(__m256i a, __m256i b) {
  return _mm256_packs_epi32(_mm256_srai_epi32(a, 7), _mm256_srai_epi32(b, 7));
}

INLINE void combine_rows(const uint8_t *top, ptrdiff_t stride, const int16_t *restrict weights,
                         int count, Ahead ahead, int n, int16_t *restrict sums) {
  for (int next = 0; next < n; next += 32) {
    const int x = next < n - 32 ? next : n - 32;
    const __m256i bias = _mm256_set1_epi32(DOWN_BIAS);
    const uint8_t *row = top + x;
    __m256i totals[4] = {bias, bias, bias, bias};
    int tap = 0;
    if (next % 64 == 0)
      prefetch_column(ahead, stride, x);
    for (; tap + 1 < count; tap += 2)
      add_rows(load(row + tap * stride), load(row + (tap + 1) * stride), weights + tap, totals);
    if (tap < count)
      add_rows(load(row + tap * stride), _mm256_setzero_si256(), weights + tap, totals);
    const __m256i low = narrow(totals[0], totals[1]), high = narrow(totals[2], totals[3]);
    __m128i *out = (__m128i *)(sums + x);
    _mm256_storeu2_m128i(out + 2, out, low);
    _mm256_storeu2_m128i(out + 3, out + 1, high);
  }
}

static void down(const NpuFilter *filter, int y, const uint8_t *column, ptrdiff_t stride, int n,
                 int16_t *sums) {
  const int16_t *weights = filter->weights + (size_t)y * filter->pitch;
  const uint8_t *top = column + filter->firsts[y] * stride;
  const int count = filter->counts[y];
  const Ahead ahead = look_ahead(filter, y, top, stride);
  if (n < 32)
    down_plainly(filter, y, column, stride, n, sums);
  else if (count == 2)
    combine_rows(top, stride, weights, 2, ahead, n, sums);
  else if (count == 3)
    combine_rows(top, stride, weights, 3, ahead, n, sums);
  else if (count == 4)
    combine_rows(top, stride, weights, 4, ahead, n, sums);
  else
    combine_rows(top, stride, weights, count, ahead, n, sums);
}

/* As _mm256_hadd_epi32(), which is slower. */
INLINE __m256i add_neighbours(__m256i a, __m256i b) {
  const __m256 x = _mm256_castsi256_ps(a), y = _mm256_castsi256_ps(b);
  return _mm256_add_epi32(_mm256_castps_si256(_mm256_shuffle_ps(x, y, 0x88)),
                          _mm256_castps_si256(_mm256_shuffle_ps(x, y, 0xdd)));
}

INLINE __m256i add_fours(const __m256i v[4]) {
  return add_neighbours(add_neighbours(v[0], v[1]), add_neighbours(v[2], v[3]));
}

INLINE __m256i spread_four(const int16_t *sums) {
  return _mm256_broadcastq_epi64(_mm_loadl_epi64((const __m128i *)sums));
}

/* A group's totals, for each pitch. Pixels come in the order 0 1 4 5 2 3 6 7. */
INLINE __m256i total_by_4(const int16_t *line, const size_t at[8], const int16_t *weights) {
  __m256i v[2];
#pragma GCC unroll 2
  for (size_t i = 0; i < 2; i++, at += 4) {
    const __m256i a =
        _mm256_blend_epi32(spread_four(line + at[0]), spread_four(line + at[1]), 0x0c);
    const __m256i b =
        _mm256_blend_epi32(spread_four(line + at[2]), spread_four(line + at[3]), 0xc0);
    v[i] = _mm256_madd_epi16(_mm256_blend_epi32(a, b, 0xf0), load(weights + 16 * i));
  }
  return add_neighbours(v[0], v[1]);
}

/* In the order 0 2 4 6 1 3 5 7. */
INLINE __m256i total_by_8(const int16_t *line, const size_t at[8], const int16_t *weights) {
  __m256i v[4];
#pragma GCC unroll 4
  for (size_t i = 0; i < 4; i++, at += 2) {
    const __m256i sums =
        _mm256_loadu2_m128i((const __m128i *)(line + at[1]), (const __m128i *)(line + at[0]));
    v[i] = _mm256_madd_epi16(sums, load(weights + 16 * i));
  }
  return add_fours(v);
}

/* In order. */
INLINE __m256i total_by_16(const int16_t *line, const size_t at[8], const int16_t *weights,
                           size_t pitch) {
  __m256i v[8] = {0};
  for (size_t tap = 0; tap < pitch; tap += 16) {
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; i++)
      v[i] = _mm256_add_epi32(
          v[i], _mm256_madd_epi16(load(line + at[i] + tap), load(weights + i * pitch + tap)));
  }
  const __m256i a = add_fours(v), b = add_fours(v + 4);
  return _mm256_add_epi32(_mm256_blend_epi32(a, b, 0xf0), _mm256_permute2x128_si256(a, b, 0x21));
}

INLINE __m128i to_samples(__m256i totals, size_t pitch) {
  totals = _mm256_srai_epi32(_mm256_add_epi32(totals, _mm256_set1_epi32(1 << 12)), 13);
  __m128i samples =
      _mm_packs_epi32(_mm256_castsi256_si128(totals), _mm256_extracti128_si256(totals, 1));
  if (pitch == 4)
    samples = _mm_shuffle_epi32(samples, 0xd8);
  else if (pitch == 8)
    samples = _mm_shuffle_epi8(samples,
                               _mm_setr_epi8(0, 1, 8, 9, 2, 3, 10, 11, 4, 5, 12, 13, 6, 7, 14, 15));
  return _mm_min_epi16(samples, _mm_set1_epi16(HIGHEST_SAMPLE));
}

INLINE void filter_lines(const NpuFilter *filter, size_t pitch, const int16_t *const lines[],
                         int n_lines, int n, int16_t *const samples[]) {
  const int32_t *firsts = filter->firsts;
  const int16_t *weights = filter->weights;
  for (int x = 0; x < n; x += NPU_FILTER_GROUP, weights += NPU_FILTER_GROUP * pitch) {
    size_t at[NPU_FILTER_GROUP];
#pragma GCC unroll 8
    for (int i = 0; i < NPU_FILTER_GROUP; i++)
      at[i] = firsts[x + i];
    for (int c = 0; c < n_lines; c++) {
      const __m256i totals = pitch == 4   ? total_by_4(lines[c], at, weights)
                             : pitch == 8 ? total_by_8(lines[c], at, weights)
                                          : total_by_16(lines[c], at, weights, pitch);
      _mm_storeu_si128((__m128i *)(samples[c] + x), to_samples(totals, pitch));
    }
  }
}

static void across(const NpuFilter *filter, const int16_t *const lines[], int n_lines, int n,
                   int16_t *const samples[]) {
  if (filter->pitch == 4)
    filter_lines(filter, 4, lines, n_lines, n, samples);
  else if (filter->pitch == 8)
    filter_lines(filter, 8, lines, n_lines, n, samples);
  else if (filter->pitch == 16)
    filter_lines(filter, 16, lines, n_lines, n, samples);
  else
    filter_lines(filter, filter->pitch & ~15u, lines, n_lines, n, samples);
}

void npu_filter_init_avx2(NpuFilterKernels *kernels) {
  *kernels = (NpuFilterKernels){.down = down, .split = split, .across = across};
}
