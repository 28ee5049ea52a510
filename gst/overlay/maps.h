/* What a result's "depth" and "matte" arrays look like. */
#pragma once

#include <npu/result.h>

#include "gst/overlay/canvas.h"

void npu_draw_maps(const NpuCanvas *canvas, const NpuResult *result);
