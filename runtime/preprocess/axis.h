/* Which pixels of a plane, with which weights, make each pixel of the picture along one axis. */
#pragma once

#include <npu/stage-payload.h>

#include "runtime/kernels/filter.h"
#include "runtime/kernels/gather.h"

typedef struct {
  gint start, length; /* the frame's pixels that may be read */
  gdouble from, span; /* what is scaled: the same, except for a cut */
  gdouble scaled;     /* its length after scaling */
  gdouble cropped;    /* how much of that comes before the picture */
  gint count;         /* of the picture's pixels */
  gboolean halved;    /* the plane is subsampled chroma */
  gboolean cosited;
} NpuAxis;

/* Fills @taps with weights out of @one. The bicubic scalings never have two taps, and area and
 * antialiased bilinear have two only for an enlargement, or for area at exactly half the size. */
void npu_axis_plan_taps(const NpuAxis *axis, NpuScaling scaling, gint one, NpuTap *taps);

/* Memory that is kept from one plan to the next. It starts as zeros; free @data with g_free(). */
typedef struct {
  gpointer data;
  gsize size;
} NpuRoom;

/* At least @size bytes, which are zeros when the room has had to grow. */
gpointer npu_room_reserve(NpuRoom *room, gsize size);

/* For every scaling but bilinear and nearest. The filter's arrays lie in @room. */
NpuFilter npu_axis_plan_filter(const NpuAxis *axis, NpuScaling scaling, NpuRoom *room);
