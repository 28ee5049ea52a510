#include "gst/events/mqtt-link.h"

#include <errno.h>
#include <mosquitto.h>
#include <mqtt_protocol.h>
#include <poll.h>
#include <unistd.h>

#include "manifest/broker-address.h"
#include "manifest/credentials.h"
#include "runtime/base/private.h"

#define KEEPALIVE_SECONDS 10
#define GREETING_PATIENCE (10 * G_TIME_SPAN_SECOND)
#define WAIT_MS 1000
#define NO_ANSWER (-1)

struct NpuMqttLink {
  struct mosquitto *client;
  gchar *host;
  gint port, version;
  gint greeting;    /* the code in the broker's CONNACK */
  gchar *complaint; /* the library's first, which has the cause of a TLS failure */
  NpuMqttAnswered answered;
  gpointer data;
};

static void on_connect(struct mosquitto *client, void *data, int code) {
  ((NpuMqttLink *)data)->greeting = code;
}

static void on_publish(struct mosquitto *client, void *data, int id, int code,
                       const mosquitto_property *properties) {
  NpuMqttLink *self = data;

  self->answered(id, code >= MQTT_RC_UNSPECIFIED ? mosquitto_reason_string(code) : NULL,
                 self->data);
}

static void on_log(struct mosquitto *client, void *data, int level, const char *text) {
  NpuMqttLink *self = data;

  if (level == MOSQ_LOG_ERR && !self->complaint)
    self->complaint = g_strdup(text);
}

/* Without this, OpenSSL would ask on the terminal. */
static int give_no_passphrase(char *buffer, int size, int writing, void *data) {
  return 0;
}

static gboolean check(NpuMqttLink *self, gint code, GError **error) {
  if (self->greeting > 0)
    return npu_fail(error, NPU_ERROR_FAILED, "it refused us: %s",
                    self->version == MQTT_PROTOCOL_V5 ? mosquitto_reason_string(self->greeting)
                                                      : mosquitto_connack_string(self->greeting));
  return code == MOSQ_ERR_SUCCESS ||
         npu_fail(error, NPU_ERROR_IO, "%s",
                  self->complaint              ? self->complaint
                  : code == MOSQ_ERR_KEEPALIVE ? "it does not answer"
                                               : mosquitto_strerror(code));
}

static gboolean check_readable(const gchar *path, GError **error) {
  return !path || access(path, R_OK) == 0 ||
         npu_fail(error, NPU_ERROR_NOT_FOUND, "%s: cannot be read: %s", path, g_strerror(errno));
}

static gboolean set_tls(NpuMqttLink *self, const NpuMqttSettings *settings, gboolean tls,
                        GError **error) {
  if (!tls)
    return !(settings->ca_file || settings->cert_file || settings->key_file) ||
           npu_fail(error, NPU_ERROR_INVALID,
                    "a certificate is given, but the broker's address asks for no TLS\n"
                    "hint: start the address with mqtts://");
  if (!settings->cert_file != !settings->key_file)
    return npu_fail(error, NPU_ERROR_INVALID, "cert-file and key-file go together");
  if (!check_readable(settings->ca_file, error) || !check_readable(settings->cert_file, error) ||
      !check_readable(settings->key_file, error))
    return FALSE;
  mosquitto_int_option(self->client, MOSQ_OPT_TLS_USE_OS_CERTS, !settings->ca_file);
  /* The library wants a file or a folder of authorities even when it takes the system's. */
  return check(self,
               mosquitto_tls_set(self->client, settings->ca_file,
                                 settings->ca_file ? NULL : "/etc/ssl/certs", settings->cert_file,
                                 settings->key_file, give_no_passphrase),
               error);
}

static gboolean set_credentials(NpuMqttLink *self, const gchar *path, GError **error) {
  g_autofree gchar *user = NULL;
  g_autofree gchar *password = NULL;

  return !path || (npu_credentials_read(path, &user, &password, error) &&
                   check(self, mosquitto_username_pw_set(self->client, user, password), error));
}

static gpointer start_library(gpointer unused) {
  mosquitto_lib_init();
  return NULL;
}

static NpuMqttLink *link_new(const NpuMqttSettings *settings, gint version, GError **error) {
  static GOnce once = G_ONCE_INIT;
  g_autoptr(NpuMqttLink) self = g_new0(NpuMqttLink, 1);
  gboolean tls;

  g_once(&once, start_library, NULL);
  self->version = version;
  self->greeting = NO_ANSWER;
  if (!npu_broker_address_parse(settings->address, &self->host, &self->port, &tls, error) ||
      !npu_topic_check(settings->status_topic, error))
    return NULL;
  self->client = mosquitto_new(settings->client_id, true, self);
  if (!self->client) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_FAILED, "cannot make an MQTT client: %s",
                g_strerror(errno));
    return NULL;
  }
  mosquitto_int_option(self->client, MOSQ_OPT_PROTOCOL_VERSION, version);
  mosquitto_int_option(self->client, MOSQ_OPT_TCP_NODELAY, 1);
  mosquitto_connect_callback_set(self->client, on_connect);
  mosquitto_publish_v5_callback_set(self->client, on_publish);
  mosquitto_log_callback_set(self->client, on_log);

  gint will = mosquitto_will_set(self->client, settings->status_topic, strlen("offline"), "offline",
                                 1, true);
  return check(self, will, error) && set_tls(self, settings, tls, error) &&
                 set_credentials(self, settings->credentials, error)
             ? g_steal_pointer(&self)
             : NULL;
}

void npu_mqtt_link_free(NpuMqttLink *self) {
  mosquitto_destroy(self->client);
  g_free(self->host);
  g_free(self->complaint);
  g_free(self);
}

gboolean npu_mqtt_settings_check(const NpuMqttSettings *settings, GError **error) {
  g_autoptr(NpuMqttLink) link = link_new(settings, MQTT_PROTOCOL_V5, error);

  return link != NULL;
}

/* The library's own loop uses select(), which fails in a process with over 1,024 descriptors. */
gboolean npu_mqtt_link_wait(NpuMqttLink *self, gint wake_fd, GError **error) {
  struct pollfd fds[] = {
      {mosquitto_socket(self->client), POLLIN | (mosquitto_want_write(self->client) ? POLLOUT : 0)},
      {wake_fd, POLLIN},
  };

  if (fds[0].fd < 0)
    return check(self, MOSQ_ERR_CONN_LOST, error);
  poll(fds, G_N_ELEMENTS(fds), WAIT_MS);
  return check(self, mosquitto_loop_read(self->client, 1), error) &&
         check(self, mosquitto_loop_write(self->client, 1), error) &&
         check(self, mosquitto_loop_misc(self->client), error);
}

static gboolean greet(NpuMqttLink *self, GError **error) {
  if (!check(self, mosquitto_connect(self->client, self->host, self->port, KEEPALIVE_SECONDS),
             error))
    return FALSE;
  for (gint64 end = g_get_monotonic_time() + GREETING_PATIENCE; self->greeting == NO_ANSWER;) {
    if (g_get_monotonic_time() > end)
      return check(self, MOSQ_ERR_KEEPALIVE, error);
    if (!npu_mqtt_link_wait(self, -1, error))
      return FALSE;
    /* During a TLS handshake the library always asks to write, so that wait is none. */
    g_usleep(G_TIME_SPAN_MILLISECOND);
  }
  return TRUE;
}

/* Only MQTT 5 tells of a message that the broker's rules forbid, so it is tried first. */
NpuMqttLink *npu_mqtt_link_open(const NpuMqttSettings *settings, NpuMqttAnswered answered,
                                gpointer data, GError **error) {
  g_autoptr(NpuMqttLink) self = link_new(settings, MQTT_PROTOCOL_V5, error);
  gboolean greeted = self && greet(self, error);

  if (self && self->greeting == MQTT_RC_UNSUPPORTED_PROTOCOL_VERSION) {
    g_clear_error(error);
    npu_mqtt_link_free(self);
    self = link_new(settings, MQTT_PROTOCOL_V311, error);
    greeted = self && greet(self, error);
  }
  if (!greeted)
    return NULL;
  self->answered = answered;
  self->data = data;
  mosquitto_publish(self->client, NULL, settings->status_topic, strlen("online"), "online", 1,
                    true);
  return g_steal_pointer(&self);
}

gboolean npu_mqtt_link_publish(NpuMqttLink *self, const gchar *topic, const gchar *payload,
                               gint *id) {
  gint code = mosquitto_publish(self->client, id, topic, (gint)strlen(payload), payload, 1, false);

  return code != MOSQ_ERR_INVAL && code != MOSQ_ERR_MALFORMED_UTF8 &&
         code != MOSQ_ERR_PAYLOAD_SIZE && code != MOSQ_ERR_OVERSIZE_PACKET &&
         code != MOSQ_ERR_QOS_NOT_SUPPORTED;
}
