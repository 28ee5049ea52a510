/* Results as BBOX bytes: a count, then a fixed number of slots for each part. */
#pragma once

#include <npu/result.h>

#include "runtime/base/private.h"

/* What follows the boxes, in this order. */
typedef enum {
  NPU_BBOX_BOXES = 0,
  NPU_BBOX_POSE = 1 << 0,
  NPU_BBOX_MASKS = 1 << 1,
} NpuBboxParts;

gsize npu_bbox_size(guint top_k, NpuBboxParts parts);

/* Writes all npu_bbox_size() bytes, with zeros in unused slots. @result may be NULL. */
void npu_bbox_write(const NpuResult *result, guint top_k, NpuBboxParts parts, guint8 *bytes);
