/* An application's function as a step between two elements. */
#include <npu/gst.h>

typedef struct {
  NpuGstStepFunc func;
  gpointer user_data;
  GDestroyNotify destroy;
} Step;

static void step_free(gpointer data) {
  Step *step = data;

  if (step->destroy)
    step->destroy(step->user_data);
  g_free(step);
}

static gboolean call_step(const Step *step, GstPad *pad, GstBuffer *frame, GstCaps *caps,
                          NpuResult *result) {
  g_autoptr(GstEvent) event = gst_pad_get_sticky_event(pad, GST_EVENT_SEGMENT, 0);
  const GstSegment *segment = NULL;

  if (event)
    gst_event_parse_segment(event, &segment);

  g_autoptr(GstSample) sample = gst_sample_new(frame, caps, segment, NULL);
  return step->func(result, sample, step->user_data);
}

static GstPadProbeReturn on_frame(GstPad *pad, GstPadProbeInfo *info, gpointer data) {
  GstBuffer *frame = GST_PAD_PROBE_INFO_BUFFER(info);
  g_autoptr(GstCaps) caps = gst_pad_get_current_caps(pad);
  gint width = 0, height = 0;

  if (!caps || !gst_structure_get(gst_caps_get_structure(caps, 0), "width", G_TYPE_INT, &width,
                                  "height", G_TYPE_INT, &height, NULL)) {
    g_critical("a step needs pictures, and %s:%s carries none", GST_DEBUG_PAD_NAME(pad));
    return GST_PAD_PROBE_DROP;
  }

  const NpuResult *old = npu_gst_buffer_get_result(frame);
  g_autoptr(NpuResult) result = old ? npu_result_copy(old) : npu_result_new();

  if (!call_step(data, pad, frame, caps, result))
    return GST_PAD_PROBE_DROP;
  info->data = frame = gst_buffer_make_writable(frame);
  npu_gst_buffer_set_result(frame, result, width, height);
  return GST_PAD_PROBE_OK;
}

gulong npu_gst_pad_add_step(GstPad *pad, NpuGstStepFunc func, gpointer user_data,
                            GDestroyNotify destroy) {
  g_return_val_if_fail(GST_IS_PAD(pad) && func, 0);

  return gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_BUFFER, on_frame,
                           g_memdup2(&(Step){func, user_data, destroy}, sizeof(Step)), step_free);
}
