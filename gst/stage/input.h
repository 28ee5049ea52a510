/* The stream on one sink pad of a stage: what its events have said, and the cutting of its bytes
 * into whole frames. For one thread at a time. */
#pragma once

#include <gst/base/gstadapter.h>

#include "gst/stage/memory.h"

typedef struct {
  GstPad *pad;
  GstCaps *caps;
  gchar *stream_id;
  GstSegment segment;  /* in bytes for a dump; undefined before the first */
  NpuTensorsInfo info; /* what the row reads here; empty for video */
  gboolean cut_short;  /* frames were lost, so the stream's length says nothing */
  guint64 n_bytes;     /* all that came since the last flush */
  GstBuffer *whole;    /* a buffer that is one frame as it is */
  GstAdapter *adapter; /* or else the bytes that are yet to be cut */
  NpuBufferPool *staging;
} NpuInput;

void npu_input_init(NpuInput *self, GstPad *pad);
void npu_input_set_row(NpuInput *self, const NpuStageTable *table, const SimaPluginStageSpec *row,
                       guint pad);

/* A flush forgets the bytes, and a reset the stream too. Only the adapter is then left to free. */
void npu_input_flush(NpuInput *self);
void npu_input_reset(NpuInput *self);

/* Some elements mark a gap with an empty buffer, in place of the event. */
gboolean npu_buffer_is_gap(GstBuffer *buffer);

/* Notes what a serialized event says. */
void npu_input_read_event(NpuInput *self, GstEvent *event);

/* Takes @buffer. Call npu_input_take() until it gives NULL before the next one. */
gboolean npu_input_feed(NpuInput *self, GstBuffer *buffer, GError **error);

/* The next whole frame, with each segment aligned and in one memory. NULL without @error if more
 * bytes are needed. */
GstBuffer *npu_input_take(NpuInput *self, GError **error);

/* Whether the stream is the bytes of a file, perhaps through earlier stages. */
gboolean npu_input_is_dump(const NpuInput *self);

/* At the end of the stream: fails unless the bytes were a whole number of frames. */
gboolean npu_input_check_end(const NpuInput *self, GError **error);
