/* The base class's pads: which thread runs the stage, and how a flush stops it.
 *
 * The thread of the pad "sink" runs it, unless the stage is leaky. The other pads leave that to a
 * pool's thread. Their flushes do not go downstream, so nothing would end their wait there. */
#include "gst/stage/stage-private.h"

static GstFlowReturn take_late_flow(NpuInlet *inlet) {
  GstFlowReturn flow = g_atomic_int_get(&inlet->late_flow);

  g_atomic_int_compare_and_exchange(&inlet->late_flow, flow, GST_FLOW_OK);
  return flow;
}

static GstFlowReturn receive(GstNpuStage *stage, GstMiniObject *item) {
  GstFlowReturn flow = npu_inlet_put(stage->inlets[0], item);

  if (flow != GST_FLOW_OK)
    return flow;
  g_mutex_lock(&stage->stream_lock);
  flow = gst_npu_stage_advance(stage);
  g_mutex_unlock(&stage->stream_lock);
  return flow;
}

static void advance_later(GstElement *element, gpointer unused) {
  GstNpuStage *stage = GST_NPU_STAGE(element);

  g_mutex_lock(&stage->stream_lock);
  g_atomic_int_set(&stage->scheduled, FALSE);

  GstFlowReturn flow = gst_npu_stage_advance(stage);
  if (flow != GST_FLOW_OK && flow != GST_FLOW_FLUSHING)
    g_atomic_int_set(&stage->inlets[0]->late_flow, flow);
  g_mutex_unlock(&stage->stream_lock);
}

static GstFlowReturn receive_later(GstNpuStage *stage, NpuInlet *inlet, GstMiniObject *item) {
  GstFlowReturn flow = npu_inlet_put(inlet, item);

  if (flow == GST_FLOW_OK && g_atomic_int_compare_and_exchange(&stage->scheduled, FALSE, TRUE))
    gst_element_call_async(GST_ELEMENT(stage), advance_later, NULL, NULL);
  return flow;
}

static GstFlowReturn receive_leaky(GstNpuStage *stage, GstBuffer *buffer) {
  g_autoptr(GstBuffer) older = npu_inlet_take_back(stage->inlets[0]);
  GstFlowReturn flow = receive_later(stage, stage->inlets[0], GST_MINI_OBJECT(buffer));

  if (older)
    gst_npu_stage_count_drop(stage, older);
  return flow;
}

GstFlowReturn gst_npu_stage_chain(GstPad *pad, GstObject *parent, GstBuffer *buffer) {
  GstNpuStage *stage = GST_NPU_STAGE(parent);
  NpuInlet *inlet = gst_pad_get_element_private(pad);
  GstFlowReturn flow;

  if (inlet != stage->inlets[0])
    flow = receive_later(stage, inlet, GST_MINI_OBJECT(buffer));
  else if (g_atomic_int_get(&stage->leaky))
    flow = receive_leaky(stage, buffer);
  else
    flow = receive(stage, GST_MINI_OBJECT(buffer));
  return flow == GST_FLOW_OK ? take_late_flow(inlet) : flow;
}

void gst_npu_stage_catch_up(GstNpuStage *stage) {
  advance_later(GST_ELEMENT(stage), NULL);
}

void gst_npu_stage_set_flushing(GstNpuStage *stage, gboolean flushing) {
  GST_OBJECT_LOCK(stage);
  stage->flushing = flushing;
  if (stage->pool)
    npu_buffer_pool_set_flushing(stage->pool, flushing);
  GST_OBJECT_UNLOCK(stage);
  if (flushing && stage->outlet)
    npu_outlet_set_flushing(stage->outlet);
}

static gboolean stop_flushing(GstNpuStage *stage, GstEvent *event) {
  g_mutex_lock(&stage->stream_lock);
  /* Downstream first: a flushing pad would not store the sticky events that the outlet spares. */
  if (stage->outlet)
    npu_outlet_stop(stage->outlet);
  gboolean pushed = gst_pad_push_event(stage->srcpad, event);
  if (stage->outlet)
    npu_outlet_reset(stage->outlet);
  gst_npu_stage_set_flushing(stage, FALSE);
  npu_inlet_flush(stage->inlets[0]);
  npu_inlet_catch_up(stage->inlets[0]);
  gst_npu_stage_set_ended(stage, FALSE);
  npu_items_keep(&stage->pending, npu_survives_flush);
  if (GST_NPU_STAGE_GET_CLASS(stage)->flush)
    GST_NPU_STAGE_GET_CLASS(stage)->flush(stage);
  g_mutex_unlock(&stage->stream_lock);
  return pushed;
}

gboolean gst_npu_stage_sink_event(GstPad *pad, GstObject *parent, GstEvent *event) {
  GstNpuStage *stage = GST_NPU_STAGE(parent);
  NpuInlet *inlet = gst_pad_get_element_private(pad);
  GstEventType type = GST_EVENT_TYPE(event);

  if (type != GST_EVENT_FLUSH_STOP && GST_EVENT_IS_SERIALIZED(event)) {
    GstMiniObject *item = GST_MINI_OBJECT(event);

    return (inlet == stage->inlets[0] ? receive(stage, item) : receive_later(stage, inlet, item)) >=
           GST_FLOW_EOS;
  }
  if (type == GST_EVENT_FLUSH_START)
    npu_inlet_refuse(inlet, GST_FLOW_FLUSHING);

  if (inlet != stage->inlets[0]) {
    if (type == GST_EVENT_FLUSH_STOP)
      npu_inlet_flush(inlet);
    gst_event_unref(event);
    return TRUE;
  }
  if (type == GST_EVENT_FLUSH_STOP)
    return stop_flushing(stage, event);
  if (type == GST_EVENT_FLUSH_START)
    gst_npu_stage_set_flushing(stage, TRUE);
  return gst_pad_push_event(stage->srcpad, event);
}

static void hold_inlets(GstNpuStage *stage, gboolean hold) {
  GST_OBJECT_LOCK(stage);
  for (guint i = 0; i < SIMA_EV_MAX_IO; i++) {
    if (stage->inlets[i] && (!hold || GST_ELEMENT(stage)->numsinkpads > 1))
      npu_inlet_hold(stage->inlets[i], hold);
  }
  GST_OBJECT_UNLOCK(stage);
}

/* Sources seek one after another, and the first one's new frames must not meet the others' old. */
gboolean gst_npu_stage_src_event(GstPad *pad, GstObject *parent, GstEvent *event) {
  GstSeekFlags flags = GST_SEEK_FLAG_NONE;

  if (GST_EVENT_TYPE(event) == GST_EVENT_SEEK)
    gst_event_parse_seek(event, NULL, NULL, &flags, NULL, NULL, NULL, NULL);
  if (!(flags & GST_SEEK_FLAG_FLUSH))
    return gst_pad_event_default(pad, parent, event);

  hold_inlets(GST_NPU_STAGE(parent), TRUE);
  gboolean handled = gst_pad_event_default(pad, parent, event);
  hold_inlets(GST_NPU_STAGE(parent), FALSE);
  return handled;
}
