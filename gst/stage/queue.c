#include "gst/stage/queue.h"

void npu_pad_queue_init(NpuPadQueue *self, GstElement *element, const NpuPadQueueFuncs *funcs,
                        gpointer data) {
  *self = (NpuPadQueue){funcs, data, element, .max_buffers = 1, .max_without_gaps = 1};
  g_mutex_init(&self->lock);
  g_cond_init(&self->filled);
  g_cond_init(&self->emptied);
}

void npu_pad_queue_clear(NpuPadQueue *self) {
  npu_pad_queue_reset(self);
  g_mutex_clear(&self->lock);
  g_cond_clear(&self->filled);
  g_cond_clear(&self->emptied);
}

void npu_pad_queue_set_limits(NpuPadQueue *self, guint max_buffers, guint max_without_gaps) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);

  self->max_buffers = max_buffers;
  self->max_without_gaps = max_without_gaps;
}

/* A pad may be linked at any time, so the stream goes on without a peer. */
static gboolean is_flowing(const NpuPadQueue *self) {
  return !self->flushing && (self->flow == GST_FLOW_OK || self->flow == GST_FLOW_NOT_LINKED);
}

static gboolean is_full(const NpuPadQueue *self, gboolean for_gap) {
  return self->n_buffers >= self->max_buffers ||
         (!for_gap && self->n_buffers - self->n_gaps >= self->max_without_gaps);
}

static gboolean is_gap(GstBuffer *buffer) {
  return GST_BUFFER_FLAG_IS_SET(buffer, GST_BUFFER_FLAG_GAP);
}

static gboolean restarts(GstEvent *event) {
  return GST_EVENT_TYPE(event) == GST_EVENT_STREAM_START ||
         GST_EVENT_TYPE(event) == GST_EVENT_SEGMENT;
}

static gpointer take(NpuPadQueue *self, GList *link) {
  gpointer item = link->data;

  g_queue_delete_link(&self->items, link);
  if (GST_IS_BUFFER(item)) {
    self->n_buffers--;
    self->n_gaps -= is_gap(item);
  }
  g_cond_broadcast(&self->emptied);
  return item;
}

/* Gives the flow that holds afterwards. After a failure, only events are delivered. */
static GstFlowReturn deliver(NpuPadQueue *self, gpointer item, GstFlowReturn flow) {
  if (GST_IS_BUFFER(item)) {
    if (flow == GST_FLOW_OK || flow == GST_FLOW_NOT_LINKED)
      return self->funcs->deliver(self->data, item);
    gst_buffer_unref(item);
    return flow;
  }
  /* Upstream learns of a failure at its next buffer, but after the last there is none. */
  if (GST_EVENT_TYPE(item) == GST_EVENT_EOS &&
      (flow == GST_FLOW_NOT_LINKED || flow == GST_FLOW_NOT_NEGOTIATED))
    GST_ELEMENT_FLOW_ERROR(self->element, flow);
  if (flow == GST_FLOW_EOS && restarts(item))
    flow = GST_FLOW_OK;
  self->funcs->deliver(self->data, item);
  return flow;
}

static gpointer deliver_all(gpointer data) {
  NpuPadQueue *self = data;

  g_mutex_lock(&self->lock);
  while (!self->flushing) {
    gpointer item = g_queue_peek_head(&self->items);

    if (GST_IS_BUFFER(item) && self->funcs->wait && is_flowing(self)) {
      g_mutex_unlock(&self->lock);
      self->funcs->wait(self->data, item);
      g_mutex_lock(&self->lock);
    }
    if (self->flushing)
      break;
    if (!self->items.head) {
      g_cond_wait(&self->filled, &self->lock);
      continue;
    }

    GstFlowReturn flow = self->flow;
    item = take(self, self->items.head);
    g_autoptr(GstEvent) event = GST_IS_EVENT(item) ? gst_event_ref(item) : NULL;
    self->delivering = TRUE;
    g_mutex_unlock(&self->lock);
    flow = deliver(self, item, flow);
    g_mutex_lock(&self->lock);
    self->delivering = FALSE;
    self->flow = flow;
    if (event && self->flushing) /* which may have kept it from its pad */
      g_queue_push_head(&self->items, g_steal_pointer(&event));
    if (!self->items.head || flow != GST_FLOW_OK)
      g_cond_broadcast(&self->emptied);
  }
  g_mutex_unlock(&self->lock);
  return NULL;
}

static void wake(NpuPadQueue *self) {
  if (!self->thread && !self->flushing && self->items.head)
    self->thread = g_thread_new(GST_ELEMENT_NAME(self->element), deliver_all, self);
  g_cond_signal(&self->filled);
}

/* The newest first, so that cancelling one does not start the next. */
static void for_each_buffer(NpuPadQueue *self, void (*func)(gpointer data, GstBuffer *buffer)) {
  for (GList *link = self->items.tail; func && link; link = link->prev) {
    if (GST_IS_BUFFER(link->data))
      func(self->data, link->data);
  }
}

gboolean npu_pad_queue_has_room(NpuPadQueue *self, gboolean wait, guint *n_buffers) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);

  while (wait && is_flowing(self) && is_full(self, FALSE))
    g_cond_wait(&self->emptied, &self->lock);
  if (n_buffers)
    *n_buffers = self->n_buffers;
  return !is_full(self, FALSE);
}

GstFlowReturn npu_pad_queue_push(NpuPadQueue *self, GstBuffer *buffer) {
  g_autoptr(GstBuffer) refused = buffer; /* freed after the unlock */
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);

  while (is_flowing(self) && is_full(self, is_gap(buffer)))
    g_cond_wait(&self->emptied, &self->lock);

  GstFlowReturn flow = self->flushing ? GST_FLOW_FLUSHING : self->flow;
  if (is_flowing(self)) {
    self->flow = GST_FLOW_OK;
    self->n_buffers++;
    self->n_gaps += is_gap(buffer);
    g_queue_push_tail(&self->items, g_steal_pointer(&refused));
    wake(self);
  }
  return flow;
}

gboolean npu_pad_queue_drain(NpuPadQueue *self) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);

  for_each_buffer(self, self->funcs->hurry);
  wake(self);
  while (!self->flushing && (self->items.head || self->delivering))
    g_cond_wait(&self->emptied, &self->lock);
  return !self->flushing;
}

void npu_pad_queue_set_flushing(NpuPadQueue *self) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);

  self->flushing = TRUE;
  for_each_buffer(self, self->funcs->cancel);
  g_cond_signal(&self->filled);
  g_cond_broadcast(&self->emptied);
}

void npu_items_flush(GQueue *items) {
  for (guint left = items->length; left > 0; left--) {
    gpointer item = g_queue_pop_head(items);

    if (GST_IS_EVENT(item) && GST_EVENT_IS_STICKY(item) &&
        GST_EVENT_TYPE(item) != GST_EVENT_SEGMENT && GST_EVENT_TYPE(item) != GST_EVENT_EOS)
      g_queue_push_tail(items, item);
    else
      gst_mini_object_unref(item);
  }
}

static void flush(NpuPadQueue *self) {
  npu_pad_queue_set_flushing(self);
  if (self->thread)
    g_thread_join(self->thread);

  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
  npu_items_flush(&self->items);
  self->thread = NULL;
  self->n_buffers = self->n_gaps = 0;
  self->flow = GST_FLOW_OK;
  self->flushing = FALSE;
}

void npu_pad_queue_reset(NpuPadQueue *self) {
  flush(self);
  g_queue_clear_full(&self->items, (GDestroyNotify)gst_mini_object_unref);
}

gboolean npu_pad_queue_push_event(NpuPadQueue *self, GstEvent *event) {
  GstEventType type = GST_EVENT_TYPE(event);

  if (type == GST_EVENT_FLUSH_START)
    npu_pad_queue_set_flushing(self);
  if (type == GST_EVENT_FLUSH_STOP)
    flush(self);
  if (type == GST_EVENT_FLUSH_STOP || !GST_EVENT_IS_SERIALIZED(event))
    return self->funcs->deliver(self->data, GST_MINI_OBJECT(event)) == GST_FLOW_OK;

  g_mutex_lock(&self->lock);
  gboolean was_ended = self->flow == GST_FLOW_EOS && restarts(event);
  g_queue_push_tail(&self->items, event);
  if (type == GST_EVENT_EOS || type == GST_EVENT_SEGMENT_DONE || type == GST_EVENT_GAP)
    for_each_buffer(self, self->funcs->hurry);
  wake(self);
  g_mutex_unlock(&self->lock);
  /* The next buffer must not be refused for the end of the segment before this one. */
  return !was_ended || npu_pad_queue_drain(self);
}

GstBuffer *npu_pad_queue_take_back(NpuPadQueue *self) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
  GList *link = self->items.tail;

  while (link && GST_IS_EVENT(link->data) && GST_EVENT_TYPE(link->data) > GST_EVENT_SEGMENT)
    link = link->prev;
  return link && GST_IS_BUFFER(link->data) ? take(self, link) : NULL;
}
