#include "gst/stage/inlet.h"

#include "gst/stage/caps.h"
#include "gst/stage/source-meta.h"
#include "runtime/base/private.h"

/* Buffers wait here only while another pad has none. One block of a file may hold many small
 * frames, and they all come down one branch of a tee before the next branch gets any. */
#define MAX_QUEUED 16
#define MAX_QUEUED_SMALL_BYTES ((gsize)64 * 1024)

/* Enough for the widest element. */
#define MIN_ALIGNMENT 8

NpuInlet *npu_inlet_new(GstPad *pad) {
  NpuInlet *self = g_new0(NpuInlet, 1);

  self->pad = pad;
  self->timed = TRUE;
  self->adapter = gst_adapter_new();
  g_mutex_init(&self->lock);
  g_cond_init(&self->room);
  return self;
}

void npu_inlet_free(NpuInlet *self) {
  npu_inlet_reset(self);
  g_object_unref(self->adapter);
  g_mutex_clear(&self->lock);
  g_cond_clear(&self->room);
  g_free(self);
}

static gboolean is_full(const NpuInlet *self, GstBuffer *next) {
  return self->queue.length >= MAX_QUEUED &&
         self->queue.length * MAX(gst_buffer_get_size(next), 16) >= MAX_QUEUED_SMALL_BYTES;
}

GstFlowReturn npu_inlet_put(NpuInlet *self, GstMiniObject *item) {
  GstFlowReturn flow = GST_FLOW_OK;

  g_mutex_lock(&self->lock);
  if (GST_IS_BUFFER(item)) {
    while (self->refusal == GST_FLOW_OK && (self->n_holds || is_full(self, GST_BUFFER(item))))
      g_cond_wait(&self->room, &self->lock);
    flow = self->refusal;
  }
  if (flow == GST_FLOW_OK)
    g_queue_push_tail(&self->queue, item);
  g_mutex_unlock(&self->lock);

  if (flow != GST_FLOW_OK)
    gst_mini_object_unref(item);
  return flow;
}

GstBuffer *npu_inlet_take_back(NpuInlet *self) {
  g_mutex_lock(&self->lock);
  gpointer item = g_queue_peek_tail(&self->queue);
  item = GST_IS_BUFFER(item) ? g_queue_pop_tail(&self->queue) : NULL;
  g_mutex_unlock(&self->lock);
  return item;
}

void npu_inlet_refuse(NpuInlet *self, GstFlowReturn flow) {
  g_mutex_lock(&self->lock);
  if (self->refusal != GST_FLOW_FLUSHING)
    self->refusal = flow;
  g_cond_broadcast(&self->room);
  g_mutex_unlock(&self->lock);
}

void npu_inlet_hold(NpuInlet *self, gboolean hold) {
  g_mutex_lock(&self->lock);
  self->n_holds = hold ? self->n_holds + 1 : MAX(self->n_holds, 1) - 1;
  g_cond_broadcast(&self->room);
  g_mutex_unlock(&self->lock);
}

gboolean npu_survives_flush(GstMiniObject *item) {
  return GST_IS_EVENT(item) && GST_EVENT_IS_STICKY(item) &&
         GST_EVENT_TYPE(item) != GST_EVENT_SEGMENT && GST_EVENT_TYPE(item) != GST_EVENT_EOS;
}

void npu_items_keep(GQueue *items, gboolean (*is_kept)(GstMiniObject *item)) {
  for (guint left = items->length; left > 0; left--) {
    GstMiniObject *item = g_queue_pop_head(items);

    if (is_kept(item))
      g_queue_push_tail(items, item);
    else
      gst_mini_object_unref(item);
  }
}

void npu_inlet_flush(NpuInlet *self) {
  g_mutex_lock(&self->lock);
  npu_items_keep(&self->queue, npu_survives_flush);
  self->refusal = GST_FLOW_OK;
  self->flushed = TRUE;
  g_atomic_int_set(&self->late_flow, GST_FLOW_OK);
  g_mutex_unlock(&self->lock);
}

void npu_inlet_catch_up(NpuInlet *self) {
  g_mutex_lock(&self->lock);
  gboolean flushed = self->flushed;
  self->flushed = FALSE;
  g_mutex_unlock(&self->lock);

  if (flushed) {
    gst_clear_buffer(&self->ready);
    gst_clear_event(&self->end);
    gst_adapter_clear(self->adapter);
    self->n_bytes = 0;
    self->cut_short = FALSE;
  }
}

static gboolean is_event(GstMiniObject *item) {
  return GST_IS_EVENT(item);
}

void npu_inlet_drop_frames(NpuInlet *self) {
  npu_inlet_catch_up(self);
  gst_clear_buffer(&self->ready);
  gst_adapter_clear(self->adapter);
  self->cut_short = TRUE;
  g_mutex_lock(&self->lock);
  npu_items_keep(&self->queue, is_event);
  g_cond_broadcast(&self->room);
  g_mutex_unlock(&self->lock);
}

GstMiniObject *npu_inlet_take(NpuInlet *self) {
  g_mutex_lock(&self->lock);
  GstMiniObject *item = g_queue_pop_head(&self->queue);
  if (self->queue.length >= MAX_QUEUED - 1)
    g_cond_signal(&self->room);
  g_mutex_unlock(&self->lock);
  return item;
}

void npu_inlet_set_wire(NpuInlet *self, const NpuWire *wire) {
  self->wire = *wire;
  self->checked = FALSE;
  g_clear_pointer(&self->staging, npu_buffer_pool_free);
}

/* Whether each segment can be read where it is. */
static gboolean is_usable(const NpuWire *wire, GstBuffer *buffer) {
  for (guint i = 0; i < wire->n_segments; i++) {
    guint index, length;
    gsize skip;
    GstMapInfo map;

    if (!gst_buffer_find_memory(buffer, wire->segments[i].offset, wire->segments[i].size, &index,
                                &length, &skip) ||
        length != 1 || !gst_memory_map(gst_buffer_peek_memory(buffer, index), &map, GST_MAP_READ))
      return FALSE;

    gboolean aligned = (guintptr)map.data % MIN_ALIGNMENT == 0;
    gst_memory_unmap(map.memory, &map);
    if (!aligned)
      return FALSE;
  }
  return TRUE;
}

static gboolean fail_size(NpuInlet *self, guint64 size, gsize wanted, GError **error) {
  g_autoptr(GstCaps) caps = npu_caps_for_wire(&self->wire, NULL);
  g_autofree gchar *tensors = npu_caps_describe(caps);

  return npu_fail(error, NPU_ERROR_INVALID,
                  "%s:%s got %" G_GUINT64_FORMAT " bytes, but one frame is %" G_GSIZE_FORMAT
                  " bytes (%s)\n"
                  "hint: feed whole frames, from the stage before this one in the same manifest",
                  GST_DEBUG_PAD_NAME(self->pad), size, wanted, tensors);
}

static gboolean acquire_staging(NpuInlet *self, NpuWireBuffer *frame, GError **error) {
  /* Only the stage holds these, for as long as a request lasts, so that bounds their number. */
  if (!self->staging)
    self->staging = npu_wire_pool_new(&self->wire, NPU_MEMORY_HOST, G_MAXUINT16, error);
  return self->staging && npu_wire_pool_acquire(self->staging, &self->wire, frame, error);
}

static gboolean feed_nnstreamer(NpuInlet *self, GstBuffer *taken, GError **error) {
  g_autoptr(GstBuffer) buffer = taken;
  gsize size = gst_buffer_get_size(buffer), wanted = npu_nnstreamer_get_size(&self->wire);
  NpuWireBuffer frame;

  if (size != wanted)
    return fail_size(self, size, wanted, error);
  if (npu_nnstreamer_lies_alike(&self->wire) && is_usable(&self->wire, buffer)) {
    self->ready = g_steal_pointer(&buffer);
    return TRUE;
  }
  if (!acquire_staging(self, &frame, error))
    return FALSE;
  npu_nnstreamer_scatter(buffer, &self->wire, frame.segments);
  gst_buffer_copy_into(frame.buffer, buffer, GST_BUFFER_COPY_METADATA, 0, -1);
  self->ready = frame.buffer;
  return TRUE;
}

gboolean npu_inlet_feed(NpuInlet *self, GstBuffer *buffer, GError **error) {
  gsize size = gst_buffer_get_size(buffer);
  gboolean framed = self->timed && npu_caps_is(self->caps, NPU_TENSOR_CAPS);

  self->n_bytes += size;
  if (self->wire.size && npu_caps_is(self->caps, NPU_NNSTREAMER_CAPS))
    return feed_nnstreamer(self, buffer, error);
  if (!self->wire.size || npu_source_is_skipped(buffer) ||
      (size == self->wire.size && !gst_adapter_available(self->adapter) &&
       is_usable(&self->wire, buffer))) {
    self->ready = buffer;
    return TRUE;
  }
  if (framed && size != self->wire.size) {
    gst_buffer_unref(buffer);
    return fail_size(self, size, self->wire.size, error);
  }
  gst_adapter_push(self->adapter, buffer);
  return TRUE;
}

gboolean npu_inlet_cut(NpuInlet *self, GError **error) {
  const NpuWire *wire = &self->wire;
  NpuWireBuffer frame;
  guint64 distance;

  if (!wire->size || gst_adapter_available(self->adapter) < wire->size)
    return TRUE;
  if (!acquire_staging(self, &frame, error))
    return FALSE;

  for (guint i = 0; i < wire->n_segments; i++) {
    const NpuWireSegment *segment = &wire->segments[i];

    gst_adapter_copy(self->adapter, frame.segments[segment->physical_index], segment->offset,
                     segment->size);
  }
  GstClockTime pts = gst_adapter_prev_pts(self->adapter, &distance);
  if (self->timed && distance == 0)
    GST_BUFFER_PTS(frame.buffer) = pts;

  /* A stage's buffer that an element in between has copied still has its source. */
  g_autoptr(GstBuffer) first =
      gst_adapter_get_buffer_fast(self->adapter, gst_adapter_available_fast(self->adapter));
  if (first)
    gst_buffer_copy_into(frame.buffer, first, GST_BUFFER_COPY_META, 0, -1);
  gst_adapter_flush(self->adapter, wire->size);
  self->ready = frame.buffer;
  return TRUE;
}

gboolean npu_inlet_check_end(NpuInlet *self, GError **error) {
  if (self->cut_short)
    return TRUE;
  if (gst_adapter_available(self->adapter) || (!self->timed && self->wire.size && !self->n_bytes))
    return fail_size(self, self->n_bytes, self->wire.size, error);
  return TRUE;
}

void npu_inlet_reset(NpuInlet *self) {
  npu_inlet_flush(self);
  npu_inlet_catch_up(self);
  g_queue_clear_full(&self->queue, (GDestroyNotify)gst_mini_object_unref);
  gst_clear_caps(&self->caps);
  gst_clear_caps(&self->video);
  g_clear_pointer(&self->plan, npu_plan_unref);
  g_clear_pointer(&self->source_id, g_free);
  npu_inlet_set_wire(self, &(NpuWire){0});
  self->plan_is_new = FALSE;
  self->timed = TRUE;
}
