#include "runtime/track/look.h"

#include <math.h>

/* The share of a track's look that each new embedding replaces. */
#define LEARNING_RATE 0.1f

/* The second likest track must be this many times as far away as the likest. Some models find
 * everyone similar, and no fixed threshold would suit them. */
#define MIN_LEAD 2

/* In one frame. Each is compared with every track. */
#define MAX_COMPARED 64

static const GArray *get_embedding(const NpuDetection *detection) {
  return detection->result ? detection->result->embedding : NULL;
}

static gfloat multiply(const GArray *a, const GArray *b) {
  gfloat sum = 0;

  for (guint i = 0; i < a->len; i++)
    sum += g_array_index(a, gfloat, i) * g_array_index(b, gfloat, i);
  return sum;
}

static void blend(GArray *into, gfloat own_weight, const GArray *other, gfloat other_weight) {
  for (guint i = 0; i < into->len; i++) {
    gfloat *value = &g_array_index(into, gfloat, i);

    *value = *value * own_weight + g_array_index(other, gfloat, i) * other_weight;
  }
}

/* A look has a length of one. */
void npu_look_learn(GArray **look, const NpuDetection *detection) {
  const GArray *seen = get_embedding(detection);
  gfloat length = seen ? sqrtf(multiply(seen, seen)) : 0;

  if (!seen || !isnormal(length))
    return;
  if (*look && (*look)->len == seen->len) {
    blend(*look, 1 - LEARNING_RATE, seen, LEARNING_RATE / length);
  } else {
    g_clear_pointer(look, g_array_unref);
    *look = g_array_copy((GArray *)seen);
  }
  blend(*look, 1 / sqrtf(multiply(*look, *look)), *look, 0);
}

static gboolean is_lost(const NpuTrack *track) {
  return (track->misses > 1 || track->astray) && !npu_track_is_tentative(track);
}

/* Distances are 1 less the cosine similarity. */
static void match_look(NpuTrack *tracks, guint n_tracks, NpuSighting *sighting,
                       gdouble similarity) {
  const GArray *seen = get_embedding(sighting->detection);
  gfloat length = sqrtf(multiply(seen, seen)), nearest = INFINITY, second = INFINITY;
  NpuTrack *likest = NULL;

  for (NpuTrack *track = tracks; track < tracks + n_tracks; track++) {
    if (!track->look || track->look->len != seen->len || npu_track_is_tentative(track) ||
        !npu_track_may_take(track, sighting))
      continue;

    gfloat distance = MAX(1 - multiply(track->look, seen) / length, 1e-6f);
    second = MIN(second, MAX(nearest, distance));
    if (distance < nearest) {
      nearest = distance;
      likest = track;
    }
  }
  if (isnormal(length) && likest && likest->misses && is_lost(likest) &&
      1 - nearest >= similarity && second >= MIN_LEAD * nearest) {
    npu_track_take(likest, sighting);
    sighting->by_look = TRUE;
  }
}

void npu_match_looks(NpuTrack *tracks, guint n_tracks, NpuSighting *sightings, guint n_sightings,
                     const NpuTrackSettings *settings) {
  guint n_compared = 0;

  for (guint i = 0; i < n_sightings && n_compared < MAX_COMPARED; i++) {
    const NpuDetection *detection = sightings[i].detection;

    if (!sightings[i].track && get_embedding(detection) &&
        detection->score >= (gfloat)settings->threshold) {
      match_look(tracks, n_tracks, &sightings[i], settings->similarity);
      n_compared++;
    }
  }
}
