/* npuoverlay: draws each frame's results on it, and covers the objects that must not be seen.
 *
 *   gst-launch-1.0 uridecodebin uri=... ! npuinfer manifest=yolox.yaml ! npuoverlay \
 *     ! videoconvert ! autovideosink
 */
#include <gst/base/gstbasetransform.h>

#include "gst/overlay/draw.h"
#include "gst/plugin/elements.h"
#include "gst/plugin/events.h"
#include "gst/plugin/label-query.h"
#include "gst/result-meta.h"
#include "gst/stage/caps.h"
#include "gst/stage/report.h"
#include "gst/video/frame.h"
#include "runtime/base/cpu.h"

#define RAW_CAPS GST_VIDEO_CAPS_MAKE(GST_VIDEO_FORMATS_ALL)

enum {
  PROP_LABELS = 1,
  PROP_DRAW,
  PROP_REDACT,
  PROP_REDACT_LABELS,
};

static const GEnumValue redact_values[] = {
    {NPU_COVER_NONE, "Cover nothing", "none"},
    {NPU_COVER_BLUR, "Blur", "blur"},
    {NPU_COVER_PIXELATE, "Show a few large blocks", "pixelate"},
    {NPU_COVER_FILL, "Fill with black", "fill"},
    {0},
};

typedef struct {
  GstBaseTransform transform;
  GstVideoInfo info;
  const NpuKernels *kernels;
  NpuLabels *labels;
  NpuRedactor redactor;
  GPtrArray *shown; /* the chosen labels that some result has had */
  gboolean has_warned;

  /* Guarded by the object lock. */
  gboolean show_labels, show_results;
  NpuCoverStyle redact;
  gboolean redact_is_stated;
  gchar *redact_labels;
  gboolean labels_changed;
} GstNpuOverlay;

typedef GstBaseTransformClass GstNpuOverlayClass;

G_DEFINE_TYPE(GstNpuOverlay, gst_npu_overlay, GST_TYPE_BASE_TRANSFORM)

static GstStaticPadTemplate sink_template =
    GST_STATIC_PAD_TEMPLATE("sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS(RAW_CAPS));
static GstStaticPadTemplate src_template =
    GST_STATIC_PAD_TEMPLATE("src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_STATIC_CAPS(RAW_CAPS));

static gboolean start(GstBaseTransform *transform) {
  GstNpuOverlay *self = (GstNpuOverlay *)transform;
  g_autoptr(GError) error = NULL;

  self->kernels = npu_get_kernels(&error);
  if (!self->kernels)
    npu_report_error(GST_ELEMENT(self), error);
  return self->kernels != NULL;
}

static gboolean set_caps(GstBaseTransform *transform, GstCaps *in, GstCaps *out) {
  GstNpuOverlay *self = (GstNpuOverlay *)transform;
  gint width = self->info.width, height = self->info.height;

  NPU_LOG(INFO, self, "draws on %" GST_PTR_FORMAT, (gpointer)in);
  if (!npu_frame_read_caps(&self->info, in))
    return FALSE;
  if (self->info.width != width || self->info.height != height)
    npu_redactor_forget(&self->redactor);
  return TRUE;
}

static gboolean sink_event(GstBaseTransform *transform, GstEvent *event) {
  if (GST_EVENT_TYPE(event) == GST_EVENT_FLUSH_STOP ||
      npu_event_starts_stream(event, transform->sinkpad))
    npu_redactor_forget(&((GstNpuOverlay *)transform)->redactor);
  return GST_BASE_TRANSFORM_CLASS(gst_npu_overlay_parent_class)->sink_event(transform, event);
}

/* NULL, which stands for all labels, if @text names none. */
static gchar **split_labels(const gchar *text) {
  g_auto(GStrv) labels = g_strsplit(text ? text : "", ",", 0);
  gboolean any = FALSE;

  for (gchar **label = labels; *label; label++)
    any |= *g_strstrip(*label) != '\0';
  return any ? g_steal_pointer(&labels) : NULL;
}

static gboolean has_label(const NpuResult *result, const gchar *label) {
  for (guint i = 0; result && i < npu_result_get_n_detections(result); i++) {
    const NpuDetection *detection = npu_result_get_detection(result, i);

    if (g_ascii_strcasecmp(detection->label, label) == 0 || has_label(detection->result, label))
      return TRUE;
  }
  return FALSE;
}

/* A misspelt label would cover nothing. A program may add labels that no model has, so one that has
 * been on a frame is taken to be right. */
static void check_labels(GstNpuOverlay *self, const NpuResult *result) {
  const gchar *unknown = NULL;

  for (gchar **label = self->redactor.labels; label && *label; label++) {
    if (!**label || g_ptr_array_find(self->shown, *label, NULL))
      continue;
    if (has_label(result, *label))
      g_ptr_array_add(self->shown, *label);
    else if (!npu_label_query_may_come(self->transform.sinkpad, *label, TRUE))
      unknown = *label;
  }
  self->redactor.in_doubt = unknown != NULL;
  if (!unknown || self->has_warned || !result ||
      (npu_result_get_n_detections(result) == 0 && !result->mask))
    return;
  GST_ELEMENT_WARNING(
      self, RESOURCE, SETTINGS,
      ("no detector has the label \"%s\" of redact-labels, so every object is covered", unknown),
      (NULL));
  self->has_warned = TRUE;
}

static GstFlowReturn draw(GstBaseTransform *transform, GstBuffer *buffer) {
  GstNpuOverlay *self = (GstNpuOverlay *)transform;
  NpuResult *result = npu_result_meta_get(buffer, self->info.width, self->info.height);
  g_autoptr(GError) error = NULL;
  GstVideoFrame frame;
  NpuCanvas canvas;

  GST_OBJECT_LOCK(self);
  gboolean draws = self->show_results && result, writes = self->show_labels;
  self->redactor.style = self->redact;
  if (self->labels_changed) {
    g_strfreev(self->redactor.labels);
    self->redactor.labels = split_labels(self->redact_labels);
    g_ptr_array_set_size(self->shown, 0);
    self->labels_changed = self->has_warned = FALSE;
  }
  GST_OBJECT_UNLOCK(self);

  if (!result)
    NPU_LOG(DEBUG, self, "a frame has no results for its size");
  if (self->redactor.style == NPU_COVER_NONE) {
    npu_redactor_forget(&self->redactor);
    if (!draws)
      return GST_FLOW_OK;
  }
  if (!npu_frame_map(&frame, &self->info, buffer, GST_MAP_READWRITE, &error)) {
    npu_report_error(GST_ELEMENT(self), error);
    return GST_FLOW_ERROR;
  }
  if (draws && writes && !self->labels)
    self->labels = npu_labels_new();
  npu_canvas_open(&canvas, &frame, npu_frame_get_picture(&frame, &self->info),
                  &self->kernels->paint);
  if (self->redactor.style != NPU_COVER_NONE) {
    check_labels(self, result);
    npu_redactor_cover(&self->redactor, &canvas, result, GST_BUFFER_PTS(buffer));
  }
  if (draws)
    npu_draw_result(&canvas, writes ? self->labels : NULL, &self->redactor, result);
  npu_canvas_close(&canvas);
  gst_video_frame_unmap(&frame);
  return GST_FLOW_OK;
}

static gboolean stop(GstBaseTransform *transform) {
  GstNpuOverlay *self = (GstNpuOverlay *)transform;

  g_clear_pointer(&self->labels, npu_labels_free);
  npu_redactor_forget(&self->redactor);
  return TRUE;
}

static void finalize(GObject *object) {
  GstNpuOverlay *self = (GstNpuOverlay *)object;

  npu_redactor_clear(&self->redactor);
  g_ptr_array_unref(self->shown);
  g_free(self->redact_labels);
  G_OBJECT_CLASS(gst_npu_overlay_parent_class)->finalize(object);
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *pspec) {
  GstNpuOverlay *self = (GstNpuOverlay *)object;

  GST_OBJECT_LOCK(self);
  switch (id) {
  case PROP_LABELS:
    self->show_labels = g_value_get_boolean(value);
    break;
  case PROP_DRAW:
    self->show_results = g_value_get_boolean(value);
    break;
  case PROP_REDACT:
    self->redact = g_value_get_enum(value);
    self->redact_is_stated = TRUE;
    break;
  case PROP_REDACT_LABELS:
    g_free(self->redact_labels);
    self->redact_labels = g_value_dup_string(value);
    self->labels_changed = TRUE;
    if (self->redact_labels && !self->redact_is_stated)
      self->redact = NPU_COVER_BLUR;
    break;
  default:
    G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, pspec);
  }
  GST_OBJECT_UNLOCK(self);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *pspec) {
  GstNpuOverlay *self = (GstNpuOverlay *)object;

  GST_OBJECT_LOCK(self);
  switch (id) {
  case PROP_LABELS:
    g_value_set_boolean(value, self->show_labels);
    break;
  case PROP_DRAW:
    g_value_set_boolean(value, self->show_results);
    break;
  case PROP_REDACT:
    g_value_set_enum(value, (gint)self->redact);
    break;
  case PROP_REDACT_LABELS:
    g_value_set_string(value, self->redact_labels);
    break;
  default:
    G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, pspec);
  }
  GST_OBJECT_UNLOCK(self);
}

static void install_properties(GObjectClass *klass) {
  GParamFlags flags = G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_PLAYING;
  GParamSpec *pspecs[] = {
      [PROP_LABELS] = g_param_spec_boolean(
          "labels", "Labels", "Whether to write labels, scores and track ids", TRUE, flags),
      [PROP_DRAW] = g_param_spec_boolean(
          "draw", "Draw", "Whether to draw results and zones; if not, it only redacts", TRUE,
          flags),
      [PROP_REDACT] = g_param_spec_enum("redact", "Redact", "How to cover the chosen objects",
                                        g_enum_register_static("GstNpuRedact", redact_values),
                                        NPU_COVER_NONE, flags),
      [PROP_REDACT_LABELS] = g_param_spec_string(
          "redact-labels", "Labels to redact",
          "The labels to cover, with commas between them (default: all)", NULL, flags),
  };

  g_object_class_install_properties(klass, G_N_ELEMENTS(pspecs), pspecs);
}

static void gst_npu_overlay_class_init(GstNpuOverlayClass *klass) {
  GObjectClass *object_class = G_OBJECT_CLASS(klass);
  GstElementClass *element_class = GST_ELEMENT_CLASS(klass);

  object_class->set_property = set_property;
  object_class->get_property = get_property;
  object_class->finalize = finalize;
  klass->start = start;
  klass->sink_event = sink_event;
  klass->set_caps = set_caps;
  klass->transform_ip = draw;
  klass->stop = stop;
  gst_element_class_add_static_pad_template(element_class, &sink_template);
  gst_element_class_add_static_pad_template(element_class, &src_template);
  gst_element_class_set_static_metadata(element_class, "NPU results overlay", "Filter/Editor/Video",
                                        "Draws results on their frame", NPU_ELEMENT_AUTHOR);
  install_properties(object_class);
}

static void gst_npu_overlay_init(GstNpuOverlay *self) {
  self->show_labels = self->show_results = TRUE;
  self->shown = g_ptr_array_new();
}
