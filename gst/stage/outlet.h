/* Pushes buffers that finish in any order, and the events between them, in the order that they
 * were queued, from a task on a source pad. */
#pragma once

#include <gst/gst.h>

typedef struct NpuOutlet NpuOutlet;

/* Embed this at the start of a piece of work. */
typedef struct NpuOutletItem NpuOutletItem;
struct NpuOutletItem {
  /* Asks for the work to end early. It must still be completed. Called with no lock held. */
  void (*cancel)(NpuOutletItem *item);
  /* Says that no more work follows for now. Called under the outlet's lock. */
  void (*hurry)(NpuOutletItem *item);
  /* Frees completed work. If @wanted, first gives its buffer or says why there is none. */
  GstFlowReturn (*collect)(NpuOutletItem *item, gboolean wanted, GstBuffer **buffer);
  /*< private >*/
  GList link;
  GstMiniObject *ready; /* an event or a buffer, in place of work */
  gboolean done;
};

NpuOutlet *npu_outlet_new(GstPad *pad);
void npu_outlet_free(NpuOutlet *self);

/* How many pieces of work may be queued. */
void npu_outlet_set_limit(NpuOutlet *self, guint limit);
gboolean npu_outlet_is_full(NpuOutlet *self);

/* Waits until more work may be queued. Anything but GST_FLOW_OK says why the stream has stopped. */
GstFlowReturn npu_outlet_wait_for_room(NpuOutlet *self);

/* Queues started work. npu_outlet_complete() may come first, from any thread. */
void npu_outlet_add(NpuOutlet *self, NpuOutletItem *item);
void npu_outlet_complete(NpuOutlet *self, NpuOutletItem *item);

/* Queues a buffer that needs no work, and takes it. Waits only if very many are queued. */
GstFlowReturn npu_outlet_add_buffer(NpuOutlet *self, GstBuffer *buffer);

/* Queues a serialized event, and takes it. */
gboolean npu_outlet_add_event(NpuOutlet *self, GstEvent *event);

/* Waits until all that is queued has been pushed. FALSE when flushing. */
gboolean npu_outlet_drain(NpuOutlet *self);

/* Ends all waits. Nothing more is pushed until the next reset. */
void npu_outlet_set_flushing(NpuOutlet *self);

/* Flushes, and waits for the task to end. */
void npu_outlet_stop(NpuOutlet *self);

/* With no thread adding: stops, drops what is queued, and is ready for a new stream. */
void npu_outlet_reset(NpuOutlet *self);
