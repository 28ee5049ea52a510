/* Which pixels of a plane, with which weights, make each pixel of the picture along one axis. */
#pragma once

#include <npu/stage-payload.h>

#include "runtime/kernels/gather.h"

typedef struct {
  gint start, length; /* of the region, in the frame's pixels */
  gdouble scaled;     /* the region's length after scaling */
  gdouble cropped;    /* how much of that comes before the picture */
  gint count;         /* of the picture's pixels */
  gboolean halved;    /* the plane is subsampled chroma */
  gboolean cosited;
} NpuAxis;

/* Fills @taps with weights out of @one. Bicubic is not a two-tap scaling, and area is one only for
 * an enlargement. */
void npu_axis_plan_taps(const NpuAxis *axis, NpuScaling scaling, gint one, NpuTap *taps);

/* Pixel i is the sum of @n_taps neighbours from firsts[i], with weights from i * @n_taps. */
typedef struct {
  gint n_taps;
  gint *firsts;
  gfloat *weights;
  gsize firsts_room, weights_room;
} NpuFilter;

/* For bicubic and area scaling. @filter starts as zeros, and keeps its memory between plans. */
void npu_axis_plan_filter(const NpuAxis *axis, NpuScaling scaling, NpuFilter *filter);
void npu_filter_clear(NpuFilter *filter);
