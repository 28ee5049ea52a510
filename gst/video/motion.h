/* Tells whether a picture has changed since an earlier one, from the brightness of a coarse grid.
 */
#pragma once

#include <glib.h>

#include "runtime/kernels/image.h"

/* Zero it to start. */
typedef struct {
  guint16 *cells, *reference;
  gint columns, rows;
  gboolean has_reference;
} NpuMotion;

/* The share of @area's cells that differ clearly from the reference. It is 1 if there is none yet,
 * or if @area is smaller than a cell. */
gdouble npu_motion_measure(NpuMotion *self, const NpuImage *image, NpuRect area);

/* Makes the picture that was last measured the reference. */
void npu_motion_keep(NpuMotion *self);

void npu_motion_clear(NpuMotion *self);
