/* One sink pad of a stage: what waits on it, and the cutting of a byte stream into frames. */
#pragma once

#include <gst/base/gstadapter.h>
#include <npu/plan.h>

#include "gst/stage/memory.h"

typedef struct {
  GstPad *pad;
  gint late_flow; /* atomic: a failure that another thread met, for this pad's next buffer */

  /* Guarded by @lock, which is never held for long. */
  GMutex lock;
  GCond room;
  GQueue queue;          /* buffers and serialized events */
  GstFlowReturn refusal; /* why no buffer is taken, or GST_FLOW_OK */
  guint n_holds;         /* buffers wait while there are any */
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
  GstEvent *end;        /* or a dump's EOS, which waits for those of the other dumps */
  gboolean cut_short;   /* frames were dropped, so the stream's length says nothing */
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

/* Makes buffers wait outside, or lets them in again. Calls nest. */
void npu_inlet_hold(NpuInlet *self, gboolean hold);

/* A flush spares the sticky events that describe the stream, though they were still queued. */
gboolean npu_survives_flush(GstMiniObject *item);

/* Drops the buffers and events in @items that are not kept. */
void npu_items_keep(GQueue *items, gboolean (*is_kept)(GstMiniObject *item));

/* Drops all that a flush makes obsolete, and takes buffers again. */
void npu_inlet_flush(NpuInlet *self);

/* The rest need the stage's stream lock. */

/* Forgets a frame, or part of one, from before a flush. */
void npu_inlet_catch_up(NpuInlet *self);

/* Drops every frame that waits, and keeps the events. */
void npu_inlet_drop_frames(NpuInlet *self);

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
