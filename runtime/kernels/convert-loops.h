/* The loops and helpers that every instruction set's conversion kernels share. */
#pragma once

#include "runtime/kernels/convert.h"

/* Such a function is always inlined, so it is compiled for the constants that it is called with. */
#define NPU_SPECIALISED static inline __attribute__((always_inline))

typedef struct {
  const uint8_t *from;
  uint8_t *to;
  const float *scale;
  const int32_t *zero_point;
} NpuBlockRow;

NPU_SPECIALISED uint8_t *npu_view_row(const NpuView *view, ptrdiff_t y, ptrdiff_t z) {
  return view->data + y * view->stride[NPU_Y] + z * view->stride[NPU_Z];
}

NPU_SPECIALISED NpuBlockRow npu_block_row(const NpuBlock *block, ptrdiff_t y, ptrdiff_t z) {
  ptrdiff_t entry = y * block->quant.stride[NPU_Y] + z * block->quant.stride[NPU_Z];

  return (NpuBlockRow){npu_view_row(&block->from, y, z), npu_view_row(&block->to, y, z),
                       block->quant.scale + entry, block->quant.zero_point + entry};
}

NPU_SPECIALISED bool npu_block_is_per_tensor(const NpuBlock *block) {
  const ptrdiff_t *stride = block->quant.stride;

  return !stride[NPU_X] && !stride[NPU_Y] && !stride[NPU_Z];
}

NPU_SPECIALISED bool npu_rounds_to_even(sima_ev_round_mode rounding) {
  return rounding == SIMA_EV_ROUND_DEFAULT || rounding == SIMA_EV_ROUND_TO_EVEN;
}

/* Where a vector of @lanes goes to cover position @at of @count: the last one steps back, and
 * does some elements again, so that it stays inside. */
NPU_SPECIALISED ptrdiff_t npu_step_back(ptrdiff_t at, ptrdiff_t lanes, ptrdiff_t count) {
  return at + lanes <= count ? at : count - lanes;
}

/* Asks for the input some way on from @from. Conversions read in memory order, and the hardware's
 * own prefetching falls behind while a piece is in the buffers. This never faults. */
NPU_SPECIALISED void npu_read_ahead(const uint8_t *from) {
  __builtin_prefetch((const void *)((uintptr_t)from + 2048), 0, 2);
}

/* What is known about a block's arithmetic when its loops are compiled. */
typedef struct {
  uint32_t dtype; /* of the side that is not float32 */
  bool planes;
  bool plain; /* one scale, and rounding to even */
  bool multiply;
  ptrdiff_t length; /* of a row, or 0 */
} NpuForm;

typedef void (*NpuFormFunc)(const NpuBlock *block, NpuForm form);

NPU_SPECIALISED void npu_to_float_as(const NpuBlock *block, uint32_t dtype, bool planes,
                                     NpuFormFunc rows) {
  if (!npu_block_is_per_tensor(block))
    rows(block, (NpuForm){dtype, planes});
  else if (block->count[NPU_X] == 16) /* the usual blocks of channels */
    rows(block, (NpuForm){dtype, planes, .plain = true, .length = 16});
  else if (block->count[NPU_X] == 8)
    rows(block, (NpuForm){dtype, planes, .plain = true, .length = 8});
  else
    rows(block, (NpuForm){dtype, planes, .plain = true});
}

NPU_SPECIALISED void npu_from_float_as(const NpuBlock *block, uint32_t dtype, bool planes,
                                       NpuFormFunc rows) {
  bool is_float = dtype == SIMA_EV_DTYPE_BF16 || dtype == SIMA_EV_DTYPE_FP16;
  bool plain = npu_block_is_per_tensor(block) && npu_rounds_to_even(block->quant.rounding);

  if (is_float || (plain && block->quant.multiply))
    rows(block, (NpuForm){dtype, planes, .plain = true, .multiply = true});
  else if (plain)
    rows(block, (NpuForm){dtype, planes, .plain = true});
  else
    rows(block, (NpuForm){dtype, planes, .multiply = block->quant.multiply});
}

NPU_SPECIALISED void npu_convert_as(const NpuBlock *block, bool to_float, uint32_t dtype,
                                    bool planes, NpuFormFunc rows) {
  if (to_float)
    npu_to_float_as(block, dtype, planes, rows);
  else
    npu_from_float_as(block, dtype, planes, rows);
}

NPU_SPECIALISED void npu_convert_words(const NpuBlock *block, bool to_float, uint32_t dtype,
                                       NpuFormFunc rows) {
  if ((to_float ? block->from : block->to).byte_stride == 1)
    npu_convert_as(block, to_float, dtype, false, rows);
  else
    npu_convert_as(block, to_float, dtype, true, rows);
}

/* Calls @rows with the block's form as constants, or the C twin if vectors do not suit it. */
NPU_SPECIALISED void npu_convert_with(const NpuBlock *block, bool to_float, NpuFormFunc rows) {
  const NpuView *stored = to_float ? &block->from : &block->to;
  bool suits =
      block->count[NPU_X] >= NPU_SHORT_ROW && (stored->byte_stride == 1 || stored->element == 2);

  switch (suits ? stored->dtype : SIMA_EV_DTYPE_INVALID) {
  case SIMA_EV_DTYPE_INT8:
    npu_convert_as(block, to_float, SIMA_EV_DTYPE_INT8, false, rows);
    break;
  case SIMA_EV_DTYPE_UINT8:
    npu_convert_as(block, to_float, SIMA_EV_DTYPE_UINT8, false, rows);
    break;
  case SIMA_EV_DTYPE_INT32:
    npu_convert_as(block, to_float, SIMA_EV_DTYPE_INT32, false, rows);
    break;
  case SIMA_EV_DTYPE_INT16:
    npu_convert_words(block, to_float, SIMA_EV_DTYPE_INT16, rows);
    break;
  case SIMA_EV_DTYPE_UINT16:
    npu_convert_words(block, to_float, SIMA_EV_DTYPE_UINT16, rows);
    break;
  case SIMA_EV_DTYPE_BF16:
    npu_convert_words(block, to_float, SIMA_EV_DTYPE_BF16, rows);
    break;
  case SIMA_EV_DTYPE_FP16:
    npu_convert_words(block, to_float, SIMA_EV_DTYPE_FP16, rows);
    break;
  default:
    (to_float ? npu_to_float_c : npu_from_float_c)(block);
  }
}

/* Calls @step for each run of 8 values of a copy that joins or splits planes of 2 or 4 bytes. */
typedef void (*NpuPlaneStep)(const uint8_t *from, uint8_t *to, ptrdiff_t planes, int element);

NPU_SPECIALISED void npu_copy_plane_rows(const NpuBlock *shared, bool split, int element,
                                         NpuPlaneStep step) {
  const NpuBlock block = *shared; /* a copy, which no store can change */
  ptrdiff_t planes = split ? block.to.byte_stride : block.from.byte_stride;

  for (ptrdiff_t z = 0; z < block.count[NPU_Z]; z++) {
    for (ptrdiff_t y = 0; y < block.count[NPU_Y]; y++) {
      const uint8_t *from = npu_view_row(&block.from, y, z);
      uint8_t *to = npu_view_row(&block.to, y, z);

      for (ptrdiff_t x = 0; x < block.count[NPU_X]; x += 8) {
        x = npu_step_back(x, 8, block.count[NPU_X]);
        npu_read_ahead(from + x);
        step(from + x * (split ? element : 1), to + x * (split ? 1 : element), planes, element);
      }
    }
  }
}

/* Does a copy with @split or @join, or gives false if it is not one that they do. */
NPU_SPECIALISED bool npu_copy_planes(const NpuBlock *block, NpuPlaneStep split, NpuPlaneStep join) {
  bool splits = block->to.byte_stride != 1, joins = block->from.byte_stride != 1;

  if (splits == joins || block->count[NPU_X] < NPU_SHORT_ROW || block->from.element > 4)
    return false;
  if (splits && block->from.element == 2)
    npu_copy_plane_rows(block, true, 2, split);
  else if (splits)
    npu_copy_plane_rows(block, true, 4, split);
  else if (block->from.element == 2)
    npu_copy_plane_rows(block, false, 2, join);
  else
    npu_copy_plane_rows(block, false, 4, join);
  return true;
}

/* Transposes 8 by 8 values. */
typedef void (*NpuSquareStep)(const uint8_t *from, ptrdiff_t from_stride, uint8_t *to,
                              ptrdiff_t to_stride);

NPU_SPECIALISED void npu_transpose_squares(const NpuBlock *shared, ptrdiff_t element,
                                           NpuSquareStep step) {
  const NpuBlock block = *shared;

  for (ptrdiff_t z = 0; z < block.count[NPU_Z]; z++) {
    for (ptrdiff_t x = 0; x < block.count[NPU_X]; x += 8) {
      x = npu_step_back(x, 8, block.count[NPU_X]);
      for (ptrdiff_t y = 0; y < block.count[NPU_Y]; y += 8) {
        y = npu_step_back(y, 8, block.count[NPU_Y]);
        step(npu_view_row(&block.from, y, z) + x * element, block.from.stride[NPU_Y],
             npu_view_row(&block.to, y, z) + x * block.to.stride[NPU_X], block.to.stride[NPU_X]);
      }
    }
  }
}

/* Transposes with the step for the element's size, or in plain C. */
NPU_SPECIALISED void npu_transpose_with(const NpuBlock *block, NpuSquareStep bytes,
                                        NpuSquareStep words, NpuSquareStep longs) {
  if (block->count[NPU_X] < 8 || block->count[NPU_Y] < 8 || block->from.element > 4)
    npu_transpose_c(block);
  else if (block->from.element == 1)
    npu_transpose_squares(block, 1, bytes);
  else if (block->from.element == 2)
    npu_transpose_squares(block, 2, words);
  else
    npu_transpose_squares(block, 4, longs);
}
