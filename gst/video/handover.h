/* Hands the source frame to its consumer: as it is, or copied if that cannot take its strides. */
#pragma once

#include <gst/video/video.h>

typedef struct {
  GstVideoInfo info;
  gboolean asked;      /* downstream, for these caps */
  GstBufferPool *pool; /* for copies; NULL if the consumer knows video meta */
} NpuHandover;

gboolean npu_handover_set_caps(NpuHandover *self, const GstCaps *caps, GError **error);
void npu_handover_clear(NpuHandover *self);

/* Takes @frame, and gives a writable one that the peer of @pad can read. */
GstBuffer *npu_handover_prepare(NpuHandover *self, GstPad *pad, GstBuffer *frame, GError **error);
