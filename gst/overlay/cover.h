/* Making a part of the picture unrecognisable. */
#pragma once

#include "gst/overlay/canvas.h"
#include "runtime/result/result.h"

/* Blurring and pixelating keep the same few mean colours, so neither can be sharpened again. */
typedef enum {
  NPU_COVER_NONE,
  NPU_COVER_BLUR,
  NPU_COVER_PIXELATE,
  NPU_COVER_FILL,
} NpuCoverStyle;

void npu_cover_rect(const NpuCanvas *canvas, NpuCoverStyle style, NpuRect rect);

/* Covers the cells whose value is @chosen, and those next to them. FALSE if there are none. */
gboolean npu_cover_cells(const NpuCanvas *canvas, NpuCoverStyle style, const NpuMask *mask,
                         const gboolean chosen[256]);

/* The whole pixels that @box touches, and @margin more on each side. */
NpuRect npu_box_enclose(const NpuBox *box, gint margin);
