#include "gst/stage/report.h"

#include <npu/api.h>

void npu_report_error(GstElement *element, const GError *error) {
  GQuark domain = GST_LIBRARY_ERROR;
  gint code = GST_LIBRARY_ERROR_FAILED;

  if (error->domain == NPU_ERROR) {
    switch (error->code) {
    case NPU_ERROR_INVALID:
    case NPU_ERROR_UNSUPPORTED:
      domain = GST_STREAM_ERROR;
      code = GST_STREAM_ERROR_FORMAT;
      break;
    case NPU_ERROR_NOT_FOUND:
      domain = GST_RESOURCE_ERROR;
      code = GST_RESOURCE_ERROR_NOT_FOUND;
      break;
    case NPU_ERROR_IO:
      domain = GST_RESOURCE_ERROR;
      code = GST_RESOURCE_ERROR_READ;
      break;
    default:
      break;
    }
  }
  gst_element_message_full(element, GST_MESSAGE_ERROR, domain, code, g_strdup(error->message), NULL,
                           __FILE__, GST_FUNCTION, __LINE__);
}
