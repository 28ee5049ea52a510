/* GStreamer's video frames, as the runtime sees them. */
#pragma once

#include <gst/video/video.h>

#include "runtime/kernels/image.h"

/* As gst_video_info_from_caps(), which forgets a stated range and chroma site when the matrix is
 * unknown. */
gboolean npu_frame_read_caps(GstVideoInfo *info, const GstCaps *caps);

/* As gst_video_frame_map(), but a buffer that does not hold what the caps or its own video meta say
 * is an error, and not a warning or a read past its end. */
gboolean npu_frame_map(GstVideoFrame *frame, const GstVideoInfo *caps_info, GstBuffer *buffer,
                       GstMapFlags flags, GError **error);

/* Describes a mapped frame in one of NPU_VIDEO_CAPS' formats. */
void npu_frame_to_image(const GstVideoFrame *frame, NpuImage *image);

/* Where the picture that the caps describe lies in a mapped frame. */
NpuRect npu_frame_get_picture(const GstVideoFrame *frame, const GstVideoInfo *caps_info);

/* The part of a mapped frame that is to be seen: its crop meta, or else the picture. */
NpuRect npu_frame_get_crop(const GstVideoFrame *frame, const GstVideoInfo *caps_info);

/* Whether a consumer that knows no video meta reads @buffer rightly. */
gboolean npu_frame_is_plain(GstBuffer *buffer, const GstVideoInfo *caps_info);

/* Copies the picture of @buffer, and its times and flags, to the plain buffer @to. */
gboolean npu_frame_copy_plain(GstBuffer *buffer, const GstVideoInfo *caps_info, GstBuffer *to,
                              GError **error);

/* A view of @frame that starts at @x, @y, which fall on its chroma grid. */
GstVideoFrame npu_frame_view(const GstVideoFrame *frame, gint x, gint y, gint width, gint height);
