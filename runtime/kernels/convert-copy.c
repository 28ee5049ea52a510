/* Moving values without changing them, in plain C. */
#include <string.h>

#include "runtime/kernels/convert-loops.h"

NPU_SPECIALISED void copy_elements(const NpuBlock *shared, int element, bool planes) {
  const NpuBlock block = *shared; /* a copy, which no store can change */

  for (ptrdiff_t z = 0; z < block.count[NPU_Z]; z++) {
    for (ptrdiff_t y = 0; y < block.count[NPU_Y]; y++) {
      const uint8_t *from = npu_view_row(&block.from, y, z);
      uint8_t *to = npu_view_row(&block.to, y, z);

      for (ptrdiff_t x = 0; x < block.count[NPU_X]; x++) {
        const uint8_t *source = from + x * block.from.stride[NPU_X];
        uint8_t *target = to + x * block.to.stride[NPU_X];

        if (!planes)
          memcpy(target, source, element);
        for (int b = 0; planes && b < element; b++)
          target[b * block.to.byte_stride] = source[b * block.from.byte_stride];
      }
    }
  }
}

static void copy_plane_elements(const NpuBlock *block) {
  if (block->from.element == 2)
    copy_elements(block, 2, true);
  else if (block->from.element == 4)
    copy_elements(block, 4, true);
  else
    copy_elements(block, 8, true);
}

static void exchange(ptrdiff_t values[NPU_DIRECTIONS]) {
  ptrdiff_t x = values[NPU_X];

  values[NPU_X] = values[NPU_Y];
  values[NPU_Y] = x;
}

void npu_copy_elements(const NpuBlock *block) {
  NpuBlock turned = *block;

  /* A short inner loop would spend its time starting. */
  if (block->count[NPU_X] < NPU_SHORT_ROW && block->count[NPU_Y] > block->count[NPU_X]) {
    exchange(turned.count);
    exchange(turned.from.stride);
    exchange(turned.to.stride);
  }
  if (block->from.byte_stride != 1 || block->to.byte_stride != 1)
    copy_plane_elements(&turned);
  else if (block->from.element == 1)
    copy_elements(&turned, 1, false);
  else if (block->from.element == 2)
    copy_elements(&turned, 2, false);
  else if (block->from.element == 4)
    copy_elements(&turned, 4, false);
  else
    copy_elements(&turned, 8, false);
}

/* Rows of @piece to twice @piece bytes go as two moves that may overlap. 0 is for any length. */
NPU_SPECIALISED void copy_rows(const NpuBlock *shared, ptrdiff_t length, ptrdiff_t piece) {
  const NpuBlock block = *shared;

  for (ptrdiff_t z = 0; z < block.count[NPU_Z]; z++) {
    for (ptrdiff_t y = 0; y < block.count[NPU_Y]; y++) {
      const uint8_t *from = npu_view_row(&block.from, y, z);
      uint8_t *to = npu_view_row(&block.to, y, z);

      memcpy(to, from, piece ? piece : length);
      if (piece && length != piece)
        memcpy(to + length - piece, from + length - piece, piece);
    }
  }
}

static void copy_bytes(const NpuBlock *block, ptrdiff_t length) {
  if (length > 64)
    copy_rows(block, length, 0);
  else if (length >= 32)
    copy_rows(block, length, 32);
  else if (length >= 16)
    copy_rows(block, length, 16);
  else if (length >= 8)
    copy_rows(block, length, 8);
  else if (length >= 4)
    copy_rows(block, length, 4);
  else if (length >= 2)
    copy_rows(block, length, 2);
  else
    copy_rows(block, 1, 1);
}

void npu_copy_c(const NpuBlock *block) {
  bool from_planes = block->from.byte_stride != 1, to_planes = block->to.byte_stride != 1;
  NpuBlock plane = *block;

  if (from_planes != to_planes) {
    npu_copy_elements(block);
  } else if (!from_planes) {
    copy_bytes(block, block->count[NPU_X] * block->from.element);
  } else {
    for (int b = 0; b < block->from.element; b++) {
      plane.from.data = block->from.data + b * block->from.byte_stride;
      plane.to.data = block->to.data + b * block->to.byte_stride;
      copy_bytes(&plane, block->count[NPU_X]);
    }
  }
}

void npu_transpose_c(const NpuBlock *block) {
  npu_copy_elements(block);
}
