/* Results as GstVideoRegionOfInterestMeta, in DL Streamer's conventions. */
#pragma once

#include <npu/gst.h>

/* One meta for each detection, in place of those of an earlier call. A detection that stands for
 * another element's region adds its later results to that region. */
void npu_roi_export(GstBuffer *buffer, const NpuResult *result, gint width, gint height);

/* Takes @result, which may be NULL, and gives it with other elements' regions as detections too. */
NpuResult *npu_roi_import(GstBuffer *buffer, NpuResult *result, gint width, gint height);
