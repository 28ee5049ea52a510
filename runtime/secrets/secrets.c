#include "runtime/secrets/secrets.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define MAX_SECRET_BYTES 16384
#define DIGEST_DIGITS 6
#define MAX_KEPT_DIGITS 3

/* Keys whose values a person chose, so that they can be guessed; and those of tokens. */
#define LOGIN_KEYS "user|usr|login|account|pass|pwd|psw|secret|^(?:u|p|pw|pin)$"
#define TOKEN_KEYS "token|key|sig|auth|session|credential|hmac"
#define SECRET_KEY "[a-z]{0,16}(?:" LOGIN_KEYS "|" TOKEN_KEYS ")[a-z]{0,16}"

/* The second form is a password with a bare "/", "?" or "#" in it, which is told from a port by not
 * being a number. */
#define USER_INFO "^[^:/?#]+://\\K(?:[^/?#]*@|[^/?#:@[]*:(?!\\d*[/?#]).*@)"
/* Cameras separate these with "_", which a password may also hold. It may hold a "/" too, if the
 * channel is still to come. */
#define PATH_PARAMETER                                                                             \
  "(" SECRET_KEY                                                                                   \
  ")(?:=|%3d)(.*?)(?=/(?![^=]*[_&](?:channel|stream)=)|[&;][a-z0-9_]+=|_(?:" SECRET_KEY            \
  "|channel|stream)=|$)"
#define QUERY_PARAMETER "(?<=[?&;#])(?:([a-z0-9_.%\\[\\]-]*)=(?!=*(?:[&;#]|$)))?([^&;#]+)"
#define URI_IN_TEXT                                                                                \
  "[a-z][a-z0-9+.-]{0,31}://(?:[^/?#@: \\t\\r\\n]*:[^/?#@\\n]*@)?[^ \\t\\r\\n]*[^ "                \
  "\\t\\r\\n\"':,.)\\]}>]"

/* The text may be any bytes. Patterns spell their classes out, since "\w" and "\s" would also match
 * some bytes inside a UTF-8 character, and so split it. */
static GRegex *compile(const gchar *pattern) {
  return g_regex_new(pattern, G_REGEX_RAW | G_REGEX_CASELESS | G_REGEX_DOTALL, 0, NULL);
}

/* A text that the pattern cannot get through is dropped whole. */
static gchar *replace(const gchar *pattern, const gchar *text, GRegexEvalCallback edit,
                      gpointer data) {
  g_autoptr(GRegex) regex = compile(pattern);
  gchar *edited = g_regex_replace_eval(regex, text, -1, 0, 0, edit, data, NULL);

  return edited ? edited : g_strdup("");
}

static gboolean drop(const GMatchInfo *match, GString *out, gpointer data) {
  return FALSE;
}

static gboolean has_key(const gchar *keys, const gchar *key) {
  g_autoptr(GRegex) regex = compile(keys);

  return g_regex_match(regex, key, 0, NULL);
}

static gboolean is_small_number(const gchar *text) {
  return strlen(text) <= MAX_KEPT_DIGITS && text[strspn(text, G_CSET_DIGITS)] == '\0';
}

/* Adds to @dropped the values that go into the checksum. */
static gboolean hide_parameter(const GMatchInfo *match, GString *out, gpointer dropped) {
  g_autofree gchar *key = g_match_info_fetch(match, 1);
  g_autofree gchar *value = g_match_info_fetch(match, 2);
  gboolean is_empty_key =
      !*key && g_str_has_suffix(value, "=") && has_key("^[a-z0-9_.\\[\\]-]{1,20}=$", value);

  if (*key)
    g_string_append_printf(out, "%s=", key);
  if (is_empty_key || (is_small_number(value) && !has_key(LOGIN_KEYS "|" TOKEN_KEYS, key)))
    g_string_append(out, value);
  else if (*value && !has_key(LOGIN_KEYS, key))
    g_string_append_printf(dropped, "%s=%s&", key, value);
  return FALSE;
}

/* Cuts off the checksum that an earlier call left, and returns it. */
static gchar *take_digest(gchar *uri) {
  gchar *mark = strrchr(uri, '#');

  if (!mark || strlen(mark + 1) != DIGEST_DIGITS ||
      strspn(mark + 1, "0123456789abcdef") != DIGEST_DIGITS)
    return NULL;
  *mark = '\0';
  return g_strdup(mark + 1);
}

gchar *npu_uri_hide_secrets(const gchar *uri) {
  g_autofree gchar *bare = replace(USER_INFO, uri, drop, NULL);
  g_autofree gchar *digest = take_digest(bare);
  g_autoptr(GString) dropped = g_string_new(NULL);
  gsize length = strcspn(bare, "?#");
  g_autofree gchar *start = g_strndup(bare, length);
  g_autofree gchar *path = replace(PATH_PARAMETER, start, hide_parameter, dropped);
  g_autofree gchar *query = replace(QUERY_PARAMETER, bare + length, hide_parameter, dropped);
  GString *shown = g_string_new(path);

  g_string_append(shown, query);
  if (dropped->len > 0) {
    g_string_append(dropped, digest ? digest : "");
    g_free(digest);
    digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, dropped->str, -1);
  }
  if (digest)
    g_string_append_printf(shown, "%s%.*s", g_str_has_suffix(query, "#") ? "" : "#", DIGEST_DIGITS,
                           digest);
  return g_string_free(shown, FALSE);
}

static gboolean hide_uri(const GMatchInfo *match, GString *out, gpointer data) {
  g_autofree gchar *uri = g_match_info_fetch(match, 0);
  g_autofree gchar *shown = npu_uri_hide_secrets(uri);

  g_string_append(out, shown);
  return FALSE;
}

gchar *npu_text_hide_secrets(const gchar *text) {
  return strstr(text, "://") ? replace(URI_IN_TEXT, text, hide_uri, NULL) : g_strdup(text);
}

gchar *npu_line_hide_secrets(const gchar *line) {
  g_autofree gchar *shown = npu_text_hide_secrets(line);

  return replace(
      "(?:token|password|passwd|secret|api[-_]?key|authorization|credentials)[\"']?: +\\K"
      "(?:\"[^\"]*\"|'[^']*'|[^,}]*)|"
      "(?<![a-z0-9_.%-])[a-z0-9_.%-]+:(?!//)[^ \\t\\r\\n@]+@",
      shown, drop, NULL);
}

/* The path stays out of messages: it may be a secret, put in the wrong variable. */
static gchar *read_secret_file(const gchar *variable, GError **error) {
  gint fd = open(g_getenv(variable), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  g_autofree gchar *text = g_malloc0(MAX_SECRET_BYTES + 2);
  gssize size = fd < 0 ? -1 : read(fd, text, MAX_SECRET_BYTES + 1);
  gint fault = errno;

  if (fd >= 0)
    close(fd);
  if (size < 0) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_IO, "cannot read the file that %s names: %s", variable,
                g_strerror(fault));
    return NULL;
  }
  if (size > MAX_SECRET_BYTES || strlen(text) != (gsize)size) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID,
                "the file that %s names must be UTF-8 text of at most %d bytes", variable,
                MAX_SECRET_BYTES);
    return NULL;
  }
  while (size > 0 && strchr("\r\n", text[size - 1]))
    text[--size] = '\0';
  return g_strdup(g_str_has_prefix(text, "\xef\xbb\xbf") ? text + 3 : text);
}

static gboolean is_set(const gchar *variable) {
  const gchar *value = g_getenv(variable);

  return value && *value;
}

/* @value is left NULL if neither variable is set. */
static gboolean read_secret(const gchar *name, gchar **value, GError **error) {
  g_autofree gchar *file_variable = g_strconcat(name, "_FILE", NULL);

  if (is_set(name)) {
    *value = g_strdup(g_getenv(name));
    return TRUE;
  }
  *value = is_set(file_variable) ? read_secret_file(file_variable, error) : NULL;
  return *value || !is_set(file_variable);
}

static gboolean fill_secret(const GMatchInfo *match, GString *out, gpointer data) {
  g_autofree gchar *name = g_match_info_fetch(match, 1);
  g_autofree gchar *value = NULL;
  GError **error = data;

  if (!g_str_has_prefix(name, "NPU_CAMERA_"))
    g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID,
                "the address names the variable %s\n"
                "hint: it can read only those whose names start with NPU_CAMERA_",
                name);
  else if (read_secret(name, &value, error) && !value)
    g_set_error(error, NPU_ERROR, NPU_ERROR_NOT_FOUND,
                "the address names the variable %s, which is not set\n"
                "hint: set it, or set %s_FILE to a file that holds its value",
                name, name);
  /* A colon stays, so that one secret can be "USER:PASSWORD". */
  if (value)
    g_string_append_uri_escaped(out, value, ":", FALSE);
  return *error != NULL;
}

gchar *npu_uri_fill_secrets(const gchar *uri, GError **error) {
  GError *fault = NULL;
  g_autofree gchar *filled = replace("\\{((?-i)[A-Z]+_[A-Za-z0-9_]+)\\}", uri, fill_secret, &fault);

  if (!fault)
    return g_steal_pointer(&filled);
  g_propagate_error(error, fault);
  return NULL;
}
