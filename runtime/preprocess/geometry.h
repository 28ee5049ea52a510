/* Where a region of a frame lands in the canvas. */
#pragma once

#include "runtime/preprocess/axis.h"
#include "runtime/preprocess/meta.h"

typedef struct {
  NpuPreprocessMeta meta;
  NpuAxis x, y; /* of luma */
} NpuGeometry;

/* @output is valid, with H and W axes. @region may be NULL for the whole frame. */
gboolean npu_geometry_plan(NpuGeometry *self, const SimaPluginProcessCvuStagePayload *payload,
                           const sima_ev_tensor_desc *output, const NpuImageFormat *format,
                           const NpuRect *region, GError **error);

static inline NpuRect npu_meta_picture(const NpuPreprocessMeta *meta) {
  return (NpuRect){meta->pad_left, meta->pad_top, meta->scaled_width, meta->scaled_height};
}
