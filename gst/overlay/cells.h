/* A coarse grid of cells, such as a mask, stretched smoothly over its place on the picture. */
#pragma once

#include "gst/overlay/canvas.h"
#include "runtime/result/result.h"

/* Gives the colour of a cell's value as 0xAARRGGBB. It is not called for 0, which is clear. */
typedef guint32 (*NpuPalette)(guint8 value, gconstpointer data);

void npu_paint_cells(const NpuCanvas *canvas, const NpuMask *mask, NpuPalette palette,
                     gconstpointer data);
