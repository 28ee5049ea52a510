/* Frames as GStreamer sees them. */
#pragma once

#include <gst/check/gstharness.h>

#include "benchmarks/preprocess/work.h"

/* Feeds @harness the part @rect of the work's frames, without a copy. */
void feed_caps(GstHarness *harness, const Work *work, NpuRect rect);
GstBuffer *feed_frame(GstHarness *harness, const NpuImage *frame, NpuRect rect);
