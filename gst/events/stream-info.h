/* Says where and when each frame of a stream is from, for the elements that write results out.
 * Zero it to start. For the streaming thread. */
#pragma once

#include <gst/gst.h>

#include "runtime/result/json.h"

typedef struct {
  gint width, height;
  guint64 n_frames;
  gboolean asked;  /* upstream, for the next two, at the first frame of each stream */
  gchar *upstream; /* its file's path, or its URI without secrets; or NULL */
  gboolean is_live;
} NpuStreamInfo;

void npu_stream_info_clear(NpuStreamInfo *self);
gboolean npu_stream_info_set_caps(NpuStreamInfo *self, const GstCaps *caps);

/* Call it before @event enters @pad. */
void npu_stream_info_note_event(NpuStreamInfo *self, GstPad *pad, GstEvent *event);

/* Describes the frame that has just entered @pad. Its source lasts until the next call. */
NpuFrameInfo npu_stream_info_next(NpuStreamInfo *self, GstPad *pad, const GstSegment *segment,
                                  GstBuffer *frame);
