/* What an element tells the outside: errors on the bus, and lines in GStreamer's debug log. */
#pragma once

#include <gst/gst.h>

/* Posts @error, an NPU_ERROR, as @element's, in GStreamer's nearest domain and with its text. */
void npu_report_error(GstElement *element, const GError *error);

/* Logs in the category that has the name of @element's factory, so that shared code is listed under
 * the element that runs it. @level is INFO for what is negotiated or chosen, DEBUG for a frame that
 * is dropped or copied, and LOG for every frame. */
#define NPU_LOG(level, element, ...)                                                               \
  GST_CAT_LEVEL_LOG(_gst_debug_get_category(npu_factory_name(element)), GST_LEVEL_##level,         \
                    element, __VA_ARGS__)

static inline const gchar *npu_factory_name(gpointer element) {
  return GST_OBJECT_NAME(gst_element_get_factory(element));
}
