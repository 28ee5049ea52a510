/* An engine's options. Our own are spelled as freely as other keys; a maker's pass as written. */
#include "manifest/read/model.h"

#include "manifest/yaml/words.h"

#define MAX_OPTIONS 256

/* An engine takes a list of endpoints as one text. */
static gboolean join_list(const NpuNode *list, const gchar **joined) {
  g_autoptr(GString) text = g_string_new("");

  for (guint i = 0; i < list->length; i++) {
    const gchar *item = NULL;

    if (!npu_node_text(list->items[i], &item))
      return FALSE;
    g_string_append_printf(text, "%s%s", i ? ", " : "", item);
  }
  *joined = npu_arena_text(list->document->arena, text->str);
  return TRUE;
}

/* "Latency_MS" and "latencyMs" become "latency-ms". What follows a "." is another engine's. */
static const gchar *hyphenate(NpuArena *arena, const gchar *key) {
  GString *word = g_string_new(NULL);
  const gchar *at = key;

  for (; *at && *at != '.'; at++) {
    if (at > key && g_ascii_isupper(*at) && g_ascii_islower(at[-1]))
      g_string_append_c(word, '-');
    g_string_append_c(word, *at == '_' || *at == ' ' ? '-' : g_ascii_tolower(*at));
  }
  return npu_arena_take(arena, g_string_free(g_string_append(word, at), FALSE));
}

/* An engine, and the options that it is asked about. */
typedef struct {
  const NpuEngine *engine;
  NpuEngineConfig config;
} Asked;

static NpuOptionKind get_kind(const Asked *asked, const gchar *key, const gchar *value) {
  return npu_engine_get_option_kind(asked->engine, &asked->config, &(NpuOption){key, value});
}

static const gchar *spell_key(const Asked *asked, const NpuNode *key, const gchar *value) {
  static const gchar *const common[] = {"cache", "core-mode", "cores", "fallback"};
  const gchar *hyphenated = hyphenate(key->document->arena, key->text);

  for (guint i = 0; i < G_N_ELEMENTS(common); i++) {
    if (npu_text_same_word(key->text, common[i]))
      return common[i];
  }
  if (get_kind(asked, key->text, value) == NPU_OPTION_UNKNOWN &&
      get_kind(asked, hyphenated, value) != NPU_OPTION_UNKNOWN)
    return hyphenated;
  return key->text;
}

/* An engine that is not installed cannot be asked here. It is asked wherever it can run. */
static gboolean check_packable(const Asked *asked, const NpuNode *node, NpuOptionKind kind) {
  if (node->document->trust == NPU_TRUST_OWN || !asked->engine)
    return TRUE;
  if (kind == NPU_OPTION_LOCAL)
    return npu_node_fail(node, "names a library or a path on the machine, which a pack may not do\n"
                               "hint: name a known device or delegate, or use a plain manifest");
  if (kind == NPU_OPTION_UNKNOWN)
    return npu_node_fail(node,
                         "is not an option that engine \"%s\" allows in a pack\n"
                         "hint: remove it, or use a plain manifest",
                         asked->engine->name);
  return TRUE;
}

static gboolean read_value(const Asked *asked, const NpuNode *node, NpuOption *option) {
  NpuOptionKind kind = get_kind(asked, option->key, option->value);

  if (!check_packable(asked, node, kind))
    return FALSE;
  if (kind == NPU_OPTION_ENDPOINTS && node->kind == NPU_NODE_LIST)
    return join_list(node, &option->value);
  if (kind == NPU_OPTION_FILE)
    return npu_node_file(node, &option->value);
  return node->kind == NPU_NODE_SCALAR || npu_node_text(node, &option->value);
}

gboolean npu_read_options(const NpuNode *node, const NpuEngine *engine,
                          SimaPluginProcessMlaStagePayload *payload) {
  NpuOption *options = npu_arena_alloc(node->document->arena, node->length, sizeof *options);
  Asked asked = {engine, {payload->model_path, payload->device, options}};

  if (node->kind != NPU_NODE_MAP && node->kind != NPU_NODE_NULL)
    return npu_node_fail(node, "must be a mapping\nhint: write it as {key: value}");
  if (node->length > MAX_OPTIONS)
    return npu_node_fail(node, "has %u entries; the limit is %d", node->length, MAX_OPTIONS);
  for (guint i = 0; i < node->length; i++) {
    const NpuNode *item = node->items[i];

    options[i].value = item->text ? item->text : "";
    options[i].key = spell_key(&asked, item->key, options[i].value);
    asked.config.n_options++;
    for (guint j = 0; j < i; j++) {
      if (g_str_equal(options[j].key, options[i].key))
        return npu_node_fail(item,
                             "is a duplicate key: it is also on line %u, as \"%s\"\n"
                             "hint: keep one of the two",
                             node->items[j]->key->line + 1, node->items[j]->key->text);
    }
  }
  /* One option's kind may depend on another's value, so every key is read first. */
  for (guint i = 0; i < node->length; i++) {
    if (!read_value(&asked, node->items[i], &options[i]))
      return FALSE;
  }
  payload->options = options;
  payload->options_len = node->length;
  return TRUE;
}
