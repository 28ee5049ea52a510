/* The pipeline of one stream, which gives each frame with its results, in order:
 *
 *   npusrc ! npuinfer [! nputrack] [! npuinfer]... [! npuoverlay] ! appsink
 *
 * The source reads one input after another while the rest plays on, so requests stay in flight from
 * one image to the next. Ctrl-C stops the reading, and the frames in flight still come out.
 */
#pragma once

#include <npu/gst.h>

#include "tools/media/input.h"
#include "tools/media/stage-times.h"

typedef struct Feed Feed;

typedef struct {
  const Input *input; /* NULL if it was given to feed_push() without one */
  guint64 index;      /* within its input */
  GstClockTime time;  /* likewise */
  gdouble progress;   /* the part of all inputs done, or -1 if that is not known */
  gboolean live;      /* from a camera or a live stream */
  gint width, height;
  GstClockTime latency;    /* from entering the chain to leaving it */
  GstSample *sample;       /* the frame with its results; tensors if the plan has no decoder */
  const NpuResult *result; /* or NULL */
} FeedFrame;

/* FALSE ends the run. */
typedef gboolean (*FeedFunc)(const FeedFrame *frame, gpointer data, GError **error);

typedef struct {
  guint64 frames;
  guint64 dropped;  /* by the policy drop-oldest */
  guint bad_inputs; /* each has been reported */
  gdouble seconds;  /* from the first read to the last result */
  gdouble reading;  /* seconds that the source spent waiting for frames */
} FeedTotals;

typedef struct {
  NpuPlan *const *plans; /* each after the first runs on the detections so far */
  guint n_plans;
  gboolean track; /* after the first plan */
  gboolean draw;
  gboolean key_frames;
  const gchar *policy; /* npuinfer's, for inputs that are not files; NULL chooses by liveness */
  const _Atomic gboolean *stop;    /* or NULL. Once it is true, no more is read */
  const GstStructure *first, *all; /* properties for the first npuinfer and for each; or NULL */
  GstStructure *const *later;      /* properties for each npuinfer after the first; or NULL */
  GArray *stages; /* from stage_times_new(), to which the run adds its own; or NULL */
} FeedSettings;

/* Starts GStreamer. Call it before anything else in this folder. */
gboolean feed_init(GError **error);

/* A feed runs once. It loads the model for its first frame, and if all goes well keeps it until it
 * is freed. */
Feed *feed_new(NpuPlan *plan, GError **error);
Feed *feed_new_full(const FeedSettings *settings, GError **error);
void feed_free(Feed *self);

/* The first npuinfer element, for its properties. Returns: (transfer none) */
GstElement *feed_get_element(Feed *self);

/* Starts on up to @max_frames frames (0: all) of @inputs, one input after another. An input that
 * cannot be read is reported and counted, and the rest go on. */
void feed_start(Feed *self, GPtrArray *inputs, guint64 max_frames);

/* Waits for a frame, which lasts until the next call. NULL with no error is the end. */
const FeedFrame *feed_next(Feed *self, GError **error);

/* Ends the run, and drops the frames that were not taken. */
void feed_end(Feed *self);

/* Does those three, and calls @func with each frame. */
gboolean feed_run_inputs(Feed *self, GPtrArray *inputs, guint64 max_frames, FeedFunc func,
                         gpointer data, GError **error);

/* Runs frames of the caller's own: @produce is called on another thread, with @data, and calls
 * feed_push() until it has no more or that returns FALSE. */
gboolean feed_run(Feed *self, void (*produce)(Feed *feed, gpointer data), FeedFunc func,
                  gpointer data, GError **error);

/* Of @frame, the input and the index are kept. */
gboolean feed_push(Feed *self, GstSample *sample, const FeedFrame *frame);

/* From @produce: waits until every frame pushed has come out. */
void feed_drain(Feed *self);

/* From any thread: reads no more. */
void feed_stop(Feed *self);

/* After the run. */
const FeedTotals *feed_get_totals(const Feed *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Feed, feed_free)
