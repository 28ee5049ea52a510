/* Buffers and serialized events that a thread of the queue's own delivers in order. */
#pragma once

#include <gst/gst.h>

/* Each function is given the queue's @data. Only @deliver is required. */
typedef struct {
  /* Blocks until the buffer at the head may leave. It is still queued meanwhile. */
  void (*wait)(gpointer data, GstBuffer *head);
  /* Takes a buffer or an event. */
  GstFlowReturn (*deliver)(gpointer data, GstMiniObject *item);
  /* Under the queue's lock, for each queued buffer: no more follow for now, or it is not wanted. */
  void (*hurry)(gpointer data, GstBuffer *buffer);
  void (*cancel)(gpointer data, GstBuffer *buffer);
} NpuPadQueueFuncs;

typedef struct {
  const NpuPadQueueFuncs *funcs;
  gpointer data;
  GstElement *element;

  GMutex lock; /* guards the rest */
  GCond filled, emptied;
  GThread *thread; /* started by the first item */
  GQueue items;
  guint n_buffers, n_gaps; /* those with GST_BUFFER_FLAG_GAP count in both */
  guint max_buffers, max_without_gaps;
  gboolean delivering, flushing;
  GstFlowReturn flow; /* of the last buffer delivered */
} NpuPadQueue;

void npu_pad_queue_init(NpuPadQueue *self, GstElement *element, const NpuPadQueueFuncs *funcs,
                        gpointer data);
void npu_pad_queue_clear(NpuPadQueue *self);
void npu_pad_queue_set_limits(NpuPadQueue *self, guint max_buffers, guint max_without_gaps);

/* Whether a buffer that is no gap can be queued at once. With @wait, waits for that, or for the
 * stream to stop. @n_buffers may be NULL. */
gboolean npu_pad_queue_has_room(NpuPadQueue *self, gboolean wait, guint *n_buffers);

/* Takes @buffer, and waits for room. A failure is that of an earlier buffer. */
GstFlowReturn npu_pad_queue_push(NpuPadQueue *self, GstBuffer *buffer);

/* Takes any event. A flush empties the queue, and what is not serialized is delivered at once. */
gboolean npu_pad_queue_push_event(NpuPadQueue *self, GstEvent *event);

/* Takes back the newest buffer, unless new caps or a new segment have followed it. */
GstBuffer *npu_pad_queue_take_back(NpuPadQueue *self);

/* Waits until all that is queued has been delivered. FALSE when flushing. */
gboolean npu_pad_queue_drain(NpuPadQueue *self);

/* Ends all waits, and refuses everything until the next flush or reset. */
void npu_pad_queue_set_flushing(NpuPadQueue *self);

/* Ends the thread and empties the queue, for a new stream. */
void npu_pad_queue_reset(NpuPadQueue *self);

/* Drops what a flush makes obsolete, which is all but the events that describe the stream. */
void npu_items_flush(GQueue *items);
