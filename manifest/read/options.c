/* An engine's options. Our own are spelled as freely as other keys; a maker's pass as written. */
#include "manifest/read/model.h"

#include "manifest/yaml/words.h"

#define MAX_OPTIONS 256

/* The remote engine takes its list of endpoints as one text. */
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

static const gchar *spell_key(const NpuNode *key, const gchar *engine) {
  static const gchar *const common[] = {"cache", "core-mode", "cores", "fallback"};

  for (guint i = 0; i < G_N_ELEMENTS(common); i++) {
    if (npu_text_same_word(key->text, common[i]))
      return common[i];
  }
  if (g_strcmp0(engine, "emulator") == 0 || g_strcmp0(engine, "remote") == 0)
    return hyphenate(key->document->arena, key->text);
  return key->text;
}

static gboolean read_value(const NpuNode *node, NpuOption *option) {
  if (node->kind == NPU_NODE_LIST && g_str_equal(option->key, "endpoints"))
    return join_list(node, &option->value);
  /* The emulator's recorded outputs. */
  if (g_str_equal(option->key, "replay"))
    return npu_node_file(node, &option->value);
  option->value = node->text;
  if (node->text && g_str_equal(option->key, "backend"))
    option->value = npu_arena_take(node->document->arena, g_ascii_strdown(node->text, -1));
  return node->kind == NPU_NODE_SCALAR || npu_node_text(node, &option->value);
}

gboolean npu_read_options(const NpuNode *node, SimaPluginProcessMlaStagePayload *payload) {
  NpuOption *options = npu_arena_alloc(node->document->arena, node->length, sizeof *options);

  if (node->kind != NPU_NODE_MAP && node->kind != NPU_NODE_NULL)
    return npu_node_fail(node, "must be a mapping\nhint: write it as {key: value}");
  if (node->length > MAX_OPTIONS)
    return npu_node_fail(node, "has %u entries; the limit is %d", node->length, MAX_OPTIONS);
  for (guint i = 0; i < node->length; i++) {
    const NpuNode *item = node->items[i];

    options[i].key = spell_key(item->key, payload->engine);
    for (guint j = 0; j < i; j++) {
      if (g_str_equal(options[j].key, options[i].key))
        return npu_node_fail(item,
                             "is a duplicate key: it is also on line %u, as \"%s\"\n"
                             "hint: keep one of the two",
                             node->items[j]->key->line + 1, node->items[j]->key->text);
    }
    if (!read_value(item, &options[i]))
      return FALSE;
  }
  payload->options = options;
  payload->options_len = node->length;
  return TRUE;
}
