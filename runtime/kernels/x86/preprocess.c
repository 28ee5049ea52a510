#include "runtime/kernels/preprocess.h"

#include <immintrin.h>
#include <stdbool.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))

INLINE __m256i load(const void *from) {
  return _mm256_loadu_si256(from);
}

INLINE void store(void *to, __m256i value) {
  _mm256_storeu_si256(to, value);
}

/* Takes from @b the samples that window @window serves. */
INLINE __m256i take_window(__m256i a, __m256i b, int slots, int windows, int window) {
#define TAKE(slots_, windows_, window_, blend, mask)                                               \
  if (slots == (slots_) && windows == (windows_) && window == (window_))                           \
  return _mm256_blend_##blend(a, b, mask)
  TAKE(1, 2, 1, epi32, 0xcc);
  TAKE(1, 4, 1, epi32, 0x22);
  TAKE(1, 4, 2, epi32, 0x44);
  TAKE(1, 4, 3, epi32, 0x88);
  TAKE(1, 8, 1, epi16, 0x02);
  TAKE(1, 8, 2, epi16, 0x04);
  TAKE(1, 8, 3, epi16, 0x08);
  TAKE(1, 8, 4, epi16, 0x10);
  TAKE(1, 8, 5, epi16, 0x20);
  TAKE(1, 8, 6, epi16, 0x40);
  TAKE(1, 8, 7, epi16, 0x80);
  TAKE(2, 2, 1, epi32, 0xaa);
  TAKE(2, 4, 1, epi16, 0x22);
  TAKE(2, 4, 2, epi16, 0x44);
  TAKE(2, 4, 3, epi16, 0x88);
  TAKE(4, 2, 1, epi16, 0xaa);
#undef TAKE
  return b;
}

INLINE __m256i shuffle_window(const uint8_t *row, size_t low, size_t high, __m256i select) {
  return _mm256_shuffle_epi8(
      _mm256_loadu2_m128i((const __m128i *)(row + high), (const __m128i *)(row + low)), select);
}

/* The weights are the unsigned side of the product, which gives them a full eight bits. */
INLINE __m256i weigh(__m256i pairs, __m256i weights) {
  return _mm256_maddubs_epi16(weights, _mm256_xor_si256(pairs, _mm256_set1_epi8(INT8_MIN)));
}

typedef struct {
  const NpuGatherVector *vector;
  const uint32_t *starts;
  const uint8_t *top, *bottom;
  __m256i weight;
} Cursor;

INLINE __m256i next_vector(Cursor *at, int slots, int windows, bool blend) {
  const __m256i select = load(at->vector->select), weights = load(at->vector->weights);
  __m256i a = _mm256_setzero_si256(), b = a;
#pragma GCC unroll 8
  for (int i = 0; i < windows; i++) {
    const size_t low = at->starts[i], high = at->starts[windows + i];
    a = take_window(a, shuffle_window(at->top, low, high, select), slots, windows, i);
    if (blend)
      b = take_window(b, shuffle_window(at->bottom, low, high, select), slots, windows, i);
  }
  at->vector++;
  at->starts += (size_t)2 * windows;
  a = weigh(a, weights);
  if (!blend)
    return a;
  return _mm256_add_epi16(_mm256_sub_epi16(a, _mm256_mulhrs_epi16(a, at->weight)),
                          _mm256_mulhrs_epi16(weigh(b, weights), at->weight));
}

INLINE void sample_blocks(Cursor at, int n, int16_t *const samples[], int slots, int windows,
                          bool blend) {
  int16_t *first = samples[0], *second = samples[slots > 1], *third = samples[slots > 2 ? 2 : 0];
  for (int x = 0; x < n; x += NPU_GATHER_BLOCK) {
    const __m256i a = next_vector(&at, slots, windows, blend);
    if (slots == 1) {
      store(first + x, a);
      continue;
    }
    const __m256i b = next_vector(&at, slots, windows, blend);
    if (slots == 2) {
      store(first + x, _mm256_unpacklo_epi64(a, b));
      store(second + x, _mm256_unpackhi_epi64(a, b));
      continue;
    }
    const __m256i c = next_vector(&at, slots, windows, blend);
    const __m256i d = next_vector(&at, slots, windows, blend);
    const __m256i ab = _mm256_unpacklo_epi32(a, b), cd = _mm256_unpacklo_epi32(c, d);
    store(first + x, _mm256_unpacklo_epi64(ab, cd));
    store(second + x, _mm256_unpackhi_epi64(ab, cd));
    store(third + x,
          _mm256_unpacklo_epi64(_mm256_unpackhi_epi32(a, b), _mm256_unpackhi_epi32(c, d)));
  }
}

static void sample(const NpuGather *gather, int first, int n, const uint8_t *top,
                   const uint8_t *bottom, int weight, int16_t *const samples[]) {
  const size_t vector = (size_t)first / NPU_GATHER_BLOCK * gather->slots;
  const Cursor at = {gather->vectors + vector, gather->starts + vector * 2 * gather->windows, top,
                     bottom, _mm256_set1_epi16((int16_t)weight)};
  NPU_GATHER_SPECIALIZE(gather, weight != 0, sample_blocks, at, n, samples);
}

INLINE __m256 load_floats(const uint8_t *bytes) {
  return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)bytes)));
}

static void accumulate(const uint8_t *row, float weight, int restart, float *sums, int n) {
  int i = 0;
  for (; i + 8 <= n; i += 8) {
    const __m256 sum = restart ? _mm256_setzero_ps() : _mm256_loadu_ps(sums + i);
    const __m256 term = _mm256_mul_ps(load_floats(row + i), _mm256_set1_ps(weight));
    _mm256_storeu_ps(sums + i, _mm256_add_ps(sum, term));
  }
  for (; i < n; i++)
    sums[i] = (restart ? 0.0f : sums[i]) + row[i] * weight;
}

INLINE __m256i add_scaled(__m256i sum, __m256i samples, __m256i gain) {
  return _mm256_adds_epi16(sum, _mm256_mulhrs_epi16(samples, gain));
}

INLINE __m256i to_levels(const __m256i sums[2]) {
  return _mm256_permute4x64_epi64(
      _mm256_packus_epi16(_mm256_srai_epi16(sums[0], 6), _mm256_srai_epi16(sums[1], 6)), 0xd8);
}

static void yuv_to_rgb(const NpuYuvMatrix *matrix, int16_t *const yuv[3], uint8_t *const rgb[3],
                       int n) {
  const __m256i gain = _mm256_set1_epi16(matrix->y), offset = _mm256_set1_epi16(matrix->offset);
  const __m256i rv = _mm256_set1_epi16(matrix->rv), gu = _mm256_set1_epi16(matrix->gu);
  const __m256i gv = _mm256_set1_epi16(matrix->gv), bu = _mm256_set1_epi16(matrix->bu);
  const int16_t *ys = yuv[0], *us = yuv[1], *vs = yuv[2];
  uint8_t *rs = rgb[0], *gs = rgb[1], *bs = rgb[2];
  for (int x = 0; x < n; x += 32) {
    __m256i r[2], g[2], b[2];
    for (int half = 0, at = x; half < 2; half++, at += 16) {
      const __m256i luma = add_scaled(offset, load(ys + at), gain);
      const __m256i u = load(us + at), v = load(vs + at);
      r[half] = add_scaled(luma, v, rv);
      g[half] = add_scaled(add_scaled(luma, u, gu), v, gv);
      b[half] = add_scaled(luma, u, bu);
    }
    store(rs + x, to_levels(r));
    store(gs + x, to_levels(g));
    store(bs + x, to_levels(b));
  }
}

INLINE void mix_rows(const NpuMix *mix, int16_t *const samples[], uint8_t *levels, int n,
                     int n_rows) {
  const __m256i offset = _mm256_set1_epi16(mix->offset);
  const int16_t *rows[3];
  __m256i gains[3];
  for (int row = 0; row < n_rows; row++) {
    rows[row] = samples[row];
    gains[row] = _mm256_set1_epi16(mix->gains[row]);
  }
  for (int x = 0; x < n; x += 32) {
    __m256i sums[2] = {offset, offset};
    for (int row = 0; row < n_rows; row++) {
      sums[0] = add_scaled(sums[0], load(rows[row] + x), gains[row]);
      sums[1] = add_scaled(sums[1], load(rows[row] + x + 16), gains[row]);
    }
    store(levels + x, to_levels(sums));
  }
}

static void mix(const NpuMix *mix, int16_t *const samples[], uint8_t *levels, int n) {
  if (mix->n_rows == 1)
    mix_rows(mix, samples, levels, n, 1);
  else
    mix_rows(mix, samples, levels, n, 3);
}

/* A shuffle gives zero for a negative index. So with each sixteenth of the table stored as its
 * difference from the one before, the shuffles up to an index's own sum to its entry. */
static void look_up(const uint8_t *table, uint8_t *levels, int n) {
  __m256i steps[16], before = _mm256_setzero_si256();
  for (size_t i = 0; i < 16; i++) {
    const __m256i part = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)table + i));
    steps[i] = i % 8 ? _mm256_xor_si256(part, before) : part;
    before = part;
  }
  for (int x = 0; x < n; x += 32) {
    const __m256i whole = load(levels + x);
    __m256i index = _mm256_and_si256(whole, _mm256_set1_epi8(0x7f));
    __m256i low = _mm256_setzero_si256(), high = low;
    for (int i = 0; i < 8; i++) {
      low = _mm256_xor_si256(low, _mm256_shuffle_epi8(steps[i], index));
      high = _mm256_xor_si256(high, _mm256_shuffle_epi8(steps[8 + i], index));
      index = _mm256_sub_epi8(index, _mm256_set1_epi8(16));
    }
    store(levels + x, _mm256_blendv_epi8(low, high, whole));
  }
}

static void store_plane(const uint8_t *levels, uint8_t flip, uint8_t *out, int n) {
  int x = 0;
  for (; x + 32 <= n; x += 32)
    store(out + x, _mm256_xor_si256(load(levels + x), _mm256_set1_epi8((char)flip)));
  for (; x < n; x++)
    out[x] = levels[x] ^ flip;
}

/* Byte i of 48 belongs to channel i % 3, and 16 % 3 is 1: so one shuffle puts each channel's bytes
 * where all three thirds want them, and blends choose among the channels. */
INLINE void interleave(const uint8_t *a, const uint8_t *b, const uint8_t *c, __m256i flip,
                       uint8_t *out) {
#define BOTH_LANES(...) _mm256_setr_epi8(__VA_ARGS__, __VA_ARGS__)
  const __m256i one = BOTH_LANES(0, -1, 0, 0, -1, 0, 0, -1, 0, 0, -1, 0, 0, -1, 0, 0);
  const __m256i two = BOTH_LANES(0, 0, -1, 0, 0, -1, 0, 0, -1, 0, 0, -1, 0, 0, -1, 0);
  const __m256i r =
      _mm256_shuffle_epi8(_mm256_xor_si256(load(a), flip),
                          BOTH_LANES(0, 11, 6, 1, 12, 7, 2, 13, 8, 3, 14, 9, 4, 15, 10, 5));
  const __m256i g =
      _mm256_shuffle_epi8(_mm256_xor_si256(load(b), flip),
                          BOTH_LANES(5, 0, 11, 6, 1, 12, 7, 2, 13, 8, 3, 14, 9, 4, 15, 10));
  const __m256i l =
      _mm256_shuffle_epi8(_mm256_xor_si256(load(c), flip),
                          BOTH_LANES(10, 5, 0, 11, 6, 1, 12, 7, 2, 13, 8, 3, 14, 9, 4, 15));
#undef BOTH_LANES
  const __m256i first = _mm256_blendv_epi8(_mm256_blendv_epi8(r, g, one), l, two);
  const __m256i second = _mm256_blendv_epi8(_mm256_blendv_epi8(g, l, one), r, two);
  const __m256i third = _mm256_blendv_epi8(_mm256_blendv_epi8(l, r, one), g, two);
  store(out, _mm256_inserti128_si256(first, _mm256_castsi256_si128(second), 1));
  store(out + 32, _mm256_blend_epi32(third, first, 0xf0));
  store(out + 64, _mm256_permute2x128_si256(second, third, 0x31));
}

static void store_pixels(uint8_t *const levels[3], uint8_t flip, uint8_t *out, int n) {
  const __m256i flips = _mm256_set1_epi8((char)flip);
  const uint8_t *a = levels[0], *b = levels[1], *c = levels[2];
  int x = 0;
  for (; x + 32 <= n; x += 32, out += 96)
    interleave(a + x, b + x, c + x, flips, out);
  if (x < n) {
    uint8_t tail[96];
    interleave(a + x, b + x, c + x, flips, tail);
    memcpy(out, tail, (size_t)3 * (n - x));
  }
}

static void store_floats(const NpuNormalize *normalize, const uint8_t *levels, void *out, int n) {
  __m256 scales[3], biases[3];
  for (size_t i = 0; i < 3; i++) {
    scales[i] = _mm256_loadu_ps(normalize->scale + 8 * i);
    biases[i] = _mm256_loadu_ps(normalize->bias + 8 * i);
  }
  uint8_t *bytes = out;
  for (;;) {
#pragma GCC unroll 3
    for (int i = 0; i < 3; i++, n -= 8, levels += 8, bytes += 32) {
      if (n <= 0)
        return;
      const __m256 values = _mm256_add_ps(_mm256_mul_ps(load_floats(levels), scales[i]), biases[i]);
      if (n >= 8) {
        store(bytes, _mm256_castps_si256(values));
      } else {
        float tail[8];
        _mm256_storeu_ps(tail, values);
        memcpy(bytes, tail, n * sizeof(float));
        return;
      }
    }
  }
}

void npu_preprocess_kernels_init_avx2(NpuPreprocessKernels *kernels) {
  kernels->sample = sample;
  kernels->accumulate = accumulate;
  kernels->yuv_to_rgb = yuv_to_rgb;
  kernels->mix = mix;
  kernels->look_up = look_up;
  kernels->store_plane = store_plane;
  kernels->store_pixels = store_pixels;
  kernels->store_floats = store_floats;
}
