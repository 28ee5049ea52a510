/* Shapes of one colour. They may reach past the canvas. */
#pragma once

#include "gst/overlay/canvas.h"

typedef struct {
  gfloat x, y;
} NpuPoint;

void npu_fill_rect(const NpuCanvas *canvas, NpuRect rect, const NpuInk *ink);

/* A smooth line with round ends, which is a dot if they are the same. */
void npu_stroke_line(const NpuCanvas *canvas, NpuPoint from, NpuPoint to, gfloat radius,
                     const NpuInk *ink);

/* Its edges are not smooth, so draw lines on them. */
void npu_fill_polygon(const NpuCanvas *canvas, const NpuPoint *points, gsize count,
                      const NpuInk *ink, guint8 alpha);
