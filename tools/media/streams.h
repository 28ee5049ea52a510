/* Runs many inputs at once on one loaded model.
 *
 * A stream is a video or a camera, or all of the images, and has a feed of its own. Streams run in
 * slots. The slots that read files of this machine take turns, a frame each, so the order of their
 * frames never depends on timing. Every other stream delivers its frames as they come.
 */
#pragma once

#include "tools/media/feed.h"

typedef struct Streams Streams;

/* These are called on the slots' threads, several at once. A failure ends the whole run. */
typedef struct {
  /* The frame's progress is that of all the streams. */
  gboolean (*frame)(guint slot, const FeedFrame *frame, gpointer data, GError **error);
  /* The slot's stream has ended, and another may follow it. */
  gboolean (*end)(guint slot, gpointer data, GError **error);
} StreamFuncs;

/* With @in_sequence there is one slot, which reads the inputs in their order.
 * @settings and @inputs must outlive the result. */
Streams *streams_new(const FeedSettings *settings, GPtrArray *inputs, gboolean in_sequence,
                     GError **error);
void streams_free(Streams *self);

guint streams_get_n_slots(const Streams *self);

/* Runs up to @max_frames frames in all (0: no limit). A stream that fails is reported and counted
 * as a bad input, and the rest go on; but it is an error if inference fails in every one. */
gboolean streams_run(Streams *self, guint64 max_frames, const StreamFuncs *funcs, gpointer data,
                     GError **error);

/* From any thread: delivers no more frames. */
void streams_stop(Streams *self);

/* After the run. A stream in which inference failed counts as a bad input. */
const FeedTotals *streams_get_totals(const Streams *self);
