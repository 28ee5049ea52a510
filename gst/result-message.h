/* On the bus: what was found in a frame. */
#pragma once

#include <npu/gst.h>

#include "runtime/private.h"

NPU_PRIVATE GstMessage *npu_result_message_new(GstElement *source, NpuResult *result,
                                               GstClockTime timestamp, gint width, gint height);
