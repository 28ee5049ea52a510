/* One connection to an MQTT broker, on libmosquitto, from its start to its first failure. For one
 * thread. */
#pragma once

#include <glib.h>

typedef struct NpuMqttLink NpuMqttLink;

/* The paths may be NULL. Their files are read for each connection, so they can be renewed. */
typedef struct {
  gchar *address, *client_id;
  gchar *status_topic; /* keeps "online", and "offline" as the last will */
  gchar *credentials, *ca_file, *cert_file, *key_file;
} NpuMqttSettings;

/* @refusal is NULL if the broker took the message. */
typedef void (*NpuMqttAnswered)(gint id, const gchar *refusal, gpointer data);

/* Finds what is wrong with @settings and its files, without connecting. */
gboolean npu_mqtt_settings_check(const NpuMqttSettings *settings, GError **error);

/* Returns once the broker has accepted us. A host that does not answer may take minutes. */
NpuMqttLink *npu_mqtt_link_open(const NpuMqttSettings *settings, NpuMqttAnswered answered,
                                gpointer data, GError **error);

/* The broker then publishes the last will. */
void npu_mqtt_link_free(NpuMqttLink *self);

/* With QoS 1. FALSE if this message can never be sent; a failed link shows in the next wait. */
gboolean npu_mqtt_link_publish(NpuMqttLink *self, const gchar *topic, const gchar *payload,
                               gint *id);

/* Reads and writes what it can, after up to a second's wait that @wake_fd ends by being readable.
 */
gboolean npu_mqtt_link_wait(NpuMqttLink *self, gint wake_fd, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(NpuMqttLink, npu_mqtt_link_free)
