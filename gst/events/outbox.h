/* The messages that a broker has yet to acknowledge. The caller serialises the calls. */
#pragma once

#include <glib.h>

#define NPU_OUTBOX_BYTES ((gsize)64 << 20)

typedef struct {
  gchar *topic, *payload;
  gboolean is_event;
  gint id; /* its number on the present connection, while it is in flight */
} NpuLetter;

/* Zero it, and set @limit. */
typedef struct {
  guint limit;
  GQueue events, results, in_flight; /* NpuLetter, oldest first */
  gsize bytes;
  guint64 n_sent, n_dropped, n_dropped_events;
} NpuOutbox;

void npu_outbox_clear(NpuOutbox *self);
guint npu_outbox_count(const NpuOutbox *self);

/* Takes both strings. To make room it drops the oldest result, or else the oldest event. */
void npu_outbox_add(NpuOutbox *self, gchar *topic, gchar *payload, gboolean is_event);

/* Puts the next letter in flight; events come first. Returns: (transfer none) (nullable) */
NpuLetter *npu_outbox_take(NpuOutbox *self);

/* Ends the flight of the letter with @id, if there is one. */
void npu_outbox_finish(NpuOutbox *self, gint id, gboolean accepted);

/* The connection is gone. Events in flight wait for the next. Results are dropped, since one that
 * is too large for the broker would end that too. */
void npu_outbox_recall(NpuOutbox *self);
