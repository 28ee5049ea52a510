/* On a frame: what was found in it. */
#pragma once

#include <npu/gst.h>

#include "runtime/private.h"

/* Attaches @result, in the pixels of a picture of that size, to a writable @buffer. It replaces
 * any earlier result. */
NPU_PRIVATE void npu_result_meta_set(GstBuffer *buffer, NpuResult *result, gint width, gint height);

/* The result, unless an element has changed the picture's size without telling its metas. */
NPU_PRIVATE NpuResult *npu_result_meta_get(GstBuffer *buffer, gint width, gint height);
