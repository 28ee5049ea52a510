/* Candidates, best first: by score, then by position, then by class. */
#pragma once

#include <glib.h>

typedef struct {
  gfloat score; /* not negative */
  guint index;  /* among all the cells and anchors */
  guint class_id;
  guint level, cell;
} NpuCandidate;

/* Starts zeroed. */
typedef struct {
  NpuCandidate *items; /* by bucket */
  guint *ends;         /* of each bucket */
  guint capacity, count;
  guint next_bucket;
  guint start, left; /* the heap that the current bucket has become */
} NpuQueue;

void npu_queue_clear(NpuQueue *self);
/* Replaces what is queued. */
void npu_queue_fill(NpuQueue *self, const GArray *candidates);
gboolean npu_queue_pop(NpuQueue *self, NpuCandidate *best);
