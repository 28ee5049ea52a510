#include "tools/media/pipe.h"

#include <errno.h>
#include <gst/app/gstappsink.h>
#include <gst/video/video.h>
#include <stdatomic.h>

#include "runtime/base/private.h"
#include "tools/cli.h"

#define POLL_INTERVAL (50 * GST_MSECOND)

struct Pipe {
  GstElement *pipeline;
  GstPad *entry;
  GstAppSink *sink;
  GAsyncQueue *ends; /* gets an item for an EOS or an error */

  GMutex lock;
  GError *error, *source_error; /* the first of each, since later ones are its echoes */
  GError *source_warning;
};

static gboolean is_from_our_plugin(GstMessage *message) {
  GstObject *source = GST_MESSAGE_SRC(message);
  GstElementFactory *factory =
      GST_IS_ELEMENT(source) ? gst_element_get_factory(GST_ELEMENT(source)) : NULL;

  return factory && g_str_has_prefix(GST_OBJECT_NAME(factory), "npu");
}

/* Many elements keep the cause for the last line of the debug text. */
static GError *explain(GstMessage *message) {
  g_autoptr(GError) error = NULL;
  g_autofree gchar *debug = NULL;

  gst_message_parse_error(message, &error, &debug);
  if (g_error_matches(error, GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_NO_SPACE_LEFT))
    return g_error_new_literal(error->domain, error->code, g_strerror(ENOSPC));

  const gchar *cause = debug ? strrchr(g_strchomp(debug), '\n') : NULL;
  if (cause && !is_from_our_plugin(message))
    return g_error_new(error->domain, error->code, "%s (%s)", error->message, cause + 1);
  return g_steal_pointer(&error);
}

/* Every stream that shares a model has the same to say about it, so a repeat is left out. */
static void tell(const gchar *prefix, const GError *news) {
  static _Atomic guint last;
  guint hash = g_str_hash(news->message);

  if (atomic_exchange(&last, hash) != hash)
    cli_message("%s%s", prefix, news->message);
}

static GstBusSyncReply on_message(GstBus *bus, GstMessage *message, gpointer data) {
  Pipe *self = data;
  gboolean from_source = g_strcmp0(GST_MESSAGE_SRC_NAME(message), "source") == 0;
  GError **error = from_source ? &self->source_error : &self->error;
  g_autoptr(GError) news = NULL;

  g_mutex_lock(&self->lock);
  if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR && !*error) {
    *error = explain(message);
  } else if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_INFO && from_source) {
    gst_message_parse_info(message, &news, NULL);
    tell("", news);
  } else if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_WARNING && is_from_our_plugin(message)) {
    gst_message_parse_warning(message, &news, NULL);
    tell("warning: ", news);
    if (from_source && !self->source_warning)
      self->source_warning = g_steal_pointer(&news);
  }
  if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_EOS || self->error)
    g_async_queue_push(self->ends, self);
  g_mutex_unlock(&self->lock);
  gst_message_unref(message);
  return GST_BUS_DROP;
}

gboolean pipe_check(Pipe *self, GError **error) {
  g_mutex_lock(&self->lock);
  gboolean ok = !self->error;
  if (!ok)
    g_propagate_error(error, g_error_copy(self->error));
  g_mutex_unlock(&self->lock);
  return ok;
}

GError *pipe_take_source_error(Pipe *self, gboolean or_warning) {
  g_mutex_lock(&self->lock);
  GError *error = g_steal_pointer(&self->source_error);
  if (!error && or_warning)
    error = g_steal_pointer(&self->source_warning);
  g_mutex_unlock(&self->lock);
  return error;
}

/* Whatever we hand a frame to reads its strides, so nothing has to repack it. */
static GstPadProbeReturn accept_strides(GstPad *pad, GstPadProbeInfo *info, gpointer data) {
  if (GST_QUERY_TYPE(info->data) != GST_QUERY_ALLOCATION)
    return GST_PAD_PROBE_OK;
  gst_query_add_allocation_meta(info->data, GST_VIDEO_META_API_TYPE, NULL);
  return GST_PAD_PROBE_HANDLED;
}

GstElement *pipe_get(Pipe *self, const gchar *name) {
  GstElement *element = gst_bin_get_by_name(GST_BIN(self->pipeline), name);

  if (element)
    gst_object_unref(element);
  return element;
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

  /* A bus that nobody polls needs no file descriptors. */
  g_autoptr(GstBus) bus = gst_object_ref_sink(g_object_new(GST_TYPE_BUS, "enable-async", 0, NULL));
  Pipe *self = g_new0(Pipe, 1);
  self->pipeline = gst_object_ref_sink(pipeline);
  g_mutex_init(&self->lock);
  self->ends = g_async_queue_new();
  gst_bus_set_sync_handler(bus, on_message, self, NULL);
  gst_element_set_bus(pipeline, bus);
  self->entry = pipe_get(self, "in") ? pipe_get(self, "in")->sinkpads->data : NULL;
  self->sink = (GstAppSink *)pipe_get(self, "out");
  if (self->sink) {
    g_object_set(self->sink, "sync", FALSE, "async", FALSE, "enable-last-sample", FALSE,
                 "max-buffers", 2, NULL);
    gst_pad_add_probe(GST_BASE_SINK_PAD(self->sink), GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM,
                      accept_strides, NULL, NULL);
  }
  return self;
}

Pipe *pipe_new_reader(const Input *input, GError **error) {
  g_autoptr(Pipe) self = pipe_new("npusrc name=reader ! appsink name=out", error);

  if (self)
    g_object_set(pipe_get(self, "reader"), "uri", input->path ? input->path : input->uri, NULL);
  return self && pipe_start(self, error) ? g_steal_pointer(&self) : NULL;
}

void pipe_free(Pipe *self) {
  pipe_stop(self);
  gst_clear_object(&self->pipeline);
  g_clear_error(&self->error);
  g_clear_error(&self->source_error);
  g_clear_error(&self->source_warning);
  g_mutex_clear(&self->lock);
  g_async_queue_unref(self->ends);
  g_free(self);
}

/* The sink plays before any frame can come. With no preroll, it could otherwise fill up and wait
 * for its reader, holding the lock that this thread needs to finish starting it. */
gboolean pipe_start(Pipe *self, GError **error) {
  if (self->sink)
    gst_element_set_state(GST_ELEMENT(self->sink), GST_STATE_PLAYING);
  return gst_element_set_state(self->pipeline, GST_STATE_PLAYING) != GST_STATE_CHANGE_FAILURE ||
         (pipe_check(self, error) &&
          npu_fail(error, NPU_ERROR_FAILED, "the pipeline cannot start"));
}

void pipe_stop(Pipe *self) {
  gst_element_set_state(self->pipeline, GST_STATE_NULL);
}

gboolean pipe_push(Pipe *self, GstCaps *caps, GstBuffer *buffer, GError **error) {
  g_autoptr(GstCaps) last = gst_pad_get_current_caps(self->entry);
  GstSegment segment;

  gst_segment_init(&segment, GST_FORMAT_TIME);
  if (!last)
    gst_pad_send_event(self->entry, gst_event_new_stream_start("gst-npu"));
  if (!last || !gst_caps_is_equal(caps, last))
    gst_pad_send_event(self->entry, gst_event_new_caps(caps));
  if (!last)
    gst_pad_send_event(self->entry, gst_event_new_segment(&segment));

  GstFlowReturn flow = gst_pad_chain(self->entry, buffer);
  return pipe_check(self, error) &&
         (flow == GST_FLOW_OK ||
          npu_fail(error, NPU_ERROR_FAILED, "a frame was refused (%s)", gst_flow_get_name(flow)));
}

GstSample *pipe_pull(Pipe *self, GError **error) {
  for (;;) {
    GstSample *sample = gst_app_sink_try_pull_sample(self->sink, POLL_INTERVAL);

    if (sample || !pipe_check(self, error) || gst_app_sink_is_eos(self->sink))
      return sample;
  }
}

void pipe_push_end(Pipe *self) {
  gst_pad_send_event(self->entry, gst_event_new_eos());
}

gboolean pipe_finish(Pipe *self, GError **error) {
  pipe_push_end(self);
  g_async_queue_pop(self->ends);
  return pipe_check(self, error);
}
