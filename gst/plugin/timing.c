#include "gst/plugin/timing.h"

#include <math.h>

#define WINDOW (2 * GST_SECOND)

/* A smaller gain is not worth having the whole pipeline share out its latency again. */
#define LEAST_GAIN (10 * GST_MSECOND)

/* Measuring leaves the engine idle for a moment. The first request is often slow, so the first
 * check comes early. */
#define FIRST_CHECK GST_SECOND
#define LATER_CHECKS (10 * GST_SECOND)
#define REQUESTS_BETWEEN_CHECKS 8

static GstClockTime with_margin(GstClockTime time) {
  return time + time / 4;
}

gboolean npu_latency_add(NpuLatency *self, GstClockTime started, GstClockTime ended) {
  GstClockTime took = ended - started, before = self->value;

  /* One stall delays all the requests in flight, and says nothing of the next. So the latency rises
   * only when a request that started after the first slow one had ended is slow too. */
  if (took > self->value) {
    if (!self->value || (self->overrun && started >= self->overrun))
      self->value = with_margin(took);
    else if (!self->overrun)
      self->overrun = ended;
  }
  self->peak = MAX(self->peak, took);

  if (self->value != before || ended > self->window_start + MAX(WINDOW, 4 * self->peak)) {
    GstClockTime needed = with_margin(self->peak);

    if (needed + MAX(needed / 2, LEAST_GAIN) < self->value)
      self->value = needed;
    *self = (NpuLatency){.value = self->value, .window_start = ended};
  }
  return self->value != before;
}

void npu_depth_add(NpuDepth *self, GstClockTime started, GstClockTime ended, guint n_in_flight) {
  GstClockTime took = MAX(ended - started, 1);

  self->n_since_check++;
  if (n_in_flight == 1) {
    self->checked = ended;
    self->n_since_check = 0;
  }
  if (n_in_flight == 1 || took < self->alone)
    self->alone = took;

  /* By Little's law. If four in flight each take four times as long as one alone, this gives 1. */
  gdouble concurrency = n_in_flight * (gdouble)self->alone / (gdouble)took;
  self->concurrency += (concurrency - self->concurrency) / 4;
}

guint npu_depth_next(NpuDepth *self, guint least, GstClockTime now) {
  if (self->n_since_check >= REQUESTS_BETWEEN_CHECKS &&
      now > self->checked + (self->n_checks ? LATER_CHECKS : FIRST_CHECK)) {
    self->n_checks++;
    self->n_since_check = 0;
    self->checked = now;
    return 1;
  }
  /* Somewhat more than are worked on, so that one is always ready and a gain would show. */
  return MAX(least, (guint)ceil(1.25 * self->concurrency + 0.5));
}
