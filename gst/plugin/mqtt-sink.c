/* npumqttsink: sends events, or each frame's results, to an MQTT broker. It never holds a frame up.
 *
 *   gst-launch-1.0 npusrc uri=... ! npuinfer manifest=yolox.yaml ! nputrack \
 *     ! npuzones config=zones.yaml ! npumqttsink broker=mqtt://localhost source=door
 */
#include <gst/base/gstbasesink.h>

#include "gst/events/broker.h"
#include "gst/events/event.h"
#include "gst/events/stream-info.h"
#include "gst/plugin/elements.h"
#include "gst/result-meta.h"
#include "gst/stage/caps.h"
#include "gst/stage/report.h"
#include "manifest/broker-address.h"
#include "runtime/base/text.h"
#include "runtime/secrets/secrets.h"

#define DEFAULT_BROKER "mqtt://localhost"
#define DEFAULT_TOPIC "gst-npu"
#define DEFAULT_MAX_QUEUED 10000
#define MAX_LEVEL_BYTES 1024

typedef enum {
  SEND_EVENTS,
  SEND_RESULTS,
  SEND_ALL,
} Send;

static const GEnumValue send_values[] = {
    {SEND_EVENTS, "A message for each event", "events"},
    {SEND_RESULTS, "A message for each frame", "results"},
    {SEND_ALL, "Both", "all"},
    {0},
};

/* The properties that are text come first. */
enum {
  PROP_BROKER = 1,
  PROP_TOPIC,
  PROP_SOURCE,
  PROP_STATUS_TOPIC,
  PROP_CLIENT_ID,
  PROP_CREDENTIALS,
  PROP_CA_FILE,
  PROP_CERT_FILE,
  PROP_KEY_FILE,
  N_TEXTS,
  PROP_SEND = N_TEXTS,
  PROP_MAX_QUEUED,
  PROP_STATS,
};

typedef struct {
  GstBaseSink sink;
  NpuStreamInfo stream;
  gchar *topic; /* as it was on the way to READY */

  /* Guarded by the object lock. */
  NpuBroker *broker; /* from READY on */
  gchar *texts[N_TEXTS];
  Send send;
  guint max_queued;
} GstNpuMqttSink;

typedef GstBaseSinkClass GstNpuMqttSinkClass;

G_DEFINE_TYPE(GstNpuMqttSink, gst_npu_mqtt_sink, GST_TYPE_BASE_SINK)

static GstStaticPadTemplate sink_template = GST_STATIC_PAD_TEMPLATE(
    "sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS("video/x-raw; " NPU_BBOX_CAPS));

static gboolean join_broker(GstNpuMqttSink *self, GError **error) {
  g_autoptr(GPtrArray) copies = g_ptr_array_new_with_free_func(g_free);

  GST_OBJECT_LOCK(self);
  for (guint i = 0; i < N_TEXTS; i++)
    g_ptr_array_add(copies, g_strdup(self->texts[i]));
  guint max_queued = self->max_queued;
  GST_OBJECT_UNLOCK(self);

  gchar **texts = (gchar **)copies->pdata;
  if (!npu_topic_check(texts[PROP_TOPIC], error))
    return FALSE;
  if (!texts[PROP_STATUS_TOPIC])
    texts[PROP_STATUS_TOPIC] = g_strconcat(texts[PROP_TOPIC], "/status", NULL);

  const NpuMqttSettings settings = {
      .address = texts[PROP_BROKER] ? texts[PROP_BROKER] : "",
      .client_id = texts[PROP_CLIENT_ID],
      .status_topic = texts[PROP_STATUS_TOPIC],
      .credentials = texts[PROP_CREDENTIALS],
      .ca_file = texts[PROP_CA_FILE],
      .cert_file = texts[PROP_CERT_FILE],
      .key_file = texts[PROP_KEY_FILE],
  };
  NpuBroker *broker = npu_broker_join(GST_ELEMENT(self), &settings, max_queued, error);
  g_free(self->topic);
  self->topic = g_steal_pointer(&texts[PROP_TOPIC]);
  GST_OBJECT_LOCK(self);
  self->broker = broker;
  GST_OBJECT_UNLOCK(self);
  return broker != NULL;
}

static void leave_broker(GstNpuMqttSink *self) {
  GST_OBJECT_LOCK(self);
  NpuBroker *broker = g_steal_pointer(&self->broker);
  GST_OBJECT_UNLOCK(self);

  if (broker)
    npu_broker_leave(broker, GST_ELEMENT(self));
}

static gboolean start(GstBaseSink *sink) {
  g_autoptr(GError) error = NULL;

  if (!join_broker((GstNpuMqttSink *)sink, &error))
    npu_report_error(GST_ELEMENT(sink), error);
  return !error;
}

static gboolean stop(GstBaseSink *sink) {
  leave_broker((GstNpuMqttSink *)sink);
  return TRUE;
}

static gboolean set_caps(GstBaseSink *sink, GstCaps *caps) {
  return npu_stream_info_set_caps(&((GstNpuMqttSink *)sink)->stream, caps);
}

/* No pixel is read, so any layout will do. */
static gboolean propose_allocation(GstBaseSink *sink, GstQuery *query) {
  gst_query_add_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL);
  gst_query_add_allocation_meta(query, GST_VIDEO_CROP_META_API_TYPE, NULL);
  return TRUE;
}

static gchar *describe_event(GVariant *event, const NpuFrameInfo *info) {
  GString *text = g_string_new(NULL);

  npu_json_append_event(text, info, event);
  return g_string_free(text, FALSE);
}

static void send_events(GstNpuMqttSink *self, const gchar *prefix, const NpuResult *result,
                        const NpuFrameInfo *info) {
  for (gsize i = 0; i < npu_events_count(result); i++) {
    g_autoptr(GVariant) event = npu_events_get(result, i);
    g_autofree gchar *name = npu_text_escape(npu_event_get_text(event, "name"), MAX_LEVEL_BYTES);
    g_autofree gchar *label = npu_text_escape(npu_event_get_text(event, "label"), MAX_LEVEL_BYTES);

    npu_broker_send(self->broker, g_strjoin("/", prefix, "events", name, label, NULL),
                    describe_event(event, info), TRUE);
  }
}

static void send_result(GstNpuMqttSink *self, const gchar *prefix, const NpuResult *result,
                        const NpuFrameInfo *info) {
  GString *line = g_string_new(NULL);

  npu_json_append_frame(line, info, result);
  npu_broker_send(self->broker, g_strconcat(prefix, "/results", NULL),
                  g_strchomp(g_string_free(line, FALSE)), FALSE);
}

static GstFlowReturn render(GstBaseSink *sink, GstBuffer *frame) {
  GstNpuMqttSink *self = (GstNpuMqttSink *)sink;
  NpuFrameInfo info = npu_stream_info_next(&self->stream, sink->sinkpad, &sink->segment, frame);
  const NpuResult *result = npu_result_meta_get(frame, info.width, info.height);

  GST_OBJECT_LOCK(self);
  g_autofree gchar *source = g_strdup(self->texts[PROP_SOURCE]);
  Send send = self->send;
  GST_OBJECT_UNLOCK(self);

  if (source)
    info.source = source;

  g_autofree gchar *level = npu_text_escape(info.source ? info.source : "video", MAX_LEVEL_BYTES);
  g_autofree gchar *prefix = g_strjoin("/", self->topic, level, NULL);
  if (send != SEND_RESULTS)
    send_events(self, prefix, result, &info);
  if (send != SEND_EVENTS)
    send_result(self, prefix, result, &info);
  return GST_FLOW_OK;
}

static gboolean on_event(GstBaseSink *sink, GstEvent *event) {
  GstNpuMqttSink *self = (GstNpuMqttSink *)sink;
  guint left = GST_EVENT_TYPE(event) == GST_EVENT_EOS ? npu_broker_drain(self->broker) : 0;

  if (left > 0)
    GST_ELEMENT_WARNING(
        self, RESOURCE, WRITE,
        ("the stream has ended with %u messages that the broker has not taken", left), (NULL));
  npu_stream_info_note_event(&self->stream, sink->sinkpad, event);
  return GST_BASE_SINK_CLASS(gst_npu_mqtt_sink_parent_class)->event(sink, event);
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *pspec) {
  GstNpuMqttSink *self = (GstNpuMqttSink *)object;

  GST_OBJECT_LOCK(self);
  if (id == PROP_SEND) {
    self->send = g_value_get_enum(value);
  } else if (id == PROP_MAX_QUEUED) {
    self->max_queued = g_value_get_uint(value);
  } else if (id < N_TEXTS) {
    const gchar *text = g_value_get_string(value);

    g_free(self->texts[id]);
    self->texts[id] = text && id == PROP_SOURCE ? npu_text_hide_secrets(text) : g_strdup(text);
  } else {
    G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, pspec);
  }
  GST_OBJECT_UNLOCK(self);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *pspec) {
  GstNpuMqttSink *self = (GstNpuMqttSink *)object;

  GST_OBJECT_LOCK(self);
  if (id == PROP_SEND)
    g_value_set_enum(value, (gint)self->send);
  else if (id == PROP_MAX_QUEUED)
    g_value_set_uint(value, self->max_queued);
  else if (id == PROP_STATS)
    g_value_take_boxed(value, npu_broker_get_stats(self->broker));
  else if (id < N_TEXTS)
    g_value_set_string(value, self->texts[id]);
  else
    G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, pspec);
  GST_OBJECT_UNLOCK(self);
}

static void finalize(GObject *object) {
  GstNpuMqttSink *self = (GstNpuMqttSink *)object;

  for (guint i = 0; i < N_TEXTS; i++)
    g_free(self->texts[i]);
  g_free(self->topic);
  npu_stream_info_clear(&self->stream);
  G_OBJECT_CLASS(gst_npu_mqtt_sink_parent_class)->finalize(object);
}

static void install_properties(GObjectClass *klass) {
  GParamFlags flags = G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS;
  GParamSpec *pspecs[] = {
      [PROP_BROKER] = g_param_spec_string(
          "broker", "Broker", "mqtt://HOST:PORT, or mqtts:// for TLS", DEFAULT_BROKER, flags),
      [PROP_TOPIC] = g_param_spec_string("topic", "Topic", "What every topic starts with",
                                         DEFAULT_TOPIC, flags),
      [PROP_SOURCE] = g_param_spec_string(
          "source", "Source",
          "The stream's name in topics and messages; by default, upstream's URI", NULL,
          flags | GST_PARAM_MUTABLE_PLAYING),
      [PROP_STATUS_TOPIC] = g_param_spec_string(
          "status-topic", "Status topic",
          "Keeps \"online\", or \"offline\" as the last will; by default, TOPIC/status", NULL,
          flags),
      [PROP_CLIENT_ID] =
          g_param_spec_string("client-id", "Client id",
                              "Our name at the broker; by default, a random one", NULL, flags),
      [PROP_CREDENTIALS] = g_param_spec_string("credentials", "Credentials",
                                               "A file that holds USER:PASSWORD", NULL, flags),
      [PROP_CA_FILE] =
          g_param_spec_string("ca-file", "Authorities",
                              "The certificates to trust, in place of the system's", NULL, flags),
      [PROP_CERT_FILE] =
          g_param_spec_string("cert-file", "Certificate",
                              "Our certificate, for a broker that asks for one", NULL, flags),
      [PROP_KEY_FILE] =
          g_param_spec_string("key-file", "Key", "That certificate's private key", NULL, flags),
      [PROP_SEND] = g_param_spec_enum("send", "Send", "What to send",
                                      g_enum_register_static("GstNpuSend", send_values),
                                      SEND_EVENTS, flags | GST_PARAM_MUTABLE_PLAYING),
      [PROP_MAX_QUEUED] = g_param_spec_uint("max-queued", "Maximum queued",
                                            "Messages that are kept until the broker has them", 1,
                                            G_MAXINT, DEFAULT_MAX_QUEUED, flags),
      [PROP_STATS] =
          g_param_spec_boxed("stats", "Statistics",
                             "Whether it is connected, and the messages sent, queued and dropped",
                             GST_TYPE_STRUCTURE, G_PARAM_READABLE | G_PARAM_STATIC_STRINGS),
  };

  g_object_class_install_properties(klass, G_N_ELEMENTS(pspecs), pspecs);
}

static void gst_npu_mqtt_sink_class_init(GstNpuMqttSinkClass *klass) {
  GObjectClass *object_class = G_OBJECT_CLASS(klass);
  GstElementClass *element_class = GST_ELEMENT_CLASS(klass);

  object_class->set_property = set_property;
  object_class->get_property = get_property;
  object_class->finalize = finalize;
  klass->start = start;
  klass->stop = stop;
  klass->set_caps = set_caps;
  klass->propose_allocation = propose_allocation;
  klass->render = render;
  klass->event = on_event;
  gst_element_class_add_static_pad_template(element_class, &sink_template);
  gst_element_class_set_static_metadata(element_class, "NPU MQTT sink", "Sink/Network",
                                        "Sends events or results to an MQTT broker",
                                        NPU_ELEMENT_AUTHOR);
  install_properties(object_class);
}

static void gst_npu_mqtt_sink_init(GstNpuMqttSink *self) {
  self->texts[PROP_BROKER] = g_strdup(DEFAULT_BROKER);
  self->texts[PROP_TOPIC] = g_strdup(DEFAULT_TOPIC);
  self->max_queued = DEFAULT_MAX_QUEUED;
  gst_base_sink_set_sync(&self->sink, FALSE);
  gst_base_sink_set_last_sample_enabled(&self->sink, FALSE);
}
