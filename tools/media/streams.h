/* Runs many inputs at once on one loaded model.
 *
 * A stream is a video or a camera, or all of the images, and has a feed of its own. Streams run in
 * slots. One thread serves all the slots that read files of this machine, a frame from each in
 * turn, so the order of their frames never depends on timing. Every other slot has a thread of its
 * own.
 */
#pragma once

#include "tools/media/feed.h"

typedef struct Streams Streams;

/* These are called on those threads, several at once. FALSE, with or without an error,
 * ends the whole run. */
typedef struct {
  /* The frame's progress is that of all the streams. */
  gboolean (*frame)(guint slot, const FeedFrame *frame, gpointer data, GError **error);
  /* The slot's stream has ended, and another may follow it. */
  gboolean (*end)(guint slot, gpointer data, GError **error);
} StreamFuncs;

/* With @in_sequence there is one slot, which reads the inputs in their order.
 * @inputs, and what @settings points to, must outlive the result. */
Streams *streams_new(const FeedSettings *settings, GPtrArray *inputs, gboolean in_sequence,
                     GError **error);
void streams_free(Streams *self);

guint streams_get_n_slots(const Streams *self);

/* Runs up to @max_frames frames in all (0: no limit). A stream that fails is reported and counted
 * as a bad input, and the rest go on; but it is an error if inference fails in every one. */
gboolean streams_run(Streams *self, guint64 max_frames, const StreamFuncs *funcs, gpointer data,
                     GError **error);

/* After the run. A stream in which inference failed counts as a bad input. */
const FeedTotals *streams_get_totals(const Streams *self);
