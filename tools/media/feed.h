/* Runs frames through a plan, and calls back with each result, in order.
 *
 * Frames are read on a thread of their own, and the model is loaded once, so requests stay in
 * flight from one input to the next. Ctrl-C stops the reading; the frames in flight still come out.
 */
#pragma once

#include <npu/gst.h>

#include "tools/media/input.h"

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

/* Called on the thread that runs the feed; @frame lasts until it returns. FALSE ends the run. */
typedef gboolean (*FeedFunc)(const FeedFrame *frame, gpointer data, GError **error);

typedef struct {
  guint64 frames;
  guint64 dropped;  /* by live inputs, before they reached the chain */
  guint bad_inputs; /* each has been reported */
  gdouble seconds;  /* from the first read to the last result */
  gdouble reading;  /* seconds that the chain's input spent waiting for frames */
  gdouble handling; /* seconds in the FeedFunc */
} FeedTotals;

/* For frames that come faster than the engine takes them; all but the first are npuinfer's. */
typedef enum {
  FEED_POLICY_AUTO, /* drop-oldest for a live source, else block */
  FEED_POLICY_BLOCK,
  FEED_POLICY_DROP_OLDEST,
  FEED_POLICY_PASS,
} FeedPolicy;

typedef struct {
  NpuPlan *const *plans; /* each after the first runs on the detections so far */
  guint n_plans;
  gboolean track; /* after the first plan */
  FeedPolicy policy;
  const GstStructure *properties; /* for the first npuinfer, or NULL */
  gboolean skip_errors;           /* as on-error=skip, for every model */
  guint64 timeout_ms;             /* for every model; 0 leaves the default */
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

/* Runs up to @max_frames frames (0: all) of @inputs, one input after another. An input that cannot
 * be read is reported and counted, and the rest go on. */
gboolean feed_run_inputs(Feed *self, GPtrArray *inputs, guint64 max_frames, FeedFunc func,
                         gpointer data, GError **error);

/* Runs frames of the caller's own: @produce is called on the reading thread, with @data, and calls
 * feed_push() until it has no more or that returns FALSE. */
gboolean feed_run(Feed *self, void (*produce)(Feed *feed, gpointer data), FeedFunc func,
                  gpointer data, GError **error);

/* Of @frame, the fields before the width are kept. */
gboolean feed_push(Feed *self, GstSample *sample, const FeedFrame *frame);

/* From the reading thread: waits until every frame pushed has been handled. */
void feed_drain(Feed *self);

/* From any thread: reads no more. */
void feed_stop(Feed *self);

/* After the run. */
const FeedTotals *feed_get_totals(const Feed *self);

/* Adds the totals, but for the seconds, and the stages' times of a feed with the same plans. */
void feed_add_totals(Feed *self, const Feed *other);

/* The mean seconds that a frame spent in the first plan's stage @id. */
gdouble feed_get_stage_time(const Feed *self, const gchar *id);

/* A line for each stage, with that time. */
gchar *feed_describe_times(const Feed *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Feed, feed_free)
