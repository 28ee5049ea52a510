/* The source frame as its consumer gets it: as it is, or copied if that cannot take its strides. */
#pragma once

#include <gst/video/video.h>

typedef struct {
  GstVideoInfo info;
  gboolean is_dmabuf;  /* and so never copied */
  gboolean asked;      /* downstream, for these caps */
  GstBufferPool *pool; /* for copies; NULL if the consumer knows video meta */
} NpuVideoOutput;

gboolean npu_video_output_set_caps(NpuVideoOutput *self, const GstCaps *caps, GError **error);
void npu_video_output_clear(NpuVideoOutput *self);

/* Takes @frame, and gives a writable one that the peer of @pad can read. */
GstBuffer *npu_video_output_prepare(NpuVideoOutput *self, GstPad *pad, GstBuffer *frame,
                                    GError **error);
