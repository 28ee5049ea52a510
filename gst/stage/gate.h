/* The one place where frames are dropped or passed: a gate before an element's sink pad functions.
 * Under the policy "block", everything goes straight through it. */
#pragma once

#include "gst/stage/queue.h"

typedef enum {
  NPU_POLICY_BLOCK,
  NPU_POLICY_DROP_OLDEST,
  NPU_POLICY_PASS,
} NpuPolicy;

/* Under "pass", a custom event of this name comes before each frame that finds an engine busy. */
#define NPU_PASS_EVENT "npu-pass"

#define NPU_DROP_REASON "a newer frame came while it waited for the engine"

typedef struct {
  gint policy;     /* atomic */
  gint decouples;  /* atomic: the element may wait for its other pads, but upstream must not */
  gint is_queuing; /* atomic: set by the first item that needs the queue, until the stream stops */
  NpuPadQueue queue;
  void (*on_drop)(GstElement *element, GstBuffer *frame);
  GstPad *pad;
  GstPadChainFunction chain;
  GstPadEventFunction event;
  GstPadQueryFunction query;
} NpuGate;

/* Takes over @pad, which has its functions and its element already. Call
 * npu_pad_queue_set_flushing() on the queue before the pad is deactivated, and npu_gate_stop()
 * after. */
void npu_gate_init(NpuGate *self, GstPad *pad, void (*on_drop)(GstElement *, GstBuffer *));
void npu_gate_stop(NpuGate *self);

/* How busy the models downstream are. The first on each branch adds its answer, and then fails the
 * query, so that a tee asks its other branches too. */
typedef struct {
  gboolean wait;    /* given: answer only once there is room for a request */
  gboolean full;    /* a frame would have to wait */
  guint n_queued;   /* the buffers that they hold */
  guint n_reserved; /* the frames that they have asked upstream to allocate */
} NpuLoad;

NpuLoad npu_load_ask(GstPad *sinkpad, gboolean wait);
/* NULL for any other query. */
NpuLoad *npu_load_from_query(GstQuery *query);

/* How many buffers like @buffer may wait on one pad of a join. One block of a file may hold many
 * small frames, and they all come down one branch of a tee before the next branch gets any. */
#define NPU_JOIN_DEPTH 16
static inline guint npu_join_depth(GstBuffer *buffer) {
  gsize size = gst_buffer_get_size(buffer);

  return size && !GST_BUFFER_PTS_IS_VALID(buffer) ? MAX(NPU_JOIN_DEPTH, 65536 / MAX(size, 16))
                                                  : NPU_JOIN_DEPTH;
}
