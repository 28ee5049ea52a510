#include "gst/stage/outlet.h"

#include "gst/stage/inlet.h"

/* Frames that need no work wait for the work before them. This bounds the memory that they hold. */
#define MAX_PASSING 64

struct NpuOutlet {
  GstPad *pad;
  GMutex lock;
  GCond head_done; /* for the task */
  GCond room;      /* for the thread that adds */
  GQueue items;
  guint n_work; /* queued, and not yet collected */
  guint limit;
  gboolean pushing;
  gboolean flushing;
  gboolean task_started;
  GstFlowReturn flow;
};

NpuOutlet *npu_outlet_new(GstPad *pad) {
  NpuOutlet *self = g_new0(NpuOutlet, 1);

  self->pad = pad;
  g_mutex_init(&self->lock);
  g_cond_init(&self->head_done);
  g_cond_init(&self->room);
  return self;
}

void npu_outlet_free(NpuOutlet *self) {
  g_mutex_clear(&self->lock);
  g_cond_clear(&self->head_done);
  g_cond_clear(&self->room);
  g_free(self);
}

static gboolean head_is_done(NpuOutlet *self) {
  return self->items.head && ((NpuOutletItem *)self->items.head->data)->done;
}

/* As a queue does: upstream sees a failure at its next buffer, but after the last there is none. */
static void push_event(NpuOutlet *self, GstEvent *event, GstFlowReturn flow) {
  if (GST_EVENT_TYPE(event) == GST_EVENT_EOS &&
      (flow == GST_FLOW_NOT_LINKED || flow == GST_FLOW_NOT_NEGOTIATED))
    GST_ELEMENT_FLOW_ERROR(GST_PAD_PARENT(self->pad), flow);
  gst_pad_push_event(self->pad, event);
}

static void push_head(gpointer data) {
  NpuOutlet *self = data;

  g_mutex_lock(&self->lock);
  while (!self->flushing && !head_is_done(self))
    g_cond_wait(&self->head_done, &self->lock);
  if (self->flushing) {
    g_mutex_unlock(&self->lock);
    gst_pad_pause_task(self->pad);
    return;
  }

  NpuOutletItem *item = g_queue_pop_head_link(&self->items)->data;
  GstMiniObject *ready = item->ready;
  GstFlowReturn flow = self->flow;
  gboolean wanted = flow == GST_FLOW_OK || flow == GST_FLOW_NOT_LINKED;
  self->pushing = TRUE;
  if (!ready)
    self->n_work--;
  g_mutex_unlock(&self->lock);
  g_cond_broadcast(&self->room);

  if (GST_IS_BUFFER(ready)) {
    g_free(item);
    if (wanted)
      flow = gst_pad_push(self->pad, GST_BUFFER(ready));
    else
      gst_mini_object_unref(ready);
  } else if (ready) {
    GstEvent *event = GST_EVENT(ready);
    gboolean restarts = GST_EVENT_TYPE(event) == GST_EVENT_STREAM_START ||
                        GST_EVENT_TYPE(event) == GST_EVENT_SEGMENT;

    g_free(item);
    push_event(self, event, flow);
    if (restarts && flow == GST_FLOW_EOS)
      flow = GST_FLOW_OK;
  } else {
    GstBuffer *buffer = NULL;
    GstFlowReturn collected = item->collect(item, wanted, &buffer);

    if (wanted)
      flow = buffer ? gst_pad_push(self->pad, buffer) : collected;
  }

  g_mutex_lock(&self->lock);
  self->pushing = FALSE;
  self->flow = flow;
  if (!self->items.head || flow != GST_FLOW_OK)
    g_cond_broadcast(&self->room);
  g_mutex_unlock(&self->lock);
}

void npu_outlet_set_limit(NpuOutlet *self, guint limit) {
  g_mutex_lock(&self->lock);
  self->limit = limit;
  g_mutex_unlock(&self->lock);
}

gboolean npu_outlet_is_full(NpuOutlet *self) {
  g_mutex_lock(&self->lock);
  gboolean full = self->limit && self->n_work >= self->limit;
  g_mutex_unlock(&self->lock);
  return full;
}

static GstFlowReturn wait_until_below(NpuOutlet *self, const guint *count, guint slack) {
  g_mutex_lock(&self->lock);
  while (!self->flushing && self->flow == GST_FLOW_OK && *count >= self->limit + slack)
    g_cond_wait(&self->room, &self->lock);

  GstFlowReturn flow = self->flushing ? GST_FLOW_FLUSHING : self->flow;
  /* A pad may be linked at any time, so this one is reported once and tried again. */
  if (flow == GST_FLOW_NOT_LINKED)
    self->flow = GST_FLOW_OK;
  g_mutex_unlock(&self->lock);
  return flow;
}

GstFlowReturn npu_outlet_wait_for_room(NpuOutlet *self) {
  return wait_until_below(self, &self->n_work, 0);
}

void npu_outlet_add(NpuOutlet *self, NpuOutletItem *item) {
  g_mutex_lock(&self->lock);
  item->link.data = item;
  g_queue_push_tail_link(&self->items, &item->link);
  if (!item->ready)
    self->n_work++;
  if (!self->task_started && !self->flushing)
    self->task_started = gst_pad_start_task(self->pad, push_head, self, NULL);
  if (head_is_done(self))
    g_cond_signal(&self->head_done);
  g_mutex_unlock(&self->lock);
}

void npu_outlet_complete(NpuOutlet *self, NpuOutletItem *item) {
  g_mutex_lock(&self->lock);
  item->done = TRUE;
  if (head_is_done(self))
    g_cond_broadcast(&self->head_done);
  g_mutex_unlock(&self->lock);
}

static void add_ready(NpuOutlet *self, GstMiniObject *ready) {
  NpuOutletItem *item = g_new0(NpuOutletItem, 1);

  item->ready = ready;
  item->done = TRUE;
  npu_outlet_add(self, item);
}

GstFlowReturn npu_outlet_add_buffer(NpuOutlet *self, GstBuffer *buffer) {
  GstFlowReturn flow = wait_until_below(self, &self->items.length, MAX_PASSING);

  if (flow == GST_FLOW_OK)
    add_ready(self, GST_MINI_OBJECT(buffer));
  else
    gst_buffer_unref(buffer);
  return flow;
}

static void hurry(NpuOutlet *self) {
  for (GList *link = self->items.head; link; link = link->next) {
    NpuOutletItem *item = link->data;

    if (!item->done)
      item->hurry(item);
  }
}

gboolean npu_outlet_add_event(NpuOutlet *self, GstEvent *event) {
  GstEventType type = GST_EVENT_TYPE(event);

  add_ready(self, GST_MINI_OBJECT(event));
  g_mutex_lock(&self->lock);
  if (type == GST_EVENT_EOS || type == GST_EVENT_SEGMENT_DONE || type == GST_EVENT_GAP)
    hurry(self);

  gboolean ended = self->flow == GST_FLOW_EOS;
  g_mutex_unlock(&self->lock);
  /* The next buffer must not be refused for the end of the segment before this one. */
  if (ended && (type == GST_EVENT_STREAM_START || type == GST_EVENT_SEGMENT))
    return npu_outlet_drain(self);
  return TRUE;
}

gboolean npu_outlet_drain(NpuOutlet *self) {
  g_mutex_lock(&self->lock);
  hurry(self);
  while (!self->flushing && (self->items.head || self->pushing))
    g_cond_wait(&self->room, &self->lock);

  gboolean drained = !self->flushing;
  g_mutex_unlock(&self->lock);
  return drained;
}

void npu_outlet_set_flushing(NpuOutlet *self) {
  g_mutex_lock(&self->lock);
  self->flushing = TRUE;
  g_cond_broadcast(&self->head_done);
  g_cond_broadcast(&self->room);
  g_mutex_unlock(&self->lock);
}

static void drop_ready(NpuOutlet *self, GstMiniObject *ready) {
  if (npu_survives_flush(ready))
    gst_pad_store_sticky_event(self->pad, GST_EVENT(ready));
  gst_mini_object_unref(ready);
}

void npu_outlet_stop(NpuOutlet *self) {
  npu_outlet_set_flushing(self);
  gst_pad_stop_task(self->pad);
}

void npu_outlet_reset(NpuOutlet *self) {
  npu_outlet_stop(self);
  for (GList *link = self->items.tail; link; link = link->prev) {
    NpuOutletItem *item = link->data;

    if (!item->ready)
      item->cancel(item);
  }

  g_mutex_lock(&self->lock);
  while (self->items.head) {
    while (!head_is_done(self))
      g_cond_wait(&self->head_done, &self->lock);

    NpuOutletItem *item = g_queue_pop_head_link(&self->items)->data;
    g_mutex_unlock(&self->lock);
    if (item->ready) {
      drop_ready(self, item->ready);
      g_free(item);
    } else {
      item->collect(item, FALSE, NULL);
    }
    g_mutex_lock(&self->lock);
  }
  self->n_work = 0;
  self->flow = GST_FLOW_OK;
  self->flushing = FALSE;
  self->task_started = FALSE;
  g_mutex_unlock(&self->lock);
}
