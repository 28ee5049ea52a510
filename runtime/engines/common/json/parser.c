#include "common/json/parser.h"

#include <yajl/yajl_parse.h>

#include "common/makers.h"

struct NpuJsonParser {
  const NpuJsonRules *rules;
  gpointer data;
  yajl_handle yajl;
  GError *error;
  JsonNode *root;
  GPtrArray *open;     /* the unfinished lists and objects, the innermost last */
  GString *key, *text; /* the latest of each */
  guint n_long_lists;
  guint long_depth; /* how many brackets are open in a long list; 0 outside one */
  gsize offset, n_kept, n_since_token;
};

static JsonNode *get_innermost(const NpuJsonParser *self) {
  return self->open->len > 0 ? self->open->pdata[self->open->len - 1] : NULL;
}

static gboolean check_size(NpuJsonParser *self, gsize size) {
  return size <= self->rules->max_bytes ||
         npu_fail(&self->error, NPU_ERROR_LIMIT, "it is over the limit of %zu MiB besides %s",
                  self->rules->max_bytes >> 20, self->rules->long_key);
}

/* The callbacks return FALSE to stop. */

static gboolean take_item(NpuJsonParser *self, const gchar *text) {
  self->n_since_token = 0;
  if (self->rules->take_item)
    self->rules->take_item(self->n_long_lists - 1, json_node_get_object(get_innermost(self)), text,
                           self->data);
  return TRUE;
}

/* @node: (transfer full). It stands for @size bytes of the text. */
static gboolean add(NpuJsonParser *self, JsonNode *node, gsize size) {
  JsonNode *parent = get_innermost(self);
  if (!parent)
    self->root = node;
  else if (JSON_NODE_HOLDS_ARRAY(parent))
    json_array_add_element(json_node_get_array(parent), node);
  else
    json_object_set_member(json_node_get_object(parent), self->key->str, node);
  self->n_since_token = 0;
  return check_size(self, self->n_kept += size + 1);
}

static int on_null(void *data) {
  NpuJsonParser *self = data;
  return self->long_depth ? take_item(self, "") : add(self, json_node_new(JSON_NODE_NULL), 4);
}

static int on_boolean(void *data, int value) {
  NpuJsonParser *self = data;
  return self->long_depth ? take_item(self, value ? "true" : "false")
                          : add(self, json_node_init_boolean(json_node_alloc(), value), 4);
}

static int on_number(void *data, const char *digits, size_t size) {
  NpuJsonParser *self = data;
  const gchar *text =
      g_string_append_len(g_string_truncate(self->text, 0), digits, (gssize)size)->str;
  gint64 whole;
  if (self->long_depth)
    return take_item(self, text);
  if (g_ascii_string_to_signed(text, 10, G_MININT64, G_MAXINT64, &whole, NULL))
    return add(self, json_node_init_int(json_node_alloc(), whole), size);
  return add(self, json_node_init_double(json_node_alloc(), g_ascii_strtod(text, NULL)), size);
}

/* An escape can make what is not a character: a NUL, or half of a surrogate pair. */
static gchar *copy_string(const unsigned char *text, size_t size) {
  return g_utf8_make_valid((const gchar *)text, (gssize)size);
}

static int on_string(void *data, const unsigned char *bytes, size_t size) {
  NpuJsonParser *self = data;
  if (self->long_depth)
    return take_item(self, "");
  g_autofree gchar *text = copy_string(bytes, size);
  return add(self, json_node_init_string(json_node_alloc(), text), size);
}

static int on_key(void *data, const unsigned char *bytes, size_t size) {
  NpuJsonParser *self = data;
  if (self->long_depth)
    return TRUE;
  g_autofree gchar *key = copy_string(bytes, size);
  g_string_assign(self->key, key);
  self->n_kept += size;
  if (!json_object_has_member(json_node_get_object(get_innermost(self)), key))
    return TRUE;
  g_autofree gchar *shown = g_strescape(key, NULL);
  return npu_fail(&self->error, NPU_ERROR_INVALID, "duplicate key \"%.80s\"", shown);
}

static gboolean enter(NpuJsonParser *self, JsonNodeType type) {
  JsonNode *parent = get_innermost(self);
  if (self->open->len + self->long_depth >= self->rules->max_depth)
    return npu_fail(&self->error, NPU_ERROR_LIMIT,
                    "values are nested more than %u deep, which is the limit",
                    self->rules->max_depth);
  if (self->long_depth) {
    self->long_depth++;
    return type == JSON_NODE_ARRAY || take_item(self, "");
  }
  JsonNode *node = json_node_new(type);
  if (type == JSON_NODE_OBJECT)
    json_node_take_object(node, json_object_new());
  else
    json_node_take_array(node, json_array_new());
  gboolean ok = add(self, node, 2);
  if (type == JSON_NODE_ARRAY && parent && JSON_NODE_HOLDS_OBJECT(parent) &&
      g_ascii_strcasecmp(self->key->str, self->rules->long_key) == 0) {
    json_array_add_int_element(json_node_get_array(node), self->n_long_lists++);
    self->long_depth = 1;
  } else {
    g_ptr_array_add(self->open, node);
  }
  return ok;
}

static int on_object(void *data) {
  return enter(data, JSON_NODE_OBJECT);
}

static int on_list(void *data) {
  return enter(data, JSON_NODE_ARRAY);
}

static int on_end(void *data) {
  NpuJsonParser *self = data;
  if (self->long_depth) {
    self->long_depth--;
    return TRUE;
  }
  JsonNode *node = g_ptr_array_remove_index(self->open, self->open->len - 1);
  return !JSON_NODE_HOLDS_OBJECT(node) || !self->rules->check_object ||
         self->rules->check_object(json_node_get_object(node), &self->error);
}

NpuJsonParser *npu_json_parser_new(const NpuJsonRules *rules, gpointer data) {
  static const yajl_callbacks callbacks = {
      .yajl_null = on_null,
      .yajl_boolean = on_boolean,
      .yajl_number = on_number,
      .yajl_string = on_string,
      .yajl_start_map = on_object,
      .yajl_map_key = on_key,
      .yajl_end_map = on_end,
      .yajl_start_array = on_list,
      .yajl_end_array = on_end,
  };
  NpuJsonParser *self = g_new(NpuJsonParser, 1);
  *self = (NpuJsonParser){rules,
                          data,
                          yajl_alloc(&callbacks, NULL, self),
                          .open = g_ptr_array_new(),
                          .key = g_string_new(""),
                          .text = g_string_new("")};
  return self;
}

void npu_json_parser_free(NpuJsonParser *self) {
  yajl_free(self->yajl);
  g_clear_error(&self->error);
  g_clear_pointer(&self->root, json_node_unref);
  g_ptr_array_unref(self->open);
  g_string_free(self->key, TRUE);
  g_string_free(self->text, TRUE);
  g_free(self);
}

static void note_status(NpuJsonParser *self, yajl_status status) {
  if (status != yajl_status_error || self->error)
    return;
  unsigned char *words = yajl_get_error(self->yajl, FALSE, NULL, 0);
  g_set_error_literal(&self->error, NPU_ERROR, NPU_ERROR_INVALID, g_strstrip((gchar *)words));
  yajl_free_error(self->yajl, words);
}

void npu_json_parser_feed(NpuJsonParser *self, const gchar *text, gsize size) {
  /* yajl keeps an unfinished token, and reads it again with each piece. */
  if (self->error || !check_size(self, self->n_since_token))
    return;
  self->n_since_token += size;
  note_status(self, yajl_parse(self->yajl, (const unsigned char *)text, size));
  self->offset += self->error ? yajl_get_bytes_consumed(self->yajl) : size;
}

JsonNode *npu_json_parser_finish(NpuJsonParser *self, gsize *offset, GError **error) {
  if (!self->error && yajl_complete_parse(self->yajl) != yajl_status_ok && !self->error)
    g_set_error_literal(&self->error, NPU_ERROR, NPU_ERROR_INVALID,
                        self->root ? "it ends in the middle of its JSON" : "it holds no JSON");
  if (!self->error)
    return g_steal_pointer(&self->root);
  if (offset)
    *offset = self->offset;
  g_propagate_error(error, g_error_copy(self->error));
  return NULL;
}
