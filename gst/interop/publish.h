/* Puts a result on its frame in every form that elements read. */
#pragma once

#include <npu/gst.h>

/* Replaces what an earlier call put on the writable @buffer, whose picture has that size. */
void npu_result_publish(GstBuffer *buffer, NpuResult *result, gint width, gint height);
