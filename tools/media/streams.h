/* Runs many inputs at once on one loaded model.
 *
 * A stream is a video or a camera, or all of the images, and has a feed of its own. Streams run in
 * slots. One thread serves all the slots that read files of this machine, a frame from each in
 * turn, so the order of their frames never depends on timing. Every other slot has a thread of its
 * own.
 */
#pragma once

#include "tools/media/feed.h"

/* A function that returns FALSE ends the run, with or without an error. */
typedef struct {
  FeedSettings feed;
  GPtrArray *inputs;
  gboolean in_sequence; /* there is one slot, which reads the inputs in their order */
  guint64 max_frames;   /* in all; 0 is no limit */
  gboolean (*begin)(guint n_slots, gpointer data, GError **error);
  /* Called on the slots' threads. The frame's progress is that of all the streams. NULL ends the
   * slot's stream, which another may follow. */
  gboolean (*take)(guint slot, const FeedFrame *frame, gpointer data, GError **error);
  gpointer data;
} StreamJob;

/* A stream that fails is reported and counted as a bad input, and the rest go on; but it is an
 * error if inference fails in every one. */
gboolean streams_run(const StreamJob *job, FeedTotals *totals, GError **error);
