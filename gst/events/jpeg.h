/* A frame as a JPEG file. */
#pragma once

#include <gst/video/video.h>

/* The picture of @frame, whose caps say @info, made no wider than @max_width unless that is 0. */
GBytes *npu_jpeg_encode(const GstVideoFrame *frame, const GstVideoInfo *info, guint max_width,
                        GError **error);
