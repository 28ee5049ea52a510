/* Delivers messages to an MQTT broker from a thread of its own, and reconnects. Elements of one
 * process with the same settings share the connection and the queue, so that an element can be
 * replaced and nothing is lost. The one that joined first posts the news of the connection. */
#pragma once

#include <gst/gst.h>

#include "gst/events/mqtt-link.h"

typedef struct NpuBroker NpuBroker;

/* Fails for wrong settings, but not for a broker that is away. */
NpuBroker *npu_broker_join(GstElement *element, const NpuMqttSettings *settings, guint max_queued,
                           GError **error);
void npu_broker_leave(NpuBroker *self, GstElement *element);

/* Takes both strings, and never waits. */
void npu_broker_send(NpuBroker *self, gchar *topic, gchar *payload, gboolean is_event);

/* Waits until nothing is queued, or nothing has been sent for a while. Gives how much is left. */
guint npu_broker_drain(NpuBroker *self);

/* @self may be NULL, for zeros. */
GstStructure *npu_broker_get_stats(NpuBroker *self);
