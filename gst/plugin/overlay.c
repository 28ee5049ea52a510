/* npuoverlay: draws each frame's results on it.
 *
 *   gst-launch-1.0 uridecodebin uri=... ! npuinfer manifest=yolox.yaml ! npuoverlay \
 *     ! videoconvert ! autovideosink
 */
#include <gst/base/gstbasetransform.h>

#include "gst/overlay/draw.h"
#include "gst/plugin/elements.h"
#include "gst/result-meta.h"
#include "gst/stage/caps.h"
#include "gst/stage/report.h"
#include "gst/video/frame.h"

#define BLEND_CAPS GST_VIDEO_CAPS_MAKE(GST_VIDEO_OVERLAY_COMPOSITION_BLEND_FORMATS)

enum {
  PROP_LABELS = 1
};

typedef struct {
  GstBaseTransform transform;
  GstVideoInfo info;
  NpuLabels *labels;
  gboolean show_labels; /* guarded by the object lock */
} GstNpuOverlay;

typedef GstBaseTransformClass GstNpuOverlayClass;

G_DEFINE_TYPE(GstNpuOverlay, gst_npu_overlay, GST_TYPE_BASE_TRANSFORM)

static GstStaticPadTemplate sink_template =
    GST_STATIC_PAD_TEMPLATE("sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS(BLEND_CAPS));
static GstStaticPadTemplate src_template =
    GST_STATIC_PAD_TEMPLATE("src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_STATIC_CAPS(BLEND_CAPS));

static gboolean set_caps(GstBaseTransform *transform, GstCaps *in, GstCaps *out) {
  NPU_LOG(INFO, transform, "draws on %" GST_PTR_FORMAT, (gpointer)in);
  return npu_frame_read_caps(&((GstNpuOverlay *)transform)->info, in);
}

static GstFlowReturn draw(GstBaseTransform *transform, GstBuffer *buffer) {
  GstNpuOverlay *self = (GstNpuOverlay *)transform;
  NpuResult *result = npu_result_meta_get(buffer, self->info.width, self->info.height);
  g_autoptr(GError) error = NULL;
  GstVideoFrame frame;

  if (!result) {
    NPU_LOG(DEBUG, self, "a frame has no results for its size");
    return GST_FLOW_OK;
  }
  if (!npu_frame_map(&frame, &self->info, buffer, GST_MAP_READWRITE, &error)) {
    npu_report_error(GST_ELEMENT(self), error);
    return GST_FLOW_ERROR;
  }

  NpuCanvas canvas = {&frame, npu_frame_get_picture(&frame, &self->info)};
  if (!self->labels)
    self->labels = npu_labels_new();
  GST_OBJECT_LOCK(self);
  NpuLabels *labels = self->show_labels ? self->labels : NULL;
  GST_OBJECT_UNLOCK(self);
  npu_draw_result(&canvas, labels, result);
  gst_video_frame_unmap(&frame);
  return GST_FLOW_OK;
}

static gboolean stop(GstBaseTransform *transform) {
  g_clear_pointer(&((GstNpuOverlay *)transform)->labels, npu_labels_free);
  return TRUE;
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *pspec) {
  GstNpuOverlay *self = (GstNpuOverlay *)object;

  GST_OBJECT_LOCK(self);
  switch (id) {
  case PROP_LABELS:
    self->show_labels = g_value_get_boolean(value);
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
  default:
    G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, pspec);
  }
  GST_OBJECT_UNLOCK(self);
}

static void gst_npu_overlay_class_init(GstNpuOverlayClass *klass) {
  GObjectClass *object_class = G_OBJECT_CLASS(klass);
  GstElementClass *element_class = GST_ELEMENT_CLASS(klass);

  object_class->set_property = set_property;
  object_class->get_property = get_property;
  klass->set_caps = set_caps;
  klass->transform_ip = draw;
  klass->stop = stop;
  gst_element_class_add_static_pad_template(element_class, &sink_template);
  gst_element_class_add_static_pad_template(element_class, &src_template);
  gst_element_class_set_static_metadata(element_class, "NPU results overlay", "Filter/Editor/Video",
                                        "Draws results on their frame", NPU_ELEMENT_AUTHOR);
  g_object_class_install_property(
      object_class, PROP_LABELS,
      g_param_spec_boolean("labels", "Labels", "Whether to write labels, scores and track ids",
                           TRUE,
                           G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_PLAYING));
}

static void gst_npu_overlay_init(GstNpuOverlay *self) {
  self->show_labels = TRUE;
}
