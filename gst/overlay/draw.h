/* What results look like. */
#pragma once

#include <npu/result.h>

#include "gst/overlay/canvas.h"
#include "gst/overlay/labels.h"

/* @labels is NULL to draw no text. */
void npu_draw_result(const NpuCanvas *canvas, NpuLabels *labels, const NpuResult *result);
