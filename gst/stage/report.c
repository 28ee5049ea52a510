#include "gst/stage/report.h"

#include <npu/api.h>

#define REPEAT_MS 200

typedef struct {
  GWeakRef element;
  GError *error;
} Repeat;

static void post(GstElement *element, const GError *error) {
  GQuark domain = GST_LIBRARY_ERROR;
  gint code = GST_LIBRARY_ERROR_FAILED;
  gint ours = error->domain == NPU_ERROR ? error->code : NPU_ERROR_ENGINE;

  if (ours == NPU_ERROR_INVALID || ours == NPU_ERROR_UNSUPPORTED) {
    domain = GST_STREAM_ERROR;
    code = GST_STREAM_ERROR_FORMAT;
  } else if (ours == NPU_ERROR_NOT_FOUND || ours == NPU_ERROR_IO) {
    domain = GST_RESOURCE_ERROR;
    code = ours == NPU_ERROR_IO ? GST_RESOURCE_ERROR_READ : GST_RESOURCE_ERROR_NOT_FOUND;
  }
  gst_element_message_full(element, GST_MESSAGE_ERROR, domain, code, g_strdup(error->message), NULL,
                           __FILE__, GST_FUNCTION, __LINE__);
}

static gboolean post_again(gpointer data) {
  Repeat *repeat = data;
  g_autoptr(GstElement) element = g_weak_ref_get(&repeat->element);

  if (element)
    post(element, repeat->error);
  g_weak_ref_clear(&repeat->element);
  g_error_free(repeat->error);
  g_free(repeat);
  return G_SOURCE_REMOVE;
}

void npu_report_error(GstElement *element, const GError *error) {
  post(element, error);

  /* gst-launch (seen in 1.22) answers an error by quitting its main loop from the posting thread.
   * If the loop has yet to start, as is common when the first buffer of a file is at fault, it then
   * waits for ever. A repeat from that loop ends it, and never runs if the first one did. */
  if (g_strcmp0(g_get_prgname(), "gst-launch-1.0") == 0) {
    Repeat *repeat = g_new(Repeat, 1);

    g_weak_ref_init(&repeat->element, element);
    repeat->error = g_error_copy(error);
    g_timeout_add(REPEAT_MS, post_again, repeat);
  }
}
