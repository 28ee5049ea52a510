#include "runtime/track/leap.h"

/* In the box's sizes: the longest leap, and how far three sightings may be from a steady line. */
#define MAX_LEAP 5
#define MAX_BEND 0.5

/* The most by which a side of the box may grow or shrink in a leap. */
#define MAX_GROWTH 1.25

/* More newcomers than this are a cut or a crowd, and would be slow to compare. */
#define MAX_NEWCOMERS 32

typedef struct {
  NpuTrack *last[MAX_NEWCOMERS], *earlier[MAX_NEWCOMERS]; /* started one result ago, and two */
  NpuSighting *now[MAX_NEWCOMERS];
  guint n_last, n_earlier, n_now;
} Newcomers;

static gboolean can_leap(const NpuTrack *track, const NpuSighting *sighting) {
  NpuExtent from = npu_motion_get_extent(&track->motion);

  for (guint axis = 0; axis < 2; axis++) {
    gdouble growth = sighting->extent.size[axis] / from.size[axis];

    if (growth > MAX_GROWTH || growth < 1 / MAX_GROWTH)
      return FALSE;
  }
  return track->misses && npu_track_may_take(track, sighting) &&
         npu_extent_measure_distance(&from, &sighting->extent) <= MAX_LEAP;
}

/* Whether neither has any other partner. */
static gboolean is_only_leap(const Newcomers *all, const NpuTrack *track,
                             const NpuSighting *sighting) {
  guint count = 0;

  for (guint i = 0; i < all->n_last; i++)
    count += can_leap(all->last[i], sighting);
  for (guint i = 0; i < all->n_now; i++)
    count += can_leap(track, all->now[i]);
  return count == 2;
}

/* Whether something was seen, one result earlier still, where a steady speed would have put it. */
static gboolean continues_line(const Newcomers *all, const NpuTrack *track,
                               const NpuSighting *sighting) {
  NpuExtent middle = npu_motion_get_extent(&track->motion);

  for (guint i = 0; i < all->n_earlier; i++) {
    const NpuTrack *first = all->earlier[i];
    NpuExtent start = npu_motion_get_extent(&first->motion), expected = middle;
    gdouble onward = track->age / (first->age - track->age);

    for (guint axis = 0; axis < 2; axis++)
      expected.centre[axis] += (middle.centre[axis] - start.centre[axis]) * onward;
    if (npu_track_may_take(first, sighting) &&
        npu_extent_measure_distance(&expected, &sighting->extent) <= MAX_BEND)
      return TRUE;
  }
  return FALSE;
}

/* A weak detection is often clutter, which comes and goes at random. */
static gboolean list_newcomers(Newcomers *all, NpuTrack *tracks, guint n_tracks,
                               NpuSighting *sightings, guint n_sightings, gfloat threshold) {
  for (NpuTrack *track = tracks; track < tracks + n_tracks; track++) {
    if (track->hits > 1 || track->last->score < threshold)
      continue;
    if (all->n_last == MAX_NEWCOMERS || all->n_earlier == MAX_NEWCOMERS)
      return FALSE;
    if (track->misses == 1)
      all->last[all->n_last++] = track;
    else if (track->misses == 2)
      all->earlier[all->n_earlier++] = track;
  }
  for (NpuSighting *sighting = sightings; sighting < sightings + n_sightings; sighting++) {
    if (sighting->track || sighting->detection->score < threshold)
      continue;
    if (all->n_now == MAX_NEWCOMERS)
      return FALSE;
    all->now[all->n_now++] = sighting;
  }
  return TRUE;
}

/* The track that has the best claim to @sighting, or NULL. */
static NpuTrack *choose_track(const Newcomers *all, const NpuSighting *sighting) {
  NpuTrack *best = NULL;
  gdouble shortest = G_MAXDOUBLE;

  for (guint i = 0; i < all->n_last; i++) {
    NpuTrack *track = all->last[i];
    NpuExtent from = npu_motion_get_extent(&track->motion);
    gdouble distance = npu_extent_measure_distance(&from, &sighting->extent);

    if (distance < shortest && can_leap(track, sighting) &&
        (is_only_leap(all, track, sighting) || continues_line(all, track, sighting))) {
      best = track;
      shortest = distance;
    }
  }
  return best;
}

void npu_match_leaps(NpuTrack *tracks, guint n_tracks, NpuSighting *sightings, guint n_sightings,
                     const NpuTrackSettings *settings) {
  Newcomers all = {0};

  if (!list_newcomers(&all, tracks, n_tracks, sightings, n_sightings, (gfloat)settings->threshold))
    return;
  for (guint i = 0; i < all.n_now; i++) {
    NpuTrack *track = choose_track(&all, all.now[i]);

    if (track)
      npu_track_take(track, all.now[i]);
  }
}
