#include "tools/media/feed.h"

#include <sys/resource.h>

#include "runtime/base/private.h"
#include "runtime/stage/row.h"
#include "tools/cli.h"
#include "tools/installation.h"
#include "tools/media/interrupt.h"
#include "tools/media/pipe.h"

#define POLL_INTERVAL (50 * G_TIME_SPAN_MILLISECOND)
#define DRAIN_INTERVAL (G_TIME_SPAN_MILLISECOND / 5)

struct Feed {
  FeedSettings settings;
  Pipe *pipe;
  GstElement *source; /* NULL if the caller pushes the frames */
  void (*produce)(Feed *feed, gpointer data);
  gpointer data;
  GPtrArray *inputs;
  guint position; /* of the input that is being read */
  guint64 max_frames, n_entered;
  FeedFrame next, current; /* to enter, and that has left */
  GThread *reading;
  GstClockTime started;
  gboolean drained;
  _Atomic gboolean stopping, drops, all_read, over;
  FeedTotals totals;
  GAsyncQueue *in_flight; /* FeedFrame, whose latency is the time that it entered */
  GAsyncQueue *ends;      /* gets an item when an input ends, and when the run does */
};

/* While no camera has answered, the addresses are more likely wrong than the cameras late. */
static _Atomic gboolean any_camera_answered;

/* The usual soft limit of 1,024 file descriptors is too few for some dozens of cameras. */
gboolean feed_init(GError **error) {
  struct rlimit limit;

  if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
  return gst_init_check(NULL, NULL, error) && installation_load_plugin(error);
}

static gboolean check_plan(NpuPlan *plan, GError **error) {
  const NpuStageTable *table = npu_plan_get_table(plan);

  for (guint i = 0; i < table->stages_len; i++)
    if (npu_stage_is_preprocess(&table->stages[i]))
      return TRUE;
  return npu_fail(error, NPU_ERROR_UNSUPPORTED,
                  "\"%s\" has no preprocess stage, so it takes tensors and not pictures\n"
                  "hint: \"gst-npu pipeline\" prints a launch line that feeds it from a file",
                  table->name);
}

static GstElement *get_model(Pipe *pipe, guint index) {
  g_autofree gchar *name = index ? g_strdup_printf("model%u", index) : g_strdup("in");

  return pipe_get(pipe, name);
}

static gboolean set_property(GQuark name, const GValue *value, gpointer element) {
  gst_util_set_object_arg(element, g_quark_to_string(name), g_value_get_string(value));
  return TRUE;
}

static Pipe *build(const FeedSettings *settings, GError **error) {
  g_autoptr(GString) line = g_string_new("npuinfer name=in");

  if (settings->track)
    g_string_append(line, " ! nputrack");
  for (guint i = 1; i < settings->n_plans; i++)
    g_string_append_printf(line, " ! npuinfer name=model%u", i);
  if (settings->draw)
    g_string_append(line, " ! videoconvert ! npuoverlay");

  g_autoptr(Pipe) pipe = pipe_new(g_string_append(line, " ! appsink name=out")->str, error);
  for (guint i = 0; pipe && i < settings->n_plans; i++) {
    if (!check_plan(settings->plans[i], error))
      return NULL;
    g_object_set(get_model(pipe, i), "plan", settings->plans[i], NULL);
    if (settings->all)
      gst_structure_foreach(settings->all, set_property, get_model(pipe, i));
    if (settings->first && i == 0)
      gst_structure_foreach(settings->first, set_property, get_model(pipe, i));
    if (settings->later && i > 0)
      gst_structure_foreach(settings->later[i - 1], set_property, get_model(pipe, i));
  }
  return pipe && pipe_start(pipe, error) ? g_steal_pointer(&pipe) : NULL;
}

static gboolean is_stopping(const Feed *self) {
  return self->stopping || interrupt_has_come() || (self->settings.stop && *self->settings.stop);
}

static gdouble find_progress(const Feed *self, GstClockTime time) {
  gint64 duration;
  gboolean timed =
      gst_element_query_duration(self->source, GST_FORMAT_TIME, &duration) && duration > 0;
  gdouble part = timed ? MIN((gdouble)time / duration, 1) : 0;

  return timed || self->inputs->len > 1 ? (self->position + part) / self->inputs->len : -1;
}

static GstPadProbeReturn note_frame(GstPad *pad, GstPadProbeInfo *info, gpointer data) {
  Feed *self = data;

  if (is_stopping(self))
    return GST_PAD_PROBE_DROP;

  g_autoptr(GstCaps) caps = gst_pad_get_current_caps(pad);
  FeedFrame *frame = g_memdup2(&self->next, sizeof *frame);
  if (caps)
    gst_structure_get(gst_caps_get_structure(caps, 0), "width", G_TYPE_INT, &frame->width, "height",
                      G_TYPE_INT, &frame->height, NULL);
  frame->time = GST_BUFFER_PTS(info->data);
  frame->progress = self->source ? find_progress(self, frame->time) : -1;
  frame->latency = gst_util_get_timestamp();
  self->next.index++;
  if (frame->live && g_str_has_prefix(frame->input->uri, "rtsp"))
    any_camera_answered = TRUE;
  if (++self->n_entered == self->max_frames && !self->drops)
    feed_stop(self);
  g_async_queue_push(self->in_flight, frame);
  return GST_PAD_PROBE_OK;
}

/* The models see all the inputs as one stream, so that tracks go on through a folder of frames. */
static GstPadProbeReturn join_inputs(GstPad *pad, GstPadProbeInfo *info, gpointer data) {
  Feed *self = data;
  GstEventType type = GST_EVENT_TYPE(info->data);
  g_autoptr(GstEvent) earlier = gst_pad_get_sticky_event(pad, type, 0);

  if (type == GST_EVENT_EOS && !self->all_read) {
    g_async_queue_push(self->ends, self);
    return GST_PAD_PROBE_DROP;
  }
  if (earlier && gst_event_get_structure(earlier) &&
      (type != GST_EVENT_CAPS || gst_structure_is_equal(gst_event_get_structure(earlier),
                                                        gst_event_get_structure(info->data))))
    return GST_PAD_PROBE_DROP;
  return GST_PAD_PROBE_OK;
}

Feed *feed_new_full(const FeedSettings *settings, GError **error) {
  Pipe *pipe = build(settings, error);

  if (!pipe)
    return NULL;

  g_autoptr(GstPad) entry = gst_element_get_static_pad(get_model(pipe, 0), "sink");
  Feed *self = g_memdup2(&(Feed){*settings, pipe}, sizeof(Feed));
  self->in_flight = g_async_queue_new_full(g_free);
  self->ends = g_async_queue_new();
  gst_pad_add_probe(entry, GST_PAD_PROBE_TYPE_BUFFER, note_frame, self, NULL);
  gst_pad_add_probe(entry, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, join_inputs, self, NULL);
  interrupt_catch();
  return self;
}

Feed *feed_new(NpuPlan *plan, GError **error) {
  return feed_new_full(&(FeedSettings){&plan, 1}, error);
}

void feed_free(Feed *self) {
  pipe_free(self->pipe);
  g_async_queue_unref(self->in_flight);
  g_async_queue_unref(self->ends);
  g_free(self);
}

GstElement *feed_get_element(Feed *self) {
  return get_model(self->pipe, 0);
}

void feed_stop(Feed *self) {
  self->stopping = TRUE;
}

gboolean feed_push(Feed *self, GstSample *sample, const FeedFrame *frame) {
  self->next = (FeedFrame){frame->input, frame->index};
  return pipe_push(self->pipe, gst_sample_get_caps(sample),
                   gst_buffer_ref(gst_sample_get_buffer(sample)), NULL) &&
         !is_stopping(self);
}

void feed_drain(Feed *self) {
  while (g_async_queue_length(self->in_flight) > 0 && !self->over)
    g_usleep(DRAIN_INTERVAL);
}

static void choose_policy(Feed *self) {
  const gchar *policy = self->settings.policy;

  if (!policy || self->next.input->finite)
    policy = self->next.live ? "drop-oldest" : "block";
  if (g_str_equal(policy, "drop-oldest"))
    self->drops = TRUE;
  for (guint i = 0; i < self->settings.n_plans; i++)
    gst_util_set_object_arg(G_OBJECT(get_model(self->pipe, i)), "policy", policy);
}

/* The source is stopped by an EOS event, which unlike a change of state is safe at any moment. */
static void wait_for_end(Feed *self) {
  gboolean asked = FALSE;

  do {
    if (!asked && is_stopping(self))
      asked = gst_element_send_event(self->source, gst_event_new_eos());
    if (any_camera_answered)
      g_object_set(self->source, "connect-timeout", 0, NULL);
  } while (!g_async_queue_timeout_pop(self->ends, POLL_INTERVAL));
}

static void read_input(Feed *self, const Input *input) {
  g_autoptr(GstPad) pad = gst_element_get_static_pad(self->source, "src");
  gulong hold = gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_BLOCK_DOWNSTREAM, NULL, NULL, NULL);

  /* Nothing may flow until the policy is set, which depends on what the source turns out to be. */
  g_object_set(self->source, "uri", input->path ? input->path : input->uri, NULL);
  GstStateChangeReturn opened = gst_element_set_state(self->source, GST_STATE_PAUSED);
  self->next = (FeedFrame){input, .live = opened == GST_STATE_CHANGE_NO_PREROLL};
  choose_policy(self);
  gst_pad_remove_probe(pad, hold);
  if (opened != GST_STATE_CHANGE_FAILURE) {
    gst_element_set_state(self->source, GST_STATE_PLAYING);
    wait_for_end(self);
  }
  gst_element_set_state(self->source, GST_STATE_READY);

  /* A fault after the last frame that was wanted is none. A camera that never answered is one. */
  g_autoptr(GError) error = pipe_take_source_error(self->pipe, self->next.index == 0);
  if (!pipe_check(self->pipe, NULL)) {
    feed_stop(self);
  } else if (error && (!is_stopping(self) || self->next.index == 0)) {
    cli_message("%s", error->message);
    self->totals.bad_inputs++;
  }
}

static void read_inputs(Feed *self, gpointer unused) {
  g_autoptr(GstStructure) stats = NULL;
  guint64 time = 0;

  for (; self->position < self->inputs->len && !is_stopping(self); self->position++)
    read_input(self, self->inputs->pdata[self->position]);
  g_object_get(self->source, "stats", &stats, NULL);
  gst_structure_get_uint64(stats, "time", &time);
  self->totals.reading = (gdouble)time / GST_SECOND;
}

static gpointer read_all(gpointer data) {
  Feed *self = data;

  self->produce(self, self->data);
  self->all_read = TRUE;
  /* Elements may take an end with no frames before it for a fault. */
  if (self->n_entered > 0)
    pipe_push_end(self->pipe);
  else
    pipe_stop(self->pipe);
  return NULL;
}

static void start(Feed *self, void (*produce)(Feed *feed, gpointer data), gpointer data) {
  self->produce = produce;
  self->data = data;
  self->started = gst_util_get_timestamp();
  self->reading = g_thread_new("read", read_all, self);
}

void feed_start(Feed *self, GPtrArray *inputs, guint64 max_frames) {
  GstElement *model = feed_get_element(self);

  self->inputs = inputs;
  self->max_frames = max_frames;
  self->source = gst_element_factory_make("npusrc", "source");
  if (self->settings.key_frames)
    gst_util_set_object_arg(G_OBJECT(self->source), "frames", "key");
  gst_bin_add(GST_BIN(GST_ELEMENT_PARENT(model)), self->source);
  gst_element_link_pads_full(self->source, "src", model, "sink", GST_PAD_LINK_CHECK_NOTHING);
  start(self, read_inputs, NULL);
}

/* Frames leave in the order that they entered, so those ahead of @sample were dropped. With no
 * sample, this gives the frame that failed, if there is one. */
static FeedFrame *take_frame(Feed *self, GstSample *sample) {
  FeedFrame *frame = g_async_queue_try_pop(self->in_flight);

  while (sample && self->drops && g_async_queue_length(self->in_flight) > 0 &&
         frame->time != GST_BUFFER_PTS(gst_sample_get_buffer(sample))) {
    g_free(frame);
    frame = g_async_queue_pop(self->in_flight);
    self->totals.dropped++;
  }
  if (frame)
    frame->index -= self->totals.dropped;
  return frame;
}

const FeedFrame *feed_next(Feed *self, GError **error) {
  GError *cause = NULL;

  g_clear_pointer(&self->current.sample, gst_sample_unref);

  GstSample *sample = pipe_pull(self->pipe, &cause);
  g_autofree FeedFrame *frame = take_frame(self, sample);
  self->drained = !sample && !cause;
  if (cause && frame && frame->input)
    g_prefix_error(&cause, "stopped at frame %" G_GUINT64_FORMAT " of %s: ", frame->index,
                   frame->input->name);
  if (cause)
    g_propagate_error(error, cause);
  if (!sample)
    return NULL;
  g_assert(frame);
  self->totals.frames++;
  self->current = *frame;
  self->current.latency = gst_util_get_timestamp() - frame->latency;
  self->current.sample = sample;
  self->current.result = npu_gst_buffer_get_result(gst_sample_get_buffer(sample));
  return &self->current;
}

void feed_end(Feed *self) {
  self->totals.seconds = (gdouble)(gst_util_get_timestamp() - self->started) / GST_SECOND;
  for (guint i = 0; self->settings.stages && i < self->settings.n_plans; i++)
    stage_times_add(self->settings.stages, i, get_model(self->pipe, i));
  g_clear_pointer(&self->current.sample, gst_sample_unref);
  feed_stop(self);
  if (!self->drained)
    pipe_stop(self->pipe);
  self->over = TRUE;
  g_async_queue_push(self->ends, self);
  g_thread_join(self->reading);
  if (self->source)
    gst_element_set_state(self->source, GST_STATE_NULL);
}

gboolean feed_run(Feed *self, void (*produce)(Feed *feed, gpointer data), FeedFunc func,
                  gpointer data, GError **error) {
  GError *cause = NULL;
  const FeedFrame *frame;

  if (!self->reading)
    start(self, produce, data);
  do
    frame = feed_next(self, &cause);
  while (frame && func(frame, data, &cause));
  feed_end(self);
  if (cause)
    g_propagate_error(error, cause);
  return !cause;
}

gboolean feed_run_inputs(Feed *self, GPtrArray *inputs, guint64 max_frames, FeedFunc func,
                         gpointer data, GError **error) {
  feed_start(self, inputs, max_frames);
  return feed_run(self, NULL, func, data, error);
}

const FeedTotals *feed_get_totals(const Feed *self) {
  return &self->totals;
}
