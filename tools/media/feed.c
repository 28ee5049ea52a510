#include "tools/media/feed.h"

#include <signal.h>
#include <time.h>

#include "runtime/private.h"
#include "runtime/stage.h"
#include "tools/cli.h"
#include "tools/installation.h"
#include "tools/media/pipe.h"
#include "tools/media/reader.h"

struct Feed {
  GPtrArray *plans;
  Pipe *chain;
  void (*produce)(Feed *feed, gpointer data);
  gpointer produce_data;
  _Atomic gboolean stopping;
  GError *push_error;
  FeedTotals totals;
  GPtrArray *stats; /* of each plan, after the run */

  GMutex lock;
  GCond handled;
  GQueue in_flight; /* FeedFrame, whose latency is the time that it entered */
  gboolean over;
};

static _Atomic gboolean interrupted;
static Feed *_Atomic running;

/* A second Ctrl-C ends the process, but not the echo that comes through a process group. */
static void on_interrupt(int number) {
  static struct timespec first;
  struct timespec now;
  Feed *feed = running;

  clock_gettime(CLOCK_MONOTONIC, &now);
  if (!interrupted) {
    first = now;
  } else if (GST_TIMESPEC_TO_TIME(now) - GST_TIMESPEC_TO_TIME(first) > GST_SECOND) {
    signal(number, SIG_DFL);
    raise(number);
  }
  interrupted = TRUE;
  if (feed)
    feed->stopping = TRUE;
}

gboolean feed_is_interrupted(void) {
  return interrupted;
}

gboolean feed_init(GError **error) {
  if (!gst_init_check(NULL, NULL, error))
    return FALSE;

  return installation_load_plugin(error);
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

static GstElement *find_element(Pipe *chain, guint index) {
  g_autofree gchar *name = index ? g_strdup_printf("model%u", index) : g_strdup("in");

  return pipe_get(chain, name);
}

Feed *feed_new(NpuPlan *plan, GError **error) {
  return feed_new_cascade(&plan, 1, error);
}

Feed *feed_new_cascade(NpuPlan *const *plans, guint n_plans, GError **error) {
  const struct sigaction action = {.sa_handler = on_interrupt, .sa_flags = SA_RESTART};
  g_autoptr(GString) line = g_string_new("npuinfer name=in");

  for (guint i = 1; i < n_plans; i++)
    g_string_append_printf(line, " ! npuinfer name=model%u", i);

  g_autoptr(Pipe) chain = pipe_new(g_string_append(line, " ! appsink name=out")->str, error);
  for (guint i = 0; chain && i < n_plans; i++) {
    if (!check_plan(plans[i], error))
      return NULL;
    g_object_set(find_element(chain, i), "plan", plans[i], NULL);
  }
  if (!chain || !pipe_start(chain, error))
    return NULL;

  Feed *self = g_new0(Feed, 1);
  self->plans = g_ptr_array_new_with_free_func((GDestroyNotify)npu_plan_unref);
  self->stats = g_ptr_array_new_with_free_func((GDestroyNotify)gst_structure_free);
  for (guint i = 0; i < n_plans; i++)
    g_ptr_array_add(self->plans, npu_plan_ref(plans[i]));
  self->chain = g_steal_pointer(&chain);
  g_mutex_init(&self->lock);
  g_cond_init(&self->handled);
  sigaction(SIGINT, &action, NULL);
  sigaction(SIGTERM, &action, NULL);
  return self;
}

void feed_free(Feed *self) {
  pipe_free(self->chain);
  g_ptr_array_unref(self->plans);
  g_queue_clear_full(&self->in_flight, g_free);
  g_clear_error(&self->push_error);
  g_ptr_array_unref(self->stats);
  g_mutex_clear(&self->lock);
  g_cond_clear(&self->handled);
  g_free(self);
}

GstElement *feed_get_element(Feed *self) {
  return find_element(self->chain, 0);
}

void feed_stop(Feed *self) {
  self->stopping = TRUE;
}

static gdouble seconds_since(GstClockTime start) {
  return (gdouble)(gst_util_get_timestamp() - start) / GST_SECOND;
}

gboolean feed_push(Feed *self, GstSample *sample, const FeedFrame *frame) {
  GstCaps *caps = gst_sample_get_caps(sample);

  if (self->stopping)
    return FALSE;

  FeedFrame *record = g_memdup2(frame, sizeof *frame);
  gst_structure_get(gst_caps_get_structure(caps, 0), "width", G_TYPE_INT, &record->width, "height",
                    G_TYPE_INT, &record->height, NULL);
  record->latency = gst_util_get_timestamp();
  g_mutex_lock(&self->lock);
  g_queue_push_tail(&self->in_flight, record);
  g_mutex_unlock(&self->lock);

  if (!pipe_push(self->chain, caps, gst_buffer_ref(gst_sample_get_buffer(sample)),
                 &self->push_error))
    feed_stop(self);
  return !self->stopping;
}

void feed_drain(Feed *self) {
  g_mutex_lock(&self->lock);
  while (self->in_flight.length > 0 && !self->over)
    g_cond_wait(&self->handled, &self->lock);
  g_mutex_unlock(&self->lock);
}

/* The chain gives one frame for each that it takes, in order. */
static gboolean handle(Feed *self, GstSample *sample, FeedFunc func, gpointer data,
                       GError **error) {
  GstClockTime start = gst_util_get_timestamp();

  g_mutex_lock(&self->lock);
  FeedFrame *frame = g_queue_peek_head(&self->in_flight);
  g_mutex_unlock(&self->lock);

  frame->latency = start - frame->latency;
  frame->sample = sample;
  frame->result = npu_gst_buffer_get_result(gst_sample_get_buffer(sample));
  gboolean ok = func(frame, data, error);
  self->totals.frames++;
  self->totals.handling += seconds_since(start);

  g_mutex_lock(&self->lock);
  g_free(g_queue_pop_head(&self->in_flight));
  g_cond_signal(&self->handled);
  g_mutex_unlock(&self->lock);
  return ok;
}

static void name_failed_frame(Feed *self, GError **error) {
  g_mutex_lock(&self->lock);
  const FeedFrame *frame = g_queue_peek_head(&self->in_flight);
  if (frame && frame->input)
    g_prefix_error(error, "stopped at frame %" G_GUINT64_FORMAT " of %s: ", frame->index,
                   frame->input->name);
  g_mutex_unlock(&self->lock);
}

static gpointer read_all(gpointer data) {
  Feed *self = data;

  self->produce(self, self->produce_data);
  pipe_end(self->chain);
  return NULL;
}

static gboolean run(Feed *self, FeedFunc func, gpointer data, GError **error) {
  GstClockTime start = gst_util_get_timestamp();
  GError *cause = NULL;

  running = self;
  self->stopping = interrupted;
  GThread *reading = g_thread_new("read", read_all, self);
  for (;;) {
    g_autoptr(GstSample) sample = pipe_pull(self->chain, NULL, &cause);

    if (cause)
      name_failed_frame(self, &cause);
    if (!sample || !handle(self, sample, func, data, &cause))
      break;
  }
  self->totals.seconds = seconds_since(start);
  for (guint i = 0; i < self->plans->len; i++) {
    GstStructure *stats;

    g_object_get(find_element(self->chain, i), "stats", &stats, NULL);
    g_ptr_array_add(self->stats, stats);
  }

  feed_stop(self);
  g_mutex_lock(&self->lock);
  self->over = TRUE;
  g_cond_signal(&self->handled);
  g_mutex_unlock(&self->lock);
  pipe_stop(self->chain);
  g_thread_join(reading);
  running = NULL;

  if (!cause)
    cause = g_steal_pointer(&self->push_error);
  if (cause)
    g_propagate_error(error, cause);
  return !cause;
}

gboolean feed_run(Feed *self, void (*produce)(Feed *feed, gpointer data), FeedFunc func,
                  gpointer data, GError **error) {
  self->produce = produce;
  self->produce_data = data;
  return run(self, func, data, error);
}

typedef struct {
  GPtrArray *inputs;
  guint64 max_frames;
  guint64 pushed;
} Playlist;

static GstClockTime get_stream_time(GstSample *sample) {
  const GstSegment *segment = gst_sample_get_segment(sample);

  return gst_segment_to_stream_time(segment, GST_FORMAT_TIME,
                                    GST_BUFFER_PTS(gst_sample_get_buffer(sample)));
}

static gdouble find_progress(const Playlist *list, guint position, GstClockTime time,
                             GstClockTime duration) {
  gboolean timed = GST_CLOCK_TIME_IS_VALID(time) && GST_CLOCK_TIME_IS_VALID(duration) && duration;
  gdouble part = timed ? MIN((gdouble)time / duration, 1) : 0;
  gdouble progress = timed || list->inputs->len > 1 ? (position + part) / list->inputs->len : -1;

  return list->max_frames ? MAX(progress, (gdouble)(list->pushed + 1) / list->max_frames)
                          : progress;
}

static void read_input(Feed *self, Playlist *list, guint position, GError **error) {
  FeedFrame frame = {.input = list->inputs->pdata[position]};
  GstClockTime start = gst_util_get_timestamp(), duration = GST_CLOCK_TIME_NONE;
  g_autoptr(Reader) reader = reader_new(frame.input, &self->stopping, error);

  for (; reader; frame.index++) {
    g_autoptr(GstSample) sample = reader_next(reader, error);

    if (!sample)
      return;
    if (frame.index == 0)
      duration = reader_get_duration(reader);
    self->totals.reading += seconds_since(start);
    frame.live = reader_is_live(reader);
    frame.time = get_stream_time(sample);
    frame.progress = find_progress(list, position, frame.time, duration);
    if (!feed_push(self, sample, &frame) || ++list->pushed == list->max_frames)
      feed_stop(self);
    start = gst_util_get_timestamp();
  }
}

static void read_inputs(Feed *self, gpointer data) {
  Playlist *list = data;

  for (guint i = 0; i < list->inputs->len && !self->stopping; i++) {
    g_autoptr(GError) error = NULL;

    read_input(self, list, i, &error);
    if (error && !self->stopping) {
      cli_message("cannot read %s: %s", ((Input *)list->inputs->pdata[i])->name, error->message);
      self->totals.bad_inputs++;
    }
  }
}

gboolean feed_run_inputs(Feed *self, GPtrArray *inputs, guint64 max_frames, FeedFunc func,
                         gpointer data, GError **error) {
  Playlist list = {.inputs = inputs, .max_frames = max_frames};

  self->produce = read_inputs;
  self->produce_data = &list;
  gboolean ok = run(self, func, data, error);
  self->produce_data = NULL;
  return ok;
}

const FeedTotals *feed_get_totals(const Feed *self) {
  return &self->totals;
}

/* A later model's stages run once for each detection, so their sum is spread over the frames. */
static gdouble get_time(const Feed *self, guint plan, const gchar *id) {
  const GValue *stage =
      plan < self->stats->len ? gst_structure_get_value(self->stats->pdata[plan], id) : NULL;
  guint64 frames = 0, time = 0;

  if (stage)
    gst_structure_get(gst_value_get_structure(stage), "frames", G_TYPE_UINT64, &frames, "time",
                      G_TYPE_UINT64, &time, NULL);
  if (plan > 0)
    frames = self->totals.frames;
  return frames ? (gdouble)time / GST_SECOND / frames : 0;
}

gdouble feed_get_stage_time(const Feed *self, const gchar *id) {
  return get_time(self, 0, id);
}

gchar *feed_describe_times(const Feed *self) {
  GString *text = g_string_new(NULL);

  for (guint plan = 0; plan < self->plans->len; plan++) {
    const NpuStageTable *table = npu_plan_get_table(self->plans->pdata[plan]);
    gboolean several = self->plans->len > 1;

    for (guint i = 0; i < table->stages_len; i++) {
      const SimaPluginStageSpec *stage = &table->stages[i];

      g_string_append_printf(text, "  %-14s %9.3f ms  %s%s%s\n", stage->logical_stage_id,
                             1e3 * get_time(self, plan, stage->logical_stage_id),
                             stage->plugin_kind, several ? ", " : "", several ? table->name : "");
    }
  }
  return g_string_free(text, FALSE);
}
