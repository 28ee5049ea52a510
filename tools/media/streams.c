#include "tools/media/streams.h"

#include <unistd.h>

#include "runtime/base/private.h"
#include "tools/cli.h"
#include "tools/media/interrupt.h"

/* Not the number of cores: the order of the lines must be the same on every machine. */
#define MAX_FILES_AT_ONCE 16
/* An RTSP camera over UDP takes 14, and drawing and encoding take more. */
#define DESCRIPTORS_PER_STREAM 15
#define DESCRIPTORS_FOR_DRAWING 12
#define SPARE_DESCRIPTORS 32

typedef enum {
  LINE_FILES, /* these take turns */
  LINE_DOWNLOADS,
  LINE_ENDLESS, /* each has a slot from the start */
  N_LINES
} Line;

typedef struct {
  Streams *streams;
  guint index;
  Line line;
  GPtrArray *inputs; /* of its stream; NULL if it has no more */
  Feed *feed;
  gdouble done; /* how many of those inputs */
} Slot;

struct Streams {
  FeedSettings settings;
  GPtrArray *turns; /* for each thread, a GQueue of the slots that it serves */
  guint n_slots, n_inputs, n_streams;
  gboolean finite;
  guint64 max_frames;
  const StreamFuncs *funcs;
  gpointer data;
  _Atomic gboolean over;

  GMutex lock;
  GQueue waiting[N_LINES]; /* streams, as arrays of inputs */
  Feed *keeper;            /* has ended, and keeps the models loaded for the streams to come */
  FeedTotals totals;
  guint n_broken;
  gdouble done; /* inputs */
  GError *error;
};

static Line find_line(const Input *input) {
  if (!input->finite)
    return LINE_ENDLESS;
  return input->path || input->still ? LINE_FILES : LINE_DOWNLOADS;
}

/* The first queue is for the files. */
static void add_slot(Streams *self, Line line, GPtrArray *inputs) {
  if (line != LINE_FILES)
    g_ptr_array_add(self->turns, g_queue_new());
  g_queue_push_tail(self->turns->pdata[line == LINE_FILES ? 0 : self->turns->len - 1],
                    g_memdup2(&(Slot){self, self->n_slots++, line, inputs}, sizeof(Slot)));
}

static void slot_free(gpointer data) {
  g_clear_pointer(&((Slot *)data)->inputs, g_ptr_array_unref);
  g_free(data);
}

static void form_streams(Streams *self, GPtrArray *inputs, gboolean in_sequence) {
  guint n_slots[N_LINES] = {0}, limit = in_sequence ? 1 : MAX_FILES_AT_ONCE;
  GPtrArray *images = NULL;

  for (guint i = 0; i < inputs->len; i++) {
    Input *input = inputs->pdata[i];
    Line line = in_sequence ? LINE_FILES : find_line(input);
    GPtrArray *stream = input->still && images ? images : g_ptr_array_new();

    g_ptr_array_add(stream, input);
    if (stream == images)
      continue;
    if (input->still || in_sequence)
      images = input->still ? stream : NULL;
    self->n_streams++;
    if (line == LINE_ENDLESS || n_slots[line]++ < limit)
      add_slot(self, line, stream);
    else
      g_queue_push_tail(&self->waiting[line], stream);
  }
}

/* GLib aborts the process when it cannot open a descriptor. */
static gboolean check_descriptors(const Streams *self, GError **error) {
  glong limit = sysconf(_SC_OPEN_MAX);
  glong each = DESCRIPTORS_PER_STREAM + (self->settings.draw ? DESCRIPTORS_FOR_DRAWING : 0);
  glong needed = SPARE_DESCRIPTORS + self->n_slots * each;

  return limit < 0 || needed <= limit ||
         npu_fail(error, NPU_ERROR_LIMIT,
                  "%u streams may need %ld open files, and this process may have %ld\n"
                  "hint: raise the hard limit (ulimit -Hn, or LimitNOFILE for a service)",
                  self->n_slots, needed, limit);
}

Streams *streams_new(const FeedSettings *settings, GPtrArray *inputs, gboolean in_sequence,
                     GError **error) {
  Streams *self = g_new(Streams, 1);

  *self = (Streams){*settings, g_ptr_array_new(), .n_inputs = inputs->len,
                    .finite = inputs_are_finite(inputs)};
  self->totals.stages = stage_times_new(settings->plans, settings->n_plans);
  g_mutex_init(&self->lock);
  self->settings.stop = &self->over;
  g_ptr_array_add(self->turns, g_queue_new());
  form_streams(self, inputs, in_sequence);
  if (check_descriptors(self, error))
    return self;
  streams_free(self);
  return NULL;
}

void streams_free(Streams *self) {
  for (guint i = 0; i < N_LINES; i++)
    g_queue_clear_full(&self->waiting[i], (GDestroyNotify)g_ptr_array_unref);
  for (guint i = 0; i < self->turns->len; i++)
    g_queue_free_full(self->turns->pdata[i], slot_free);
  g_ptr_array_unref(self->turns);
  g_clear_pointer(&self->keeper, feed_free);
  g_array_unref(self->totals.stages);
  g_mutex_clear(&self->lock);
  g_free(self);
}

guint streams_get_n_slots(const Streams *self) {
  return self->n_slots;
}

const FeedTotals *streams_get_totals(const Streams *self) {
  return &self->totals;
}

/* These two are called with the lock held. The first takes @error, which may be NULL. */
static void stop(Streams *self, GError *error) {
  if (self->error)
    g_clear_error(&error);
  else
    self->error = error;
  self->over = TRUE;
}

static gdouble advance(Slot *slot, gdouble share) {
  Streams *self = slot->streams;
  gdouble done = MAX(share * slot->inputs->len, slot->done);

  self->done += done - slot->done;
  slot->done = done;

  gdouble progress = self->finite ? self->done / self->n_inputs : -1;
  return self->max_frames ? MAX(progress, (gdouble)self->totals.frames / self->max_frames)
                          : progress;
}

/* Returns whether the run goes on. */
static gboolean deliver(Slot *slot, FeedFrame frame) {
  Streams *self = slot->streams;
  GError *error = NULL;

  g_mutex_lock(&self->lock);
  gboolean wanted = !self->over;
  if (wanted && ++self->totals.frames == self->max_frames)
    stop(self, NULL);
  frame.progress = advance(slot, frame.progress);
  g_mutex_unlock(&self->lock);
  if (wanted && !self->funcs->frame(slot->index, &frame, self->data, &error)) {
    g_mutex_lock(&self->lock);
    stop(self, error);
    g_mutex_unlock(&self->lock);
  }
  return !self->over;
}

static void start_stream(Slot *slot) {
  Streams *self = slot->streams;
  GError *error = NULL;

  slot->feed = feed_new_full(&self->settings, &error);
  if (slot->feed) {
    feed_start(slot->feed, slot->inputs, self->max_frames);
    return;
  }
  g_mutex_lock(&self->lock);
  stop(self, error);
  g_mutex_unlock(&self->lock);
}

/* @failure is why inference stopped, or NULL. The slot then takes a stream that waits. */
static void end_stream(Slot *slot, GError *failure) {
  Streams *self = slot->streams;
  g_autoptr(Feed) feed = g_steal_pointer(&slot->feed);
  const FeedTotals *totals = feed_get_totals(feed);
  GError *error = NULL;

  feed_end(feed);
  g_mutex_lock(&self->lock);
  gboolean broken = failure && !self->over;
  self->totals.dropped += totals->dropped;
  self->totals.reading += totals->reading;
  self->totals.bad_inputs += totals->bad_inputs + broken;
  stage_times_add(self->totals.stages, totals->stages);
  if (!failure && !self->keeper && totals->frames > 0)
    self->keeper = g_steal_pointer(&feed);
  if (broken && ++self->n_broken == self->n_streams)
    stop(self, g_error_copy(failure));
  else if (broken)
    cli_message("%s", failure->message);
  gboolean failed = self->error != NULL;
  g_mutex_unlock(&self->lock);

  gboolean ok = failed || self->funcs->end(slot->index, self->data, &error);
  g_mutex_lock(&self->lock);
  if (!ok)
    stop(self, error);
  advance(slot, 1);
  g_ptr_array_unref(slot->inputs);
  slot->inputs =
      self->over || interrupt_has_come() ? NULL : g_queue_pop_head(&self->waiting[slot->line]);
  slot->done = 0;
  g_mutex_unlock(&self->lock);
  if (slot->inputs)
    start_stream(slot);
}

static gpointer serve(gpointer data) {
  GQueue *turns = data;

  for (GList *link = turns->head; link; link = link->next)
    start_stream(link->data);
  for (Slot *slot; (slot = g_queue_pop_head(turns));) {
    g_autoptr(GError) error = NULL;
    const FeedFrame *frame =
        slot->feed && !slot->streams->over ? feed_next(slot->feed, &error) : NULL;

    if (slot->feed && (!frame || !deliver(slot, *frame)))
      end_stream(slot, error);
    if (slot->feed)
      g_queue_push_tail(turns, slot);
    else
      slot_free(slot);
  }
  return NULL;
}

gboolean streams_run(Streams *self, guint64 max_frames, const StreamFuncs *funcs, gpointer data,
                     GError **error) {
  g_autoptr(GPtrArray) threads = g_ptr_array_new();

  self->max_frames = max_frames;
  self->funcs = funcs;
  self->data = data;
  for (guint i = 0; i < self->turns->len; i++)
    g_ptr_array_add(threads, g_thread_new("stream", serve, self->turns->pdata[i]));
  for (guint i = 0; i < threads->len; i++)
    g_thread_join(threads->pdata[i]);
  if (!self->error)
    return TRUE;
  g_propagate_error(error, g_steal_pointer(&self->error));
  return FALSE;
}
