#include "gst/events/broker.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "gst/events/outbox.h"
#include "runtime/base/private.h"

#define MAX_IN_FLIGHT 64
#define FIRST_PAUSE (G_TIME_SPAN_SECOND / 4)
#define LONGEST_PAUSE (2 * G_TIME_SPAN_SECOND)
#define DRAIN_PATIENCE (3 * G_TIME_SPAN_SECOND)
#define CLOSE_PATIENCE (2 * G_TIME_SPAN_SECOND)
#define LOSS_REMINDER G_TIME_SPAN_MINUTE

/* The table of brokers and the thread each hold a reference. */
struct NpuBroker {
  gchar *key;
  NpuMqttSettings settings;
  gint wake_fd;

  /* The thread's own. */
  gchar *failure;       /* the last one told, or NULL while all is well */
  const gchar *refusal; /* why the broker last refused a message */
  guint64 n_told_dropped;
  gint64 next_loss_news;

  GMutex lock;
  GCond changed;
  GList *elements;
  NpuOutbox outbox;
  guint64 n_connections;
  gboolean connected, closing, ended;
};

G_LOCK_DEFINE_STATIC(brokers);
static GHashTable *brokers;

static void broker_clear(gpointer data) {
  NpuBroker *self = data;

  g_free(self->key);
  g_free(self->settings.address);
  g_free(self->settings.client_id);
  g_free(self->settings.status_topic);
  g_free(self->settings.credentials);
  g_free(self->settings.ca_file);
  g_free(self->settings.cert_file);
  g_free(self->settings.key_file);
  g_free(self->failure);
  close(self->wake_fd);
  npu_outbox_clear(&self->outbox);
  g_mutex_clear(&self->lock);
  g_cond_clear(&self->changed);
}

/* Takes @text. */
static void tell(NpuBroker *self, GstMessageType type, gchar *text) {
  g_mutex_lock(&self->lock);
  g_autoptr(GstElement) element = self->elements ? gst_object_ref(self->elements->data) : NULL;
  g_mutex_unlock(&self->lock);

  if (element)
    gst_element_message_full(element, type, GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_WRITE, text,
                             NULL, __FILE__, GST_FUNCTION, __LINE__);
  else
    g_free(text);
}

static void tell_losses(NpuBroker *self) {
  g_mutex_lock(&self->lock);
  guint64 dropped = self->outbox.n_dropped, events = self->outbox.n_dropped_events;
  g_mutex_unlock(&self->lock);

  if (dropped == self->n_told_dropped || g_get_monotonic_time() < self->next_loss_news)
    return;
  tell(self, GST_MESSAGE_WARNING,
       g_strdup_printf("%" G_GUINT64_FORMAT " messages for the broker %s are lost so far, "
                       "%" G_GUINT64_FORMAT " of them events: %s%s",
                       dropped, self->settings.address, events,
                       self->refusal ? "it refuses them: " : "it is away or too slow",
                       self->refusal ? self->refusal : ""));
  self->n_told_dropped = dropped;
  self->next_loss_news = g_get_monotonic_time() + LOSS_REMINDER;
  self->refusal = NULL;
}

static void on_answer(gint id, const gchar *refusal, gpointer data) {
  NpuBroker *self = data;

  if (refusal)
    self->refusal = refusal;
  g_mutex_lock(&self->lock);
  npu_outbox_finish(&self->outbox, id, !refusal);
  g_cond_broadcast(&self->changed);
  g_mutex_unlock(&self->lock);
}

/* FALSE once it is time to close. Only this thread touches a letter in flight. */
static gboolean publish_waiting(NpuBroker *self, NpuMqttLink *link) {
  NpuLetter *letter;

  g_mutex_lock(&self->lock);
  while (self->outbox.in_flight.length < MAX_IN_FLIGHT &&
         (letter = npu_outbox_take(&self->outbox))) {
    g_mutex_unlock(&self->lock);
    letter->id = -1;
    if (!npu_mqtt_link_publish(link, letter->topic, letter->payload, &letter->id))
      on_answer(letter->id, "too large, or of a kind that it does not take", self);
    g_mutex_lock(&self->lock);
  }
  gboolean closing = self->closing;
  g_mutex_unlock(&self->lock);
  return !closing;
}

static void set_connected(NpuBroker *self, gboolean connected) {
  g_mutex_lock(&self->lock);
  self->connected = connected;
  self->n_connections += connected;
  npu_outbox_recall(&self->outbox);
  g_cond_broadcast(&self->changed);
  g_mutex_unlock(&self->lock);
}

/* Runs one connection to its end, and gives whether there was one. */
static gboolean run_link(NpuBroker *self, GError **error) {
  g_autoptr(NpuMqttLink) link = npu_mqtt_link_open(&self->settings, on_answer, self, error);
  eventfd_t wakes;

  if (!link)
    return FALSE;
  set_connected(self, TRUE);
  g_clear_pointer(&self->failure, g_free);
  tell(self, GST_MESSAGE_INFO,
       g_strdup_printf("connected to the broker %s", self->settings.address));
  while (publish_waiting(self, link) && npu_mqtt_link_wait(link, self->wake_fd, error)) {
    eventfd_read(self->wake_fd, &wakes);
    tell_losses(self);
  }
  set_connected(self, FALSE);
  return TRUE;
}

/* FALSE once it is time to close. */
static gboolean rest(NpuBroker *self, gint64 pause) {
  gint64 end = g_get_monotonic_time() + pause;

  g_mutex_lock(&self->lock);
  while (!self->closing && g_cond_wait_until(&self->changed, &self->lock, end))
    continue;
  gboolean closing = self->closing;
  g_mutex_unlock(&self->lock);
  return !closing;
}

static gpointer run(gpointer data) {
  NpuBroker *self = data;

  for (gint64 pause = 0; rest(self, pause);) {
    g_autoptr(GError) error = NULL;
    gboolean was_connected = run_link(self, &error);

    if (error && g_strcmp0(error->message, self->failure) != 0) {
      tell(self, GST_MESSAGE_WARNING,
           g_strdup_printf("%s the broker %s, and will reconnect: %s",
                           was_connected ? "lost" : "cannot reach", self->settings.address,
                           error->message));
      g_free(self->failure);
      self->failure = g_strdup(error->message);
    }
    tell_losses(self);
    pause = was_connected ? FIRST_PAUSE : CLAMP(2 * pause, FIRST_PAUSE, LONGEST_PAUSE);
  }
  g_mutex_lock(&self->lock);
  self->ended = TRUE;
  g_cond_broadcast(&self->changed);
  g_mutex_unlock(&self->lock);
  g_atomic_rc_box_release_full(self, broker_clear);
  return NULL;
}

static NpuBroker *broker_new(const gchar *key, const NpuMqttSettings *settings, guint max_queued,
                             gint wake_fd) {
  NpuBroker *self = g_atomic_rc_box_new0(NpuBroker);

  self->key = g_strdup(key);
  /* One id for all connections makes the broker end a dead one, and publish its will, before it
   * takes the next. */
  self->settings = (NpuMqttSettings){
      g_strdup(settings->address),
      settings->client_id ? g_strdup(settings->client_id)
                          : g_strdup_printf("gstnpu%08x%08x", g_random_int(), g_random_int()),
      g_strdup(settings->status_topic),
      g_strdup(settings->credentials),
      g_strdup(settings->ca_file),
      g_strdup(settings->cert_file),
      g_strdup(settings->key_file),
  };
  self->wake_fd = wake_fd;
  self->outbox.limit = max_queued;
  g_mutex_init(&self->lock);
  g_cond_init(&self->changed);
  return self;
}

static gchar *make_key(const NpuMqttSettings *settings) {
  const gchar *parts[] = {settings->address,     settings->client_id, settings->status_topic,
                          settings->credentials, settings->ca_file,   settings->cert_file,
                          settings->key_file};
  GString *key = g_string_new(NULL);

  for (guint i = 0; i < G_N_ELEMENTS(parts); i++)
    g_string_append_printf(key, "%s\n", parts[i] ? parts[i] : "");
  return g_string_free(key, FALSE);
}

NpuBroker *npu_broker_join(GstElement *element, const NpuMqttSettings *settings, guint max_queued,
                           GError **error) {
  g_autofree gchar *key = make_key(settings);

  if (!npu_mqtt_settings_check(settings, error))
    return NULL;
  G_LOCK(brokers);
  if (!brokers)
    brokers = g_hash_table_new(g_str_hash, g_str_equal);

  NpuBroker *self = g_hash_table_lookup(brokers, key);
  gint wake_fd = self ? -1 : eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  if (wake_fd >= 0) {
    self = broker_new(key, settings, max_queued, wake_fd);
    self->elements = g_list_append(NULL, element);
    g_hash_table_insert(brokers, self->key, self);
    g_thread_unref(g_thread_new("npu-mqtt", run, g_atomic_rc_box_acquire(self)));
  } else if (self) {
    g_mutex_lock(&self->lock);
    self->elements = g_list_append(self->elements, element);
    self->outbox.limit = MAX(self->outbox.limit, max_queued);
    g_mutex_unlock(&self->lock);
  } else {
    g_set_error(error, NPU_ERROR, NPU_ERROR_IO, "cannot make an eventfd: %s", g_strerror(errno));
  }
  G_UNLOCK(brokers);
  return self;
}

/* A thread that is still looking for the broker is left to end by itself. */
static void close_broker(NpuBroker *self) {
  gint64 end = g_get_monotonic_time() + CLOSE_PATIENCE;

  g_mutex_lock(&self->lock);
  while (self->connected && npu_outbox_count(&self->outbox) > 0 &&
         g_cond_wait_until(&self->changed, &self->lock, end))
    continue;
  self->closing = TRUE;
  g_cond_broadcast(&self->changed);
  eventfd_write(self->wake_fd, 1);
  end = g_get_monotonic_time() + CLOSE_PATIENCE / 4;
  while (!self->ended && g_cond_wait_until(&self->changed, &self->lock, end))
    continue;
  g_mutex_unlock(&self->lock);
  g_atomic_rc_box_release_full(self, broker_clear);
}

void npu_broker_leave(NpuBroker *self, GstElement *element) {
  G_LOCK(brokers);
  g_mutex_lock(&self->lock);
  self->elements = g_list_remove(self->elements, element);
  gboolean last = !self->elements;
  g_mutex_unlock(&self->lock);
  if (last)
    g_hash_table_remove(brokers, self->key);
  G_UNLOCK(brokers);
  if (last)
    close_broker(self);
}

void npu_broker_send(NpuBroker *self, gchar *topic, gchar *payload, gboolean is_event) {
  g_mutex_lock(&self->lock);
  npu_outbox_add(&self->outbox, topic, payload, is_event);
  g_mutex_unlock(&self->lock);
  eventfd_write(self->wake_fd, 1);
}

/* Other elements may go on adding, so it waits for no more messages than are queued now. */
guint npu_broker_drain(NpuBroker *self) {
  const NpuOutbox *outbox = &self->outbox;

  g_mutex_lock(&self->lock);
  guint64 done = outbox->n_sent + outbox->n_dropped, goal = done + npu_outbox_count(outbox);
  gint64 end = g_get_monotonic_time() + DRAIN_PATIENCE;
  for (guint64 sent = outbox->n_sent;
       done < goal && g_cond_wait_until(&self->changed, &self->lock, end); sent = outbox->n_sent) {
    done = outbox->n_sent + outbox->n_dropped;
    if (outbox->n_sent > sent)
      end = g_get_monotonic_time() + DRAIN_PATIENCE;
  }
  g_mutex_unlock(&self->lock);
  return done < goal ? (guint)(goal - done) : 0;
}

static GstStructure *describe(const NpuBroker *self) {
  return gst_structure_new("npu-stats", "connected", G_TYPE_BOOLEAN, self->connected, "connections",
                           G_TYPE_UINT64, self->n_connections, "queued", G_TYPE_UINT64,
                           (guint64)npu_outbox_count(&self->outbox), "sent", G_TYPE_UINT64,
                           self->outbox.n_sent, "dropped", G_TYPE_UINT64, self->outbox.n_dropped,
                           "dropped-events", G_TYPE_UINT64, self->outbox.n_dropped_events, NULL);
}

GstStructure *npu_broker_get_stats(NpuBroker *self) {
  if (!self)
    return describe(&(NpuBroker){0});

  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
  return describe(self);
}
