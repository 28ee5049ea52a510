#include "remote/settings.h"

#include <curl/curl.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "common/makers.h"

#define TOKEN_VARIABLE "NPU_REMOTE_TOKEN"
#define MAX_TOKEN_BYTES 16384
#define MAX_QUOTED_CHARACTERS 400
#define HOUR_MS 3600000

static const gchar *const known[] = {
    "endpoints",  "model",   "version",   "format",        "requests",
    "timeout-ms", "retries", "token-env", "max-reply-mib", "connect-timeout-ms",
    NULL};

NpuOptionKind remote_get_option_kind(const NpuEngineConfig *config, const NpuOption *option) {
  if (g_str_equal(option->key, "endpoints"))
    return NPU_OPTION_ENDPOINTS;
  return g_strv_contains(known, option->key) ? NPU_OPTION_SETTING : NPU_OPTION_UNKNOWN;
}

static gboolean is_address(const gchar *text) {
  CURLU *url = curl_url();
  gboolean ok = (g_str_has_prefix(text, "http://") || g_str_has_prefix(text, "https://")) &&
                curl_url_set(url, CURLUPART_URL, text, 0) == CURLUE_OK;
  curl_url_cleanup(url);
  return ok;
}

/* A refused address is not repeated, since it may hold a password. */
static gboolean add_endpoint(RemoteSettings *self, gchar *address, GError **error) {
  guint number = self->endpoints->len + 1;
  if (number > REMOTE_MAX_ENDPOINTS)
    return npu_fail(error, NPU_ERROR_LIMIT, "option \"endpoints\" is over the limit of %d",
                    REMOTE_MAX_ENDPOINTS);
  if (strpbrk(address, "@?#"))
    return npu_fail(error, NPU_ERROR_INVALID,
                    "option \"endpoints\": address %u has a user, a query or a fragment\n"
                    "hint: a token goes in the variable " TOKEN_VARIABLE,
                    number);
  while (g_str_has_suffix(address, "/"))
    address[strlen(address) - 1] = '\0';
  if (!is_address(address))
    return npu_fail(error, NPU_ERROR_INVALID,
                    "option \"endpoints\": address %u is not http://HOST:PORT or https://HOST:PORT",
                    number);
  g_ptr_array_add(self->endpoints, g_strdup(address));
  return TRUE;
}

static gboolean read_endpoints(RemoteSettings *self, const gchar *list, GError **error) {
  g_auto(GStrv) words = g_strsplit_set(list ? list : "", ", \t\n", -1);
  for (gchar **word = words; *word; word++)
    if (**word && !add_endpoint(self, *word, error))
      return FALSE;
  return self->endpoints->len > 0 ||
         npu_fail(error, NPU_ERROR_INVALID,
                  "engine \"remote\" needs the option \"endpoints\"\n"
                  "hint: add \"options: {endpoints: [http://HOST:PORT], model: NAME}\"");
}

static gboolean append_step(GString *route, const gchar *option, const gchar *text,
                            GError **error) {
  if (text[strspn(text, ".")] == '\0')
    return npu_fail(error, NPU_ERROR_INVALID, "option \"%s\" is \"%s\", which is not a name",
                    option, text);
  g_string_append_printf(route, "/%ss/", option);
  g_string_append_uri_escaped(route, text, NULL, FALSE);
  return TRUE;
}

static gboolean read_route(RemoteSettings *self, const NpuEngineConfig *config, GError **error) {
  const gchar *model = npu_options_get(config, "model");
  const gchar *version = npu_options_get(config, "version");
  if (!model && !config->path)
    return npu_fail(error, NPU_ERROR_INVALID,
                    "engine \"remote\" needs the option \"model\": its name on the server");
  g_autofree gchar *name = model ? g_strdup(model) : g_path_get_basename(config->path);
  gchar *extension = model ? NULL : strrchr(name, '.');
  if (extension && extension > name)
    *extension = '\0';
  GString *route = g_string_new("/v2");
  gboolean ok = append_step(route, "model", name, error) &&
                (!version || append_step(route, "version", version, error));
  self->route = g_string_free(route, FALSE);
  return ok;
}

/* The path stays out of messages: it may be a token, put in the wrong variable. */
static gboolean read_token_file(RemoteSettings *self, const gchar *variable, GError **error) {
  int fd = open(g_getenv(variable), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  self->token = g_malloc0(MAX_TOKEN_BYTES + 2);
  gssize size = fd < 0 ? -1 : read(fd, self->token, MAX_TOKEN_BYTES + 1);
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

/* A manifest chooses the endpoints, so it must not also be able to choose any secret for them. */
static gboolean read_token(RemoteSettings *self, const gchar *chosen, GError **error) {
  const gchar *variable = chosen ? chosen : TOKEN_VARIABLE;
  if (!g_str_has_prefix(variable, TOKEN_VARIABLE) || g_str_has_suffix(variable, "_FILE"))
    return npu_fail(error, NPU_ERROR_INVALID,
                    "option \"token-env\" must name a variable that starts with " TOKEN_VARIABLE
                    " and does not end in _FILE");
  g_autofree gchar *file = g_strconcat(variable, "_FILE", NULL);
  if (is_set(variable) && is_set(file))
    return npu_fail(error, NPU_ERROR_INVALID, "%s and %s are both set\nhint: unset one", variable,
                    file);
  if (is_set(file))
    return read_token_file(self, file, error) && check_token(self->token, file, error);
  if (!is_set(variable))
    return !chosen || npu_fail(error, NPU_ERROR_INVALID,
                               "option \"token-env\": neither %s nor %s is set", variable, file);
  self->token = g_strdup(g_getenv(variable));
  return check_token(self->token, variable, error);
}

static gboolean read_numbers(RemoteSettings *self, const NpuEngineConfig *config, GError **error) {
  self->n_requests = MAX(4, 2 * self->endpoints->len);
  self->retries = 3;
  self->timeout_ms = 30000;
  self->connect_timeout_ms = 3000;
  self->max_reply_mib = 128;
  return npu_options_get_count(config, "requests", 1, 256, &self->n_requests, error) &&
         npu_options_get_count(config, "retries", 0, 100, &self->retries, error) &&
         npu_options_get_count(config, "timeout-ms", 1, HOUR_MS, &self->timeout_ms, error) &&
         npu_options_get_count(config, "connect-timeout-ms", 1, HOUR_MS, &self->connect_timeout_ms,
                               error) &&
         npu_options_get_count(config, "max-reply-mib", 1, 2047, &self->max_reply_mib, error);
}

RemoteSettings *remote_settings_new(const NpuEngineConfig *config, GError **error) {
  static const gchar *const formats[] = {"binary", "json", NULL};
  RemoteSettings *self = g_new0(RemoteSettings, 1);
  self->endpoints = g_ptr_array_new_with_free_func(g_free);
  if (npu_options_check(config, "remote", known, error) &&
      read_endpoints(self, npu_options_get(config, "endpoints"), error) &&
      read_route(self, config, error) && read_numbers(self, config, error) &&
      npu_options_get_choice(config, "format", formats, &self->json, error) &&
      read_token(self, npu_options_get(config, "token-env"), error))
    return self;
  remote_settings_free(self);
  return NULL;
}

void remote_settings_free(RemoteSettings *self) {
  g_ptr_array_unref(self->endpoints);
  g_free(self->route);
  g_free(self->token);
  g_free(self);
}

gchar *remote_settings_quote(const RemoteSettings *self, const gchar *text) {
  g_autofree gchar *valid = g_utf8_make_valid(text, -1);
  GString *line = g_string_new("");
  const gchar *at = valid;
  for (guint i = 0; *at && i < MAX_QUOTED_CHARACTERS; i++) {
    if (self->token && strncmp(at, self->token, strlen(self->token)) == 0) {
      g_string_append(line, "[token]");
      at += strlen(self->token);
    } else {
      gunichar character = g_utf8_get_char(at);
      g_string_append_unichar(line, g_unichar_isprint(character) ? character : ' ');
      at = g_utf8_next_char(at);
    }
  }
  return g_strstrip(g_string_free(g_string_append(line, *at ? "..." : ""), FALSE));
}
