/* Where a point lies towards a shape. Points are fractions of the frame, and lengths are pixels of
 * a frame of @size. */
#pragma once

#include "runtime/zones/shape.h"

typedef struct {
  gdouble distance; /* to the line, or to the nearest edge that is not the frame's own */
  gdouble room;     /* about the furthest that anything can get on this side */
  NpuSide side;     /* of a line */
  gboolean inside;  /* a zone */
} NpuPlace;

NpuPlace npu_shape_locate(const NpuShape *shape, NpuPoint point, NpuPoint size);

/* How often a straight step passes through @line to its right, less how often to its left. */
gint npu_shape_count_passes(const NpuShape *line, NpuPoint from, NpuPoint to);

/* As a share of the frame. */
gdouble npu_shape_get_area(const NpuShape *zone);

/* Whether two of its edges pass through each other. */
gboolean npu_shape_is_tangled(const NpuShape *shape);
