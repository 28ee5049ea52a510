/* npuzones: counts tracked objects at lines and in zones, and adds events to each frame's result.
 *
 *   gst-launch-1.0 npusrc uri=street.mp4 ! npuinfer manifest=yolox.yaml ! nputrack \
 *     ! npuzones config=zones.yaml ! npujson ! fdsink
 */
#include <gst/base/gstbasetransform.h>

#include "gst/plugin/elapsed.h"
#include "gst/plugin/elements.h"
#include "gst/plugin/events.h"
#include "gst/result-message.h"
#include "gst/result-meta.h"
#include "gst/stage/caps.h"
#include "gst/stage/report.h"
#include "manifest/yaml/text.h"
#include "manifest/zones.h"
#include "runtime/track/tracker.h"
#include "runtime/zones/counter.h"

#define ZONES_CAPS "video/x-raw; " NPU_BBOX_CAPS

/* So many results in a row with detections, and never an id, show that no tracker is upstream. */
#define UNTRACKED_RESULTS 10

enum {
  PROP_CONFIG = 1,
  PROP_CONFIG_TEXT,
  PROP_MAX_AGE,
  PROP_POST_MESSAGES,
};

typedef struct {
  GstBaseTransform transform;
  NpuCounter *counter; /* it outlasts READY, so that a restart loses no count */
  gchar *counted_text; /* what it was made from */
  gint width, height;
  NpuElapsed elapsed;
  guint n_untracked;
  gboolean tracker_known;

  /* Guarded by the object lock. */
  gchar *config, *config_text;
  guint max_age;
  gboolean post_messages;
} GstNpuZones;

typedef GstBaseTransformClass GstNpuZonesClass;

G_DEFINE_TYPE(GstNpuZones, gst_npu_zones, GST_TYPE_BASE_TRANSFORM)

static GstStaticPadTemplate sink_template =
    GST_STATIC_PAD_TEMPLATE("sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS(ZONES_CAPS));
static GstStaticPadTemplate src_template =
    GST_STATIC_PAD_TEMPLATE("src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_STATIC_CAPS(ZONES_CAPS));

static void forget_counts(GstNpuZones *self) {
  g_clear_pointer(&self->counter, npu_counter_free);
  g_clear_pointer(&self->counted_text, g_free);
}

static gboolean load(GstNpuZones *self, GError **error) {
  GST_OBJECT_LOCK(self);
  g_autofree gchar *path = g_strdup(self->config);
  g_autofree gchar *given = g_strdup(self->config_text);
  GST_OBJECT_UNLOCK(self);

  if (!path == !given)
    return npu_fail(error, NPU_ERROR_INVALID,
                    "npuzones needs one of \"config\" and \"config-text\"\n"
                    "hint: set config to a YAML file of lines and zones");

  g_autofree gchar *name = g_utf8_make_valid(path ? path : "config-text", -1);
  g_autofree gchar *text =
      path ? npu_text_read(path, error) : npu_text_decode(name, given, strlen(given), error);
  g_autoptr(GPtrArray) shapes = text ? npu_zones_parse(name, text, error) : NULL;
  if (shapes && g_strcmp0(text, self->counted_text) != 0) {
    NPU_LOG(INFO, self, "counts from 0 at the %u lines and zones of %s", shapes->len, name);
    forget_counts(self);
    self->counter = npu_counter_new(shapes);
    self->counted_text = g_steal_pointer(&text);
  }
  return shapes != NULL;
}

static gboolean start(GstBaseTransform *transform) {
  GstNpuZones *self = (GstNpuZones *)transform;
  g_autoptr(GError) error = NULL;

  self->n_untracked = 0;
  self->tracker_known = FALSE;
  if (!load(self, &error))
    npu_report_error(GST_ELEMENT(self), error);
  return !error;
}

static GstStateChangeReturn change_state(GstElement *element, GstStateChange transition) {
  GstStateChangeReturn result =
      GST_ELEMENT_CLASS(gst_npu_zones_parent_class)->change_state(element, transition);

  if (transition == GST_STATE_CHANGE_READY_TO_NULL)
    forget_counts((GstNpuZones *)element);
  return result;
}

static gboolean set_caps(GstBaseTransform *transform, GstCaps *in, GstCaps *out) {
  GstNpuZones *self = (GstNpuZones *)transform;
  const GstStructure *fields = gst_caps_get_structure(in, 0);

  npu_elapsed_set_caps(&self->elapsed, in);
  return gst_structure_get_int(fields, "width", &self->width) && self->width > 0 &&
         gst_structure_get_int(fields, "height", &self->height) && self->height > 0;
}

static void look_for_tracker(GstNpuZones *self, const NpuResult *result) {
  guint count = npu_result_get_n_detections(result);

  for (guint i = 0; i < count; i++)
    self->tracker_known |= npu_detection_get_track(npu_result_get_detection(result, i), NULL);
  if (self->tracker_known || !npu_result_has_detections(result))
    return;
  self->n_untracked = count > 0 ? self->n_untracked + 1 : 0;
  if (self->n_untracked == UNTRACKED_RESULTS) {
    GST_ELEMENT_WARNING(self, STREAM, FORMAT,
                        ("npuzones counts nothing, since the detections have no track ids\n"
                         "hint: put nputrack before it"),
                        (NULL));
    self->tracker_known = TRUE;
  }
}

static GstFlowReturn count(GstBaseTransform *transform, GstBuffer *buffer) {
  GstNpuZones *self = (GstNpuZones *)transform;
  const NpuResult *found = npu_result_meta_get(buffer, self->width, self->height);
  g_autoptr(NpuResult) result = found ? npu_result_copy(found) : npu_result_new();

  GST_OBJECT_LOCK(self);
  NpuCounterFrame frame = {self->width, self->height,
                           npu_elapsed_take(&self->elapsed, GST_BUFFER_PTS(buffer)),
                           self->max_age / 1e3};
  gboolean post_messages = self->post_messages;
  GST_OBJECT_UNLOCK(self);

  if (!self->tracker_known)
    look_for_tracker(self, result);
  npu_counter_step(self->counter, result, &frame);
  npu_result_meta_set(buffer, result, self->width, self->height);
  if (post_messages)
    npu_result_post(GST_ELEMENT(self), buffer, self->width, self->height);
  return GST_FLOW_OK;
}

static void end_tracks(GstNpuZones *self) {
  NPU_LOG(INFO, self, "ends its tracks");
  npu_counter_end_tracks(self->counter);
  self->elapsed.last = GST_CLOCK_TIME_NONE;
}

static gboolean stop(GstBaseTransform *transform) {
  if (((GstNpuZones *)transform)->counter)
    end_tracks((GstNpuZones *)transform);
  return TRUE;
}

static gboolean sink_event(GstBaseTransform *transform, GstEvent *event) {
  if (GST_EVENT_TYPE(event) == GST_EVENT_FLUSH_STOP ||
      npu_event_starts_stream(event, transform->sinkpad))
    stop(transform);
  return GST_BASE_TRANSFORM_CLASS(gst_npu_zones_parent_class)->sink_event(transform, event);
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *pspec) {
  GstNpuZones *self = (GstNpuZones *)object;

  GST_OBJECT_LOCK(self);
  switch (id) {
  case PROP_CONFIG:
    g_free(self->config);
    self->config = g_value_dup_string(value);
    break;
  case PROP_CONFIG_TEXT:
    g_free(self->config_text);
    self->config_text = g_value_dup_string(value);
    break;
  case PROP_MAX_AGE:
    self->max_age = g_value_get_uint(value);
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
  GstNpuZones *self = (GstNpuZones *)object;

  GST_OBJECT_LOCK(self);
  switch (id) {
  case PROP_CONFIG:
    g_value_set_string(value, self->config);
    break;
  case PROP_CONFIG_TEXT:
    g_value_set_string(value, self->config_text);
    break;
  case PROP_MAX_AGE:
    g_value_set_uint(value, self->max_age);
    break;
  case PROP_POST_MESSAGES:
    g_value_set_boolean(value, self->post_messages);
    break;
  default:
    G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, pspec);
  }
  GST_OBJECT_UNLOCK(self);
}

static void finalize(GObject *object) {
  GstNpuZones *self = (GstNpuZones *)object;

  forget_counts(self);
  g_free(self->config);
  g_free(self->config_text);
  G_OBJECT_CLASS(gst_npu_zones_parent_class)->finalize(object);
}

static void install_properties(GObjectClass *klass) {
  GParamFlags flags = G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS;
  GParamSpec *pspecs[] = {
      [PROP_CONFIG] = g_param_spec_string("config", "Configuration",
                                          "The path of a YAML file of lines and zones", NULL,
                                          flags | GST_PARAM_MUTABLE_READY),
      [PROP_CONFIG_TEXT] = g_param_spec_string("config-text", "Configuration text",
                                               "The same YAML, in place of a file", NULL,
                                               flags | GST_PARAM_MUTABLE_READY),
      [PROP_MAX_AGE] = g_param_spec_uint(
          "max-age", "Maximum age", "Milliseconds after which a missing object has left its zones",
          0, G_MAXUINT, NPU_TRACK_DEFAULTS.max_age, flags | GST_PARAM_MUTABLE_PLAYING),
      [PROP_POST_MESSAGES] =
          g_param_spec_boolean("post-messages", "Post messages",
                               "Whether to post each result on the bus, as \"npu-result\"", FALSE,
                               flags | GST_PARAM_MUTABLE_PLAYING),
  };

  g_object_class_install_properties(klass, G_N_ELEMENTS(pspecs), pspecs);
}

static void gst_npu_zones_class_init(GstNpuZonesClass *klass) {
  GObjectClass *object_class = G_OBJECT_CLASS(klass);
  GstElementClass *element_class = GST_ELEMENT_CLASS(klass);

  object_class->set_property = set_property;
  object_class->get_property = get_property;
  object_class->finalize = finalize;
  element_class->change_state = change_state;
  klass->start = start;
  klass->stop = stop;
  klass->set_caps = set_caps;
  klass->transform_ip = count;
  klass->sink_event = sink_event;
  gst_element_class_add_static_pad_template(element_class, &sink_template);
  gst_element_class_add_static_pad_template(element_class, &src_template);
  gst_element_class_set_static_metadata(
      element_class, "NPU lines and zones", "Filter/Analyzer/Video",
      "Counts tracked objects at lines and in zones", NPU_ELEMENT_AUTHOR);
  install_properties(object_class);
}

static void gst_npu_zones_init(GstNpuZones *self) {
  self->max_age = NPU_TRACK_DEFAULTS.max_age;
  self->elapsed.last = GST_CLOCK_TIME_NONE;
  gst_base_transform_set_gap_aware(&self->transform, TRUE);
}
