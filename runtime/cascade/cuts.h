/* Turns regions into the cuts that a model wants: turned, enlarged, fitted, or in pieces. */
#pragma once

#include "runtime/cascade/regions.h"

/* A line that would need more pieces is squeezed into this many. */
#define NPU_MAX_PIECES 64

typedef struct {
  const SimaPluginProcessCvuStagePayload *payload;
  gint width, height; /* of the canvas */
  /* From a result's pixels to the square ones of the image that is cut, as in NpuPreprocessMeta.
   * It turns only by quarters, and may mirror. */
  gdouble to_image[6];
  gdouble aspect; /* of the image's pixels */
} NpuCutter;

/* Gives a cut to each of @regions that needs one, repeats one that is cut in pieces, and drops one
 * that has no size. Fails for a detection that lacks the keypoints that the payload names. */
gboolean npu_cuts_plan(const NpuCutter *cutter, GArray *regions, const NpuResult *earlier,
                       GError **error);
