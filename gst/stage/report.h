/* Errors, from the runtime to the bus. */
#pragma once

#include <gst/gst.h>

/* Posts @error, an NPU_ERROR, as @element's, in GStreamer's nearest domain and with its text. */
void npu_report_error(GstElement *element, const GError *error);
