/* Puts the results of a frame's regions together with what was found in it before. */
#pragma once

#include "runtime/cascade/regions.h"
#include "runtime/decode/decoder.h"

typedef struct NpuGather NpuGather;

/* For a frame of that size. @earlier may be NULL, and is not changed. */
NPU_PRIVATE NpuGather *npu_gather_new(const NpuResult *earlier, gint width, gint height);
NPU_PRIVATE void npu_gather_free(NpuGather *self);

/* Takes @found, the only reference to a result in the frame's pixels.
 *
 * What is found in a detection goes into that detection, with boxes clipped to its own unless
 * the model saw a cut. Boxes from
 * anywhere else join the frame's. Any other result of a fixed region or a slice goes into a new
 * detection, labelled "region", that covers it. */
NPU_PRIVATE void npu_gather_add(NpuGather *self, const NpuRegion *region, NpuResult *found);

/* What a model had to do in a frame. */
typedef struct {
  const NpuDecoder *decoder;
  const GArray *parents; /* as NpuRegions, the detections to look in; NULL for the frame */
  gboolean skipped;      /* all or a part of the frame has no answer */
} NpuDuty;

/* Suppresses objects that several regions saw, marks what is left of @duty as unsearched, and frees
 * @self. @duty may be NULL.
 * Returns: (transfer full) */
NPU_PRIVATE NpuResult *npu_gather_finish(NpuGather *self, const NpuDecodeLimits *limits,
                                         const NpuDuty *duty);
