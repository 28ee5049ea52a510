#include "runtime/track/tracker.h"

#include <math.h>

#include "runtime/track/look.h"
#include "runtime/track/match.h"

/* A track of weak detections gets its id at this many. */
#define HITS_FOR_AN_ID 3

/* A tentative track ends at this many misses in a row. */
#define TENTATIVE_MISSES 2

/* Where results are far apart, a track that none has missed waits for this many periods. */
#define PERIODS_WAITED 3

struct NpuTracker {
  GArray *tracks; /* NpuTrack, oldest first */
  guint64 last_id;
  gdouble since_result; /* seconds; infinite before the first result */
  gdouble period;       /* seconds between the last two results, likewise */
};

static void track_clear(gpointer data) {
  NpuTrack *track = data;

  g_clear_pointer(&track->last, npu_detection_unref);
  g_clear_pointer(&track->look, g_array_unref);
}

static NpuTrack *get_track(const NpuTracker *self, guint index) {
  return &g_array_index(self->tracks, NpuTrack, index);
}

NpuTracker *npu_tracker_new(void) {
  NpuTracker *self = g_new0(NpuTracker, 1);

  self->tracks = g_array_new(FALSE, FALSE, sizeof(NpuTrack));
  g_array_set_clear_func(self->tracks, track_clear);
  npu_tracker_reset(self);
  return self;
}

void npu_tracker_free(NpuTracker *self) {
  g_array_unref(self->tracks);
  g_free(self);
}

void npu_tracker_reset(NpuTracker *self) {
  g_array_set_size(self->tracks, 0);
  self->since_result = self->period = INFINITY;
}

/* The upright box around @detection, in pixels. */
static NpuExtent measure(const NpuDetection *detection) {
  const NpuBox *box = &detection->box;
  gdouble cosine = detection->oriented ? fabsf(cosf(detection->angle)) : 1;
  gdouble sine = detection->oriented ? fabsf(sinf(detection->angle)) : 0;

  return (NpuExtent){
      {box->x + box->width / 2., box->y + box->height / 2.},
      {box->width * cosine + box->height * sine, box->height * cosine + box->width * sine}};
}

static NpuExtent scale(NpuExtent extent, gdouble across, gdouble down) {
  return (NpuExtent){{extent.centre[0] * across, extent.centre[1] * down},
                     {extent.size[0] * across, extent.size[1] * down}};
}

static gboolean can_follow(const NpuDetection *detection) {
  const NpuBox *box = &detection->box;

  return box->width > 0 && box->height > 0 &&
         isfinite(box->x + box->y + box->width + box->height + detection->score + detection->angle);
}

static gboolean has_ended(const NpuTracker *self, const NpuTrack *track, gdouble max_age) {
  if (!track->misses)
    return track->age > MAX(max_age, PERIODS_WAITED * self->period);
  return track->age > max_age ||
         (npu_track_is_tentative(track) && track->misses >= TENTATIVE_MISSES);
}

static gboolean is_remembered(const NpuTrack *track, const NpuTrackSettings *settings) {
  return track->look && !npu_track_is_tentative(track) && track->age <= settings->memory / 1e3;
}

/* Moves the tracks on in time, and drops those that have ended. */
static void advance(NpuTracker *self, gdouble elapsed, const NpuTrackSettings *settings) {
  guint n_lost = 0, n_kept = 0;

  self->since_result += elapsed;
  for (guint i = self->tracks->len; i-- > 0;) {
    NpuTrack *track = get_track(self, i);

    track->age += elapsed;
    track->astray = has_ended(self, track, settings->max_age / 1e3);
    if ((track->astray && !is_remembered(track, settings)) ||
        (track->misses && ++n_lost > NPU_MAX_TRACKED))
      track_clear(track);
    else
      npu_motion_predict(&track->motion, elapsed);
  }
  for (guint i = 0; i < self->tracks->len; i++) {
    NpuTrack track = *get_track(self, i);

    *get_track(self, i) = (NpuTrack){0};
    if (track.last)
      *get_track(self, n_kept++) = track;
  }
  g_array_set_size(self->tracks, n_kept);
}

static void record(NpuTracker *self, NpuTrack *track, NpuDetection *detection, gdouble threshold) {
  g_clear_pointer(&track->last, npu_detection_unref);
  track->last = npu_detection_ref(detection);
  if (detection->score >= (gfloat)threshold)
    npu_look_learn(&track->look, detection);
  track->astray = FALSE;
  track->age = 0;
  track->hits = MIN(track->hits + 1, HITS_FOR_AN_ID);
  if (!track->id && (detection->score >= (gfloat)threshold || track->hits == HITS_FOR_AN_ID))
    track->id = ++self->last_id;
  detection->tracked = track->id != 0;
  detection->track = track->id;
}

static void follow(NpuTrack *track, const NpuSighting *seen) {
  if (seen->by_look)
    npu_motion_init(&track->motion, &seen->extent);
  else if (track->hits > 1 || !npu_motion_start_fast(&track->motion, &seen->extent, track->age))
    npu_motion_correct(&track->motion, &seen->extent, seen->detection->score);
}

static NpuResult *identify(NpuTracker *self, const NpuResult *found, const NpuTrackFrame *frame,
                           const NpuTrackSettings *settings) {
  NpuResult *result = npu_result_copy(found);
  g_autofree NpuSighting *sightings =
      g_new(NpuSighting, MIN(result->detections->len, NPU_MAX_TRACKED));
  guint count = 0;

  for (guint i = 0; i < result->detections->len; i++) {
    NpuDetection *detection = result->detections->pdata[i];

    detection->tracked = FALSE;
    detection->track = 0;
    if (count < NPU_MAX_TRACKED && can_follow(detection))
      sightings[count++] = (NpuSighting){
          detection, scale(measure(detection), 1. / frame->width, 1. / frame->height)};
  }
  npu_match((NpuTrack *)self->tracks->data, self->tracks->len, sightings, count, settings);
  for (guint i = 0; i < count; i++) {
    const NpuSighting *seen = &sightings[i];

    if (seen->track) {
      follow(seen->track, seen);
      record(self, seen->track, seen->detection, settings->threshold);
    }
  }
  /* Apart from the loop above, since a new track may move the others. */
  for (guint i = 0; i < count; i++) {
    NpuTrack track = {0};

    if (sightings[i].track)
      continue;
    npu_motion_init(&track.motion, &sightings[i].extent);
    record(self, &track, sightings[i].detection, settings->threshold);
    g_array_append_val(self->tracks, track);
  }
  self->period = self->since_result;
  self->since_result = 0;
  return result;
}

/* The track's last detection with all that it holds, moved to where the track is now. */
static void add_prediction(GPtrArray *detections, const NpuTrack *track,
                           const NpuTrackFrame *frame) {
  NpuExtent from = measure(track->last);
  NpuExtent to = scale(npu_motion_get_extent(&track->motion), frame->width, frame->height);
  gdouble across = to.size[0] / from.size[0], down = to.size[1] / from.size[1];
  g_autoptr(NpuResult) alone = npu_result_new_detections();

  if (track->last->oriented)
    across = down = sqrt(across * down);
  g_ptr_array_add(alone->detections, npu_detection_ref(track->last));

  g_autoptr(NpuResult) moved = npu_result_copy_mapped(
      alone, &(NpuMapping){across, down, to.centre[0] - from.centre[0] * across,
                           to.centre[1] - from.centre[1] * down, frame->width, frame->height});
  npu_result_mark_predicted(moved);
  g_ptr_array_extend_and_steal(detections, g_steal_pointer(&moved->detections));
}

static NpuResult *predict(const NpuTracker *self, const NpuResult *found,
                          const NpuTrackFrame *frame) {
  NpuResult *result = npu_result_copy(found);

  npu_result_ensure_detections(result);
  result->predicted = TRUE;
  for (guint i = 0; i < self->tracks->len; i++) {
    const NpuTrack *track = get_track(self, i);

    if (track->id && !track->misses && !track->astray)
      add_prediction(result->detections, track, frame);
  }
  npu_result_sort_detections(result);
  return result;
}

NpuResult *npu_tracker_step(NpuTracker *self, const NpuResult *found, const NpuTrackFrame *frame,
                            const NpuTrackSettings *settings) {
  gdouble max_age = settings->max_age / 1e3;

  advance(self, frame->elapsed, settings);
  if (found->detections)
    return identify(self, found, frame, settings);
  return self->since_result <= max_age ? predict(self, found, frame) : NULL;
}
