/* The connected regions of a map, and the smallest turned rectangle around each. */
#pragma once

#include "runtime/decode/nms.h"

typedef struct NpuOutlines NpuOutlines;

/* A region. Its box is in cells times the scales that were given, and turned by at most 45°. */
typedef void (*NpuOutlineFunc)(const NpuEdges *box, gfloat mean_value, gpointer data);

NpuOutlines *npu_outlines_new(void);
void npu_outlines_free(NpuOutlines *self);

/* Adds the cells from @left up to @right of row @y, whose values come to @sum. Runs come row by
 * row, and from the left. Those that touch, even at a corner, are one region. */
void npu_outlines_add_run(NpuOutlines *self, guint y, guint left, guint right, gfloat sum);

/* Calls @func for each region, from the top, and then forgets the runs. */
void npu_outlines_finish(NpuOutlines *self, gfloat scale_x, gfloat scale_y, NpuOutlineFunc func,
                         gpointer data);
