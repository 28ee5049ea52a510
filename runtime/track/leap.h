/* Follows objects that move clear of their own box between two results. */
#pragma once

#include "runtime/track/track.h"
#include "runtime/track/tracker.h"

/* Pairs the sightings that are left with tracks that the last result started. */
void npu_match_leaps(NpuTrack *tracks, guint n_tracks, NpuSighting *sightings, guint n_sightings,
                     const NpuTrackSettings *settings);
