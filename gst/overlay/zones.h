/* What the lines and zones of npuzones look like, with their counts. */
#pragma once

#include <npu/result.h>

#include "gst/overlay/labels.h"

/* @labels is NULL to draw no text. */
void npu_draw_zones(const NpuCanvas *canvas, NpuLabels *labels, const NpuResult *result);
