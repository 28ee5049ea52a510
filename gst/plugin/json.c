/* npujson: results to JSON Lines, one line for each frame.
 *
 *   gst-launch-1.0 uridecodebin uri=... ! npuinfer manifest=yolox.yaml ! npujson \
 *     ! filesink location=out.jsonl
 */
#include <gst/base/gstbasetransform.h>

#include "gst/events/stream-info.h"
#include "gst/plugin/elements.h"
#include "gst/result-meta.h"
#include "gst/stage/caps.h"
#include "gst/stage/report.h"
#include "runtime/result/json.h"
#include "runtime/secrets/secrets.h"

#define JSON_CAPS "application/x-json"

enum {
  PROP_SOURCE = 1
};

typedef struct {
  GstBaseTransform transform;
  NpuStreamInfo stream;
  gchar *source; /* guarded by the object lock */
} GstNpuJson;

typedef GstBaseTransformClass GstNpuJsonClass;

G_DEFINE_TYPE(GstNpuJson, gst_npu_json, GST_TYPE_BASE_TRANSFORM)

static GstStaticPadTemplate sink_template = GST_STATIC_PAD_TEMPLATE(
    "sink", GST_PAD_SINK, GST_PAD_ALWAYS,
    GST_STATIC_CAPS(NPU_ANY_VIDEO_CAPS "; " NPU_BBOX_CAPS "; " NPU_SOUND_CAPS));
static GstStaticPadTemplate src_template =
    GST_STATIC_PAD_TEMPLATE("src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_STATIC_CAPS(JSON_CAPS));

static GstCaps *transform_caps(GstBaseTransform *transform, GstPadDirection direction,
                               GstCaps *caps, GstCaps *filter) {
  g_autoptr(GstCaps) other =
      gst_static_pad_template_get_caps(direction == GST_PAD_SINK ? &src_template : &sink_template);

  return filter ? gst_caps_intersect_full(filter, other, GST_CAPS_INTERSECT_FIRST)
                : g_steal_pointer(&other);
}

static gboolean set_caps(GstBaseTransform *transform, GstCaps *in, GstCaps *out) {
  return npu_stream_info_set_caps(&((GstNpuJson *)transform)->stream, in);
}

/* No pixel is read, so any layout will do. */
static gboolean propose_allocation(GstBaseTransform *transform, GstQuery *decided,
                                   GstQuery *query) {
  gst_query_add_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL);
  gst_query_add_allocation_meta(query, GST_VIDEO_CROP_META_API_TYPE, NULL);
  return TRUE;
}

static GstFlowReturn generate_output(GstBaseTransform *transform, GstBuffer **output) {
  GstNpuJson *self = (GstNpuJson *)transform;
  g_autoptr(GstBuffer) frame = g_steal_pointer(&transform->queued_buf);

  *output = NULL;
  if (!frame)
    return GST_FLOW_OK;

  NpuFrameInfo info =
      npu_stream_info_next(&self->stream, transform->sinkpad, &transform->segment, frame);
  GString *line = g_string_new(NULL);
  GST_OBJECT_LOCK(self);
  if (self->source)
    info.source = self->source;
  npu_json_append_frame(line, &info, npu_result_meta_get(frame, info.width, info.height));
  GST_OBJECT_UNLOCK(self);
  NPU_LOG(LOG, self, "frame %" G_GUINT64_FORMAT " takes %zu bytes", info.frame, line->len);

  gsize length = line->len;
  *output = gst_buffer_new_wrapped(g_string_free(line, FALSE), length);
  gst_buffer_copy_into(*output, frame, GST_BUFFER_COPY_TIMESTAMPS, 0, -1);
  return GST_FLOW_OK;
}

static gboolean sink_event(GstBaseTransform *transform, GstEvent *event) {
  GstNpuJson *self = (GstNpuJson *)transform;

  npu_stream_info_note_event(&self->stream, transform->sinkpad, event);
  return GST_BASE_TRANSFORM_CLASS(gst_npu_json_parent_class)->sink_event(transform, event);
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *pspec) {
  GstNpuJson *self = (GstNpuJson *)object;

  GST_OBJECT_LOCK(self);
  switch (id) {
  case PROP_SOURCE:
    g_free(self->source);
    self->source =
        g_value_get_string(value) ? npu_text_hide_secrets(g_value_get_string(value)) : NULL;
    break;
  default:
    G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, pspec);
  }
  GST_OBJECT_UNLOCK(self);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *pspec) {
  GstNpuJson *self = (GstNpuJson *)object;

  GST_OBJECT_LOCK(self);
  switch (id) {
  case PROP_SOURCE:
    g_value_set_string(value, self->source);
    break;
  default:
    G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, pspec);
  }
  GST_OBJECT_UNLOCK(self);
}

static void finalize(GObject *object) {
  GstNpuJson *self = (GstNpuJson *)object;

  g_free(self->source);
  npu_stream_info_clear(&self->stream);
  G_OBJECT_CLASS(gst_npu_json_parent_class)->finalize(object);
}

static void gst_npu_json_class_init(GstNpuJsonClass *klass) {
  GObjectClass *object_class = G_OBJECT_CLASS(klass);
  GstElementClass *element_class = GST_ELEMENT_CLASS(klass);

  object_class->set_property = set_property;
  object_class->get_property = get_property;
  object_class->finalize = finalize;
  klass->transform_caps = transform_caps;
  klass->set_caps = set_caps;
  klass->propose_allocation = propose_allocation;
  klass->generate_output = generate_output;
  klass->sink_event = sink_event;
  gst_element_class_add_static_pad_template(element_class, &sink_template);
  gst_element_class_add_static_pad_template(element_class, &src_template);
  gst_element_class_set_static_metadata(element_class, "NPU results as JSON", "Formatter/Metadata",
                                        "Writes a line of JSON for each frame's results",
                                        NPU_ELEMENT_AUTHOR);
  g_object_class_install_property(
      object_class, PROP_SOURCE,
      g_param_spec_string("source", "Source",
                          "The lines' \"source\"; by default, upstream's file or URI", NULL,
                          G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_PLAYING));
}

/* The base class starts in pass-through when a subclass has no transform function. */
static void gst_npu_json_init(GstNpuJson *self) {
  gst_base_transform_set_passthrough(&self->transform, FALSE);
}
