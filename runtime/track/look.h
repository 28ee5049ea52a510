/* Knows an object again by the embedding that a later model gave its detections. */
#pragma once

#include "runtime/track/track.h"
#include "runtime/track/tracker.h"

/* Moves @look, which may be NULL, towards the embedding of @detection, if that has one. */
void npu_look_learn(GArray **look, const NpuDetection *detection);

/* Gives lost tracks the strong sightings that are like them, and like no other track. */
void npu_match_looks(NpuTrack *tracks, guint n_tracks, NpuSighting *sightings, guint n_sightings,
                     const NpuTrackSettings *settings);
