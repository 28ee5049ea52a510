/* Follows a stream's detections from frame to frame, in the manner of ByteTrack (Zhang et al.,
 * 2022). For one thread at a time. */
#pragma once

#include <npu/result.h>

/* Only a frame's first detections are followed, and as many lost tracks are kept. */
#define NPU_MAX_TRACKED 4096

typedef struct NpuTracker NpuTracker;

typedef struct {
  gdouble threshold; /* a detection that scores less is weak */
  gdouble iou;       /* the least overlap of a detection with its track's predicted box */
  guint max_age;     /* milliseconds for which a track outlives its last detection */
  /* For detections with embeddings: the least cosine similarity that gives a lost id back, and the
   * milliseconds for which that can happen. */
  gdouble similarity;
  guint memory;
} NpuTrackSettings;

#define NPU_TRACK_DEFAULTS ((NpuTrackSettings){0.5, 0.2, 2000, 0.7, 30000})

typedef struct {
  gint width, height;
  gdouble elapsed; /* seconds since the frame before */
} NpuTrackFrame;

NpuTracker *npu_tracker_new(void);
void npu_tracker_free(NpuTracker *self);

/* Forgets every track. Their ids are not given again. */
void npu_tracker_reset(NpuTracker *self);

/* Takes the next frame. Gives a copy of @found with ids on its outermost detections or, if it is
 * not a detector's result, with predicted ones.
 * Returns: (transfer full) (nullable): NULL if there is nothing to predict from */
NpuResult *npu_tracker_step(NpuTracker *self, const NpuResult *found, const NpuTrackFrame *frame,
                            const NpuTrackSettings *settings);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(NpuTracker, npu_tracker_free)
