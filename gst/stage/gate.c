#include "gst/stage/gate.h"

#define LOAD_QUERY "npu-load"

NpuLoad npu_load_ask(GstPad *sinkpad, gboolean wait) {
  NpuLoad load = {.wait = wait};
  g_autoptr(GstQuery) query = gst_query_new_custom(
      GST_QUERY_CUSTOM, gst_structure_new(LOAD_QUERY, "load", G_TYPE_POINTER, &load, NULL));

  gst_pad_query(sinkpad, query);
  return load;
}

NpuLoad *npu_load_from_query(GstQuery *query) {
  const GstStructure *structure = gst_query_get_structure(query);

  if (!structure || !gst_structure_has_name(structure, LOAD_QUERY))
    return NULL;
  return g_value_get_pointer(gst_structure_get_value(structure, "load"));
}

/* Until the engine has room, a newer frame may still take the place of the one that waits. */
static void wait_for_engine(gpointer data, GstBuffer *head) {
  NpuGate *self = data;

  if (g_atomic_int_get(&self->policy) == NPU_POLICY_DROP_OLDEST)
    npu_load_ask(self->pad, TRUE);
}

static GstFlowReturn deliver(gpointer data, GstMiniObject *item) {
  NpuGate *self = data;
  GstObject *element = GST_OBJECT(self->queue.element);

  if (GST_IS_EVENT(item))
    return self->event(self->pad, element, GST_EVENT(item)) ? GST_FLOW_OK : GST_FLOW_ERROR;
  if (g_atomic_int_get(&self->policy) == NPU_POLICY_PASS && npu_load_ask(self->pad, FALSE).full)
    self->event(
        self->pad, element,
        gst_event_new_custom(GST_EVENT_CUSTOM_DOWNSTREAM, gst_structure_new_empty(NPU_PASS_EVENT)));
  return self->chain(self->pad, element, GST_BUFFER(item));
}

static gboolean uses_queue(NpuGate *self) {
  if (g_atomic_int_get(&self->decouples) ||
      g_atomic_int_get(&self->policy) == NPU_POLICY_DROP_OLDEST)
    g_atomic_int_set(&self->is_queuing, TRUE);
  return g_atomic_int_get(&self->is_queuing);
}

static GstFlowReturn chain(GstPad *pad, GstObject *parent, GstBuffer *buffer) {
  NpuGate *self = gst_pad_get_element_private(pad);

  if (!uses_queue(self))
    return deliver(self, GST_MINI_OBJECT(buffer));

  gboolean drops = g_atomic_int_get(&self->policy) == NPU_POLICY_DROP_OLDEST;
  g_autoptr(GstBuffer) older = drops ? npu_pad_queue_take_back(&self->queue) : NULL;
  if (older)
    self->on_drop(GST_ELEMENT(parent), older);
  npu_pad_queue_set_limits(
      &self->queue, !drops && g_atomic_int_get(&self->decouples) ? npu_join_depth(buffer) : 1,
      G_MAXUINT);
  return npu_pad_queue_push(&self->queue, buffer);
}

/* A ghost pad's own would send a list past the gate. */
static GstFlowReturn chain_list(GstPad *pad, GstObject *parent, GstBufferList *list) {
  GstFlowReturn flow = GST_FLOW_OK;

  for (guint i = 0; flow == GST_FLOW_OK && i < gst_buffer_list_length(list); i++)
    flow = chain(pad, parent, gst_buffer_ref(gst_buffer_list_get(list, i)));
  gst_buffer_list_unref(list);
  return flow;
}

static gboolean sink_event(GstPad *pad, GstObject *parent, GstEvent *event) {
  NpuGate *self = gst_pad_get_element_private(pad);

  return uses_queue(self) ? npu_pad_queue_push_event(&self->queue, event)
                          : self->event(pad, parent, event);
}

static gboolean sink_query(GstPad *pad, GstObject *parent, GstQuery *query) {
  NpuGate *self = gst_pad_get_element_private(pad);

  return (!GST_QUERY_IS_SERIALIZED(query) || npu_pad_queue_drain(&self->queue)) &&
         self->query(pad, parent, query);
}

void npu_gate_init(NpuGate *self, GstPad *pad, void (*on_drop)(GstElement *, GstBuffer *)) {
  static const NpuPadQueueFuncs funcs = {.wait = wait_for_engine, .deliver = deliver};

  *self = (NpuGate){.on_drop = on_drop,
                    .pad = pad,
                    .chain = GST_PAD_CHAINFUNC(pad),
                    .event = GST_PAD_EVENTFUNC(pad),
                    .query = GST_PAD_QUERYFUNC(pad)};
  npu_pad_queue_init(&self->queue, GST_PAD_PARENT(pad), &funcs, self);
  gst_pad_set_element_private(pad, self);
  gst_pad_set_chain_function(pad, chain);
  gst_pad_set_chain_list_function(pad, chain_list);
  gst_pad_set_event_function(pad, sink_event);
  gst_pad_set_query_function(pad, sink_query);
}

void npu_gate_stop(NpuGate *self) {
  npu_pad_queue_reset(&self->queue);
  g_atomic_int_set(&self->is_queuing, FALSE);
}
