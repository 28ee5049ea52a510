#include "gst/result-message.h"

#define NAME "npu-result"

void npu_result_post(GstElement *source, GstBuffer *frame, gint width, gint height) {
  NpuResult *result = npu_gst_buffer_get_result(frame);

  if (!result)
    return;

  GstStructure *fields = gst_structure_new(NAME, "result", NPU_TYPE_RESULT, result, "timestamp",
                                           G_TYPE_UINT64, GST_BUFFER_PTS(frame), "width",
                                           G_TYPE_INT, width, "height", G_TYPE_INT, height, NULL);
  gst_element_post_message(source, gst_message_new_element(GST_OBJECT(source), fields));
}

NpuResult *npu_gst_message_get_result(GstMessage *message) {
  g_return_val_if_fail(GST_IS_MESSAGE(message), NULL);

  if (!gst_message_has_name(message, NAME))
    return NULL;

  const GValue *value = gst_structure_get_value(gst_message_get_structure(message), "result");
  return G_VALUE_HOLDS(value, NPU_TYPE_RESULT) ? g_value_get_boxed(value) : NULL;
}
