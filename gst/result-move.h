/* What becomes of a result when an element reports what it did to the frame. Each function gives a
 * new result, or NULL where the report does not settle it. */
#pragma once

#include <gst/video/video.h>
#include <npu/result.h>

NpuResult *npu_result_scale(const NpuResult *result, const GstVideoMetaTransform *scale);

#if GST_CHECK_VERSION(1, 28, 0)
/* For a crop, a scale, borders and a place in a larger frame; not for a flip or a turn. */
NpuResult *npu_result_place(const NpuResult *result, const GstVideoMetaTransformMatrix *transform);

/* The detections of two pictures in one frame. What describes a whole picture is left out. */
NpuResult *npu_result_join(const NpuResult *a, const NpuResult *b);
#endif
