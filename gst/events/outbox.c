#include "gst/events/outbox.h"

static gsize measure(const NpuLetter *letter) {
  return strlen(letter->topic) + strlen(letter->payload);
}

static void letter_free(gpointer data) {
  NpuLetter *letter = data;

  g_free(letter->topic);
  g_free(letter->payload);
  g_free(letter);
}

static void discard(NpuOutbox *self, NpuLetter *letter, gboolean sent) {
  self->n_sent += sent;
  self->n_dropped += !sent;
  self->n_dropped_events += !sent && letter->is_event;
  self->bytes -= measure(letter);
  letter_free(letter);
}

void npu_outbox_clear(NpuOutbox *self) {
  g_queue_clear_full(&self->events, letter_free);
  g_queue_clear_full(&self->results, letter_free);
  g_queue_clear_full(&self->in_flight, letter_free);
}

guint npu_outbox_count(const NpuOutbox *self) {
  return self->events.length + self->results.length + self->in_flight.length;
}

void npu_outbox_add(NpuOutbox *self, gchar *topic, gchar *payload, gboolean is_event) {
  NpuLetter *letter = g_new(NpuLetter, 1);

  *letter = (NpuLetter){topic, payload, is_event};
  self->bytes += measure(letter);
  g_queue_push_tail(is_event ? &self->events : &self->results, letter);
  while (npu_outbox_count(self) > self->limit || self->bytes > NPU_OUTBOX_BYTES)
    discard(self, g_queue_pop_head(self->results.length ? &self->results : &self->events), FALSE);
}

/* Results in flight cannot be dropped, so they leave half of the room to events. */
NpuLetter *npu_outbox_take(NpuOutbox *self) {
  NpuLetter *letter = g_queue_pop_head(&self->events);

  if (!letter && self->in_flight.length <= self->limit / 2)
    letter = g_queue_pop_head(&self->results);
  if (letter)
    g_queue_push_tail(&self->in_flight, letter);
  return letter;
}

void npu_outbox_finish(NpuOutbox *self, gint id, gboolean accepted) {
  for (GList *link = self->in_flight.head; link; link = link->next) {
    NpuLetter *letter = link->data;

    if (letter->id == id) {
      g_queue_delete_link(&self->in_flight, link);
      discard(self, letter, accepted);
      return;
    }
  }
}

void npu_outbox_recall(NpuOutbox *self) {
  for (NpuLetter *letter; (letter = g_queue_pop_tail(&self->in_flight));) {
    if (letter->is_event)
      g_queue_push_head(&self->events, letter);
    else
      discard(self, letter, FALSE);
  }
}
