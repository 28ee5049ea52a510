#include "tools/media/streams.h"

#include <unistd.h>

#include "runtime/base/private.h"
#include "tools/cli.h"
#include "tools/media/interrupt.h"

/* Not the number of cores: the order of the lines must be the same on every machine. */
#define MAX_FILES_AT_ONCE 16
#define DESCRIPTORS_PER_STREAM 32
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
  GThread *thread;
  GCond turn;
  GList link; /* in the turns */

  /* Under the lock. */
  GPtrArray *inputs; /* of its stream */
  Feed *feed;
  gdouble done; /* how many of those inputs */
} Slot;

struct Streams {
  const FeedSettings *settings;
  GPtrArray *slots;
  guint n_inputs, n_streams;
  gboolean finite;
  guint64 max_frames;
  const StreamFuncs *funcs;
  gpointer data;

  GMutex lock;
  GQueue waiting[N_LINES]; /* streams, as arrays of inputs */
  GQueue turns;            /* slots; the first may deliver */
  Feed *keeper;            /* has ended, and keeps the models loaded for the streams to come */
  guint n_broken;
  FeedTotals totals;
  guint64 frames;
  gdouble done; /* inputs */
  gboolean over;
  GError *error;
};

static Line find_line(const Input *input) {
  if (!input->finite)
    return LINE_ENDLESS;
  return input->path || input->still ? LINE_FILES : LINE_DOWNLOADS;
}

static void add_slot(Streams *self, Line line, GPtrArray *inputs) {
  Slot *slot = g_new(Slot, 1);

  *slot = (Slot){self, self->slots->len, line, .link = {slot}, .inputs = inputs};
  g_cond_init(&slot->turn);
  g_ptr_array_add(self->slots, slot);
  if (line == LINE_FILES)
    g_queue_push_tail_link(&self->turns, &slot->link);
}

static void slot_free(gpointer data) {
  Slot *slot = data;

  g_clear_pointer(&slot->inputs, g_ptr_array_unref);
  g_cond_clear(&slot->turn);
  g_free(slot);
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
  glong needed = SPARE_DESCRIPTORS + (glong)self->slots->len * DESCRIPTORS_PER_STREAM;

  return limit < 0 || needed <= limit ||
         npu_fail(error, NPU_ERROR_LIMIT,
                  "%u streams may need %ld open files, and this process may have %ld\n"
                  "hint: raise the hard limit (ulimit -Hn, or LimitNOFILE for a service)",
                  self->slots->len, needed, limit);
}

Streams *streams_new(const FeedSettings *settings, GPtrArray *inputs, gboolean in_sequence,
                     GError **error) {
  Streams *self = g_new(Streams, 1);

  *self = (Streams){settings, g_ptr_array_new_with_free_func(slot_free), .n_inputs = inputs->len,
                    .finite = inputs_are_finite(inputs)};
  self->totals.stages = stage_times_new(settings->plans, settings->n_plans);
  g_mutex_init(&self->lock);
  form_streams(self, inputs, in_sequence);
  if (check_descriptors(self, error))
    return self;
  streams_free(self);
  return NULL;
}

void streams_free(Streams *self) {
  for (guint i = 0; i < N_LINES; i++)
    g_queue_clear_full(&self->waiting[i], (GDestroyNotify)g_ptr_array_unref);
  g_ptr_array_unref(self->slots);
  g_clear_pointer(&self->keeper, feed_free);
  g_array_unref(self->totals.stages);
  g_mutex_clear(&self->lock);
  g_free(self);
}

guint streams_get_n_slots(const Streams *self) {
  return self->slots->len;
}

const FeedTotals *streams_get_totals(const Streams *self) {
  return &self->totals;
}

/* These five are called with the lock held. */

static void stop(Streams *self) {
  self->over = TRUE;
  for (guint i = 0; i < self->slots->len; i++) {
    Slot *slot = self->slots->pdata[i];

    if (slot->feed)
      feed_stop(slot->feed);
    g_cond_signal(&slot->turn);
  }
}

/* Takes @error. */
static void fail(Streams *self, GError *error) {
  if (self->error)
    g_error_free(error);
  else
    self->error = error;
  stop(self);
}

static gboolean wait_for_turn(Slot *slot) {
  Streams *self = slot->streams;

  while (slot->line == LINE_FILES && !self->over && self->turns.head != &slot->link)
    g_cond_wait(&slot->turn, &self->lock);
  return !self->over;
}

static void pass_turn(Slot *slot) {
  GQueue *turns = &slot->streams->turns;

  if (slot->line != LINE_FILES)
    return;
  g_queue_unlink(turns, &slot->link);
  if (turns->head)
    g_cond_signal(&((Slot *)turns->head->data)->turn);
  if (slot->inputs)
    g_queue_push_tail_link(turns, &slot->link);
}

static gdouble advance(Slot *slot, gdouble share) {
  Streams *self = slot->streams;
  gdouble done = MAX(share * slot->inputs->len, slot->done);

  self->done += done - slot->done;
  slot->done = done;

  gdouble progress = self->finite ? self->done / self->n_inputs : -1;
  return self->max_frames ? MAX(progress, (gdouble)self->frames / self->max_frames) : progress;
}

void streams_stop(Streams *self) {
  g_mutex_lock(&self->lock);
  stop(self);
  g_mutex_unlock(&self->lock);
}

static gboolean deliver(const FeedFrame *frame, gpointer data, GError **unused) {
  Slot *slot = data;
  Streams *self = slot->streams;
  FeedFrame delivered = *frame;
  GError *error = NULL;

  g_mutex_lock(&self->lock);
  gboolean wanted = wait_for_turn(slot);
  if (wanted && ++self->frames == self->max_frames)
    stop(self);
  delivered.progress = advance(slot, frame->progress);
  g_mutex_unlock(&self->lock);
  if (!wanted)
    return FALSE;

  gboolean ok = self->funcs->frame(slot->index, &delivered, self->data, &error);
  g_mutex_lock(&self->lock);
  if (!ok)
    fail(self, error);
  pass_turn(slot);
  g_mutex_unlock(&self->lock);
  return ok;
}

static void run_stream(Slot *slot) {
  Streams *self = slot->streams;
  g_autoptr(GError) error = NULL;
  g_autoptr(Feed) feed = feed_new_full(self->settings, &error);

  g_mutex_lock(&self->lock);
  slot->feed = feed;
  if (feed && self->over)
    feed_stop(feed);
  g_mutex_unlock(&self->lock);
  if (feed)
    feed_run_inputs(feed, slot->inputs, self->max_frames, deliver, slot, &error);

  g_mutex_lock(&self->lock);
  slot->feed = NULL;
  if (feed)
    feed_add_totals(feed, &self->totals);
  if (feed && !error && !self->keeper && feed_get_totals(feed)->frames > 0)
    self->keeper = g_steal_pointer(&feed);
  gboolean broken = error && !self->over;
  self->totals.bad_inputs += broken;
  if (broken && ++self->n_broken == self->n_streams)
    fail(self, g_steal_pointer(&error));
  g_mutex_unlock(&self->lock);
  if (broken && error)
    cli_message("%s", error->message);
}

static void end_stream(Slot *slot) {
  Streams *self = slot->streams;
  GError *error = NULL;

  g_mutex_lock(&self->lock);
  gboolean failed = self->error != NULL;
  g_mutex_unlock(&self->lock);
  if (!failed)
    self->funcs->end(slot->index, self->data, &error);

  g_mutex_lock(&self->lock);
  if (error)
    fail(self, error);
  gboolean go_on = wait_for_turn(slot) && !interrupt_has_come();
  advance(slot, 1);
  g_ptr_array_unref(slot->inputs);
  slot->inputs = go_on ? g_queue_pop_head(&self->waiting[slot->line]) : NULL;
  slot->done = 0;
  pass_turn(slot);
  g_mutex_unlock(&self->lock);
}

static gpointer run_slot(gpointer data) {
  Slot *slot = data;

  while (slot->inputs) {
    run_stream(slot);
    end_stream(slot);
  }
  return NULL;
}

gboolean streams_run(Streams *self, guint64 max_frames, const StreamFuncs *funcs, gpointer data,
                     GError **error) {
  self->max_frames = max_frames;
  self->funcs = funcs;
  self->data = data;
  for (guint i = 0; i < self->slots->len; i++) {
    Slot *slot = self->slots->pdata[i];

    slot->thread = g_thread_new("stream", run_slot, slot);
  }
  for (guint i = 0; i < self->slots->len; i++)
    g_thread_join(((Slot *)self->slots->pdata[i])->thread);
  if (!self->error)
    return TRUE;
  g_propagate_error(error, g_steal_pointer(&self->error));
  return FALSE;
}
