/* A model's answers, kept for later frames.
 *
 * The preprocess decides which regions to run, long before the decoder knows what was found. So it
 * sends an empty answer along with each region that it runs, and the same answer with each later
 * frame that is to repeat it. Frames stay in order, so the decoder has filled it by then. */
#pragma once

#include "runtime/cascade/gather.h"

typedef struct {
  guint64 frame; /* counts the stream's frames */
  gboolean can_run;
  /* A track's answer lasts for so many frames: 1 for none but its own, and 0 for ever. */
  guint track_interval;
  /* With @watches_motion, any answer lasts while the picture is as it was at @still_since. */
  gboolean watches_motion;
  guint64 still_since; /* G_MAXUINT64 if that is not known */
} NpuReuseRules;

/* For the preprocess. The answers so far, by track, or else by place. */
GHashTable *npu_answers_new(void);

/* Takes out of @regions, which refer to @earlier, those that have an answer, and gives the others
 * an empty one as their data. Returns what the frame must carry to the decoder, and that owns them.
 */
GArray *npu_answers_assign(GHashTable *answers, GArray *regions, const NpuResult *earlier,
                           const NpuReuseRules *rules);

/* For the decoder. Keeps a copy of @found, if @region has an answer to fill. */
void npu_answers_fill(const NpuRegion *region, const NpuResult *found);

/* Adds the answers that a frame repeats, moved to their regions' new places and marked as
 * predicted. Returns how many. */
guint npu_answers_repeat(const GArray *carried, NpuGather *gather, gint width, gint height);
