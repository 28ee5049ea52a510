/* Where a frame keeps its components, and how they become the model's colours. */
#pragma once

#include <npu/stage-payload.h>

#include "runtime/base/private.h"
#include "runtime/kernels/image.h"
#include "runtime/kernels/preprocess.h"

typedef enum {
  NPU_MODEL_YUV,
  NPU_MODEL_RGB,
  NPU_MODEL_GRAY
} NpuColorModel;

/* Components that are sampled together. */
typedef struct {
  gint plane;
  NpuPacking packing;
} NpuPixelPart;

/* The parts give the matrix's three samples in order. All after the first are chroma. */
typedef struct {
  NpuColorModel model;
  gint n_parts;
  NpuPixelPart parts[3];
  gboolean half_width, half_height;
  NpuMatrix matrix;
} NpuPixels;

/* Whether @image has a known format, a sane matrix, and planes that hold its rows. */
gboolean npu_pixels_check(const NpuImage *image, GError **error);

/* Only the parts that @color needs, in the order that gives its channels. */
NpuPixels npu_pixels_plan(const NpuImageFormat *format, NpuColor color);

gint npu_pixels_count_row_bytes(const NpuPixels *format, gint part, gint width);
