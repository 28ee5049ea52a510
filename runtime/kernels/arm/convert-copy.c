/* Byte planes and transposition. */
#include <arm_neon.h>

#include "runtime/kernels/convert-loops.h"
#include "runtime/kernels/convert-shuffle.h"

NPU_SPECIALISED void join(const uint8_t *from, uint8_t *to, ptrdiff_t planes, int element) {
  uint8x8_t first = vld1_u8(from), second = vld1_u8(from + planes);

  if (element == 2) {
    uint8x8x2_t bytes = {{first, second}};

    vst2_u8(to, bytes);
  } else {
    uint8x8x4_t bytes = {{first, second, vld1_u8(from + 2 * planes), vld1_u8(from + 3 * planes)}};

    vst4_u8(to, bytes);
  }
}

NPU_SPECIALISED void split(const uint8_t *from, uint8_t *to, ptrdiff_t planes, int element) {
  if (element == 2) {
    uint8x8x2_t bytes = vld2_u8(from);

    vst1_u8(to, bytes.val[0]);
    vst1_u8(to + planes, bytes.val[1]);
  } else {
    uint8x8x4_t bytes = vld4_u8(from);

    for (ptrdiff_t b = 0; b < 4; b++)
      vst1_u8(to + b * planes, bytes.val[b]);
  }
}

static inline void store_halves(uint8_t *low, uint8_t *high, uint8x16_t bytes) {
  vst1_u8(low, vget_low_u8(bytes));
  vst1_u8(high, vget_high_u8(bytes));
}

static inline uint8x16_t load_halves(const uint8_t *low, const uint8_t *high) {
  return vcombine_u8(vld1_u8(low), vld1_u8(high));
}

static void shuffle_planes(const NpuBlock *block, const NpuPlaneShuffle *plan) {
  uint8x16_t index = vld1q_u8(plan->index), exact = vld1q_u8(plan->exact);
  ptrdiff_t step = plan->step, length = plan->sheet_bytes;

  for (ptrdiff_t z = 0; z < block->count[NPU_Z]; z++) {
    const uint8_t *from = npu_view_row(&block->from, 0, z);
    uint8_t *to = npu_view_row(&block->to, 0, z);
    ptrdiff_t at = 0;

    for (; at + 16 <= length; at += step)
      vst1q_u8(to + at, vqtbl1q_u8(vld1q_u8(from + at), index));
    for (; at < length; at += step) {
      at = npu_step_back(at, step, length);
      store_halves(to + at, to + at + step - 8,
                   vqtbl1q_u8(load_halves(from + at, from + at + step - 8), exact));
    }
  }
}

void npu_copy_neon(const NpuBlock *block) {
  NpuPlaneShuffle plan;

  if (npu_plan_plane_shuffle(&plan, block))
    shuffle_planes(block, &plan);
  else if (!npu_copy_planes(block, split, join))
    npu_copy_c(block);
}

NPU_SPECIALISED uint8x16x2_t zip(uint8x16_t a, uint8x16_t b, int element) {
  if (element == 1)
    return vzipq_u8(a, b);
  if (element == 2) {
    uint16x8x2_t words = vzipq_u16(vreinterpretq_u16_u8(a), vreinterpretq_u16_u8(b));

    return (uint8x16x2_t){{vreinterpretq_u8_u16(words.val[0]), vreinterpretq_u8_u16(words.val[1])}};
  }
  uint32x4x2_t longs = vzipq_u32(vreinterpretq_u32_u8(a), vreinterpretq_u32_u8(b));
  return (uint8x16x2_t){{vreinterpretq_u8_u32(longs.val[0]), vreinterpretq_u8_u32(longs.val[1])}};
}

/* Interleaves the first half of @count vectors with the second. Doing so once for each bit of a
 * square's side transposes it. */
NPU_SPECIALISED void riffle(uint8x16_t *vectors, ptrdiff_t count, int element) {
  uint8x16x2_t zipped[4];

  for (ptrdiff_t i = 0; i < count / 2; i++)
    zipped[i] = zip(vectors[i], vectors[i + count / 2], element);
  for (ptrdiff_t i = 0; i < count; i++)
    vectors[i] = zipped[i / 2].val[i % 2];
}

NPU_SPECIALISED void transpose_bytes(const uint8_t *from, ptrdiff_t from_stride, uint8_t *to,
                                     ptrdiff_t to_stride) {
  uint8x16_t rows[4];

  for (ptrdiff_t i = 0; i < 4; i++)
    rows[i] = load_halves(from + 2 * i * from_stride, from + (2 * i + 1) * from_stride);
  for (int round = 0; round < 3; round++)
    riffle(rows, 4, 1);
  for (ptrdiff_t i = 0; i < 4; i++)
    store_halves(to + 2 * i * to_stride, to + (2 * i + 1) * to_stride, rows[i]);
}

/* Transposes the square that is 16 bytes wide. */
NPU_SPECIALISED void transpose_vectors(const uint8_t *from, ptrdiff_t from_stride, uint8_t *to,
                                       ptrdiff_t to_stride, int element) {
  ptrdiff_t side = 16 / element;
  uint8x16_t rows[8];

  for (ptrdiff_t i = 0; i < side; i++)
    rows[i] = vld1q_u8(from + i * from_stride);
  for (int round = 0; round < (element == 2 ? 3 : 2); round++)
    riffle(rows, side, element);
  for (ptrdiff_t i = 0; i < side; i++)
    vst1q_u8(to + i * to_stride, rows[i]);
}

NPU_SPECIALISED void transpose_words(const uint8_t *from, ptrdiff_t from_stride, uint8_t *to,
                                     ptrdiff_t to_stride) {
  transpose_vectors(from, from_stride, to, to_stride, 2);
}

NPU_SPECIALISED void transpose_longs(const uint8_t *from, ptrdiff_t from_stride, uint8_t *to,
                                     ptrdiff_t to_stride) {
  for (ptrdiff_t x = 0; x < 8; x += 4) {
    for (ptrdiff_t y = 0; y < 8; y += 4)
      transpose_vectors(from + y * from_stride + 4 * x, from_stride, to + x * to_stride + 4 * y,
                        to_stride, 4);
  }
}

NPU_SPECIALISED uint8x16_t look_up(const uint8_t *from, ptrdiff_t gap, ptrdiff_t ways,
                                   uint8x16_t index) {
  uint8x16_t a = vld1q_u8(from), b = vld1q_u8(from + gap);

  if (ways == 2)
    return vqtbl2q_u8((uint8x16x2_t){{a, b}}, index);
  if (ways == 3)
    return vqtbl3q_u8((uint8x16x3_t){{a, b, vld1q_u8(from + 2 * gap)}}, index);
  return vqtbl4q_u8((uint8x16x4_t){{a, b, vld1q_u8(from + 2 * gap), vld1q_u8(from + 3 * gap)}},
                    index);
}

NPU_SPECIALISED void weave(const NpuBlock *block, const NpuWeave *shared, ptrdiff_t ways) {
  const NpuWeave plan = *shared; /* a copy, which no store can change */

  for (ptrdiff_t z = 0; z < block->count[NPU_Z]; z++) {
    const uint8_t *from = npu_view_row(&block->from, 0, z);
    uint8_t *to = npu_view_row(&block->to, 0, z);

    for (ptrdiff_t at = 0; at < plan.length; at += 16) {
      uint8x16_t results[NPU_MAX_WAYS];

      at = npu_step_back(at, 16, plan.length);
      for (ptrdiff_t out = 0; out < ways; out++)
        results[out] = look_up(from + at * plan.from_pace, plan.from_gap, ways,
                               vld1q_u8(plan.index + 16 * out));
      for (ptrdiff_t out = 0; out < ways; out++)
        vst1q_u8(to + at * plan.to_pace + out * plan.to_gap, results[out]);
    }
  }
}

void npu_transpose_neon(const NpuBlock *block) {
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
