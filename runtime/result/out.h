/* Out parameters that may be NULL. */
#pragma once

#include "runtime/result/result.h"

#define SET_OUT(pointer, value) ((pointer) ? (void)(*(pointer) = (value)) : (void)0)

static inline void npu_box_get(const NpuBox *box, gfloat *x, gfloat *y, gfloat *width,
                               gfloat *height) {
  SET_OUT(x, box->x);
  SET_OUT(y, box->y);
  SET_OUT(width, box->width);
  SET_OUT(height, box->height);
}
