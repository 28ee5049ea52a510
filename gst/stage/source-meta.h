/* On a tensor buffer: the frame that it was made from, and how.
 *
 * A frame travels as one buffer for each batch of its regions. A frame with no region to run on
 * travels as one buffer with no items and no bytes, which every stage passes on in its turn. */
#pragma once

#include <gst/video/video.h>

#include "runtime/cascade/regions.h"
#include "runtime/preprocess/meta.h"

typedef struct {
  NpuRegion region;
  NpuPreprocessMeta preprocess;
} NpuSourceItem;

typedef struct {
  GstBuffer *frame;
  NpuResult *earlier;   /* what was found in the frame before, or NULL */
  NpuSourceItem *items; /* one for each batch item in use */
  guint n_items;
  gboolean first, last;           /* among the frame's buffers */
  GstVideoOrientationMethod turn; /* what was done to the frame before the preprocess saw it */
  gboolean live;                  /* a fresh result counts for more than the highest rate */
  GArray *answers;                /* from npu_answers_assign(), or NULL */
  GArray *parents;                /* see NpuSelection */
  guint max_skipped;              /* how many skipped frames may wait behind the requests */
} NpuSource;

/* Whether the buffer holds its frame's only region, which is in the same place in every frame. */
static inline gboolean npu_source_is_whole(const NpuSource *source) {
  return source->n_items == 1 && source->first && source->last &&
         source->items->region.kind != NPU_REGION_DETECTION;
}

/* Copies @source. */
void npu_source_meta_add(GstBuffer *tensors, const NpuSource *source);

/* NULL for tensors that came from no frame. */
const NpuSource *npu_source_meta_get(GstBuffer *tensors);

/* Whether @tensors stands for a frame with nothing to run on. */
gboolean npu_source_is_skipped(GstBuffer *tensors);

/* A buffer with no bytes and no items, in place of @tensors. */
GstBuffer *npu_source_skip(GstBuffer *tensors);
