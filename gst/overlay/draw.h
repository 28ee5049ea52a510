/* What results look like. */
#pragma once

#include "gst/overlay/labels.h"
#include "gst/overlay/redact.h"

/* @labels is NULL to draw no text. What was read on an object that @redactor hides is left out. */
void npu_draw_result(const NpuCanvas *canvas, NpuLabels *labels, const NpuRedactor *redactor,
                     const NpuResult *result);
