/* Makes decoded frames fit to leave npusrc: upright, of whole frames and not fields, and in a
 * format and a layout that downstream reads. A frame that is all of these is not touched. */
#pragma once

#include "gst/source/decoded.h"

/* It starts as zeros. */
typedef struct {
  GstCaps *in_caps, *out_caps;
  GstVideoOrientationMethod turn;
  GstVideoInfo in, converted, out;
  GstVideoConverter *converter; /* NULL if the first two are the same */
  GstBufferPool *pool;
} NpuUpright;

/* Prepares for frames like @frame, and sets out_caps. @allowed is what downstream takes. */
gboolean npu_upright_configure(NpuUpright *self, const NpuDecoded *frame, const GstCaps *allowed,
                               GError **error);
gboolean npu_upright_is_configured_for(const NpuUpright *self, const NpuDecoded *frame);

/* With @packed, the result has the default strides, for a reader that ignores the video meta. */
GstBuffer *npu_upright_process(NpuUpright *self, NpuDecoded *frame, gboolean packed,
                               GError **error);

void npu_upright_clear(NpuUpright *self);
