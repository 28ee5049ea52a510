/* draw_row() for regular rows: 4:2:0 video at its own size, or a half or a third of it. Their taps
 * repeat, so they need no table look-ups, and no product rounds, so the bits stay the same.
 *
 * This is a part of preprocess.c, and uses its types and its stores. */
#pragma once

typedef enum {
  CHROMA_PLANAR,
  CHROMA_IN_ORDER,
  CHROMA_SWAPPED,
} Chroma;

typedef enum {
  OUTPUT_PACKED_LEVELS,
  OUTPUT_PACKED_FLIPPED,
  OUTPUT_PLANAR_FLOATS,
  OUTPUT_OTHER,
} Output;

/* Where a step starts in a plane's two rows. */
typedef struct {
  const uint8_t *top, *bottom;
} Rows;

/* The shares of the top and the bottom row. A pair that adds up to 256 makes a whole sample. */
typedef struct {
  uint8x16_t top, bottom;
} Shares;

INLINE int16x8_t centre(uint16x8_t sums) {
  return vreinterpretq_s16_u16(veorq_u16(sums, vdupq_n_u16(128 * NPU_TAP_ONE)));
}

INLINE uint16x8_t multiply(uint8x16_t a, uint8x16_t b, int half) {
  return half ? vmull_high_u8(a, b) : vmull_u8(vget_low_u8(a), vget_low_u8(b));
}

INLINE uint16x8_t accumulate(uint16x8_t sums, uint8x16_t a, uint8x16_t b, int half) {
  return half ? vmlal_high_u8(sums, a, b) : vmlal_u8(sums, vget_low_u8(a), vget_low_u8(b));
}

INLINE uint16x8_t mix(uint8x16_t top, uint8x16_t bottom, Shares shares, int half) {
  return accumulate(multiply(top, shares.top, half), bottom, shares.bottom, half);
}

/* Eight pixels of luma, as level * 128, which saves centring them. Of three, the middle one is
 * taken, and of two by two, the mean. */
INLINE int16x8_t sample_luma(Rows rows, int ratio, size_t quarter) {
  if (ratio == 2) {
    const uint16x8_t upper = vpaddlq_u8(vld1q_u8(rows.top + 16 * quarter));
    return vreinterpretq_s16_u16(
        vshlq_n_u16(vpadalq_u8(upper, vld1q_u8(rows.bottom + 16 * quarter)), 5));
  }
  const uint8_t *from = rows.top + quarter / 2 * 16 * ratio;
  const uint8x16_t bytes = ratio == 3 ? vld3q_u8(from).val[1] : vld1q_u8(from);
  return vreinterpretq_s16_u16(quarter % 2 ? vshll_high_n_u8(bytes, 7)
                                           : vshll_n_u8(vget_low_u8(bytes), 7));
}

/* The same matrix for such luma. */
INLINE Context adapt_matrix(const NpuMatrix *m) {
  return (Context){
      .offset = vdupq_n_s16((int16_t)(m->offset - m->gain)),
      .gains = {(int16_t)(2 * m->gain), m->first, m->middle[0], m->middle[1], m->last},
  };
}

INLINE bool can_adapt(const NpuMatrix *m) {
  return !m->identity && m->offset >= 0 && m->gain >= 0 && m->gain < 2 * NPU_GAIN_ONE;
}

/* Puts the samples of even and of odd pixels in order: sixteen pixels of one component, or eight
 * of two that alternate. */
INLINE void merge(int16x8_t even, int16x8_t odd, int size, size_t index, Samples out[]) {
  if (size == 1) {
    out[0].quarter[2 * index] = vzip1q_s16(even, odd);
    out[0].quarter[2 * index + 1] = vzip2q_s16(even, odd);
  } else {
    out[0].quarter[index] = vtrn1q_s16(even, odd);
    out[1].quarter[index] = vtrn2q_s16(even, odd);
  }
}

INLINE uint8x16_t repeat_pixel(const uint8_t *pixel, int size) {
  uint16_t pair;
  if (size == 1)
    return vld1q_dup_u8(pixel);
  memcpy(&pair, pixel, sizeof pair);
  return vreinterpretq_u8_u16(vdupq_n_u16(pair));
}

/* In these three, a pixel of chroma has @size bytes, and the one that follows the step's is @after
 * bytes from its start. Here, even pixels have their own chroma, and odd ones lie between two. */
INLINE void sample_chroma_1(Rows rows, Shares shares, int size, size_t after, Samples out[]) {
  const int count = 2 * size;
  int16x8_t own[5];
#pragma GCC unroll 4
  for (int i = 0; i < count; i++) {
    const size_t at = (size_t)i / 2 * 16;
    own[i] = centre(mix(vld1q_u8(rows.top + at), vld1q_u8(rows.bottom + at), shares, i % 2));
  }
  own[count] = centre(mix(repeat_pixel(rows.top + after, size),
                          repeat_pixel(rows.bottom + after, size), shares, 0));
#pragma GCC unroll 4
  for (int i = 0; i < count; i++) {
    const int16x8_t next =
        size == 1 ? vextq_s16(own[i], own[i + 1], 1) : vextq_s16(own[i], own[i + 1], 2);
    merge(own[i], vhaddq_s16(own[i], next), size, i, out);
  }
}

/* Each pixel lies a quarter of the way from its own chroma to the next. */
INLINE void sample_chroma_2(Rows rows, int size, size_t after, Samples out[]) {
  const Shares shares = {vdupq_n_u8(192), vdupq_n_u8(64)};
  uint8x16x2_t own[3];
#pragma GCC unroll 2
  for (size_t i = 0; i < 2; i++) {
    if (size == 1)
      own[i].val[0] = vld1q_u8(rows.top + 16 * i);
    else
      own[i] = vld2q_u8(rows.top + 32 * i);
  }
#pragma GCC unroll 2
  for (int c = 0; c < size; c++) {
    own[2].val[c] = vld1q_dup_u8(rows.top + after + c);
#pragma GCC unroll 4
    for (int q = 0; q < 4; q++) {
      const uint8x16_t next = vextq_u8(own[q / 2].val[c], own[q / 2 + 1].val[c], 1);
      out[c].quarter[q] = centre(mix(own[q / 2].val[c], next, shares, q % 2));
    }
  }
}

INLINE uint8x16x3_t load_threes(const uint8_t *from, int size) {
  if (size == 1)
    return vld3q_u8(from);
  const uint16x8x3_t pairs = vld3q_u16((const uint16_t *)from);
  return (uint8x16x3_t){{vreinterpretq_u8_u16(pairs.val[0]), vreinterpretq_u8_u16(pairs.val[1]),
                         vreinterpretq_u8_u16(pairs.val[2])}};
}

/* Of three pixels of chroma, an even pixel lies between the first two, and an odd one on the last.
 */
INLINE void sample_chroma_3(Rows rows, Shares shares, int size, Samples out[]) {
  const Shares halves = {vshrq_n_u8(shares.top, 1), vshrq_n_u8(shares.bottom, 1)};
#pragma GCC unroll 4
  for (int i = 0; i < 2 * size; i++) {
    const size_t at = (size_t)i / 2 * 48;
    const uint8x16x3_t top = load_threes(rows.top + at, size);
    const uint8x16x3_t bottom = load_threes(rows.bottom + at, size);
    uint16x8_t even = mix(top.val[0], bottom.val[0], halves, i % 2);
    even = accumulate(even, top.val[1], halves.top, i % 2);
    even = accumulate(even, bottom.val[1], halves.bottom, i % 2);
    merge(centre(even), centre(mix(top.val[2], bottom.val[2], shares, i % 2)), size, i, out);
  }
}

INLINE void sample_chroma(Rows rows, Shares shares, int ratio, int size, size_t after,
                          Samples out[]) {
  if (ratio == 1)
    sample_chroma_1(rows, shares, size, after, out);
  else if (ratio == 2)
    sample_chroma_2(rows, size, after, out);
  else
    sample_chroma_3(rows, shares, size, out);
}

INLINE Rows find_rows(const NpuRowPart *part) {
  const size_t start = part->gather->regular_start;
  return (Rows){part->top + start, (part->weight ? part->bottom : part->top) + start};
}

INLINE Rows skip(Rows rows, size_t bytes) {
  return (Rows){rows.top + bytes, rows.bottom + bytes};
}

static __attribute__((noinline)) void store_other(const NpuRow *row, Levels levels[3], size_t x) {
  const NpuStore *store = row->store;
  store_step(NULL, store, levels, row->out,
             x * npu_store_element(store->kind) * (store->packed ? 3 : 1));
}

INLINE void draw_regular_steps(const NpuRow *row, int ratio, Chroma chroma, Output output) {
  const int size = chroma == CHROMA_PLANAR ? 1 : 2;
  const int lower = row->parts[1].weight ? row->parts[1].weight / 128 : 128;
  const Shares shares = {vdupq_n_u8((uint8_t)(256 - lower)), vdupq_n_u8((uint8_t)lower)};
  const size_t luma_bytes = (size_t)ratio * NPU_PIXEL_STEP, chroma_bytes = luma_bytes / 2 * size;
  const size_t n = row->n;
  /* Copies, which the stores cannot alias. */
  NpuStore store = *row->store;
  uint8_t *const out[3] = {row->out[0], row->out[1], row->out[2]};
  Rows luma = find_rows(&row->parts[0]), first = find_rows(&row->parts[1]);
  Rows second = find_rows(&row->parts[chroma == CHROMA_PLANAR ? 2 : 1]);
  uintptr_t ahead = row->parts[0].ahead.start ? row->parts[0].ahead.start : (uintptr_t)luma.top;
  const Context context = adapt_matrix(row->matrix);

  store.kind = NPU_STORE_FLIPPED;
  store.packed = true;
  store.flip = output == OUTPUT_PACKED_LEVELS ? 0 : store.flip;
  for (size_t x = 0; x < n; x += NPU_PIXEL_STEP) {
    const size_t after = x + NPU_PIXEL_STEP < n ? chroma_bytes : chroma_bytes - size;
    Samples samples[3];
    Levels levels[3];

    /* Every other row is read in order, which the processor foresees. */
    for (size_t at = 0; ratio == 3 && at < luma_bytes; at += NPU_CACHE_LINE)
      __builtin_prefetch((const void *)(ahead + at), 0, 0);
#pragma GCC unroll 4
    for (size_t q = 0; q < 4; q++)
      samples[0].quarter[q] = sample_luma(luma, ratio, q);
    sample_chroma(first, shares, ratio, size, after, samples + 1);
    if (chroma == CHROMA_PLANAR)
      sample_chroma(second, shares, ratio, size, after, samples + 2);
    if (chroma == CHROMA_SWAPPED)
      apply_matrix(&context, (Samples[]){samples[0], samples[2], samples[1]}, levels);
    else
      apply_matrix(&context, samples, levels);

    if (output == OUTPUT_PACKED_LEVELS || output == OUTPUT_PACKED_FLIPPED)
      store_bytes(&store, 3, levels, out, 3 * x);
    else if (output == OUTPUT_PLANAR_FLOATS)
      store_floats(&store, NPU_STORE_FP32, false, 3, levels, out, sizeof(float) * x);
    else
      store_other(row, levels, x);
    ahead += luma_bytes;
    luma = skip(luma, luma_bytes);
    first = skip(first, chroma_bytes);
    second = skip(second, chroma_bytes);
  }
}

INLINE void choose_output(const NpuRow *row, int ratio, Chroma chroma) {
  const NpuStore *store = row->store;
  if (store->kind == NPU_STORE_FLIPPED && store->packed && !store->flip)
    draw_regular_steps(row, ratio, chroma, OUTPUT_PACKED_LEVELS);
  else if (store->kind == NPU_STORE_FLIPPED && store->packed)
    draw_regular_steps(row, ratio, chroma, OUTPUT_PACKED_FLIPPED);
  else if (store->kind == NPU_STORE_FP32 && store->n_channels == 3 && !store->packed)
    draw_regular_steps(row, ratio, chroma, OUTPUT_PLANAR_FLOATS);
  else
    draw_regular_steps(row, ratio, chroma, OUTPUT_OTHER);
}

INLINE void choose_chroma(const NpuRow *row, int ratio) {
  if (row->kind == NPU_PARTS_1_1_1)
    choose_output(row, ratio, CHROMA_PLANAR);
  else if (row->parts[1].gather->packing.offsets[0] == 0)
    choose_output(row, ratio, CHROMA_IN_ORDER);
  else
    choose_output(row, ratio, CHROMA_SWAPPED);
}

/* The ratio of a regular row, or 0. */
INLINE int find_ratio(const NpuRow *row) {
  if ((row->kind != NPU_PARTS_1_2 && row->kind != NPU_PARTS_1_1_1) || !can_adapt(row->matrix))
    return 0;
  const NpuRowPart *luma = row->parts, *first = luma + 1;
  const NpuRowPart *last = luma + (row->kind == NPU_PARTS_1_2 ? 1 : 2);
  const int ratio = npu_gather_find_ratio(luma->gather, first->gather);
  if (ratio != npu_gather_find_ratio(luma->gather, last->gather) || first->weight != last->weight)
    return 0;
  if (ratio == 2)
    return luma->weight == NPU_ROW_WEIGHT_ONE / 2 && !first->weight ? ratio : 0;
  return !luma->weight && first->weight % 256 == 0 ? ratio : 0;
}

static void draw_any_row(const NpuRow *row) {
  switch (find_ratio(row)) {
  case 1:
    choose_chroma(row, 1);
    break;
  case 2:
    choose_chroma(row, 2);
    break;
  case 3:
    choose_chroma(row, 3);
    break;
  default:
    draw_row(row);
  }
}
