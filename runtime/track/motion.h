/* A Kalman filter for one box that moves and grows at a steady rate. Its noise is in proportion to
 * the box, so it works in any unit of length. Time is in seconds. */
#pragma once

#include <glib.h>

/* Across, then down. */
typedef struct {
  gdouble centre[2], size[2];
} NpuExtent;

/* Between the centres, in units of the size of @from. */
gdouble npu_extent_measure_distance(const NpuExtent *from, const NpuExtent *to);

/* A value and its rate of change, with their covariance in units of the box's size. */
typedef struct {
  gdouble value, rate;
  gdouble value_variance, covariance, rate_variance;
} NpuEstimate;

typedef struct {
  NpuEstimate centre[2], size[2];
  gboolean fast; /* from its first two sightings */
} NpuMotion;

void npu_motion_init(NpuMotion *self, const NpuExtent *seen);
void npu_motion_predict(NpuMotion *self, gdouble seconds);

/* A box with a lower @score is trusted less. */
void npu_motion_correct(NpuMotion *self, const NpuExtent *seen, gdouble score);

/* For the second sighting, @seconds after the first. If the object is too fast for the filter to
 * catch up with, this takes its speed from the two, and replaces npu_motion_correct(). */
gboolean npu_motion_start_fast(NpuMotion *self, const NpuExtent *seen, gdouble seconds);

NpuExtent npu_motion_get_extent(const NpuMotion *self);

/* The standard deviation of the centre, in units of the box's size. */
gdouble npu_motion_get_doubt(const NpuMotion *self);
