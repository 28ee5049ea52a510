/* nputrack: gives detections ids that last, and predicts boxes on frames that no detector saw.
 *
 *   gst-launch-1.0 uridecodebin uri=... ! npuinfer manifest=yolox.yaml interval=3 ! nputrack \
 *     ! npuoverlay ! videoconvert ! autovideosink
 */
#include <gst/base/gstbasetransform.h>

#include "gst/interop/roi.h"
#include "gst/plugin/elapsed.h"
#include "gst/plugin/elements.h"
#include "gst/plugin/events.h"
#include "gst/result-message.h"
#include "gst/result-meta.h"
#include "gst/stage/caps.h"
#include "gst/stage/report.h"
#include "runtime/result/result.h"
#include "runtime/track/tracker.h"

#define TRACK_CAPS NPU_ANY_VIDEO_CAPS "; " NPU_BBOX_CAPS

enum {
  PROP_THRESHOLD = 1,
  PROP_IOU,
  PROP_MAX_AGE,
  PROP_SIMILARITY,
  PROP_MEMORY,
  PROP_POST_MESSAGES,
};

typedef struct {
  GstBaseTransform transform;
  NpuTracker *tracker;
  gint width, height;
  NpuElapsed elapsed;

  /* Guarded by the object lock. */
  NpuTrackSettings settings;
  gboolean post_messages;
} GstNpuTrack;

typedef GstBaseTransformClass GstNpuTrackClass;

G_DEFINE_TYPE(GstNpuTrack, gst_npu_track, GST_TYPE_BASE_TRANSFORM)

static GstStaticPadTemplate sink_template =
    GST_STATIC_PAD_TEMPLATE("sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS(TRACK_CAPS));
static GstStaticPadTemplate src_template =
    GST_STATIC_PAD_TEMPLATE("src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_STATIC_CAPS(TRACK_CAPS));

static gboolean start(GstBaseTransform *transform) {
  GstNpuTrack *self = (GstNpuTrack *)transform;

  self->tracker = npu_tracker_new();
  self->elapsed.last = GST_CLOCK_TIME_NONE;
  return TRUE;
}

static gboolean stop(GstBaseTransform *transform) {
  g_clear_pointer(&((GstNpuTrack *)transform)->tracker, npu_tracker_free);
  return TRUE;
}

static gboolean set_caps(GstBaseTransform *transform, GstCaps *in, GstCaps *out) {
  GstNpuTrack *self = (GstNpuTrack *)transform;
  const GstStructure *fields = gst_caps_get_structure(in, 0);

  npu_elapsed_set_caps(&self->elapsed, in);
  NPU_LOG(INFO, self, "takes %" GST_PTR_FORMAT, (gpointer)in);
  return gst_structure_get_int(fields, "width", &self->width) && self->width > 0 &&
         gst_structure_get_int(fields, "height", &self->height) && self->height > 0;
}

static GstFlowReturn track(GstBaseTransform *transform, GstBuffer *buffer) {
  GstNpuTrack *self = (GstNpuTrack *)transform;
  NpuTrackFrame frame = {self->width, self->height,
                         npu_elapsed_take(&self->elapsed, GST_BUFFER_PTS(buffer))};
  NpuResult *ours = npu_result_meta_get(buffer, self->width, self->height);
  g_autoptr(NpuResult) found =
      ours ? npu_result_ref(ours)
           : npu_roi_import(buffer, npu_result_new_detections(),
                            npu_picture_locate(buffer, self->width, self->height));

  GST_OBJECT_LOCK(self);
  NpuTrackSettings settings = self->settings;
  gboolean post_messages = self->post_messages;
  GST_OBJECT_UNLOCK(self);

  g_autoptr(NpuResult) tracked = npu_tracker_step(self->tracker, found, &frame, &settings);
  NPU_LOG(LOG, self, "%u objects after %g s", tracked ? npu_result_get_n_detections(tracked) : 0,
          frame.elapsed);
  if (tracked && (ours || npu_result_get_n_detections(tracked)))
    npu_result_meta_set(buffer, tracked, self->width, self->height);

  if (post_messages)
    npu_result_post(GST_ELEMENT(self), buffer, self->width, self->height);
  return GST_FLOW_OK;
}

static gboolean sink_event(GstBaseTransform *transform, GstEvent *event) {
  GstNpuTrack *self = (GstNpuTrack *)transform;

  if (GST_EVENT_TYPE(event) == GST_EVENT_FLUSH_STOP ||
      npu_event_starts_stream(event, transform->sinkpad)) {
    NPU_LOG(INFO, self, "forgets its tracks at %s", GST_EVENT_TYPE_NAME(event));
    npu_tracker_reset(self->tracker);
    self->elapsed.last = GST_CLOCK_TIME_NONE;
  }
  return GST_BASE_TRANSFORM_CLASS(gst_npu_track_parent_class)->sink_event(transform, event);
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *pspec) {
  GstNpuTrack *self = (GstNpuTrack *)object;

  GST_OBJECT_LOCK(self);
  switch (id) {
  case PROP_THRESHOLD:
    self->settings.threshold = g_value_get_double(value);
    break;
  case PROP_IOU:
    self->settings.iou = g_value_get_double(value);
    break;
  case PROP_MAX_AGE:
    self->settings.max_age = g_value_get_uint(value);
    break;
  case PROP_SIMILARITY:
    self->settings.similarity = g_value_get_double(value);
    break;
  case PROP_MEMORY:
    self->settings.memory = g_value_get_uint(value);
    break;
  case PROP_POST_MESSAGES:
    self->post_messages = g_value_get_boolean(value);
    break;
  default:
    G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, pspec);
  }
  GST_OBJECT_UNLOCK(self);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *pspec) {
  GstNpuTrack *self = (GstNpuTrack *)object;

  GST_OBJECT_LOCK(self);
  switch (id) {
  case PROP_THRESHOLD:
    g_value_set_double(value, self->settings.threshold);
    break;
  case PROP_IOU:
    g_value_set_double(value, self->settings.iou);
    break;
  case PROP_MAX_AGE:
    g_value_set_uint(value, self->settings.max_age);
    break;
  case PROP_SIMILARITY:
    g_value_set_double(value, self->settings.similarity);
    break;
  case PROP_MEMORY:
    g_value_set_uint(value, self->settings.memory);
    break;
  case PROP_POST_MESSAGES:
    g_value_set_boolean(value, self->post_messages);
    break;
  default:
    G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, pspec);
  }
  GST_OBJECT_UNLOCK(self);
}

static void install_properties(GObjectClass *klass) {
  GParamFlags flags = G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_PLAYING;
  NpuTrackSettings defaults = NPU_TRACK_DEFAULTS;
  GParamSpec *pspecs[] = {
      [PROP_THRESHOLD] =
          g_param_spec_double("strong-threshold", "Strong threshold",
                              "The lowest score that is matched first and gets an id at once", 0, 1,
                              defaults.threshold, flags),
      [PROP_IOU] =
          g_param_spec_double("match-iou", "Match IoU",
                              "The least overlap of a detection with its track's predicted box", 0,
                              1, defaults.iou, flags),
      [PROP_MAX_AGE] = g_param_spec_uint(
          "max-age", "Maximum age", "Milliseconds for which a track outlives its last detection", 0,
          G_MAXUINT, defaults.max_age, flags),
      [PROP_SIMILARITY] = g_param_spec_double(
          "similarity", "Similarity",
          "The least cosine similarity of embeddings that gives a lost track its id back", 0, 1,
          defaults.similarity, flags),
      [PROP_MEMORY] = g_param_spec_uint(
          "memory", "Memory", "Milliseconds for which a lost track can be known by its embedding",
          0, G_MAXUINT, defaults.memory, flags),
      [PROP_POST_MESSAGES] = g_param_spec_boolean(
          "post-messages", "Post messages",
          "Whether to post each result on the bus, as \"npu-result\"", FALSE, flags),
  };

  g_object_class_install_properties(klass, G_N_ELEMENTS(pspecs), pspecs);
}

static void gst_npu_track_class_init(GstNpuTrackClass *klass) {
  GstElementClass *element_class = GST_ELEMENT_CLASS(klass);

  G_OBJECT_CLASS(klass)->set_property = set_property;
  G_OBJECT_CLASS(klass)->get_property = get_property;
  klass->start = start;
  klass->stop = stop;
  klass->set_caps = set_caps;
  klass->transform_ip = track;
  klass->sink_event = sink_event;
  gst_element_class_add_static_pad_template(element_class, &sink_template);
  gst_element_class_add_static_pad_template(element_class, &src_template);
  gst_element_class_set_static_metadata(element_class, "NPU tracker", "Filter/Analyzer/Video",
                                        "Follows detections from frame to frame",
                                        NPU_ELEMENT_AUTHOR);
  install_properties(G_OBJECT_CLASS(klass));
}

static void gst_npu_track_init(GstNpuTrack *self) {
  self->settings = NPU_TRACK_DEFAULTS;
  gst_base_transform_set_gap_aware(&self->transform, TRUE);
}
