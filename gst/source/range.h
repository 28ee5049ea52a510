/* Keeps the range that a video states, which GStreamer loses in two places. qtdemux 1.22 calls
 * every file with a "colr" box limited, and that overrules the H.264 or H.265 stream inside. And
 * elements that meet a range with no matrix forget the range. */
#pragma once

#include <gst/gst.h>

/* Each is called for an element of that class, before it is linked. */
void npu_range_watch_parser(GstElement *parser);
void npu_range_watch_decoder(GstElement *decoder);
