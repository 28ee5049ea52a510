#include "runtime/kernels/preprocess.h"

#include <arm_neon.h>

#define INLINE static inline __attribute__((always_inline))

typedef struct {
  int16x8_t quarter[4];
} Samples;

typedef uint8x16x2_t Levels;

typedef struct {
  int16x8_t weights[3][2]; /* of each part's top and bottom row */
  int16x8_t offset;
  int16x8_t gains; /* in the order of NpuMatrix */
} Context;

INLINE void prepare(Context *context, const NpuRow *row) {
  const NpuMatrix *m = row->matrix;
  for (int i = 0; i < 3; i++) {
    context->weights[i][0] = vdupq_n_s16((int16_t)(NPU_ROW_WEIGHT_ONE - row->parts[i].weight));
    context->weights[i][1] = vdupq_n_s16((int16_t)row->parts[i].weight);
  }
  context->offset = vdupq_n_s16(m->offset);
  context->gains = (int16x8_t){m->gain, m->first, m->middle[0], m->middle[1], m->last};
}

/* With the intrinsics, GCC 12 builds a table of several registers on the stack. */
INLINE uint8x16_t pick_from_two(const uint8_t *row, const uint32_t *starts, uint8x16_t select) {
  const uint8x16_t windows[] = {vld1q_u8(row + starts[0]), vld1q_u8(row + starts[1])};
  register uint8x16_t a __asm__("v26") = windows[0], b __asm__("v27") = windows[1];
  __asm__("tbl %0.16b, {v26.16b, v27.16b}, %1.16b" : "=w"(select) : "w"(select), "w"(a), "w"(b));
  return select;
}

INLINE uint8x16_t pick_from_four(const uint8_t *row, const uint32_t *starts, uint8x16_t select) {
  const uint8x16_t windows[] = {vld1q_u8(row + starts[0]), vld1q_u8(row + starts[1]),
                                vld1q_u8(row + starts[2]), vld1q_u8(row + starts[3])};
  register uint8x16_t a __asm__("v28") = windows[0], b __asm__("v29") = windows[1];
  register uint8x16_t c __asm__("v30") = windows[2], d __asm__("v31") = windows[3];
  __asm__("tbl %0.16b, {v28.16b, v29.16b, v30.16b, v31.16b}, %1.16b"
          : "=w"(select)
          : "w"(select), "w"(a), "w"(b), "w"(c), "w"(d));
  return select;
}

INLINE uint8x16_t pick(const uint8_t *row, const uint32_t *starts, uint8x16_t select, int windows) {
  if (windows == 1)
    return vqtbl1q_u8(vld1q_u8(row + starts[0]), select);
  if (windows == 2)
    return pick_from_two(row, starts, select);
  const uint8x16_t pairs = pick_from_four(row, starts, select);
  if (windows == 4)
    return pairs;
  return vorrq_u8(pairs, pick_from_four(row, starts + 4, vsubq_u8(select, vdupq_n_u8(64))));
}

INLINE int16x8_t weigh(uint8x16_t pairs, uint8x16_t weights) {
  const uint16x8_t sums =
      vpaddq_u16(vmull_u8(vget_low_u8(pairs), vget_low_u8(weights)), vmull_high_u8(pairs, weights));
  return vreinterpretq_s16_u16(veorq_u16(sums, vdupq_n_u16(128 * NPU_TAP_ONE)));
}

INLINE int16x8_t sample_lane(const int16x8_t row_weights[2], const NpuRowPart *part,
                             const NpuGatherVector *vector, size_t side, const uint32_t *starts,
                             int windows, bool blend) {
  const uint8x16_t select = vld1q_u8(vector->select[side]),
                   weights = vld1q_u8(vector->weights[side]);
  const int16x8_t top = weigh(pick(part->top, starts, select, windows), weights);
  if (!blend)
    return top;
  const int16x8_t bottom = weigh(pick(part->bottom, starts, select, windows), weights);
  return vaddq_s16(vqrdmulhq_s16(top, row_weights[0]), vqrdmulhq_s16(bottom, row_weights[1]));
}

/* The low halves of @a and @b, or the high ones, zipped by one or two pairs of samples. */
#define ZIP(half, bits, a, b)                                                                      \
  vreinterpretq_s16_s##bits(                                                                       \
      vzip##half##q_s##bits(vreinterpretq_s##bits##_s16(a), vreinterpretq_s##bits##_s16(b)))

INLINE void sample_step(const Context *context, int index, const NpuRowPart *part,
                        const NpuGatherVector *vectors, const uint32_t *starts, int slots,
                        int windows, bool blend, Samples out[]) {
#pragma GCC unroll 4
  for (size_t q = 0; q < 4; q++) {
    int16x8_t v[4];
#pragma GCC unroll 4
    for (int i = 0; i < slots; i++) {
      const size_t vector = q % 2 * slots + i, side = q / 2;
      v[i] = sample_lane(blend ? context->weights[index] : NULL, part, vectors + vector, side,
                         starts + (2 * vector + side) * windows, windows, blend);
    }
    if (slots == 1) {
      out[0].quarter[q] = v[0];
    } else if (slots == 2) {
      out[0].quarter[q] = ZIP(1, 64, v[0], v[1]);
      out[1].quarter[q] = ZIP(2, 64, v[0], v[1]);
    } else {
      const int16x8_t a = ZIP(1, 32, v[0], v[1]), b = ZIP(1, 32, v[2], v[3]);
      out[0].quarter[q] = ZIP(1, 64, a, b);
      out[1].quarter[q] = ZIP(2, 64, a, b);
      out[2].quarter[q] = ZIP(1, 64, ZIP(2, 32, v[0], v[1]), ZIP(2, 32, v[2], v[3]));
    }
  }
}

INLINE Samples load_samples(const int16_t *samples) {
  return (Samples){{vld1q_s16(samples), vld1q_s16(samples + 8), vld1q_s16(samples + 16),
                    vld1q_s16(samples + 24)}};
}

INLINE Samples load_line(const int16_t *line) {
  return load_samples(line);
}

INLINE void store_line(int16_t *line, Samples samples) {
#pragma GCC unroll 4
  for (size_t i = 0; i < 4; i++)
    vst1q_s16(line + 8 * i, samples.quarter[i]);
}

INLINE Samples widen_bytes(const uint8_t *bytes) {
  const int8x16_t a = vreinterpretq_s8_u8(veorq_u8(vld1q_u8(bytes), vdupq_n_u8(128)));
  const int8x16_t b = vreinterpretq_s8_u8(veorq_u8(vld1q_u8(bytes + 16), vdupq_n_u8(128)));
  return (Samples){{vshll_n_s8(vget_low_s8(a), 8), vshll_high_n_s8(a, 8),
                    vshll_n_s8(vget_low_s8(b), 8), vshll_high_n_s8(b, 8)}};
}

INLINE Samples blend_samples(const Context *context, int index, Samples top, Samples bottom) {
#pragma GCC unroll 4
  for (int i = 0; i < 4; i++)
    top.quarter[i] = vaddq_s16(vqrdmulhq_s16(top.quarter[i], context->weights[index][0]),
                               vqrdmulhq_s16(bottom.quarter[i], context->weights[index][1]));
  return top;
}

INLINE void load_levels(const Context *context, const NpuPacking *packing, const uint8_t *pixels,
                        Levels levels[3]) {
  const uint8x16_t order = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  const uint8x16_t starts = vmulq_u8(order, vdupq_n_u8(packing->step));
#pragma GCC unroll 2
  for (size_t half = 0; half < 2; half++, pixels += (size_t)16 * packing->step) {
    const uint8x16x4_t bytes = {{vld1q_u8(pixels), vld1q_u8(pixels + 16), vld1q_u8(pixels + 32),
                                 vld1q_u8(pixels + (packing->step == 4 ? 48 : 32))}};
#pragma GCC unroll 3
    for (int c = 0; c < 3; c++)
      levels[c].val[half] = vqtbl4q_u8(bytes, vaddq_u8(starts, vdupq_n_u8(packing->offsets[c])));
  }
}

INLINE Samples zero_samples(void) {
  return (Samples){0};
}

INLINE uint8x16_t round_samples(int16x8_t low, int16x8_t high) {
  const int8x16_t centred = vqrshrn_high_n_s16(vqrshrn_n_s16(low, 8), high, 8);
  return veorq_u8(vreinterpretq_u8_s8(centred), vdupq_n_u8(128));
}

#define ADD_SCALED(sum, samples, gain)                                                             \
  vqaddq_s16(sum, vqrdmulhq_laneq_s16(samples, context->gains, gain))

INLINE void apply_matrix(const Context *context, const Samples samples[3], Levels levels[3]) {
#pragma GCC unroll 2
  for (int half = 0; half < 2; half++) {
    int16x8_t sums[3][2];
#pragma GCC unroll 2
    for (int i = 0; i < 2; i++) {
      const int q = 2 * half + i;
      const int16x8_t base = ADD_SCALED(context->offset, samples[0].quarter[q], 0);
      sums[0][i] = ADD_SCALED(base, samples[2].quarter[q], 1);
      sums[1][i] = ADD_SCALED(ADD_SCALED(base, samples[1].quarter[q], 2), samples[2].quarter[q], 3);
      sums[2][i] = ADD_SCALED(base, samples[1].quarter[q], 4);
    }
#pragma GCC unroll 3
    for (int c = 0; c < 3; c++)
      levels[c].val[half] = vqshrun_high_n_s16(vqshrun_n_s16(sums[c][0], 6), sums[c][1], 6);
  }
}

INLINE void to_levels(const Context *context, const NpuMatrix *matrix, const Samples samples[3],
                      Levels levels[3]) {
  if (!matrix->identity) {
    apply_matrix(context, samples, levels);
    return;
  }
#pragma GCC unroll 3
  for (int c = 0; c < 3; c++) {
    const int16x8_t *quarters = samples[c].quarter;
    levels[c] = (Levels){
        {round_samples(quarters[0], quarters[1]), round_samples(quarters[2], quarters[3])}};
  }
}

INLINE Levels look_up(const uint8_t *table, Levels levels) {
  Levels values = {0};
#pragma GCC unroll 4
  for (size_t first = 0; first < 256; first += 64) {
    const uint8x16x4_t part = vld1q_u8_x4(table + first);
    for (int half = 0; half < 2; half++)
      values.val[half] =
          vqtbx4q_u8(values.val[half], part, veorq_u8(levels.val[half], vdupq_n_u8(first)));
  }
  return values;
}

/* With vst3q_u8(), GCC 12 moves the vectors about, or takes them through the stack. */
INLINE void store_pixels(uint8_t *out, uint8x16_t a, uint8x16_t b, uint8x16_t c) {
  register uint8x16_t first __asm__("v29") = a, second __asm__("v30") = b, third __asm__("v31") = c;
  __asm__("st3 {v29.16b, v30.16b, v31.16b}, %0"
          : "=Q"(*(uint8_t(*)[48])out)
          : "w"(first), "w"(second), "w"(third));
}

INLINE void store_bytes(const NpuStore *to, int n_channels, Levels levels[], uint8_t *const out[3],
                        size_t at) {
#pragma GCC unroll 3
  for (int c = 0; c < n_channels; c++) {
    const uint8x16_t flip = vdupq_n_u8(to->flip);
    levels[c] =
        to->kind == NPU_STORE_BYTES
            ? look_up(to->tables[c], levels[c])
            : (Levels){{veorq_u8(levels[c].val[0], flip), veorq_u8(levels[c].val[1], flip)}};
  }
  if (n_channels == 3 && to->packed) {
    store_pixels(out[0] + at, levels[0].val[0], levels[1].val[0], levels[2].val[0]);
    store_pixels(out[0] + at + 48, levels[0].val[1], levels[1].val[1], levels[2].val[1]);
    return;
  }
#pragma GCC unroll 3
  for (int c = 0; c < n_channels; c++) {
    vst1q_u8(out[c] + at, levels[c].val[0]);
    vst1q_u8(out[c] + at + 16, levels[c].val[1]);
  }
}

INLINE float32x4x2_t widen(uint8x8_t bytes) {
  const uint16x8_t wide = vmovl_u8(bytes);
  return (float32x4x2_t){
      {vcvtq_f32_u32(vmovl_u16(vget_low_u16(wide))), vcvtq_f32_u32(vmovl_high_u16(wide))}};
}

INLINE uint16x4_t to_16_bits(NpuStoreKind kind, float32x4_t values) {
  if (kind == NPU_STORE_FP16)
    return vreinterpret_u16_f16(vcvt_f16_f32(values));
  const uint32x4_t bits = vreinterpretq_u32_f32(values);
  const uint32x4_t odd = vandq_u32(vshrq_n_u32(bits, 16), vdupq_n_u32(1));
  return vaddhn_u32(bits, vaddq_u32(odd, vdupq_n_u32(0x7fff)));
}

/* Eight pixels, from pixel @x of the step. */
INLINE void store_eight(NpuStoreKind kind, bool packed, int n_channels, float32x4x2_t values[3],
                        uint8_t *const out[3], size_t at, size_t x) {
  uint16x8x3_t words;
#pragma GCC unroll 3
  for (int c = 0; c < n_channels; c++) {
    if (kind != NPU_STORE_FP32)
      words.val[c] =
          vcombine_u16(to_16_bits(kind, values[c].val[0]), to_16_bits(kind, values[c].val[1]));
    if (!packed && kind != NPU_STORE_FP32)
      vst1q_u8(out[c] + at + 2 * x, vreinterpretq_u8_u16(words.val[c]));
    for (size_t i = 0; i < 2 && !packed && kind == NPU_STORE_FP32; i++)
      vst1q_u8(out[c] + at + 4 * x + 16 * i, vreinterpretq_u8_f32(values[c].val[i]));
  }
  if (packed && kind != NPU_STORE_FP32)
    vst3q_u16((uint16_t *)(out[0] + at + 6 * x), words);
  for (size_t i = 0; i < 2 && packed && kind == NPU_STORE_FP32; i++)
    vst3q_f32((float *)(out[0] + at + 12 * x + 48 * i),
              ((float32x4x3_t){{values[0].val[i], values[1].val[i], values[2].val[i]}}));
}

INLINE void store_floats(const NpuStore *to, NpuStoreKind kind, bool packed, int n_channels,
                         const Levels levels[], uint8_t *const out[3], size_t at) {
  float32x4_t scales[3], biases[3];
  for (int c = 0; c < n_channels; c++) {
    scales[c] = vdupq_n_f32(to->scales[c]);
    biases[c] = vdupq_n_f32(to->biases[c]);
  }
#pragma GCC unroll 4
  for (size_t q = 0; q < 4; q++) {
    float32x4x2_t values[3];
#pragma GCC unroll 3
    for (int c = 0; c < n_channels; c++) {
      const uint8x16_t half = levels[c].val[q / 2];
      values[c] = widen(q % 2 ? vget_high_u8(half) : vget_low_u8(half));
      for (int i = 0; i < 2; i++)
        values[c].val[i] = vfmaq_f32(biases[c], values[c].val[i], scales[c]);
    }
    store_eight(kind, packed, n_channels, values, out, at, 8 * q);
  }
}

INLINE void store_step(const Context *context, const NpuStore *to, Levels levels[3],
                       uint8_t *const out[3], size_t at) {
  if (to->n_channels == 1 && to->kind <= NPU_STORE_BYTES)
    store_bytes(to, 1, levels + 1, out, at);
  else if (to->n_channels == 1)
    store_floats(to, to->kind, false, 1, levels + 1, out, at);
  else if (to->kind <= NPU_STORE_BYTES)
    store_bytes(to, 3, levels, out, at);
  else if (to->packed)
    store_floats(to, to->kind, true, 3, levels, out, at);
  else if (to->kind == NPU_STORE_FP32)
    store_floats(to, NPU_STORE_FP32, false, 3, levels, out, at);
  else
    store_floats(to, to->kind, false, 3, levels, out, at);
}

#include "runtime/kernels/preprocess-loop.h"

#include "runtime/kernels/arm/preprocess-regular.h"

void npu_preprocess_init_neon(NpuPreprocessKernels *kernels) {
  kernels->draw_row = draw_any_row;
  kernels->has_regular_rows = true;
  kernels->make_lines = make_lines;
  kernels->warp = npu_warp_neon;
  npu_filter_init_neon(&kernels->filter);
}
