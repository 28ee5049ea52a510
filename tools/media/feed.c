#include "tools/media/feed.h"

#include "runtime/base/private.h"
#include "runtime/stage/row.h"
#include "tools/cli.h"
#include "tools/installation.h"
#include "tools/media/interrupt.h"
#include "tools/media/pipe.h"
#include "tools/media/reader.h"
#include "tools/media/stage-times.h"

struct Feed {
  guint n_plans;
  FeedPolicy policy;
  Pipe *chain;
  void (*produce)(Feed *feed, gpointer data);
  gpointer produce_data;
  _Atomic gboolean stopping;
  GError *push_error;
  FeedTotals totals;
  StageTimes *times;

  GMutex lock;
  GCond handled;
  GQueue in_flight; /* FeedFrame, whose latency is the time that it entered */
  gboolean over;
};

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
  return feed_new_full(&(FeedSettings){&plan, 1}, error);
}

static gboolean set_property(GQuark name, const GValue *value, gpointer element) {
  g_object_set_property(element, g_quark_to_string(name), value);
  return TRUE;
}

/* Only "pass" is the element's to apply. The reader drops frames, so the chain loses none. */
static void set_up_model(GstElement *element, NpuPlan *plan, const FeedSettings *settings) {
  g_object_set(element, "plan", plan, NULL);
  if (settings->policy == FEED_POLICY_PASS)
    gst_util_set_object_arg(G_OBJECT(element), "policy", "pass");
  if (settings->timeout_ms)
    g_object_set(element, "timeout", (guint)MIN(settings->timeout_ms, G_MAXUINT), NULL);
  if (settings->skip_errors)
    gst_util_set_object_arg(G_OBJECT(element), "on-error", "skip");
}

static Pipe *build_chain(const FeedSettings *settings, GError **error) {
  g_autoptr(GString) line = g_string_new("npuinfer name=in");

  if (settings->track)
    g_string_append(line, " ! nputrack");
  for (guint i = 1; i < settings->n_plans; i++)
    g_string_append_printf(line, " ! npuinfer name=model%u", i);

  g_autoptr(Pipe) chain = pipe_new(g_string_append(line, " ! appsink name=out")->str, error);
  if (!chain)
    return NULL;
  for (guint i = 0; i < settings->n_plans; i++) {
    if (!check_plan(settings->plans[i], error))
      return NULL;
    set_up_model(find_element(chain, i), settings->plans[i], settings);
  }
  if (settings->properties)
    gst_structure_foreach(settings->properties, set_property, find_element(chain, 0));
  return pipe_start(chain, error) ? g_steal_pointer(&chain) : NULL;
}

Feed *feed_new_full(const FeedSettings *settings, GError **error) {
  Pipe *chain = build_chain(settings, error);

  if (!chain)
    return NULL;

  Feed *self = g_new0(Feed, 1);
  self->n_plans = settings->n_plans;
  self->times = stage_times_new(settings->plans, settings->n_plans);
  self->policy = settings->policy;
  self->chain = chain;
  g_mutex_init(&self->lock);
  g_cond_init(&self->handled);
  interrupt_catch();
  return self;
}

void feed_free(Feed *self) {
  pipe_free(self->chain);
  g_queue_clear_full(&self->in_flight, g_free);
  g_clear_error(&self->push_error);
  stage_times_free(self->times);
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

static gboolean is_stopping(const Feed *self) {
  return interrupt_ends_wait(&self->stopping);
}

static gdouble seconds_since(GstClockTime start) {
  return (gdouble)(gst_util_get_timestamp() - start) / GST_SECOND;
}

gboolean feed_push(Feed *self, GstSample *sample, const FeedFrame *frame) {
  GstCaps *caps = gst_sample_get_caps(sample);

  if (is_stopping(self))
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
  return !is_stopping(self);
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
  gboolean drained;

  GThread *reading = g_thread_new("read", read_all, self);
  for (;;) {
    g_autoptr(GstSample) sample = pipe_pull(self->chain, NULL, &cause);

    drained = !sample && !cause;
    if (cause)
      name_failed_frame(self, &cause);
    if (!sample || !handle(self, sample, func, data, &cause))
      break;
  }
  self->totals.seconds = seconds_since(start);
  for (guint i = 0; i < self->n_plans; i++)
    stage_times_read(self->times, i, find_element(self->chain, i));

  feed_stop(self);
  g_mutex_lock(&self->lock);
  self->over = TRUE;
  g_cond_signal(&self->handled);
  g_mutex_unlock(&self->lock);
  if (!drained)
    pipe_stop(self->chain);
  g_thread_join(reading);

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

static gdouble find_progress(const Playlist *list, guint position, GstClockTime time,
                             GstClockTime duration) {
  gboolean timed = GST_CLOCK_TIME_IS_VALID(time) && GST_CLOCK_TIME_IS_VALID(duration);
  gdouble part = timed ? MIN((gdouble)time / duration, 1) : 0;

  return timed || list->inputs->len > 1 ? (position + part) / list->inputs->len : -1;
}

static ReaderDrop choose_drop(FeedPolicy policy) {
  if (policy == FEED_POLICY_BLOCK)
    return READER_DROP_NEVER;
  return policy == FEED_POLICY_DROP_OLDEST ? READER_DROP_ALWAYS : READER_DROP_IF_LIVE;
}

static void read_input(Feed *self, Playlist *list, guint position, GError **error) {
  FeedFrame frame = {.input = list->inputs->pdata[position]};
  GstClockTime start = gst_util_get_timestamp();
  g_autoptr(Reader) reader =
      reader_new_full(frame.input, choose_drop(self->policy), &self->stopping, error);

  if (!reader)
    return;
  for (;; frame.index++) {
    g_autoptr(GstSample) sample = reader_next(reader, error);

    if (!sample)
      break;
    self->totals.reading += seconds_since(start);
    frame.live = reader_is_live(reader);
    frame.time = reader_get_time(reader);
    frame.progress = find_progress(list, position, frame.time, reader_get_duration(reader));
    if (!feed_push(self, sample, &frame) || ++list->pushed == list->max_frames)
      feed_stop(self);
    start = gst_util_get_timestamp();
  }
  self->totals.dropped += reader_count_dropped(reader);
}

static void read_inputs(Feed *self, gpointer data) {
  Playlist *list = data;

  for (guint i = 0; i < list->inputs->len && !is_stopping(self); i++) {
    const Input *input = list->inputs->pdata[i];
    g_autoptr(GError) error = NULL;

    read_input(self, list, i, &error);
    /* A read that was cut short is no fault, unless it was for a camera that never answered. */
    if (error && (!is_stopping(self) || input->rtsp)) {
      cli_message("cannot read %s: %s", input->name, error->message);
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

void feed_add_totals(Feed *self, const Feed *other) {
  self->totals.frames += other->totals.frames;
  self->totals.dropped += other->totals.dropped;
  self->totals.bad_inputs += other->totals.bad_inputs;
  self->totals.reading += other->totals.reading;
  self->totals.handling += other->totals.handling;
  stage_times_add(self->times, other->times);
}

gdouble feed_get_stage_time(const Feed *self, const gchar *id) {
  return stage_times_get_mean(self->times, id, self->totals.frames);
}

gchar *feed_describe_times(const Feed *self) {
  return stage_times_describe(self->times, self->totals.frames);
}
