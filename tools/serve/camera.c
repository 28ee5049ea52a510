#include "tools/serve/camera.h"

#include <npu/gst.h>

#include "gst/events/event.h"
#include "gst/events/jpeg.h"
#include "gst/events/utc.h"
#include "manifest/yaml/text.h"
#include "tools/serve/elements.h"
#include "tools/serve/log.h"

#define FIRST_PAUSE G_TIME_SPAN_SECOND
#define LONGEST_PAUSE (30 * G_TIME_SPAN_SECOND)
/* A source that reconnects by itself fails only for a cause such as a wrong password, and trying
 * that often may lock the account. */
#define REFUSED_PAUSE (10 * G_TIME_SPAN_MINUTE)

#define STALL (5 * G_TIME_SPAN_SECOND)
#define KEY_FRAME_STALL (30 * G_TIME_SPAN_SECOND)
#define RATE_WINDOW (2 * G_TIME_SPAN_SECOND)
#define EVENT_PATIENCE G_TIME_SPAN_SECOND

#define PICTURE_WIDTH 960
#define PICTURE_INTERVAL (80 * G_TIME_SPAN_MILLISECOND)

typedef enum {
  STARTING,
  RUNNING,
  OFFLINE, /* the source is reconnecting */
  FAILED,
  ENDED,
} State;

struct Camera {
  SiteCamera *config;
  GstElement *pipeline;
  GPtrArray *elements; /* the pipeline's, in the order of @config */
  GThread *thread;

  GMutex lock;
  GCond changed;
  gboolean stopping, retrying;
  State state;
  gboolean ran, refused; /* of the present try */
  gchar *told_failure;
  CameraStatus status;    /* its counters, cause, zones and events */
  guint64 dropped_before; /* in earlier tries */
  gint64 last_frame, window_start;
  guint64 window_frames, window_inferred;
  guint events_underway; /* frames with events, between the queue and the sink */

  gboolean picture_wanted;
  GBytes *picture;
  gint64 picture_time;
};

/* Takes @cause. */
static void set_state(Camera *self, State state, gchar *cause) {
  self->state = state;
  g_free(self->status.cause);
  self->status.cause = cause;
  g_cond_broadcast(&self->changed);
}

static gboolean is_recording(const Camera *self) {
  gint64 duration = -1;

  gst_element_query_duration(self->elements->pdata[0], GST_FORMAT_TIME, &duration);
  return self->config->is_file || duration > 0;
}

static GstBusSyncReply on_message(GstBus *bus, GstMessage *message, gpointer data) {
  Camera *self = data;
  GstMessageType type = GST_MESSAGE_TYPE(message);
  g_autofree gchar *text = serve_message_get_text(message);
  gboolean from_source = GST_MESSAGE_SRC(message) == self->elements->pdata[0];
  /* A recording must not be played, and counted, again. */
  gboolean has_end = type == GST_MESSAGE_EOS && is_recording(self);

  if (text && type != GST_MESSAGE_ERROR)
    serve_log(self->config->name, "%s%s", type == GST_MESSAGE_WARNING ? "warning: " : "", text);
  g_mutex_lock(&self->lock);
  /* The first error is the cause, and what follows is its echo. */
  if (self->state != FAILED && type == GST_MESSAGE_ERROR) {
    self->refused = from_source && !self->ran &&
                    site_element_get(self->config->elements->pdata[0], "connect-timeout");
    set_state(self, FAILED, g_steal_pointer(&text));
  } else if (self->state != FAILED && type == GST_MESSAGE_EOS) {
    set_state(self, has_end ? ENDED : FAILED, g_strdup("the video has ended"));
  } else if (self->state < FAILED && type == GST_MESSAGE_WARNING && from_source) {
    set_state(self, OFFLINE, g_steal_pointer(&text));
  } else if (self->state == OFFLINE && type == GST_MESSAGE_INFO && from_source) {
    set_state(self, STARTING, NULL);
  }
  g_mutex_unlock(&self->lock);
  gst_message_unref(message);
  return GST_BUS_DROP;
}

/* Frames. */

static void count_frame(Camera *self, const NpuResult *result, gint64 now) {
  CameraStatus *status = &self->status;
  GVariant *zones = result ? npu_result_get_value(result, "zones") : NULL;

  if (self->state == STARTING) {
    self->window_start = now;
    self->window_frames = status->frames + 1;
    self->window_inferred = status->inferred;
    status->frame_rate = status->inference_rate = 0;
  }
  self->last_frame = now;
  status->frames++;
  status->inferred +=
      result && !npu_result_is_predicted(result) && (!zones || npu_result_has_detections(result));
  if (now - self->window_start >= RATE_WINDOW) {
    gdouble seconds = (gdouble)(now - self->window_start) / G_USEC_PER_SEC;

    status->frame_rate = (gdouble)(status->frames - self->window_frames) / seconds;
    status->inference_rate = (gdouble)(status->inferred - self->window_inferred) / seconds;
    self->window_start = now;
    self->window_frames = status->frames;
    self->window_inferred = status->inferred;
  }
  if (zones && zones != status->zones) {
    g_clear_pointer(&status->zones, g_variant_unref);
    status->zones = g_variant_ref(zones);
  }
}

static gboolean wants_picture(const Camera *self, gint64 now) {
  return self->picture_wanted && now - self->picture_time >= PICTURE_INTERVAL;
}

/* Drawing copies the frame, so one that nobody will see goes no further. */
static GstPadProbeReturn on_analysed(GstPad *pad, GstPadProbeInfo *info, gpointer data) {
  Camera *self = data;
  const NpuResult *result = npu_gst_buffer_get_result(info->data);
  gboolean has_events = npu_events_count(result) > 0;
  gint64 now = g_get_monotonic_time();

  g_mutex_lock(&self->lock);
  gboolean starts = self->state == STARTING;
  count_frame(self, result, now);
  if (starts) {
    set_state(self, RUNNING, NULL);
    self->ran = TRUE;
    g_clear_pointer(&self->told_failure, g_free);
  }
  self->events_underway += has_events;

  gboolean needed = has_events || self->config->needs_all_frames || wants_picture(self, now);
  g_mutex_unlock(&self->lock);
  if (starts)
    serve_log(self->config->name, "running");
  return needed ? GST_PAD_PROBE_OK : GST_PAD_PROBE_DROP;
}

static void record_event(Camera *self, GVariant *event, gint64 utc) {
  g_auto(GVariantDict) fields = G_VARIANT_DICT_INIT(event);
  g_autofree gchar *label = npu_text_printable(npu_event_get_text(event, "label"));
  g_autofree gchar *name = npu_text_printable(npu_event_get_text(event, "name"));
  const gchar *to = npu_event_get_text(event, "to");
  guint64 track = 0;

  g_variant_lookup(event, "track", "t", &track);
  serve_log(self->config->name, "%s %s%s%s: %s #%" G_GUINT64_FORMAT,
            npu_event_get_text(event, "type"), name, *to ? " to the " : "", to, label, track);
  g_variant_dict_insert(&fields, "camera", "s", self->config->name);
  g_variant_dict_insert_value(&fields, "utc", g_variant_new_take_string(npu_text_from_utc(utc)));
  g_mutex_lock(&self->lock);
  if (self->status.recent->len == CAMERA_RECENT_EVENTS)
    g_ptr_array_remove_index(self->status.recent, 0);
  g_ptr_array_add(self->status.recent, g_variant_ref_sink(g_variant_dict_end(&fields)));
  self->status.events++;
  g_mutex_unlock(&self->lock);
}

static void record_events(Camera *self, GstPad *pad, GstBuffer *frame, const NpuResult *result) {
  g_autoptr(GstEvent) segment_event = gst_pad_get_sticky_event(pad, GST_EVENT_SEGMENT, 0);
  const GstSegment *segment;

  gst_event_parse_segment(segment_event, &segment);

  gint64 utc = npu_frame_get_utc(self->pipeline, segment, frame);
  for (gsize i = 0; i < npu_events_count(result); i++) {
    g_autoptr(GVariant) event = npu_events_get(result, i);

    record_event(self, event, utc);
  }
}

static GBytes *encode(GstPad *pad, GstBuffer *buffer) {
  g_autoptr(GstCaps) caps = gst_pad_get_current_caps(pad);
  GstVideoInfo info;
  GstVideoFrame frame;

  if (!gst_video_info_from_caps(&info, caps) ||
      !gst_video_frame_map(&frame, &info, buffer, GST_MAP_READ))
    return NULL;

  GBytes *jpeg = npu_jpeg_encode(&frame, &info, PICTURE_WIDTH, NULL);
  gst_video_frame_unmap(&frame);
  return jpeg;
}

/* At the sink, so the picture is drawn on and redacted, and events have their snapshots. */
static GstPadProbeReturn on_finished(GstPad *pad, GstPadProbeInfo *info, gpointer data) {
  Camera *self = data;
  const NpuResult *result = npu_gst_buffer_get_result(info->data);
  gint64 now = g_get_monotonic_time();

  if (npu_events_count(result) > 0)
    record_events(self, pad, info->data, result);
  g_mutex_lock(&self->lock);
  if (wants_picture(self, now)) {
    g_mutex_unlock(&self->lock);
    GBytes *jpeg = encode(pad, info->data);
    g_mutex_lock(&self->lock);
    g_clear_pointer(&self->picture, g_bytes_unref);
    self->picture = jpeg;
    self->picture_time = now;
    self->picture_wanted = FALSE;
  }
  if (npu_events_count(result) > 0 && self->events_underway > 0 && --self->events_underway == 0)
    g_cond_broadcast(&self->changed);
  g_mutex_unlock(&self->lock);
  return GST_PAD_PROBE_OK;
}

GBytes *camera_get_picture(Camera *self, gint64 since) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);

  if (self->picture && self->picture_time > since)
    return g_bytes_ref(self->picture);
  self->picture_wanted = TRUE;
  return NULL;
}

/* Statistics. */

static guint64 get_count(const GstStructure *stats, const gchar *name) {
  guint64 count = 0;

  gst_structure_get_uint64(stats, name, &count);
  return count;
}

static GstStructure *get_stats(const Camera *self, guint index, const gchar *factory) {
  GstStructure *stats = NULL;

  if (g_str_equal(((SiteElement *)self->config->elements->pdata[index])->factory, factory))
    g_object_get(self->elements->pdata[index], "stats", &stats, NULL);
  return stats;
}

static guint64 count_dropped(const Camera *self) {
  guint64 dropped = 0;

  for (guint i = 0; i < self->elements->len; i++) {
    g_autoptr(GstStructure) stages = get_stats(self, i, "npuinfer");

    for (gint k = 0; stages && k < gst_structure_n_fields(stages); k++) {
      const GValue *stage =
          gst_structure_get_value(stages, gst_structure_nth_field_name(stages, k));

      dropped += get_count(gst_value_get_structure(stage), "dropped");
    }
  }
  return dropped;
}

CameraStatus camera_get_status(Camera *self) {
  static const gchar *const states[] = {"starting", "running", "offline", "failed", "ended"};
  guint64 dropped = count_dropped(self);

  g_mutex_lock(&self->lock);
  if (self->state == RUNNING)
    self->status.dropped = MAX(self->status.dropped, self->dropped_before + dropped);

  CameraStatus status = self->status;
  gint64 silence = g_get_monotonic_time() - self->last_frame;
  gboolean stalled =
      self->state == RUNNING && silence > (self->config->key_frames ? KEY_FRAME_STALL : STALL);
  status.state = stalled ? "stalled" : states[self->state];
  status.cause = stalled ? g_strdup_printf("no frame for %d s", (gint)(silence / G_USEC_PER_SEC))
                         : g_strdup(status.cause);
  if (stalled || self->state != RUNNING)
    status.frame_rate = status.inference_rate = 0;
  status.zones = status.zones ? g_variant_ref(status.zones) : NULL;
  status.recent = g_ptr_array_new_with_free_func((GDestroyNotify)g_variant_unref);
  for (guint i = 0; i < self->status.recent->len; i++)
    g_ptr_array_add(status.recent, g_variant_ref(self->status.recent->pdata[i]));
  g_mutex_unlock(&self->lock);

  for (guint i = 0; i < self->elements->len; i++) {
    g_autoptr(GstStructure) stats = get_stats(self, i, "npusnapshot");

    if (stats) {
      status.snapshots = get_count(stats, "saved");
      status.lost_snapshots = get_count(stats, "dropped");
    }
  }
  return status;
}

void camera_status_clear(CameraStatus *status) {
  g_free(status->cause);
  g_clear_pointer(&status->zones, g_variant_unref);
  g_clear_pointer(&status->recent, g_ptr_array_unref);
}

/* The thread. These three are called with the lock held. */

/* READY keeps the counts, and the place in the broker's queue. */
static void play_until_it_ends(Camera *self) {
  self->ran = self->refused = self->retrying = FALSE;
  self->events_underway = 0;
  self->dropped_before = self->status.dropped;
  set_state(self, STARTING, g_steal_pointer(&self->status.cause));
  g_mutex_unlock(&self->lock);
  GstStateChangeReturn started = gst_element_set_state(self->pipeline, GST_STATE_PLAYING);
  g_mutex_lock(&self->lock);

  if (started == GST_STATE_CHANGE_FAILURE && self->state != FAILED)
    set_state(self, FAILED, g_strdup("the pipeline cannot start"));
  while (self->state < FAILED && !self->stopping)
    g_cond_wait(&self->changed, &self->lock);

  gint64 end = g_get_monotonic_time() + EVENT_PATIENCE;
  while (self->events_underway > 0 && g_cond_wait_until(&self->changed, &self->lock, end))
    continue;
  g_mutex_unlock(&self->lock);
  gst_element_set_state(self->pipeline, GST_STATE_READY);
  g_mutex_lock(&self->lock);
}

static void tell_ending(Camera *self, gint64 pause) {
  if (self->state == ENDED) {
    serve_log(self->config->name, "%s", self->status.cause);
  } else if (g_strcmp0(self->told_failure, self->status.cause) != 0) {
    serve_log(self->config->name, "failed, and tries again in %d s: %s",
              (gint)(pause / G_USEC_PER_SEC), self->status.cause);
    g_free(self->told_failure);
    self->told_failure = g_strdup(self->status.cause);
  }
}

static void rest(Camera *self, gint64 pause) {
  gint64 end = g_get_monotonic_time() + pause;

  while (!self->stopping && self->state == ENDED)
    g_cond_wait(&self->changed, &self->lock);
  while (!self->stopping && !self->retrying && g_cond_wait_until(&self->changed, &self->lock, end))
    continue;
}

static gpointer run(gpointer data) {
  Camera *self = data;
  gint64 pause = 0;

  g_mutex_lock(&self->lock);
  while (!self->stopping) {
    gint64 started = g_get_monotonic_time();

    play_until_it_ends(self);
    if (self->stopping)
      break;
    if (self->ran && g_get_monotonic_time() - started > LONGEST_PAUSE)
      pause = 0;
    pause = self->refused ? REFUSED_PAUSE : CLAMP(2 * pause, FIRST_PAUSE, LONGEST_PAUSE);
    tell_ending(self, pause);
    rest(self, pause);
    self->status.restarts++;
  }
  g_mutex_unlock(&self->lock);
  gst_element_set_state(self->pipeline, GST_STATE_NULL);
  return NULL;
}

void camera_start(Camera *self) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);

  self->retrying = self->state == FAILED;
  g_cond_broadcast(&self->changed);
  if (!self->thread)
    self->thread = g_thread_new("npu-camera", run, self);
}

void camera_stop(Camera *self) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);

  self->stopping = TRUE;
  g_cond_broadcast(&self->changed);
}

static void watch_frames(Camera *self, GstElement *element, GstPadProbeCallback callback) {
  g_autoptr(GstPad) pad = gst_element_get_static_pad(element, "sink");

  gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_BUFFER, callback, self, NULL);
}

static gboolean build(Camera *self, GError **error) {
  GstElement *last = NULL;

  for (guint i = 0; i < self->config->elements->len; i++) {
    const SiteElement *spec = self->config->elements->pdata[i];
    GstElement *element = serve_element_new(spec, error);

    if (!element)
      return FALSE;
    g_ptr_array_add(self->elements, element);
    gst_bin_add(GST_BIN(self->pipeline), element);
    if (last &&
        !gst_element_link_pads_full(last, "src", element, "sink", GST_PAD_LINK_CHECK_NOTHING))
      return npu_fail(error, NPU_ERROR_FAILED, "cannot link %s", spec->factory);
    if (g_str_equal(spec->factory, "queue"))
      watch_frames(self, element, on_analysed);
    last = element;
  }
  watch_frames(self, last, on_finished);
  return TRUE;
}

Camera *camera_new(SiteCamera *config, GError **error) {
  Camera *self = g_new0(Camera, 1);

  self->config = g_atomic_rc_box_acquire(config);
  self->pipeline = gst_object_ref_sink(gst_pipeline_new(NULL));
  self->elements = g_ptr_array_new_with_free_func(gst_object_unref);
  self->status.recent = g_ptr_array_new_with_free_func((GDestroyNotify)g_variant_unref);
  g_mutex_init(&self->lock);
  g_cond_init(&self->changed);
  if (!build(self, error)) {
    camera_free(self);
    return NULL;
  }
  serve_element_watch(self->pipeline, on_message, self);
  return self;
}

const SiteCamera *camera_get_config(const Camera *self) {
  return self->config;
}

void camera_free(Camera *self) {
  camera_stop(self);
  if (self->thread)
    g_thread_join(self->thread);
  gst_element_set_bus(self->pipeline, NULL);
  gst_object_unref(self->pipeline);
  g_ptr_array_unref(self->elements);
  site_camera_unref(self->config);
  camera_status_clear(&self->status);
  g_clear_pointer(&self->picture, g_bytes_unref);
  g_free(self->told_failure);
  g_mutex_clear(&self->lock);
  g_cond_clear(&self->changed);
  g_free(self);
}
