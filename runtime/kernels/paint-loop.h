/* The blend kernel, for any vector unit. The including file first defines blend_blocks(), which is
 * inlined for each size of pixel. */
#pragma once

#include "runtime/kernels/paint.h"

static void blend(const NpuBlend *blend) {
  int width = blend->width & -NPU_PAINT_BLOCK;

  switch (blend->size) {
  case 1:
    blend_blocks(blend, width, 1);
    break;
  case 2:
    blend_blocks(blend, width, 2);
    break;
  case 3:
    blend_blocks(blend, width, 3);
    break;
  default:
    blend_blocks(blend, width, 4);
  }
  if (width < blend->width)
    npu_blend_rest(blend, width);
}
