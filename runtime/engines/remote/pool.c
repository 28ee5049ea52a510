#define G_LOG_DOMAIN "npu"

#include "remote/pool.h"

#include <pthread.h>

#include "common/makers.h"

#define FIRST_PAUSE_MS 100u
#define MAX_PAUSE_MS 2000u
#define FIRST_REST_US (G_USEC_PER_SEC / 4)
#define MAX_REST_DOUBLINGS 5u
/* An endpoint that hangs holds up the frames behind it, for a tenth of the time at most. */
#define REST_PER_LOST_TIME 10

typedef struct {
  guint n_busy, n_failures; /* failures in a row */
  guint64 last_turn;
  gint64 rests_until;
} Endpoint;

struct RemotePool {
  const RemoteSettings *settings;
  Endpoint *endpoints[REMOTE_MAX_ENDPOINTS];
};

/* An endpoint's record lasts for the process, so that one found dead while a model is described
 * does not cost each later pool a time-out too. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static GHashTable *records; /* of Endpoint, by the model's URL */
static guint64 turn;

typedef struct {
  RemoteHttp *http;
  const RemoteBody *request;
  RemoteReadFunc read;
  gpointer data;
  guint n_attempts;
  GError *faults[REMOTE_MAX_ENDPOINTS]; /* the latest of each endpoint */
} Call;

/* @url: (transfer full) */
static Endpoint *get_record(gchar *url) {
  pthread_mutex_lock(&lock);
  if (!records)
    records = g_hash_table_new(g_str_hash, g_str_equal);
  Endpoint *record = g_hash_table_lookup(records, url);
  if (record) {
    g_free(url);
  } else {
    record = g_new0(Endpoint, 1);
    g_hash_table_insert(records, url, record);
  }
  pthread_mutex_unlock(&lock);
  return record;
}

RemotePool *remote_pool_new(const RemoteSettings *settings) {
  RemotePool *self = g_new0(RemotePool, 1);
  self->settings = settings;
  for (guint i = 0; i < settings->endpoints->len; i++)
    self->endpoints[i] =
        get_record(g_strconcat(settings->endpoints->pdata[i], settings->route, NULL));
  return self;
}

void remote_pool_free(RemotePool *self) {
  g_free(self);
}

/* After its rest, an endpoint gets one request at a time until it answers. */
static gboolean is_resting(const Endpoint *endpoint, gint64 now) {
  return endpoint->n_failures > 0 && (now < endpoint->rests_until || endpoint->n_busy > 0);
}

static gboolean is_better(const Endpoint *a, const Endpoint *b, gint64 now) {
  if (is_resting(a, now) != is_resting(b, now))
    return is_resting(b, now);
  return a->n_busy != b->n_busy ? a->n_busy < b->n_busy : a->last_turn < b->last_turn;
}

/* The best endpoint that is not @barred, or -1. */
static gint take(RemotePool *self, const gboolean *barred) {
  gint64 now = g_get_monotonic_time();
  gint best = -1;
  pthread_mutex_lock(&lock);
  for (gint i = 0; i < (gint)self->settings->endpoints->len; i++)
    if (!barred[i] && (best < 0 || is_better(self->endpoints[i], self->endpoints[best], now)))
      best = i;
  if (best >= 0) {
    self->endpoints[best]->n_busy++;
    self->endpoints[best]->last_turn = ++turn;
  }
  pthread_mutex_unlock(&lock);
  return best;
}

static void give_back(Endpoint *endpoint, gint64 start, const GError *fault) {
  gint64 now = g_get_monotonic_time();
  pthread_mutex_lock(&lock);
  endpoint->n_busy--;
  if (!fault) {
    endpoint->n_failures = 0;
  } else if (fault->code != NPU_ERROR_CANCELLED) {
    gint64 rest = (gint64)FIRST_REST_US << MIN(endpoint->n_failures, MAX_REST_DOUBLINGS);
    endpoint->rests_until = now + MAX(rest, REST_PER_LOST_TIME * (now - start));
    endpoint->n_failures++;
  }
  pthread_mutex_unlock(&lock);
}

static const GError *attempt(RemotePool *self, Call *call, gint index) {
  GError **fault = &call->faults[index];
  gint64 start = g_get_monotonic_time();
  g_clear_error(fault);
  call->n_attempts++;
  RemoteReply *reply =
      remote_http_ask(call->http, self->settings->endpoints->pdata[index], call->request, fault);
  if (reply)
    call->read(reply, call->data, fault);
  if (*fault && (*fault)->code != NPU_ERROR_CANCELLED) {
    g_autofree gchar *words = remote_settings_quote(self->settings, (*fault)->message);
    g_debug("%s failed, and is avoided for a while: %s",
            (const gchar *)self->settings->endpoints->pdata[index], words);
  }
  give_back(self->endpoints[index], start, *fault);
  return *fault;
}

/* Bars each endpoint whose fault will not pass with time. FALSE if that leaves none. */
static gboolean start_round(const RemotePool *self, const Call *call, gboolean *barred) {
  gboolean any = FALSE;
  for (guint i = 0; i < self->settings->endpoints->len; i++) {
    const GError *fault = call->faults[i];
    barred[i] = fault && fault->code != NPU_ERROR_IO && fault->code != NPU_ERROR_TIMED_OUT;
    any |= !barred[i];
  }
  return any;
}

static gboolean give_up(const RemotePool *self, const Call *call, GError **error) {
  g_autoptr(GString) text = g_string_new("");
  gint code = NPU_ERROR_ENGINE;
  for (guint i = 0; i < self->settings->endpoints->len; i++) {
    const GError *fault = call->faults[i];
    if (!fault)
      continue;
    code = fault->code;
    g_autofree gchar *words = remote_settings_quote(self->settings, fault->message);
    g_string_append_printf(text, "\n  %s%s: %s", (const gchar *)self->settings->endpoints->pdata[i],
                           self->settings->route, words);
  }
  return npu_fail(error, code, "no server gave %s, in %u attempt%s:%s",
                  call->request ? "a result" : "the model's metadata", call->n_attempts,
                  call->n_attempts == 1 ? "" : "s", text->str);
}

static gboolean run_rounds(RemotePool *self, Call *call, GError **error) {
  gboolean barred[REMOTE_MAX_ENDPOINTS] = {FALSE};
  guint pause = FIRST_PAUSE_MS / 2;
  for (guint round = 0; round <= self->settings->retries && start_round(self, call, barred);
       round++, pause = MIN(2 * pause, MAX_PAUSE_MS)) {
    if (round > 0 && !remote_http_pause(call->http, pause, error))
      return FALSE;
    for (gint index; (index = take(self, barred)) >= 0; barred[index] = TRUE) {
      const GError *fault = attempt(self, call, index);
      if (!fault)
        return TRUE;
      if (fault->code == NPU_ERROR_CANCELLED)
        return npu_fail(error, NPU_ERROR_CANCELLED, "%s", fault->message);
    }
  }
  return give_up(self, call, error);
}

gboolean remote_pool_ask(RemotePool *self, RemoteHttp *http, const RemoteBody *request,
                         RemoteReadFunc read, gpointer data, GError **error) {
  Call call = {http, request, read, data};
  gboolean ok = run_rounds(self, &call, error);
  for (guint i = 0; i < self->settings->endpoints->len; i++)
    g_clear_error(&call.faults[i]);
  return ok;
}
