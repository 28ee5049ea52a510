#include "remote/token.h"

#include <curl/curl.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "common/makers.h"

#define TOKEN_VARIABLE "NPU_REMOTE_TOKEN"
#define MAX_TOKEN_BYTES 16384

typedef struct {
  gchar *scheme, *host;
  gchar *port; /* NULL for any */
} Origin;

static void free_origin(Origin *origin) {
  curl_free(origin->scheme);
  curl_free(origin->host);
  curl_free(origin->port);
  g_free(origin);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Origin, free_origin)

/* libcurl reads the address, so the host that is checked is the one that it will connect to. */
static Origin *parse_origin(const gchar *address, guint port_flags) {
  g_autoptr(Origin) origin = g_new0(Origin, 1);
  CURLU *url = curl_url();
  gboolean ok = curl_url_set(url, CURLUPART_URL, address, 0) == CURLUE_OK &&
                curl_url_get(url, CURLUPART_SCHEME, &origin->scheme, 0) == CURLUE_OK &&
                curl_url_get(url, CURLUPART_HOST, &origin->host, 0) == CURLUE_OK;
  curl_url_get(url, CURLUPART_PORT, &origin->port, port_flags);
  curl_url_cleanup(url);
  return ok ? g_steal_pointer(&origin) : NULL;
}

static gboolean read_hosts(RemoteToken *self, GError **error) {
  g_autofree gchar *variable = g_strconcat(self->variable, "_HOSTS", NULL);
  const gchar *list = g_getenv(variable);
  g_auto(GStrv) words = g_strsplit_set(list ? list : "", ", \t\r\n", -1);
  for (gchar **word = words; *word; word++) {
    if (!**word)
      continue;
    g_autofree gchar *address = g_strconcat(strstr(*word, "://") ? "" : "https://", *word, NULL);
    Origin *origin = strpbrk(address, "*@") ? NULL : parse_origin(address, 0);
    if (!origin)
      return npu_fail(error, NPU_ERROR_INVALID,
                      "entry %u of %s is not HOST, HOST:PORT or http://HOST:PORT",
                      self->hosts->len + 1, variable);
    g_ptr_array_add(self->hosts, origin);
  }
  return TRUE;
}

/* The path stays out of messages: it may be a token, put in the wrong variable. */
static gboolean read_token_file(RemoteToken *self, const gchar *variable, GError **error) {
  int fd = open(g_getenv(variable), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  self->value = g_malloc0(MAX_TOKEN_BYTES + 2);
  gssize size = fd < 0 ? -1 : read(fd, self->value, MAX_TOKEN_BYTES + 1);
  int fault = errno;
  if (fd >= 0)
    close(fd);
  return size >= 0 || npu_fail(error, NPU_ERROR_IO, "cannot read the file that %s names: %s",
                               variable, g_strerror(fault));
}

static gboolean check_token(gchar *token, const gchar *source, GError **error) {
  gboolean ok = strlen(token) <= MAX_TOKEN_BYTES && *g_strstrip(token);
  for (const gchar *at = token; ok && *at; at++)
    ok = g_ascii_isgraph(*at);
  return ok || npu_fail(error, NPU_ERROR_INVALID,
                        "the token from %s must be one word of 1 to %d printable characters",
                        source, MAX_TOKEN_BYTES);
}

static gboolean is_set(const gchar *variable) {
  const gchar *value = g_getenv(variable);
  return value && *value;
}

static gboolean read_value(RemoteToken *self, gboolean needed, GError **error) {
  const gchar *variable = self->variable;
  g_autofree gchar *file = g_strconcat(variable, "_FILE", NULL);
  if (is_set(variable) && is_set(file))
    return npu_fail(error, NPU_ERROR_INVALID, "%s and %s are both set\nhint: unset one", variable,
                    file);
  if (is_set(file))
    return read_token_file(self, file, error) && check_token(self->value, file, error);
  if (!is_set(variable))
    return !needed || npu_fail(error, NPU_ERROR_INVALID,
                               "option \"token-env\": neither %s nor %s is set", variable, file);
  self->value = g_strdup(g_getenv(variable));
  return check_token(self->value, variable, error);
}

gboolean remote_token_read(RemoteToken *self, const gchar *variable, GError **error) {
  *self = (RemoteToken){g_strdup(variable ? variable : TOKEN_VARIABLE), NULL,
                        g_ptr_array_new_with_free_func((GDestroyNotify)free_origin)};
  if (!g_str_has_prefix(self->variable, TOKEN_VARIABLE) ||
      g_str_has_suffix(self->variable, "_FILE") || g_str_has_suffix(self->variable, "_HOSTS"))
    return npu_fail(error, NPU_ERROR_INVALID,
                    "option \"token-env\" must name a variable that starts with " TOKEN_VARIABLE
                    " and does not end in _FILE or _HOSTS");
  return read_value(self, variable != NULL, error) && read_hosts(self, error);
}

void remote_token_clear(RemoteToken *self) {
  g_free(self->variable);
  g_free(self->value);
  g_clear_pointer(&self->hosts, g_ptr_array_unref);
}

gboolean remote_token_suits(const RemoteToken *self, const gchar *endpoint) {
  g_autoptr(Origin) origin = self->value ? parse_origin(endpoint, CURLU_DEFAULT_PORT) : NULL;
  for (guint i = 0; origin && i < self->hosts->len; i++) {
    const Origin *named = self->hosts->pdata[i];
    if (g_ascii_strcasecmp(named->host, origin->host) == 0 &&
        (!named->port || g_strcmp0(named->port, origin->port) == 0) &&
        (g_str_equal(origin->scheme, "https") || g_str_equal(named->scheme, "http")))
      return TRUE;
  }
  return FALSE;
}

gchar *remote_token_advise(const RemoteToken *self, const gchar *endpoint) {
  if (remote_token_suits(self, endpoint))
    return g_strdup("the token was refused");
  if (!self->value)
    return g_strdup_printf("set %s or %s_FILE, and name this server in %s_HOSTS", self->variable,
                           self->variable, self->variable);
  return g_strdup_printf("the token was not sent: if you trust this server, add %s to %s_HOSTS",
                         endpoint, self->variable);
}
