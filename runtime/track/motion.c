#include "runtime/track/motion.h"

#include <math.h>

/* Standard deviations, in units of the box's size. */
typedef struct {
  gdouble measured;   /* of a detector's value */
  gdouble first_rate; /* of a new object's rate */
  gdouble drift;      /* of the value after a second, beyond what its rate explains */
  gdouble swerve;     /* of the rate after a second */
  gdouble fade;       /* not a deviation: the rate decays by this much each second */
} Noise;

static const Noise centre_noise = {0.06, 2, 0.1, 0.4, 0};
static const Noise size_noise = {0.08, 0.3, 0.15, 0.2, 2};

/* In the box's sizes. Past this speed a second, twice what a new object is expected to have, an
 * object is fast. It must also have moved further than a detector's error can explain. */
#define FAST_SPEED 4
#define CLEAR_MOVE 0.55

/* The deviation of a fast object's rate after a second, as a share of its speed past FAST_SPEED. */
#define FAST_SWERVE 1.5

static NpuEstimate start(gdouble value, const Noise *noise) {
  return (NpuEstimate){value, .value_variance = noise->measured * noise->measured,
                       .rate_variance = noise->first_rate * noise->first_rate};
}

static void predict(NpuEstimate *self, gdouble time, const Noise *noise) {
  gdouble swerve = noise->swerve * noise->swerve * time;
  gdouble kept = 1 / (1 + noise->fade * time), reach = time * kept;

  self->value += self->rate * reach;
  self->rate *= kept;
  self->value_variance += reach * (2 * self->covariance + reach * self->rate_variance) +
                          noise->drift * noise->drift * time + swerve * reach * reach / 3;
  self->covariance = kept * (self->covariance + reach * self->rate_variance) + swerve * reach / 2;
  self->rate_variance = kept * kept * self->rate_variance + swerve;
}

static void correct(NpuEstimate *self, gdouble seen, gdouble deviation) {
  gdouble total = self->value_variance + deviation * deviation, surprise = seen - self->value;
  gdouble value_gain = self->value_variance / total, rate_gain = self->covariance / total;

  self->value += value_gain * surprise;
  self->rate += rate_gain * surprise;
  self->rate_variance -= rate_gain * self->covariance;
  self->covariance *= 1 - value_gain;
  self->value_variance *= 1 - value_gain;
}

void npu_motion_init(NpuMotion *self, const NpuExtent *seen) {
  self->fast = FALSE;
  for (guint axis = 0; axis < 2; axis++) {
    self->centre[axis] = start(seen->centre[axis], &centre_noise);
    self->size[axis] = start(seen->size[axis], &size_noise);
  }
}

void npu_motion_predict(NpuMotion *self, gdouble seconds) {
  gdouble across = self->centre[0].rate / self->size[0].value,
          down = self->centre[1].rate / self->size[1].value;
  Noise noise = centre_noise;

  if (self->fast)
    noise.swerve += FAST_SWERVE * MAX(sqrt(across * across + down * down) - FAST_SPEED, 0);
  for (guint axis = 0; axis < 2; axis++) {
    gdouble least = self->size[axis].value / 2;

    predict(&self->centre[axis], seconds, &noise);
    predict(&self->size[axis], seconds, &size_noise);
    self->size[axis].value = MAX(self->size[axis].value, least);
  }
}

void npu_motion_correct(NpuMotion *self, const NpuExtent *seen, gdouble score) {
  gdouble distrust = 2 - CLAMP(score, 0, 1);

  for (guint axis = 0; axis < 2; axis++) {
    correct(&self->centre[axis], seen->centre[axis], centre_noise.measured * distrust);
    correct(&self->size[axis], seen->size[axis], size_noise.measured * distrust);
  }
}

gboolean npu_motion_start_fast(NpuMotion *self, const NpuExtent *seen, gdouble seconds) {
  NpuExtent first = npu_motion_get_extent(self);
  gdouble moved = npu_extent_measure_distance(&first, seen);

  if (seconds <= 0 || moved < MAX(CLEAR_MOVE, FAST_SPEED * seconds))
    return FALSE;
  npu_motion_init(self, seen);
  self->fast = TRUE;
  for (guint axis = 0; axis < 2; axis++) {
    NpuEstimate *centre = &self->centre[axis];

    centre->rate = (seen->centre[axis] - first.centre[axis]) / seconds;
    centre->covariance = centre->value_variance / seconds;
    centre->rate_variance = 2 * centre->covariance / seconds;
  }
  return TRUE;
}

gdouble npu_extent_measure_distance(const NpuExtent *from, const NpuExtent *to) {
  return hypot((to->centre[0] - from->centre[0]) / from->size[0],
               (to->centre[1] - from->centre[1]) / from->size[1]);
}

NpuExtent npu_motion_get_extent(const NpuMotion *self) {
  return (NpuExtent){{self->centre[0].value, self->centre[1].value},
                     {self->size[0].value, self->size[1].value}};
}

gdouble npu_motion_get_doubt(const NpuMotion *self) {
  return sqrt(self->centre[0].value_variance);
}
