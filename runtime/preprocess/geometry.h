/* Where a region of a frame lands in the canvas. */
#pragma once

#include "runtime/preprocess/axis.h"
#include "runtime/preprocess/meta.h"

typedef struct {
  NpuPreprocessMeta meta;
  NpuAxis x, y;    /* of luma */
  gboolean warped; /* the meta's affine says where the pixels come from, and the axes do not */
} NpuGeometry;

/* @output is valid, with H and W axes. @region may be NULL for the whole frame. With
 * a @cut, that is the picture, and @region is what may be read. */
gboolean npu_geometry_plan(NpuGeometry *self, const SimaPluginProcessCvuStagePayload *payload,
                           const sima_ev_tensor_desc *output, const NpuImageFormat *format,
                           const NpuRect *region, const NpuCut *cut, GError **error);

/* Its sides and its place are numbers that the arithmetic can hold. */
static inline gboolean npu_cut_is_sound(const NpuCut *cut) {
  const gdouble least = 1.0 / 1024, most = 1 << 22;
  return cut->width >= least && cut->width <= most && cut->height >= least && cut->height <= most &&
         ABS(cut->x) <= most && ABS(cut->y) <= most && ABS(cut->angle) <= most;
}

static inline NpuRect npu_meta_picture(const NpuPreprocessMeta *meta) {
  return (NpuRect){meta->pad_left, meta->pad_top, meta->scaled_width, meta->scaled_height};
}
