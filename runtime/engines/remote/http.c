#include "remote/http.h"

#include <stdatomic.h>

#include "common/curl.h"
#include "common/makers.h"

#define JSON_SIZE_HEADER "Inference-Header-Content-Length:"
#define MAX_HEADER_BYTES 65536
#define METADATA_TIMEOUT_MS 5000
#define POLL_MS 250
/* A turn of the loop that takes this long shows that the whole process was stopped. */
#define PAUSE_US G_USEC_PER_SEC
#define CHUNK_BYTES (256L * 1024)

struct RemoteHttp {
  const RemoteSettings *settings;
  CURLM *multi; /* holds the connections */
  CURL *curl;
  atomic_bool interrupted;
  gchar reason[CURL_ERROR_SIZE];

  RemoteReply *reply;
  guint64 limit, header_bytes;
  gint64 stated_json_size; /* -1 if there is none; G_MAXINT64 if it is no number */
  gboolean too_large;
  gboolean paused;
};

static size_t take_body(char *bytes, size_t unit, size_t size, void *data) {
  RemoteHttp *self = data;
  self->too_large = self->reply->size + size >= self->limit;
  if (self->too_large)
    return 0;
  remote_reply_add(self->reply, bytes, size,
                   self->stated_json_size < 0 ? G_MAXSIZE : (gsize)self->stated_json_size);
  return size;
}

static size_t take_header(char *line, size_t unit, size_t size, void *data) {
  RemoteHttp *self = data;
  const gsize skip = strlen(JSON_SIZE_HEADER);
  self->header_bytes += size;
  if (size > skip && g_ascii_strncasecmp(line, JSON_SIZE_HEADER, skip) == 0) {
    g_autofree gchar *value = g_strndup(line + skip, size - skip);
    if (!g_ascii_string_to_signed(g_strstrip(value), 10, 0, G_MAXINT64, &self->stated_json_size,
                                  NULL))
      self->stated_json_size = G_MAXINT64;
  }
  return self->header_bytes > MAX_HEADER_BYTES ? 0 : size;
}

/* libcurl's defaults stand for the rest: it verifies TLS, and follows no redirect. */
static void configure(RemoteHttp *self) {
  CURL *curl = self->curl;
  curl_multi_setopt(self->multi, CURLMOPT_MAXCONNECTS, (long)self->settings->endpoints->len + 1);
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "gst-npu/" PACKAGE_VERSION);
  curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)self->settings->connect_timeout_ms);
  curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, CHUNK_BYTES);
  curl_easy_setopt(curl, CURLOPT_UPLOAD_BUFFERSIZE, CHUNK_BYTES);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, self->reason);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_body);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, self);
  curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, take_header);
  curl_easy_setopt(curl, CURLOPT_HEADERDATA, self);
  curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
  npu_curl_set_up(curl);
}

RemoteHttp *remote_http_new(const RemoteSettings *settings, GError **error) {
  RemoteHttp *self = g_new0(RemoteHttp, 1);
  self->settings = settings;
  self->reply = remote_reply_new();
  self->curl = curl_easy_init();
  self->multi = curl_multi_init();
  if (!self->curl || !self->multi) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_FAILED, "libcurl did not start");
    remote_http_free(self);
    return NULL;
  }
  configure(self);
  return self;
}

void remote_http_free(RemoteHttp *self) {
  NpuPipeGuard guard = npu_pipe_guard_begin();
  curl_easy_cleanup(self->curl);
  curl_multi_cleanup(self->multi);
  npu_pipe_guard_end(&guard);
  remote_reply_free(self->reply);
  g_free(self);
}

void remote_http_set_interrupted(RemoteHttp *self, gboolean interrupted) {
  self->interrupted = interrupted;
  if (interrupted)
    curl_multi_wakeup(self->multi);
}

static gboolean check_wanted(RemoteHttp *self, GError **error) {
  return !self->interrupted || npu_fail(error, NPU_ERROR_CANCELLED, "the request was interrupted");
}

gboolean remote_http_pause(RemoteHttp *self, guint ms, GError **error) {
  gint64 end = g_get_monotonic_time() / 1000 + ms;
  for (gint64 left = ms; left > 0 && !self->interrupted; left = end - g_get_monotonic_time() / 1000)
    curl_multi_poll(self->multi, NULL, 0, (int)left, NULL);
  return check_wanted(self, error);
}

/* Gives the headers, which must last for the transfer. */
static struct curl_slist *set_body(CURL *curl, const RemoteBody *request) {
  if (!request) {
    curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L);
    return NULL;
  }
  curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->bytes->len);
  curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->bytes->str);
  /* Waiting for "100 Continue" would cost each frame a round trip. */
  struct curl_slist *headers = curl_slist_append(NULL, "Expect:");
  if (request->json_size == request->bytes->len)
    return curl_slist_append(headers, "Content-Type: application/json");
  g_autofree gchar *size = g_strdup_printf(JSON_SIZE_HEADER " %zu", request->json_size);
  return curl_slist_append(curl_slist_append(headers, size),
                           "Content-Type: application/octet-stream");
}

static CURLcode transfer(RemoteHttp *self) {
  int running = 1, n_left;
  NpuPipeGuard guard = npu_pipe_guard_begin();
  CURLMcode state = curl_multi_add_handle(self->multi, self->curl);
  while (state == CURLM_OK && running && !self->interrupted) {
    gint64 start = g_get_monotonic_time();
    state = curl_multi_perform(self->multi, &running);
    if (state == CURLM_OK && running)
      state = curl_multi_poll(self->multi, NULL, 0, POLL_MS, NULL);
    self->paused |= g_get_monotonic_time() - start > PAUSE_US;
  }
  const CURLMsg *message = curl_multi_info_read(self->multi, &n_left);
  CURLcode code = message ? message->data.result : CURLE_ABORTED_BY_CALLBACK;
  curl_multi_remove_handle(self->multi, self->curl);
  npu_pipe_guard_end(&guard);
  return code;
}

static gboolean check_transfer(const RemoteHttp *self, CURLcode code, GError **error) {
  if (code == CURLE_OK)
    return TRUE;
  if (self->header_bytes > MAX_HEADER_BYTES)
    return npu_fail(error, NPU_ERROR_LIMIT, "the reply's headers are over the limit of %d KiB",
                    MAX_HEADER_BYTES / 1024);
  if (self->too_large || code == CURLE_FILESIZE_EXCEEDED)
    return npu_fail(error, NPU_ERROR_LIMIT, "the reply is over the limit of %u MiB",
                    (guint)(self->limit / REMOTE_MIB));
  g_autofree gchar *reason = remote_settings_quote(
      self->settings, *self->reason ? self->reason : curl_easy_strerror(code));
  if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
    return npu_fail(error, NPU_ERROR_ENGINE,
                    "%s (CURL_CA_BUNDLE or SSL_CERT_FILE names the certificates to trust)", reason);
  return npu_fail(error, code == CURLE_OPERATION_TIMEDOUT ? NPU_ERROR_TIMED_OUT : NPU_ERROR_IO,
                  "%s", reason);
}

static gboolean refuse_status(const RemoteHttp *self, const gchar *endpoint, long status,
                              GError **error) {
  if (status / 100 == 3)
    return npu_fail(error, NPU_ERROR_ENGINE,
                    "HTTP %ld: redirects are not followed, so name the final address", status);
  JsonObject *root = remote_reply_finish(self->reply, NULL);
  const gchar *said = root ? remote_json_get_text(root, "error") : NULL;
  g_autofree gchar *words =
      remote_settings_quote(self->settings, said ? said : self->reply->start->str);
  gboolean may_pass = status >= 500 || status == 408 || status == 429;
  if (status == 401 || status == 403) {
    g_autofree gchar *advice = remote_token_advise(&self->settings->token, endpoint);
    return npu_fail(error, NPU_ERROR_ENGINE, "HTTP %ld%s%.200s (%s)", status, *words ? ": " : "",
                    words, advice);
  }
  return npu_fail(error, may_pass ? NPU_ERROR_IO : NPU_ERROR_ENGINE, "HTTP %ld%s%s", status,
                  *words ? ": " : "", words);
}

static gboolean check_reply(RemoteHttp *self, const gchar *endpoint, GError **error) {
  long status = 0;
  curl_easy_getinfo(self->curl, CURLINFO_RESPONSE_CODE, &status);
  if (status != 200)
    return refuse_status(self, endpoint, status, error);
  gsize size = self->reply->size;
  if (self->stated_json_size > (gint64)size)
    return npu_fail(error, NPU_ERROR_ENGINE,
                    "Inference-Header-Content-Length is not a number up to the reply's %zu bytes",
                    size);
  return remote_reply_finish(self->reply, error) != NULL;
}

static CURLcode ask(RemoteHttp *self, const gchar *endpoint, const RemoteBody *request) {
  const RemoteSettings *settings = self->settings;
  g_autofree gchar *url = g_strconcat(endpoint, settings->route, request ? "/infer" : "", NULL);
  guint64 timeout = request ? settings->timeout_ms : MIN(settings->timeout_ms, METADATA_TIMEOUT_MS);
  remote_reply_begin(self->reply);
  self->limit = request ? settings->max_reply_mib * REMOTE_MIB : REMOTE_MIB;
  self->header_bytes = 0;
  self->stated_json_size = -1;
  self->too_large = self->paused = FALSE;
  *self->reason = '\0';

  struct curl_slist *headers = set_body(self->curl, request);
  curl_easy_setopt(self->curl, CURLOPT_HTTPHEADER, headers);
  curl_easy_setopt(self->curl, CURLOPT_URL, url);
  curl_easy_setopt(self->curl, CURLOPT_XOAUTH2_BEARER,
                   remote_token_suits(&settings->token, endpoint) ? settings->token.value : NULL);
  curl_easy_setopt(self->curl, CURLOPT_TIMEOUT_MS, (long)timeout);
  curl_easy_setopt(self->curl, CURLOPT_MAXFILESIZE_LARGE, (curl_off_t)self->limit);
  CURLcode code = transfer(self);
  curl_slist_free_all(headers);
  return code;
}

RemoteReply *remote_http_ask(RemoteHttp *self, const gchar *endpoint, const RemoteBody *request,
                             GError **error) {
  CURLcode code = ask(self, endpoint, request);
  /* The server is not to blame for time that this process spent stopped. */
  if (code == CURLE_OPERATION_TIMEDOUT && self->paused)
    code = ask(self, endpoint, request);
  return check_wanted(self, error) && check_transfer(self, code, error) &&
                 check_reply(self, endpoint, error)
             ? self->reply
             : NULL;
}
