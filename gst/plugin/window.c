/* npuwindow: sound to a model's input, one window at a time.
 *
 *   gst-launch-1.0 uridecodebin uri=... ! audioconvert ! audioresample \
 *     ! npuwindow manifest=silero.yaml ! npuprocessmla ! npuboxdecode ! npujson ! fdsink
 *
 * The new samples of each window are its frame: they carry its time, and get its results. */
#include "gst/plugin/elements.h"
#include "gst/plugin/events.h"
#include "gst/stage/source-meta.h"
#include "gst/stage/stage.h"
#include "runtime/stage/row.h"
#include "runtime/tensor/tensor.h"

#define SINK_CAPS NPU_SOUND_CAPS ", format={ F32LE, S16LE }, channels=1, layout=interleaved"

typedef struct {
  GstNpuStage stage;
  GstAdapter *waiting; /* samples that no window has had yet */
  GByteArray *window;  /* the last one */
  gsize hop_size;      /* in bytes */
  gint byte_rate;
} GstNpuWindow;

typedef GstNpuStageClass GstNpuWindowClass;

G_DEFINE_TYPE(GstNpuWindow, gst_npu_window, GST_TYPE_NPU_STAGE)

static GstCaps *new_row_caps(const SimaPluginStageSpec *row) {
  gboolean is_float = row->logical_outputs->desc.dtype == SIMA_EV_DTYPE_FP32;

  return gst_caps_new_simple(NPU_SOUND_CAPS, "format", G_TYPE_STRING, is_float ? "F32LE" : "S16LE",
                             "rate", G_TYPE_INT, (gint)row->payload.window.rate, "channels",
                             G_TYPE_INT, 1, "layout", G_TYPE_STRING, "interleaved", NULL);
}

static GstClockTime measure(const GstNpuWindow *self, guint64 n_bytes) {
  return gst_util_uint64_scale_int_round(n_bytes, GST_SECOND, self->byte_rate);
}

static gboolean open_window(GstNpuStage *stage, GError **error) {
  GstNpuWindow *self = (GstNpuWindow *)stage;
  const NpuWindowStagePayload *payload = &stage->row->payload.window;
  const sima_ev_tensor_desc *desc = &stage->row->logical_outputs->desc;
  gsize sample_size = npu_dtype_size(desc->dtype);

  g_byte_array_set_size(self->window, (guint)(npu_tensor_count(desc) * sample_size));
  memset(self->window->data, 0, self->window->len);
  self->hop_size = payload->hop ? payload->hop * sample_size : self->window->len;
  self->byte_rate = (gint)(payload->rate * sample_size);
  gst_npu_stage_set_latency(stage, measure(self, self->hop_size));
  return TRUE;
}

/* The samples that wait are kept for the model that a swap brings. */
static void close_window(GstNpuStage *stage) {
}

static GstCaps *negotiate(GstNpuStage *stage, GError **error) {
  g_autoptr(GstCaps) wanted = new_row_caps(stage->row);

  if (stage->source && gst_caps_can_intersect(stage->source, wanted))
    return GST_NPU_STAGE_CLASS(gst_npu_window_parent_class)->negotiate(stage, error);

  g_autofree gchar *text = gst_caps_to_string(wanted);
  g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID,
              "stage \"%s\" takes only\n  %s\nhint: put \"audioconvert ! audioresample\" before %s",
              stage->row->logical_stage_id, text, GST_ELEMENT_NAME(stage));
  return NULL;
}

/* Moves the window on by one hop, of which @size bytes are sound and the rest silence. */
static GstFlowReturn push_window(GstNpuWindow *self, gsize size, GError **error) {
  GstNpuStage *stage = GST_NPU_STAGE(self);
  guint8 *hop = self->window->data + self->window->len - self->hop_size;
  guint64 distance;
  GstClockTime time = gst_adapter_prev_pts(self->waiting, &distance);
  g_autoptr(GstBuffer) frame = gst_buffer_new_allocate(NULL, size, NULL);
  NpuSourceItem item = {0};
  NpuOutputFrame out;

  memmove(self->window->data, self->window->data + self->hop_size, hop - self->window->data);
  memset(hop, 0, self->hop_size);
  gst_adapter_copy(self->waiting, hop, 0, size);
  gst_adapter_flush(self->waiting, size);
  gst_buffer_fill(frame, 0, hop, size);
  GST_BUFFER_PTS(frame) = (GST_CLOCK_TIME_IS_VALID(time) ? time : 0) + measure(self, distance);
  GST_BUFFER_DURATION(frame) = measure(self, size);
  if (gst_npu_stage_acquire(stage, &(NpuInputFrame){frame}, &out, error) != GST_FLOW_OK)
    return GST_FLOW_ERROR;

  GstClockTime started = gst_util_get_timestamp();
  const SimaPluginLogicalTensor *tensor = stage->row->logical_outputs;
  memcpy((guint8 *)out.segments[tensor->physical_index] + tensor->desc.storage.storage_offset_bytes,
         self->window->data, self->window->len);
  npu_source_meta_add(
      out.buffer, &(NpuSource){frame, .items = &item, .n_items = 1, .first = TRUE, .last = TRUE});
  gst_clear_buffer(&frame);
  gst_npu_stage_count_frame(stage, started);
  return gst_npu_stage_push(stage, out.buffer);
}

static GstFlowReturn cut(GstNpuStage *stage, NpuInputFrame *taken, GstBuffer **output,
                         GError **error) {
  GstNpuWindow *self = (GstNpuWindow *)stage;
  g_autoptr(NpuInputFrame) input = taken;
  GstFlowReturn flow = GST_FLOW_OK;

  gst_adapter_push(self->waiting, gst_buffer_ref(input->buffer));
  while ((flow == GST_FLOW_OK || flow == GST_FLOW_NOT_LINKED) &&
         gst_adapter_available(self->waiting) >= self->hop_size)
    flow = push_window(self, self->hop_size, error);
  return flow;
}

static void on_event(GstNpuStage *stage, GstEvent *event) {
  GstNpuWindow *self = (GstNpuWindow *)stage;
  GstEventType type = GST_EVENT_TYPE(event);
  gboolean restarts = npu_event_starts_other_stream(event, stage->input.stream_id);
  gsize left = gst_adapter_available(self->waiting);
  g_autoptr(GError) error = NULL;

  if ((restarts || type == GST_EVENT_EOS || type == GST_EVENT_SEGMENT) && stage->row && left &&
      left < self->hop_size) {
    NPU_LOG(DEBUG, self, "fills the last window with silence");
    push_window(self, left, &error);
  }
  if (error && !g_error_matches(error, NPU_ERROR, NPU_ERROR_CANCELLED))
    npu_report_error(GST_ELEMENT(self), error);
  if (restarts || type == GST_EVENT_FLUSH_STOP) {
    gst_adapter_clear(self->waiting);
    if (stage->row)
      memset(self->window->data, 0, self->window->len);
  }
}

/* Upstream asks before any buffer has come, and so before the stage has looked for its row. */
static GstPadProbeReturn answer_caps(GstPad *pad, GstPadProbeInfo *info, gpointer data) {
  GstNpuStage *stage = data;
  GstCaps *filter;

  if (GST_QUERY_TYPE(info->data) != GST_QUERY_CAPS)
    return GST_PAD_PROBE_OK;

  GST_OBJECT_LOCK(stage);
  gboolean has_started = stage->plan_source.running;
  GST_OBJECT_UNLOCK(stage);

  g_autoptr(NpuPlan) plan =
      has_started ? npu_plan_source_resolve(&stage->plan_source, data, NULL, NULL) : NULL;
  const SimaPluginStageSpec *row = plan ? npu_stage_find_entry(npu_plan_get_table(plan)) : NULL;
  g_autoptr(GstCaps) caps =
      row && npu_stage_is_window(row) ? new_row_caps(row) : gst_pad_get_pad_template_caps(pad);

  gst_query_parse_caps(info->data, &filter);
  if (filter)
    gst_caps_take(&caps, gst_caps_intersect_full(filter, caps, GST_CAPS_INTERSECT_FIRST));
  gst_query_set_caps_result(info->data, caps);
  return GST_PAD_PROBE_HANDLED;
}

static void finalize(GObject *object) {
  g_object_unref(((GstNpuWindow *)object)->waiting);
  g_byte_array_unref(((GstNpuWindow *)object)->window);
  G_OBJECT_CLASS(gst_npu_window_parent_class)->finalize(object);
}

static void gst_npu_window_class_init(GstNpuWindowClass *klass) {
  G_OBJECT_CLASS(klass)->finalize = finalize;
  klass->open = open_window;
  klass->close = close_window;
  klass->negotiate = negotiate;
  klass->process = cut;
  klass->event = on_event;
  gst_npu_stage_class_describe(klass, SINK_CAPS, NPU_TENSOR_SRC_CAPS, "NPU sound windows",
                               "Cuts sound into the windows that a model takes");
}

static void gst_npu_window_init(GstNpuWindow *self) {
  self->waiting = gst_adapter_new();
  self->window = g_byte_array_new();
  gst_pad_add_probe(self->stage.sinkpad,
                    GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM | GST_PAD_PROBE_TYPE_PUSH, answer_caps,
                    self, NULL);
}
