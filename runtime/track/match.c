#include "runtime/track/match.h"

#include <stdlib.h>

#include "runtime/track/assign.h"
#include "runtime/track/leap.h"
#include "runtime/track/look.h"

/* Both boxes grow on each side by the track's doubt, up to this share of its size. So a new or a
 * lost track reaches an object that has moved clear of it. */
#define MAX_MARGIN 0.5

/* A weak detection is often clutter, so it must overlap at least this much. */
#define WEAK_IOU 0.4

/* The share of its weight that a track loses, at most, by being lost. */
#define LOST_PENALTY 0.2

typedef enum {
  ROUND_IN_VIEW,   /* tracks with a look that the last result had, and strong detections */
  ROUND_STRONG,    /* established tracks, and strong detections */
  ROUND_WEAK,      /* those that are left, and weak detections */
  ROUND_TENTATIVE, /* tentative tracks, and any detection that is left */
} Round;

typedef struct {
  gdouble left;
  NpuSighting *sighting;
} Column;

typedef struct {
  const NpuTrackSettings *settings;
  Column *columns; /* from left to right */
  guint n_columns;
  gdouble widest;
  NpuAssignRow *rows;
  NpuTrack **row_tracks;
} Matcher;

static gdouble overlap(const NpuExtent *a, const NpuExtent *b, gdouble margin) {
  gdouble common = 1, area_a = 1, area_b = 1;

  for (guint axis = 0; axis < 2; axis++) {
    gdouble growth = 2 * margin * a->size[axis];
    gdouble size_a = a->size[axis] + growth, size_b = b->size[axis] + growth;
    gdouble shared = (size_a + size_b) / 2 - ABS(a->centre[axis] - b->centre[axis]);

    if (shared <= 0)
      return 0;
    common *= MIN(shared, MIN(size_a, size_b));
    area_a *= size_a;
    area_b *= size_b;
  }
  return common / (area_a + area_b - common);
}

static gint find_first_from(const Matcher *self, gdouble left) {
  gint low = 0, high = (gint)self->n_columns;

  while (low < high) {
    gint middle = (low + high) / 2;

    if (self->columns[middle].left < left)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

static gboolean is_weak(const Matcher *self, const NpuSighting *sighting) {
  return sighting->detection->score < (gfloat)self->settings->threshold;
}

static gboolean may_pair(const Matcher *self, Round round, const NpuTrack *track,
                         const NpuSighting *sighting) {
  return npu_track_may_take(track, sighting) &&
         (round == ROUND_TENTATIVE || is_weak(self, sighting) == (round == ROUND_WEAK));
}

/* Looks outwards from the track's left edge, and stops on each side when it has found a rowful. So
 * a heap of boxes costs little more than as many apart. */
static void list_choices(const Matcher *self, Round round, const NpuTrack *track,
                         NpuAssignRow *row) {
  NpuExtent expected = npu_motion_get_extent(&track->motion);
  gdouble margin = MIN(npu_motion_get_doubt(&track->motion), MAX_MARGIN);
  gdouble reach = expected.size[0] * (0.5 + 2 * margin);
  gdouble least = MAX(self->settings->iou, round == ROUND_WEAK ? WEAK_IOU : 0);
  gdouble trust = 1 - LOST_PENALTY * (1 - 1. / track->misses);
  gint first = find_first_from(self, expected.centre[0] - reach - self->widest);
  gint middle = find_first_from(self, expected.centre[0] - expected.size[0] / 2);
  gint end = find_first_from(self, expected.centre[0] + reach);

  row->n_choices = 0;
  for (gint step = -1; step <= 1; step += 2) {
    guint n_found = 0;

    for (gint i = middle - (step < 0); i >= first && i < end && n_found < NPU_MAX_CHOICES;
         i += step) {
      const NpuSighting *sighting = self->columns[i].sighting;
      gdouble iou = may_pair(self, round, track, sighting)
                        ? overlap(&expected, &sighting->extent, margin)
                        : 0;

      if (iou > 0 && iou >= least) {
        npu_assign_offer(row, i, (gfloat)(iou * trust));
        n_found++;
      }
    }
  }
}

static gboolean takes_part(const NpuTrack *track, Round round) {
  if (!track->misses || track->astray ||
      npu_track_is_tentative(track) != (round == ROUND_TENTATIVE))
    return FALSE;
  return round != ROUND_IN_VIEW || (track->look && track->misses == 1);
}

static void run_round(const Matcher *self, Round round, NpuTrack *tracks, guint n_tracks) {
  guint n_rows = 0;

  for (NpuTrack *track = tracks; track < tracks + n_tracks; track++) {
    if (!takes_part(track, round))
      continue;
    list_choices(self, round, track, &self->rows[n_rows]);
    if (self->rows[n_rows].n_choices)
      self->row_tracks[n_rows++] = track;
  }
  if (n_rows)
    npu_assign(self->rows, n_rows, self->n_columns);
  for (guint i = 0; i < n_rows; i++) {
    if (self->rows[i].chosen >= 0)
      npu_track_take(self->row_tracks[i], self->columns[self->rows[i].chosen].sighting);
  }
}

static gint compare_columns(gconstpointer a, gconstpointer b) {
  const Column *first = a, *second = b;

  if (first->left != second->left)
    return first->left < second->left ? -1 : 1;
  return (first->sighting > second->sighting) - (first->sighting < second->sighting);
}

void npu_match(NpuTrack *tracks, guint n_tracks, NpuSighting *sightings, guint n_sightings,
               const NpuTrackSettings *settings) {
  for (guint i = 0; i < n_tracks; i++)
    tracks[i].misses++;
  if (!n_tracks || !n_sightings)
    return;

  g_autofree Column *columns = g_new(Column, n_sightings);
  g_autofree NpuAssignRow *rows = g_new(NpuAssignRow, n_tracks);
  g_autofree NpuTrack **row_tracks = g_new(NpuTrack *, n_tracks);
  Matcher self = {settings, columns, n_sightings, 0, rows, row_tracks};

  for (guint i = 0; i < n_sightings; i++) {
    const NpuExtent *extent = &sightings[i].extent;

    columns[i] = (Column){extent->centre[0] - extent->size[0] / 2, &sightings[i]};
    self.widest = MAX(self.widest, extent->size[0]);
  }
  qsort(columns, n_sightings, sizeof *columns, compare_columns);
  run_round(&self, ROUND_IN_VIEW, tracks, n_tracks);
  npu_match_looks(tracks, n_tracks, sightings, n_sightings, settings);
  for (Round round = ROUND_STRONG; round <= ROUND_TENTATIVE; round++)
    run_round(&self, round, tracks, n_tracks);
  npu_match_leaps(tracks, n_tracks, sightings, n_sightings, settings);
}
