#include "tools/media/pipe.h"

#include <errno.h>
#include <gst/app/gstappsink.h>
#include <gst/video/video.h>

#include "runtime/base/private.h"
#include "tools/cli.h"
#include "tools/media/interrupt.h"

#define POLL_INTERVAL (50 * GST_MSECOND)

struct Pipe {
  GstElement *pipeline;
  GstPad *pad;   /* linked to "in" */
  GstCaps *caps; /* the last pushed */
  GstAppSink *sink;
  gboolean live;

  GMutex lock;
  GCond changed;
  GError *error; /* the first: later ones are its echoes */
  gboolean ended;
};

static gboolean is_from_our_plugin(GstMessage *message) {
  GstObject *source = GST_MESSAGE_SRC(message);
  GstElementFactory *factory =
      GST_IS_ELEMENT(source) ? gst_element_get_factory(GST_ELEMENT(source)) : NULL;

  return factory && g_str_has_prefix(GST_OBJECT_NAME(factory), "npu");
}

/* Many elements keep the cause for the debug text, after a first line that names their source. */
static GError *explain(GstMessage *message) {
  g_autoptr(GError) error = NULL;
  g_autofree gchar *debug = NULL;

  gst_message_parse_error(message, &error, &debug);
  if (is_from_our_plugin(message))
    return g_steal_pointer(&error);
  if (g_error_matches(error, GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_NO_SPACE_LEFT))
    return g_error_new_literal(error->domain, error->code, g_strerror(ENOSPC));

  const gchar *cause = debug ? strrchr(g_strchomp(debug), '\n') : NULL;
  if (cause && (error->domain == GST_RESOURCE_ERROR ||
                g_error_matches(error, GST_STREAM_ERROR, GST_STREAM_ERROR_FAILED)))
    return g_error_new(error->domain, error->code, "%s (%s)", error->message, cause + 1);
  return g_steal_pointer(&error);
}

/* Every stream that shares a model has the same to say about it. */
static void warn(GstMessage *message) {
  static GMutex lock;
  static gchar *last;
  g_autoptr(GError) warning = NULL;

  gst_message_parse_warning(message, &warning, NULL);
  g_mutex_lock(&lock);
  if (g_strcmp0(last, warning->message) != 0)
    cli_message("warning: %s", warning->message);
  g_free(last);
  last = g_strdup(warning->message);
  g_mutex_unlock(&lock);
}

static GstBusSyncReply on_message(GstBus *bus, GstMessage *message, gpointer data) {
  Pipe *self = data;

  g_mutex_lock(&self->lock);
  if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR && !self->error) {
    self->error = explain(message);
  } else if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_EOS) {
    self->ended = TRUE;
  } else if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_WARNING && is_from_our_plugin(message)) {
    warn(message);
  }
  g_cond_broadcast(&self->changed);
  g_mutex_unlock(&self->lock);
  gst_message_unref(message);
  return GST_BUS_DROP;
}

static gboolean check(Pipe *self, GError **error) {
  g_mutex_lock(&self->lock);
  gboolean ok = !self->error;
  if (!ok)
    g_propagate_error(error, g_error_copy(self->error));
  g_mutex_unlock(&self->lock);
  return ok;
}

/* Whatever we hand a frame to reads its strides, so nothing has to repack it. */
static GstPadProbeReturn accept_strides(GstPad *pad, GstPadProbeInfo *info, gpointer data) {
  GstQuery *query = GST_PAD_PROBE_INFO_QUERY(info);

  if (GST_QUERY_TYPE(query) != GST_QUERY_ALLOCATION)
    return GST_PAD_PROBE_OK;
  gst_query_add_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL);
  return GST_PAD_PROBE_HANDLED;
}

GstElement *pipe_get(Pipe *self, const gchar *name) {
  GstElement *element = gst_bin_get_by_name(GST_BIN(self->pipeline), name);

  if (element)
    gst_object_unref(element);
  return element;
}

static void connect_ends(Pipe *self) {
  GstElement *in = pipe_get(self, "in");
  GstElement *out = pipe_get(self, "out");

  if (in) {
    g_autoptr(GstPad) pad = gst_element_get_static_pad(in, "sink");

    self->pad = gst_object_ref_sink(gst_pad_new("feed", GST_PAD_SRC));
    gst_pad_link_full(self->pad, pad, GST_PAD_LINK_CHECK_NOTHING);
    gst_pad_set_active(self->pad, TRUE);
  }
  if (out) {
    g_autoptr(GstPad) pad = gst_element_get_static_pad(out, "sink");

    self->sink = GST_APP_SINK(out);
    g_object_set(out, "sync", FALSE, "async", FALSE, "enable-last-sample", FALSE, "max-buffers", 2,
                 NULL);
    gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM, accept_strides, NULL, NULL);
  }
}

Pipe *pipe_new(const gchar *description, GError **error) {
  g_autoptr(GError) cause = NULL;
  GstElement *pipeline =
      gst_parse_launch_full(description, NULL, GST_PARSE_FLAG_FATAL_ERRORS, &cause);

  if (!pipeline) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_UNSUPPORTED,
                "%s\nhint: install the GStreamer plugin that has it; GST_PLUGIN_PATH names more "
                "folders to search",
                cause->message);
    return NULL;
  }

  Pipe *self = g_new0(Pipe, 1);
  g_autoptr(GstBus) bus = gst_element_get_bus(pipeline);
  self->pipeline = gst_object_ref_sink(pipeline);
  g_mutex_init(&self->lock);
  g_cond_init(&self->changed);
  gst_bus_set_sync_handler(bus, on_message, self, NULL);
  connect_ends(self);
  return self;
}

void pipe_free(Pipe *self) {
  pipe_stop(self);
  gst_clear_object(&self->pipeline);
  gst_clear_object(&self->pad);
  gst_clear_caps(&self->caps);
  g_clear_error(&self->error);
  g_mutex_clear(&self->lock);
  g_cond_clear(&self->changed);
  g_free(self);
}

gboolean pipe_start(Pipe *self, GError **error) {
  GstStateChangeReturn result = gst_element_set_state(self->pipeline, GST_STATE_PAUSED);

  self->live = result == GST_STATE_CHANGE_NO_PREROLL;
  if (result != GST_STATE_CHANGE_FAILURE)
    result = gst_element_set_state(self->pipeline, GST_STATE_PLAYING);
  return result != GST_STATE_CHANGE_FAILURE ||
         (check(self, error) && npu_fail(error, NPU_ERROR_FAILED, "the pipeline does not start"));
}

gboolean pipe_is_live(const Pipe *self) {
  return self->live;
}

static void announce(Pipe *self, GstCaps *caps) {
  gboolean first = !self->caps;
  GstSegment segment;

  if (!first && (caps == self->caps || gst_caps_is_equal(caps, self->caps)))
    return;
  gst_caps_replace(&self->caps, caps);
  gst_segment_init(&segment, GST_FORMAT_TIME);
  if (first)
    gst_pad_push_event(self->pad, gst_event_new_stream_start("gst-npu"));
  gst_pad_push_event(self->pad, gst_event_new_caps(caps));
  if (first)
    gst_pad_push_event(self->pad, gst_event_new_segment(&segment));
}

gboolean pipe_push(Pipe *self, GstCaps *caps, GstBuffer *buffer, GError **error) {
  announce(self, caps);

  GstFlowReturn flow = gst_pad_push(self->pad, buffer);
  if (!check(self, error))
    return FALSE;
  return flow == GST_FLOW_OK ||
         npu_fail(error, NPU_ERROR_FAILED, "a frame was refused (%s)", gst_flow_get_name(flow));
}

/* Polls are counted, not the time: a process that was suspended has not waited. */
GstSample *pipe_pull_within(Pipe *self, GstClockTime patience, const _Atomic gboolean *give_up,
                            GError **error) {
  for (GstClockTime waited = 0; waited < patience; waited += POLL_INTERVAL) {
    if (interrupt_ends_wait(give_up))
      return NULL;

    GstSample *sample = gst_app_sink_try_pull_sample(self->sink, POLL_INTERVAL);
    if (sample || !check(self, error) || gst_app_sink_is_eos(self->sink))
      return sample;
  }
  g_set_error(error, NPU_ERROR, NPU_ERROR_TIMED_OUT, "no frame came for %.0f s",
              (gdouble)patience / GST_SECOND);
  return NULL;
}

GstSample *pipe_pull(Pipe *self, const _Atomic gboolean *give_up, GError **error) {
  return pipe_pull_within(self, GST_CLOCK_TIME_NONE, give_up, error);
}

GstSample *pipe_convert(Pipe *self, GstSample *sample, GError **error) {
  return pipe_push(self, gst_sample_get_caps(sample), gst_buffer_ref(gst_sample_get_buffer(sample)),
                   error)
             ? pipe_pull(self, NULL, error)
             : NULL;
}

void pipe_end(Pipe *self) {
  /* Elements may take an end with no caps before it for a fault. */
  if (self->caps)
    gst_pad_push_event(self->pad, gst_event_new_eos());
  else
    pipe_stop(self);
}

gboolean pipe_finish(Pipe *self, GError **error) {
  pipe_end(self);
  g_mutex_lock(&self->lock);
  while (!self->ended && !self->error)
    g_cond_wait(&self->changed, &self->lock);
  g_mutex_unlock(&self->lock);
  return check(self, error);
}

void pipe_stop(Pipe *self) {
  gst_element_set_state(self->pipeline, GST_STATE_NULL);
}
