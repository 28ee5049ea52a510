/* Where an MQTT broker is, and the topics that it takes. */
#pragma once

#include <glib.h>

/* @text is "HOST", "HOST:PORT", or either after "mqtt://" or "mqtts://". */
gboolean npu_broker_address_parse(const gchar *text, gchar **host, gint *port, gboolean *tls,
                                  GError **error);

/* Whether messages can be published at @topic and below it. */
gboolean npu_topic_check(const gchar *topic, GError **error);
