/* What the weights of a graph's first convolution show of the pixels that it takes. */
#pragma once

#include "tools/guess/start.h"

typedef enum {
  NPU_PIXELS_UNKNOWN,
  NPU_PIXELS_BYTES,     /* from 0 to 255 */
  NPU_PIXELS_LARGE,     /* as large as bytes, but perhaps less their mean */
  NPU_PIXELS_FRACTIONS, /* from 0 to 1 */
  NPU_PIXELS_CENTRED,   /* of about 1, around 0 */
  NPU_PIXELS_SMALL,     /* of about 1 */
} NpuPixels;

NpuPixels npu_weights_study(const NpuStart *start);
