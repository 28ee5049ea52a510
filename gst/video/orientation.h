/* Which way up a stream's frames are. A phone stores them sideways, and says so in a tag. */
#pragma once

#include <gst/video/video.h>

/* Zero it for a new stream. */
typedef struct {
  GstVideoOrientationMethod turn; /* what makes a frame upright */
  GstVideoOrientationMethod global;
  gboolean has_stream_tag; /* which overrules the global one */
} NpuOrientation;

/* Reads a tag event that came on the sink pad @pad. */
void npu_orientation_read_tags(NpuOrientation *self, GstPad *pad, GstEvent *event);
