/* What npuprocessmla learns from the times of its requests. Zero a struct to start it. */
#pragma once

#include <gst/gst.h>

/* The latency to report. It follows the longest recent request, up and down. */
typedef struct {
  GstClockTime value;
  GstClockTime window_start, peak; /* the longest request since then */
  GstClockTime overrun;            /* when the first to exceed @value in this window ended, or 0 */
} NpuLatency;

/* Whether the value has changed. */
gboolean npu_latency_add(NpuLatency *self, GstClockTime started, GstClockTime ended);

/* How many requests a live stream needs in flight to keep the engine busy. An engine may accept
 * many and still run them one by one, and each that only waits makes the results older. */
typedef struct {
  GstClockTime alone;   /* how long a request takes with no other in flight */
  gdouble concurrency;  /* how many the engine has lately worked on at once */
  GstClockTime checked; /* when @alone was last measured */
  guint n_checks, n_since_check;
} NpuDepth;

/* @n_in_flight counts the request itself, as it started. */
void npu_depth_add(NpuDepth *self, GstClockTime started, GstClockTime ended, guint n_in_flight);

/* The limit for the next request. It is at least @least, but now and then 1, to measure again. */
guint npu_depth_next(NpuDepth *self, guint least, GstClockTime now);
