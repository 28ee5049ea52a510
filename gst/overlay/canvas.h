/* Drawing on a mapped video frame of any format, through GstVideoOverlayComposition. */
#pragma once

#include <cairo.h>
#include <gst/video/video.h>

#include "runtime/kernels/image.h"

typedef struct {
  GstVideoFrame *frame;
  NpuRect picture; /* in the frame; the functions below count from its corner, and clip to it */
} NpuCanvas;

/* @color is 0xAARRGGBB, not premultiplied. */
void npu_canvas_fill(const NpuCanvas *canvas, NpuRect rect, guint32 color);

/* Blends an ARGB32 image surface with its top left corner at @x, @y. */
void npu_canvas_paint(const NpuCanvas *canvas, cairo_surface_t *image, gint x, gint y);
