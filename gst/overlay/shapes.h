/* The parts of a result that are not upright rectangles. */
#pragma once

#include <npu/result.h>

#include "gst/overlay/canvas.h"

/* Tints each cell that is not 0: with @color, or if that is 0, with the colour of the cell's class.
 */
void npu_draw_mask(const NpuCanvas *canvas, const NpuMask *mask, guint32 color);

void npu_draw_oriented_box(const NpuCanvas *canvas, const NpuDetection *detection, gint line,
                           guint32 color);

/* Those that are likely to be visible, joined as a skeleton if they are COCO's 17. */
void npu_draw_keypoints(const NpuCanvas *canvas, const NpuDetection *detection, gint line,
                        guint32 color);
