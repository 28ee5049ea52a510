#include "gst/result-message.h"

#define NAME "npu-result"

GstMessage *npu_result_message_new(GstElement *source, NpuResult *result, GstClockTime timestamp,
                                   gint width, gint height) {
  return gst_message_new_element(
      GST_OBJECT(source),
      gst_structure_new(NAME, "result", NPU_TYPE_RESULT, result, "timestamp", G_TYPE_UINT64,
                        timestamp, "width", G_TYPE_INT, width, "height", G_TYPE_INT, height, NULL));
}

NpuResult *npu_gst_message_get_result(GstMessage *message) {
  g_return_val_if_fail(GST_IS_MESSAGE(message), NULL);

  if (!gst_message_has_name(message, NAME))
    return NULL;

  const GValue *value = gst_structure_get_value(gst_message_get_structure(message), "result");
  return G_VALUE_HOLDS(value, NPU_TYPE_RESULT) ? g_value_get_boxed(value) : NULL;
}
