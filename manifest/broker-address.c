#include "manifest/broker-address.h"

#include "runtime/base/private.h"

#define PLAIN_PORT 1883
#define TLS_PORT 8883
#define MAX_TOPIC_BYTES 1024

gboolean npu_broker_address_parse(const gchar *text, gchar **host, gint *port, gboolean *tls,
                                  GError **error) {
  g_autofree gchar *whole = g_strconcat(strstr(text, "://") ? "" : "mqtt://", text, NULL);
  g_autoptr(GUri) uri = g_uri_parse(whole, G_URI_FLAGS_NONE, NULL);

  if (strchr(text, '@'))
    return npu_fail(error, NPU_ERROR_INVALID,
                    "the broker's address holds a user name\n"
                    "hint: put USER:PASSWORD in a file, and name that as \"credentials\"");
  if (!uri || !g_strv_contains((const gchar *[]){"mqtt", "mqtts", NULL}, g_uri_get_scheme(uri)) ||
      !g_uri_get_host(uri) || !*g_uri_get_host(uri) || strchr(g_uri_get_host(uri), ' ') ||
      g_uri_get_port(uri) == 0 || strlen(g_uri_get_path(uri)) > 1 || g_uri_get_query(uri) ||
      g_uri_get_fragment(uri))
    return npu_fail(error, NPU_ERROR_INVALID,
                    "the broker's address is not valid\n"
                    "hint: write mqtt://HOST:PORT, or mqtts://HOST:PORT for TLS");
  *host = g_strdup(g_uri_get_host(uri));
  *tls = g_str_equal(g_uri_get_scheme(uri), "mqtts");
  *port = g_uri_get_port(uri) > 0 ? g_uri_get_port(uri) : *tls ? TLS_PORT : PLAIN_PORT;
  return TRUE;
}

gboolean npu_topic_check(const gchar *topic, GError **error) {
  gboolean valid = topic && *topic && *topic != '$' && strlen(topic) <= MAX_TOPIC_BYTES &&
                   !strpbrk(topic, "+#") && !g_str_has_suffix(topic, "/") &&
                   g_utf8_validate(topic, -1, NULL);

  for (const gchar *at = topic; valid && *at; at = g_utf8_next_char(at))
    valid = g_unichar_isprint(g_utf8_get_char(at));
  return valid || npu_fail(error, NPU_ERROR_INVALID,
                           "the topic is not one that a broker takes\n"
                           "hint: write up to %d bytes such as shop/cameras, with no + or #, no $ "
                           "first and no / last",
                           MAX_TOPIC_BYTES);
}
