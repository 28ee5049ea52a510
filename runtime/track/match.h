/* Pairs tracks with a frame's detections. */
#pragma once

#include "runtime/track/track.h"
#include "runtime/track/tracker.h"

/* Adds one to the @misses of each track that gets no sighting, and clears the others'. */
void npu_match(NpuTrack *tracks, guint n_tracks, NpuSighting *sightings, guint n_sightings,
               const NpuTrackSettings *settings);
