/* A track, and a detection that may continue one. Lengths are shares of the frame's width and
 * height, so a track survives a change of size. */
#pragma once

#include "runtime/result/result.h"
#include "runtime/track/motion.h"

typedef struct {
  NpuMotion motion;
  NpuDetection *last; /* a reference */
  guint64 id;         /* 0 until it has earned one */
  gdouble age;        /* seconds since @last */
  guint hits, misses; /* results with it, and results without it since @last */
  GArray *look;       /* gfloat: the recent mean of its embeddings, or NULL */
  gboolean astray;    /* lost for so long that only its look can find it */
} NpuTrack;

typedef struct {
  NpuDetection *detection;
  NpuExtent extent;
  NpuTrack *track;  /* the answer, or NULL */
  gboolean by_look; /* it need not be where @track expected it */
} NpuSighting;

/* A track that one frame's error may have started. */
static inline gboolean npu_track_is_tentative(const NpuTrack *track) {
  return !track->id || track->hits < 2;
}

static inline gboolean npu_track_may_take(const NpuTrack *track, const NpuSighting *sighting) {
  return !sighting->track && sighting->detection->class_id == track->last->class_id &&
         sighting->detection->label == track->last->label;
}

static inline void npu_track_take(NpuTrack *track, NpuSighting *sighting) {
  sighting->track = track;
  track->misses = 0;
}
