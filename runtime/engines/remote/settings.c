#include "remote/settings.h"

#include <curl/curl.h>

#include "common/makers.h"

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
                    "hint: a token goes in the variable NPU_REMOTE_TOKEN",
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
      remote_token_read(&self->token, npu_options_get(config, "token-env"), error))
    return self;
  remote_settings_free(self);
  return NULL;
}

void remote_settings_free(RemoteSettings *self) {
  g_ptr_array_unref(self->endpoints);
  g_free(self->route);
  remote_token_clear(&self->token);
  g_free(self);
}

gchar *remote_settings_quote(const RemoteSettings *self, const gchar *text) {
  g_autofree gchar *valid = g_utf8_make_valid(text, -1);
  GString *line = g_string_new("");
  const gchar *at = valid, *token = self->token.value;
  for (guint i = 0; *at && i < MAX_QUOTED_CHARACTERS; i++) {
    if (token && strncmp(at, token, strlen(token)) == 0) {
      g_string_append(line, "[token]");
      at += strlen(token);
    } else {
      gunichar character = g_utf8_get_char(at);
      g_string_append_unichar(line, g_unichar_isprint(character) ? character : ' ');
      at = g_utf8_next_char(at);
    }
  }
  return g_strstrip(g_string_free(g_string_append(line, *at ? "..." : ""), FALSE));
}
