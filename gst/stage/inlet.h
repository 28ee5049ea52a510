/* One sink pad of a stage: what waits on it, and the cutting of a byte stream into frames. */
#pragma once

#include <gst/base/gstadapter.h>
#include <npu/plan.h>

#include "gst/stage/memory.h"

typedef struct {
  GstPad *pad;

  /* Guarded by @lock, which is never held for long. */
  GMutex lock;
  GCond room;
  GQueue queue;          /* buffers and serialized events */
  GstFlowReturn refusal; /* why no buffer is taken, or GST_FLOW_OK */
  gboolean flushed;      /* what was taken from the queue is out of date */

  /* Guarded by the stage's stream lock. */
  GstCaps *caps;
  NpuPlan *plan; /* from upstream, with the stage that sent it */
  gchar *source_id;
  GstCaps *video;       /* that stage's source, for which NNStreamer's caps have no place */
  gboolean plan_is_new; /* since the last caps */
  gboolean timed;       /* no segment has said that this is a stream of bytes */
  gboolean checked;     /* @caps against @wire */
  NpuWire wire;         /* empty for video, and for a pad that the row does not read */
  GstBuffer *ready;     /* the next whole frame */
  GstAdapter *adapter;
  guint64 n_bytes; /* all that came since the last flush */
  NpuBufferPool *staging;
} NpuInlet;

NpuInlet *npu_inlet_new(GstPad *pad);
void npu_inlet_free(NpuInlet *self);

/* Takes @item. A buffer waits while the queue is full, and may be refused. */
GstFlowReturn npu_inlet_put(NpuInlet *self, GstMiniObject *item);

/* Takes back the buffer that was put last, if it still waits. */
GstBuffer *npu_inlet_take_back(NpuInlet *self);

/* Refuses buffers, waiting ones too, with @flow; GST_FLOW_OK takes them again. */
void npu_inlet_refuse(NpuInlet *self, GstFlowReturn flow);

/* A flush spares the sticky events that describe the stream, though they were still queued. */
gboolean npu_survives_flush(GstMiniObject *item);

/* Drops all that a flush makes obsolete, and takes buffers again. */
void npu_inlet_flush(NpuInlet *self);

/* The rest need the stage's stream lock. */

/* Forgets a frame, or part of one, from before a flush. */
void npu_inlet_catch_up(NpuInlet *self);

/* NULL if nothing waits. */
GstMiniObject *npu_inlet_take(NpuInlet *self);

void npu_inlet_set_wire(NpuInlet *self, const NpuWire *wire);

/* Takes @buffer: it becomes @ready if it is one frame, and is kept for cutting if not. */
gboolean npu_inlet_feed(NpuInlet *self, GstBuffer *buffer, GError **error);

/* Fills @ready, if enough bytes were kept. */
gboolean npu_inlet_cut(NpuInlet *self, GError **error);

/* At the end of the stream: fails unless the bytes were a whole number of frames. */
gboolean npu_inlet_check_end(NpuInlet *self, GError **error);

/* As new. */
void npu_inlet_reset(NpuInlet *self);
