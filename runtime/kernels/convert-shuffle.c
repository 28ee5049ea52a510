#include "runtime/kernels/convert-shuffle.h"

bool npu_plan_plane_shuffle(NpuPlaneShuffle *plan, const NpuBlock *block) {
  bool split = block->to.byte_stride != 1;
  ptrdiff_t values = block->count[NPU_X], element = block->from.element, row = values * element;

  if (split == (block->from.byte_stride != 1) || row > 16 || block->from.stride[NPU_Y] != row ||
      block->to.stride[NPU_Y] != row || (split ? block->to : block->from).byte_stride != values)
    return false;
  *plan = (NpuPlaneShuffle){16 / row * row, block->count[NPU_Y] * row};
  for (ptrdiff_t start = 0; start < plan->step; start += row) {
    for (ptrdiff_t x = 0; x < values; x++) {
      for (ptrdiff_t b = 0; b < element; b++) {
        ptrdiff_t planar = start + b * values + x, whole = start + x * element + b;

        plan->index[split ? planar : whole] = (uint8_t)(split ? whole : planar);
      }
    }
  }
  for (ptrdiff_t i = 0, overlap = 16 - plan->step; i < 16; i++) {
    ptrdiff_t source = plan->index[i < 8 ? i : i - overlap];

    plan->exact[i] = (uint8_t)(source < 8 ? source : source + overlap);
  }
  return plan->sheet_bytes >= plan->step;
}

bool npu_plan_weave(NpuWeave *plan, const NpuBlock *block) {
  bool unweave = block->count[NPU_X] < block->count[NPU_Y];
  ptrdiff_t ways = block->count[unweave ? NPU_X : NPU_Y], element = block->from.element;
  ptrdiff_t length = block->count[unweave ? NPU_Y : NPU_X] * element;

  if (ways < 2 || ways > NPU_MAX_WAYS || length < 16 ||
      (unweave ? block->from.stride[NPU_Y] : block->to.stride[NPU_X]) != ways * element)
    return false;
  if (unweave)
    *plan = (NpuWeave){(int)ways, length, 16, block->to.stride[NPU_X], ways, 1};
  else
    *plan = (NpuWeave){(int)ways, length, block->from.stride[NPU_Y], 16, 1, ways};
  for (ptrdiff_t way = 0; way < ways; way++) {
    for (ptrdiff_t i = 0; i < 16; i++) {
      ptrdiff_t byte = i & (element - 1);
      ptrdiff_t apart = way * 16 + i, woven = (i - byte) * ways + way * element + byte;

      plan->index[unweave ? apart : woven] = (uint8_t)(unweave ? woven : apart);
    }
  }
  return true;
}
