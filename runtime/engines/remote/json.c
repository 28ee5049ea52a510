#include "remote/json.h"

#include "common/makers.h"

#define MAX_DEPTH 32
#define MAX_OUTLINE_BYTES (1 << 20)
#define TENSOR_DEPTH 3 /* the reply, its outputs, and one of them */

static gboolean refuse(GError **error) {
  return npu_fail(error, NPU_ERROR_ENGINE, "the reply is not a JSON object");
}

/* Copies the string at @at to @out (nullable), and gives the place of its closing quote. json-glib
 * before 1.8 aborts on a broken surrogate pair, so each half becomes U+FFFD. */
static gsize copy_string(const gchar *text, gsize size, gsize at, GString *out) {
  gsize start = at++;
  while (at < size && text[at] != '"')
    at += text[at] == '\\' ? 2 : 1;
  if (!out || at >= size)
    return at;
  gsize first = out->len;
  g_string_append_len(out, text + start, (gssize)MIN(at + 1 - start, MAX_OUTLINE_BYTES + 1));
  for (gsize i = first; i + 5 < out->len; i += out->str[i] == '\\' ? 2 : 1) {
    const gchar *escape = out->str + i;
    if (escape[0] == '\\' && escape[1] == 'u' && g_ascii_tolower(escape[2]) == 'd' &&
        g_ascii_xdigit_value(escape[3]) >= 8 && g_ascii_isxdigit(escape[4]) &&
        g_ascii_isxdigit(escape[5]))
      g_string_overwrite(out, i + 2, "fffd");
  }
  return at;
}

/* The place of the bracket that closes the one at @at. */
static gsize skip_array(const gchar *text, gsize size, gsize at) {
  for (gsize depth = 0; at < size; at++) {
    if (text[at] == '"')
      at = copy_string(text, size, at, NULL);
    else if (text[at] == '[')
      depth++;
    else if (text[at] == ']' && --depth == 0)
      break;
  }
  return at;
}

static gboolean ends_in_data_key(const GString *out) {
  static const gchar key[] = "\"data\":";
  return out->len >= strlen(key) && g_str_equal(out->str + out->len - strlen(key), key);
}

/* Copies @text without its white space and its data. json-glib recurses with no limit, and takes
 * comments and single quotes, in which brackets could hide from this count. */
static gboolean outline(const gchar *text, gsize size, GString *out, GError **error) {
  gint depth = 0;
  for (gsize at = 0; at < size; at++) {
    gchar c = text[at];
    if (g_ascii_isspace(c))
      continue;
    if (strchr("'/#", c) || (depth == 0 && (c != '{' || out->len > 0)))
      return refuse(error);
    if (c == '"') {
      at = copy_string(text, size, at, out);
    } else if (c == '[' && depth == TENSOR_DEPTH && ends_in_data_key(out)) {
      g_string_append_printf(out, "[%zu]", at);
      at = skip_array(text, size, at);
    } else {
      depth += (c == '[' || c == '{') - (c == ']' || c == '}');
      g_string_append_c(out, c);
    }
    if (depth > MAX_DEPTH || out->len > MAX_OUTLINE_BYTES)
      return npu_fail(error, NPU_ERROR_LIMIT,
                      "the reply's JSON is over the limit of %d levels, or of 1 MiB besides data",
                      MAX_DEPTH);
  }
  return (depth == 0 && out->len > 0) || refuse(error);
}

JsonObject *remote_json_parse(const gchar *text, gsize size, GError **error) {
  g_autoptr(GString) rest = g_string_new("");
  if (!outline(text, size, rest, error))
    return NULL;
  g_autoptr(JsonParser) parser = json_parser_new();
  JsonObject *root = json_parser_load_from_data(parser, rest->str, (gssize)rest->len, NULL)
                         ? remote_json_as_object(json_parser_get_root(parser))
                         : NULL;
  return root || refuse(error) ? json_object_ref(root) : NULL;
}

const gchar *remote_json_get_text(JsonObject *object, const gchar *key) {
  JsonNode *node = json_object_get_member(object, key);
  return node && json_node_get_value_type(node) == G_TYPE_STRING ? json_node_get_string(node)
                                                                 : NULL;
}

JsonArray *remote_json_get_array(JsonObject *object, const gchar *key) {
  JsonNode *node = json_object_get_member(object, key);
  return node && JSON_NODE_HOLDS_ARRAY(node) ? json_node_get_array(node) : NULL;
}

JsonObject *remote_json_as_object(JsonNode *node) {
  return node && JSON_NODE_HOLDS_OBJECT(node) ? json_node_get_object(node) : NULL;
}

gboolean remote_json_as_int(JsonNode *node, gint64 *value) {
  if (!node || json_node_get_value_type(node) != G_TYPE_INT64)
    return FALSE;
  *value = json_node_get_int(node);
  return TRUE;
}

void remote_json_append_text(GString *out, const gchar *text) {
  g_autoptr(JsonNode) node = json_node_init_string(json_node_alloc(), text);
  g_autofree gchar *quoted = json_to_string(node, FALSE);
  g_string_append(out, quoted);
}
