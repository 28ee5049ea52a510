#pragma once

#include <gst/gst.h>

/* Makes @element post a warning when the video on its pad "sink" is tagged as rotated or mirrored,
 * and nothing in the pipeline could have turned it upright. */
void npu_orientation_watch(GstElement *element);
