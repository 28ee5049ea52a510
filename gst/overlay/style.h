/* The sizes and colours that all drawings share. */
#pragma once

#include <math.h>

#include "gst/overlay/canvas.h"

/* Lines and letters grow with the picture. A line's width is even, so that a box keeps its colour
 * where chroma is subsampled. */
static inline gint npu_line_width(const NpuCanvas *canvas) {
  return 2 * MAX(1, (canvas->width + canvas->height) / 1400);
}

static inline gint npu_text_size(const NpuCanvas *canvas) {
  return MAX(11, (canvas->width + canvas->height) / 110);
}

/* A bright 0xRRGGBB. Steps of the golden ratio around the hue circle keep neighbours far apart. */
static inline guint32 npu_class_color(guint class_id) {
  gdouble turns = 0.38 + class_id * 0.6180339887, hue = 6 * (turns - floor(turns));
  guint32 color = 0;

  for (gint offset = 5; offset > 0; offset -= 2) {
    gdouble k = offset + hue < 6 ? offset + hue : offset + hue - 6;

    color = color << 8 | (guint32)lround(255 * (1 - 0.85 * CLAMP(MIN(k, 4 - k), 0, 1)));
  }
  return color;
}
