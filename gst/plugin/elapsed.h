/* The time from one frame to the next, for elements that follow objects. */
#pragma once

#include <gst/gst.h>

/* For a stream with neither timestamps nor a frame rate. */
#define NPU_USUAL_FRAME_TIME (GST_SECOND / 30)

typedef struct {
  GstClockTime frame_time;
  GstClockTime last; /* the last frame's timestamp, the one that it should have had, or none */
} NpuElapsed;

static inline void npu_elapsed_set_caps(NpuElapsed *self, const GstCaps *caps) {
  gint frames = 0, seconds = 1;

  gst_structure_get_fraction(gst_caps_get_structure(caps, 0), "framerate", &frames, &seconds);
  self->frame_time =
      frames > 0 ? gst_util_uint64_scale_int(GST_SECOND, seconds, frames) : NPU_USUAL_FRAME_TIME;
}

/* In seconds, and in either direction, since a stream may play backwards. */
static inline gdouble npu_elapsed_take(NpuElapsed *self, GstClockTime time) {
  GstClockTime last = self->last, elapsed = self->frame_time;

  if (GST_CLOCK_TIME_IS_VALID(time))
    self->last = time;
  else if (GST_CLOCK_TIME_IS_VALID(last))
    self->last += elapsed;
  if (GST_CLOCK_TIME_IS_VALID(time) && GST_CLOCK_TIME_IS_VALID(last) && time != last)
    elapsed = MAX(time, last) - MIN(time, last);
  return (gdouble)elapsed / GST_SECOND;
}
