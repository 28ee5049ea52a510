/* The time of day of a frame. */
#pragma once

#include <gst/gst.h>

/* When a live @frame, now in @element, was taken: microseconds since 1970. */
static inline gint64 npu_frame_get_utc(GstElement *element, const GstSegment *segment,
                                       GstBuffer *frame) {
  GstClockTime now = gst_element_get_current_running_time(element);
  GstClockTime taken =
      segment->format == GST_FORMAT_TIME
          ? gst_segment_to_running_time(segment, GST_FORMAT_TIME, GST_BUFFER_PTS(frame))
          : GST_CLOCK_TIME_NONE;
  GstClockTime age = GST_CLOCK_TIME_IS_VALID(now) && taken < now ? now - taken : 0;

  return g_get_real_time() - (gint64)(age / GST_USECOND);
}
