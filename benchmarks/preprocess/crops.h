/* A cascade's work: many crops of one NV12 frame, each to a square of RGB bytes. */
#pragma once

#include "benchmarks/bench.h"
#include "runtime/preprocess/meta.h"

G_BEGIN_DECLS

void compare_crops(void);

/* The cut lies inside the frame. One that is not turned has even edges. */
typedef void (*CropFunc)(const NpuImage *frame, const NpuCut *cut, gint side, guint8 *out);

void opencv_scale_then_convert(const NpuImage *frame, const NpuCut *cut, gint side, guint8 *out);
/* Converts only the box around the cut. */
void opencv_convert_then_warp(const NpuImage *frame, const NpuCut *cut, gint side, guint8 *out);
void opencv_warp_then_convert(const NpuImage *frame, const NpuCut *cut, gint side, guint8 *out);

static inline NpuRect crop_get_rect(const NpuCut *cut) {
  const NpuRect rect = {(gint)(cut->x - cut->width / 2), (gint)(cut->y - cut->height / 2),
                        (gint)cut->width, (gint)cut->height};
  return rect;
}

G_END_DECLS
