/* How one batch item was made from its frame, and so how to map results back. */
#pragma once

#include <npu/stage-payload.h>

#include "runtime/base/private.h"
#include "runtime/kernels/image.h"

/* One of the overlapping pieces into which "resize: fit-height" cuts a long line. They follow each
 * other from the left, and all but the last fill the canvas. */
typedef struct {
  guint index, count; /* a count of 0 means that the line is whole */
  gint step;          /* the canvas's pixels from the start of one piece to that of the next */
} NpuPiece;

/* A rectangle of any size and angle, which may overhang the frame. It is measured in square pixels:
 * x is the frame's, times the aspect ratio of its pixels. */
typedef struct {
  gdouble x, y; /* of the centre */
  gdouble width, height;
  gdouble angle;  /* in radians, clockwise */
  gboolean fills; /* it is the whole canvas, whatever the stage's resize */
  NpuPiece piece;
} NpuCut;

typedef struct {
  NpuRect region;                       /* the part of the frame that it came from */
  gint original_width, original_height; /* the frame */
  gint resized_width, resized_height;   /* the model's canvas */
  gint scaled_width, scaled_height;     /* the picture in the canvas */
  gint pad_left, pad_right, pad_top, pad_bottom;
  NpuResize resize_mode;
  NpuPixelFormat color_in;
  NpuColor color_out;
  gboolean normalize, quantize, tessellate;
  /* Canvas to frame: x' = affine[0] x + affine[1] y + affine[2]; y' likewise from affine[3].
   * Whole numbers are the edges between pixels. */
  gdouble affine[6];
  NpuPiece piece;
} NpuPreprocessMeta;

/* The names that required_preprocess_meta_fields may list ("preproc_original_width", ...), then
 * NULL. A meta has them all. */
const gchar *const *npu_preprocess_meta_fields(void);
