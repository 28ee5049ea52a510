/* On the bus: what was found in a frame. */
#pragma once

#include <npu/gst.h>

#include "runtime/base/private.h"

/* Posts the result of @frame, a picture of that size, if it has one. */
NPU_PRIVATE void npu_result_post(GstElement *source, GstBuffer *frame, gint width, gint height);
