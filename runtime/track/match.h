/* Pairs tracks with a frame's detections. Lengths are shares of the frame's width and height, so a
 * track survives a change of size. */
#pragma once

#include "runtime/result/result.h"
#include "runtime/track/motion.h"
#include "runtime/track/tracker.h"

typedef struct {
  NpuMotion motion;
  NpuDetection *last; /* a reference */
  guint64 id;         /* 0 until it has earned one */
  gdouble age;        /* seconds since @last */
  guint hits, misses; /* results with it, and results without it since @last */
} NpuTrack;

typedef struct {
  NpuDetection *detection;
  NpuExtent extent;
  NpuTrack *track; /* the answer, or NULL */
} NpuSighting;

/* A track that one frame's error may have started. */
static inline gboolean npu_track_is_tentative(const NpuTrack *track) {
  return !track->id || track->hits < 2;
}

/* Adds one to the @misses of each track that gets no sighting, and clears the others'. */
void npu_match(NpuTrack *tracks, guint n_tracks, NpuSighting *sightings, guint n_sightings,
               const NpuTrackSettings *settings);
