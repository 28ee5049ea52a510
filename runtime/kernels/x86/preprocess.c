#include "runtime/kernels/preprocess.h"

#include <immintrin.h>

#define INLINE static inline __attribute__((always_inline))

/* Pixels 0 to 7 and 16 to 23, then the others. */
typedef struct {
  __m256i half[2];
} Samples;

typedef __m256i Levels;

typedef struct {
  __m256i weights[3][2]; /* of each part's top and bottom row */
  __m256i offset, gain, first, middle[2], last;
  __m256i flip;
  __m256i by_channel;          /* sorts four unscaled pixels */
  __m256 scales[3], biases[3]; /* of each channel; if packed, of three vectors in a row */
  __m256i tables[3][16];
} Context;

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

/* A shuffle gives zero for a negative index. So with each sixteenth of a half of the table kept as
 * its difference from the one before, the shuffles up to an index's own sum to its entry. */
static void prepare_table(const uint8_t *table, __m256i parts[16]) {
  __m256i before = _mm256_setzero_si256();
  for (size_t i = 0; i < 16; i++) {
    const __m256i part = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)table + i));
    parts[i] = i % 8 ? _mm256_xor_si256(part, before) : part;
    before = part;
  }
}

INLINE Levels look_up(const __m256i parts[16], Levels levels) {
  __m256i index = _mm256_and_si256(levels, _mm256_set1_epi8(0x7f));
  __m256i low = _mm256_setzero_si256(), high = low;
  for (int i = 0; i < 8; i++) {
    low = _mm256_xor_si256(low, _mm256_shuffle_epi8(parts[i], index));
    high = _mm256_xor_si256(high, _mm256_shuffle_epi8(parts[8 + i], index));
    index = _mm256_sub_epi8(index, _mm256_set1_epi8(16));
  }
  return _mm256_blendv_epi8(low, high, levels);
}

INLINE __m256 spread_channels(const NpuStore *store, const float values[3], int vector) {
  const float a = values[vector * 8 % 3], b = values[(vector * 8 + 1) % 3];
  const float c = values[(vector * 8 + 2) % 3];
  return store->packed ? _mm256_setr_ps(a, b, c, a, b, c, a, b) : _mm256_set1_ps(values[vector]);
}

/* Out of line, so that the loop reads these from memory and keeps its registers. */
static __attribute__((noinline)) void prepare(Context *context, const NpuRow *row) {
  const NpuMatrix *matrix = row->matrix;
  for (int i = 0; i < 3; i++) {
    context->weights[i][0] =
        _mm256_set1_epi16((int16_t)(NPU_ROW_WEIGHT_ONE - row->parts[i].weight));
    context->weights[i][1] = _mm256_set1_epi16((int16_t)row->parts[i].weight);
  }
  context->offset = _mm256_set1_epi16(matrix->offset);
  context->gain = _mm256_set1_epi16(matrix->gain);
  context->first = _mm256_set1_epi16(matrix->first);
  context->middle[0] = _mm256_set1_epi16(matrix->middle[0]);
  context->middle[1] = _mm256_set1_epi16(matrix->middle[1]);
  context->last = _mm256_set1_epi16(matrix->last);
  if (row->kind == NPU_PARTS_3) {
    const NpuPacking *packing = &row->parts->gather->packing;
    const int pixels = packing->step * 0x03020100, each = 0x01010101;
    context->by_channel = _mm256_broadcastsi128_si256(
        _mm_setr_epi32(pixels + packing->offsets[0] * each, pixels + packing->offsets[1] * each,
                       pixels + packing->offsets[2] * each, 0));
  }
  context->flip = _mm256_set1_epi8((char)row->store->flip);
  for (int i = 0; i < 3 && row->store->kind >= NPU_STORE_FP32; i++) {
    context->scales[i] = spread_channels(row->store, row->store->scales, i);
    context->biases[i] = spread_channels(row->store, row->store->biases, i);
  }
  for (int c = 0; row->store->kind == NPU_STORE_BYTES && c < row->store->n_channels; c++)
    prepare_table(row->store->tables[c], context->tables[c]);
}

INLINE __m256i sample_vector(const __m256i row_weights[2], const NpuRowPart *part,
                             const NpuGatherVector *vector, const uint32_t *starts, int slots,
                             int windows, bool blend) {
  const __m256i select = load(vector->select), weights = load(vector->weights);
  __m256i a = _mm256_setzero_si256(), b = a;
#pragma GCC unroll 8
  for (int i = 0; i < windows; i++) {
    const size_t low = starts[i], high = starts[windows + i];
    a = take_window(a, shuffle_window(part->top, low, high, select), slots, windows, i);
    if (blend)
      b = take_window(b, shuffle_window(part->bottom, low, high, select), slots, windows, i);
  }
  if (!blend)
    return weigh(a, weights);
  return _mm256_add_epi16(_mm256_mulhrs_epi16(weigh(a, weights), row_weights[0]),
                          _mm256_mulhrs_epi16(weigh(b, weights), row_weights[1]));
}

INLINE void sample_step(const Context *context, int index, const NpuRowPart *part,
                        const NpuGatherVector *vectors, const uint32_t *starts, int slots,
                        int windows, bool blend, Samples out[]) {
#pragma GCC unroll 2
  for (int half = 0; half < 2; half++) {
    __m256i v[4];
#pragma GCC unroll 4
    for (int i = 0; i < slots; i++, vectors++, starts += (size_t)2 * windows)
      v[i] = sample_vector(blend ? context->weights[index] : NULL, part, vectors, starts, slots,
                           windows, blend);
    if (slots == 1) {
      out[0].half[half] = v[0];
    } else if (slots == 2) {
      out[0].half[half] = _mm256_unpacklo_epi64(v[0], v[1]);
      out[1].half[half] = _mm256_unpackhi_epi64(v[0], v[1]);
    } else {
      const __m256i a = _mm256_unpacklo_epi32(v[0], v[1]), b = _mm256_unpacklo_epi32(v[2], v[3]);
      out[0].half[half] = _mm256_unpacklo_epi64(a, b);
      out[1].half[half] = _mm256_unpackhi_epi64(a, b);
      out[2].half[half] = _mm256_unpacklo_epi64(_mm256_unpackhi_epi32(v[0], v[1]),
                                                _mm256_unpackhi_epi32(v[2], v[3]));
    }
  }
}

INLINE Samples load_samples(const int16_t *samples) {
  const __m128i *lanes = (const __m128i *)samples;
  return (Samples){
      {_mm256_loadu2_m128i(lanes + 2, lanes), _mm256_loadu2_m128i(lanes + 3, lanes + 1)}};
}

INLINE Samples load_line(const int16_t *line) {
  return (Samples){{load(line), load(line + 16)}};
}

INLINE void store_line(int16_t *line, Samples samples) {
  store(line, samples.half[0]);
  store(line + 16, samples.half[1]);
}

INLINE Samples widen_bytes(const uint8_t *bytes) {
  const __m256i centred = _mm256_xor_si256(load(bytes), _mm256_set1_epi8(INT8_MIN));
  return (Samples){{_mm256_unpacklo_epi8(_mm256_setzero_si256(), centred),
                    _mm256_unpackhi_epi8(_mm256_setzero_si256(), centred)}};
}

INLINE Samples blend_samples(const Context *context, int index, Samples top, Samples bottom) {
  for (int i = 0; i < 2; i++)
    top.half[i] = _mm256_add_epi16(_mm256_mulhrs_epi16(top.half[i], context->weights[index][0]),
                                   _mm256_mulhrs_epi16(bottom.half[i], context->weights[index][1]));
  return top;
}

INLINE void load_levels(const Context *context, const NpuPacking *packing, const uint8_t *pixels,
                        Levels levels[3]) {
  const size_t four = (size_t)4 * packing->step;
  __m256i v[4];
  for (size_t i = 0; i < 4; i++)
    v[i] = shuffle_window(pixels, i * four, (i + 4) * four, context->by_channel);
  const __m256i a = _mm256_unpacklo_epi32(v[0], v[1]), b = _mm256_unpacklo_epi32(v[2], v[3]);
  levels[0] = _mm256_unpacklo_epi64(a, b);
  levels[1] = _mm256_unpackhi_epi64(a, b);
  levels[2] =
      _mm256_unpacklo_epi64(_mm256_unpackhi_epi32(v[0], v[1]), _mm256_unpackhi_epi32(v[2], v[3]));
}

INLINE Samples zero_samples(void) {
  return (Samples){{_mm256_setzero_si256(), _mm256_setzero_si256()}};
}

INLINE Samples add_scaled(Samples sum, Samples samples, __m256i gain) {
  return (Samples){{_mm256_adds_epi16(sum.half[0], _mm256_mulhrs_epi16(samples.half[0], gain)),
                    _mm256_adds_epi16(sum.half[1], _mm256_mulhrs_epi16(samples.half[1], gain))}};
}

INLINE Levels narrow(Samples sum) {
  return _mm256_packus_epi16(_mm256_srai_epi16(sum.half[0], 6), _mm256_srai_epi16(sum.half[1], 6));
}

INLINE Levels round_samples(Samples samples) {
  const __m256i gain = _mm256_set1_epi16(128);
  const __m256i centred = _mm256_packs_epi16(_mm256_mulhrs_epi16(samples.half[0], gain),
                                             _mm256_mulhrs_epi16(samples.half[1], gain));
  return _mm256_xor_si256(centred, _mm256_set1_epi8(INT8_MIN));
}

INLINE void to_levels(const Context *context, const NpuMatrix *matrix, const Samples samples[3],
                      Levels levels[3]) {
  if (matrix->identity) {
    for (int c = 0; c < 3; c++)
      levels[c] = round_samples(samples[c]);
    return;
  }
  const Samples offset = {{context->offset, context->offset}};
  const Samples base = add_scaled(offset, samples[0], context->gain);
  levels[0] = narrow(add_scaled(base, samples[2], context->first));
  levels[1] = narrow(
      add_scaled(add_scaled(base, samples[1], context->middle[0]), samples[2], context->middle[1]));
  levels[2] = narrow(add_scaled(base, samples[1], context->last));
}

#define BOTH_LANES(...) _mm256_setr_epi8(__VA_ARGS__, __VA_ARGS__)

/* Byte i of 48 belongs to channel i % 3, and 16 % 3 is 1: so one shuffle puts each channel's bytes
 * where all three thirds want them, and blends choose among the channels. */
INLINE void interleave(Levels levels[3]) {
  const __m256i one = BOTH_LANES(0, -1, 0, 0, -1, 0, 0, -1, 0, 0, -1, 0, 0, -1, 0, 0);
  const __m256i two = BOTH_LANES(0, 0, -1, 0, 0, -1, 0, 0, -1, 0, 0, -1, 0, 0, -1, 0);
  const __m256i a = _mm256_shuffle_epi8(
      levels[0], BOTH_LANES(0, 11, 6, 1, 12, 7, 2, 13, 8, 3, 14, 9, 4, 15, 10, 5));
  const __m256i b = _mm256_shuffle_epi8(
      levels[1], BOTH_LANES(5, 0, 11, 6, 1, 12, 7, 2, 13, 8, 3, 14, 9, 4, 15, 10));
  const __m256i c = _mm256_shuffle_epi8(
      levels[2], BOTH_LANES(10, 5, 0, 11, 6, 1, 12, 7, 2, 13, 8, 3, 14, 9, 4, 15));
  const __m256i first = _mm256_blendv_epi8(_mm256_blendv_epi8(a, b, one), c, two);
  const __m256i second = _mm256_blendv_epi8(_mm256_blendv_epi8(b, c, one), a, two);
  const __m256i third = _mm256_blendv_epi8(_mm256_blendv_epi8(c, a, one), b, two);
  levels[0] = _mm256_inserti128_si256(first, _mm256_castsi256_si128(second), 1);
  levels[1] = _mm256_blend_epi32(third, first, 0xf0);
  levels[2] = _mm256_permute2x128_si256(second, third, 0x31);
}

INLINE __m256 load_floats(const uint8_t *bytes) {
  return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)bytes)));
}

INLINE __m256i round_to_bf16(__m256 values) {
  const __m256i bits = _mm256_castps_si256(values);
  const __m256i odd = _mm256_and_si256(_mm256_srli_epi32(bits, 16), _mm256_set1_epi32(1));
  return _mm256_srli_epi32(_mm256_add_epi32(bits, _mm256_add_epi32(odd, _mm256_set1_epi32(0x7fff))),
                           16);
}

INLINE void store_sixteen(NpuStoreKind kind, __m256 a, __m256 b, uint8_t *out) {
  if (kind == NPU_STORE_FP32) {
    store(out, _mm256_castps_si256(a));
    store(out + 32, _mm256_castps_si256(b));
  } else if (kind == NPU_STORE_FP16) {
    store(out, _mm256_setr_m128i(_mm256_cvtps_ph(a, _MM_FROUND_TO_NEAREST_INT),
                                 _mm256_cvtps_ph(b, _MM_FROUND_TO_NEAREST_INT)));
  } else {
    store(out,
          _mm256_permute4x64_epi64(_mm256_packus_epi32(round_to_bf16(a), round_to_bf16(b)), 0xd8));
  }
}

INLINE void store_floats(const Context *context, NpuStoreKind kind, bool packed, bool gray,
                         const uint8_t *levels, uint8_t *const out[3], size_t at) {
#pragma GCC unroll 3
  for (size_t row = 0; row < 3; row++) {
    __m256 values[4];
    if (row == 1 && gray)
      return;
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++, levels += 8) {
      const size_t which = packed ? (4 * row + i) % 3 : row;
      values[i] =
          _mm256_fmadd_ps(load_floats(levels), context->scales[which], context->biases[which]);
    }
    store_sixteen(kind, values[0], values[1], out[row] + at);
    store_sixteen(kind, values[2], values[3], out[row] + at + 16 * npu_store_element(kind));
  }
}

INLINE void store_step(const Context *context, const NpuStore *to, Levels levels[3],
                       uint8_t *const out[3], size_t at) {
  const NpuStoreKind kind = to->kind;
  const bool gray = to->n_channels == 1;
  if (gray)
    levels[0] = levels[1];
  if (kind == NPU_STORE_FLIPPED) {
    for (int c = 0; c < 3; c++)
      levels[c] = _mm256_xor_si256(levels[c], context->flip);
  } else if (kind == NPU_STORE_BYTES) {
    levels[0] = look_up(context->tables[0], levels[0]);
    if (!gray) {
      levels[1] = look_up(context->tables[1], levels[1]);
      levels[2] = look_up(context->tables[2], levels[2]);
    }
  }
  if (to->packed)
    interleave(levels);
  if (kind <= NPU_STORE_BYTES) {
    store(out[0] + at, levels[0]);
    if (!gray) {
      store(out[1] + at, levels[1]);
      store(out[2] + at, levels[2]);
    }
    return;
  }
  /* Widening is cheaper from memory than from registers. */
  __m256i spilled[3] = {levels[0], levels[1], levels[2]};
  __asm__("" : "+m"(spilled));
  if (to->packed)
    store_floats(context, kind, true, false, (const uint8_t *)spilled, out, at);
  else if (kind == NPU_STORE_FP32)
    store_floats(context, NPU_STORE_FP32, false, gray, (const uint8_t *)spilled, out, at);
  else
    store_floats(context, kind, false, gray, (const uint8_t *)spilled, out, at);
}

#include "runtime/kernels/preprocess-loop.h"

void npu_preprocess_init_avx2(NpuPreprocessKernels *kernels) {
  kernels->draw_row = draw_row;
  kernels->make_lines = make_lines;
  kernels->warp = npu_warp_avx2;
  npu_filter_init_avx2(&kernels->filter);
}
