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

typedef struct Streams Streams;

typedef struct {
  Streams *streams;
  guint index;
  Line line;
  GPtrArray *inputs; /* of its stream; NULL if it has no more */
  Feed *feed;
  gdouble done; /* how many of those inputs */
} Slot;

struct Streams {
  StreamJob job;
  GPtrArray *turns; /* for each thread, a GQueue of the slots that it serves */
  guint n_slots, n_streams;
  gboolean finite;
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
  glong each = DESCRIPTORS_PER_STREAM + (self->job.feed.draw ? DESCRIPTORS_FOR_DRAWING : 0);
  glong needed = SPARE_DESCRIPTORS + self->n_slots * each;

  return limit < 0 || needed <= limit ||
         npu_fail(error, NPU_ERROR_LIMIT,
                  "%u streams may need %ld open files, and this process may have %ld\n"
                  "hint: raise the hard limit (ulimit -Hn, or LimitNOFILE for a service)",
                  self->n_slots, needed, limit);
}

/* Takes @error, which may be NULL. The first is kept. */
static void stop(Streams *self, GError *error) {
  if (!g_atomic_pointer_compare_and_exchange(&self->error, NULL, error))
    g_clear_error(&error);
  self->over = TRUE;
}

/* Called with the lock held. */
static gdouble advance(Slot *slot, gdouble share) {
  Streams *self = slot->streams;
  gdouble done = MAX(share * slot->inputs->len, slot->done);

  self->done += done - slot->done;
  slot->done = done;

  gdouble progress = self->finite ? self->done / self->job.inputs->len : -1;
  return self->job.max_frames ? MAX(progress, (gdouble)self->totals.frames / self->job.max_frames)
                              : progress;
}

/* Returns whether the run goes on. */
static gboolean deliver(Slot *slot, FeedFrame frame) {
  Streams *self = slot->streams;
  GError *error = NULL;

  g_mutex_lock(&self->lock);
  gboolean wanted = !self->over;
  if (wanted && ++self->totals.frames == self->job.max_frames)
    stop(self, NULL);
  frame.progress = advance(slot, frame.progress);
  g_mutex_unlock(&self->lock);
  if (wanted && !self->job.take(slot->index, &frame, self->job.data, &error))
    stop(self, error);
  return !self->over;
}

static void start_stream(Slot *slot) {
  Streams *self = slot->streams;
  GError *error = NULL;

  slot->feed = slot->inputs && !self->over ? feed_new_full(&self->job.feed, &error) : NULL;
  if (slot->feed)
    feed_start(slot->feed, slot->inputs, self->job.max_frames);
  else if (error)
    stop(self, error);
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
  if (!failure && !self->keeper && totals->frames > 0)
    self->keeper = g_steal_pointer(&feed);
  if (broken && ++self->n_broken == self->n_streams)
    stop(self, g_error_copy(failure));
  else if (broken)
    cli_message("%s", failure->message);
  advance(slot, 1);
  g_ptr_array_unref(slot->inputs);
  slot->inputs =
      self->over || interrupt_has_come() ? NULL : g_queue_pop_head(&self->waiting[slot->line]);
  slot->done = 0;
  g_mutex_unlock(&self->lock);
  if (!g_atomic_pointer_get(&self->error) &&
      !self->job.take(slot->index, NULL, self->job.data, &error))
    stop(self, error);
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
    if (slot->feed) {
      g_queue_push_tail(turns, slot);
    } else {
      g_clear_pointer(&slot->inputs, g_ptr_array_unref);
      g_free(slot);
    }
  }
  return NULL;
}

gboolean streams_run(const StreamJob *job, FeedTotals *totals, GError **error) {
  g_autoptr(GPtrArray) turns = g_ptr_array_new_with_free_func((GDestroyNotify)g_queue_free);
  g_autoptr(GPtrArray) threads = g_ptr_array_new();
  Streams self = {*job, turns, .finite = inputs_are_finite(job->inputs)};

  g_mutex_init(&self.lock);
  self.job.feed.stop = &self.over;
  g_ptr_array_add(turns, g_queue_new());
  form_streams(&self, job->inputs, job->in_sequence);
  self.over =
      !check_descriptors(&self, &self.error) || !job->begin(self.n_slots, job->data, &self.error);
  for (guint i = 0; i < turns->len; i++)
    g_ptr_array_add(threads, g_thread_new("stream", serve, turns->pdata[i]));
  for (guint i = 0; i < threads->len; i++)
    g_thread_join(threads->pdata[i]);
  for (guint i = 0; i < N_LINES; i++)
    g_queue_clear_full(&self.waiting[i], (GDestroyNotify)g_ptr_array_unref);
  g_clear_pointer(&self.keeper, feed_free);
  g_mutex_clear(&self.lock);
  *totals = self.totals;
  if (self.error)
    g_propagate_error(error, self.error);
  return !self.error;
}
