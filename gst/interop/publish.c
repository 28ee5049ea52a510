#include "gst/interop/publish.h"

#include "gst/interop/roi.h"
#include "gst/result-meta.h"

void npu_result_publish(GstBuffer *buffer, NpuResult *result, gint width, gint height) {
  npu_result_meta_set(buffer, result, width, height);
  npu_roi_export(buffer, result, width, height);
}
