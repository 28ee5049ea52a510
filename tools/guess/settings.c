#include "tools/guess/settings.h"

#include "manifest/yaml/text.h"

#define MAX_SIDE 16384

const gchar *npu_rules_apply(const NpuRule *rules, const gchar *text) {
  for (; text && rules->pattern; rules++) {
    if (g_pattern_match_simple(rules->pattern, text))
      return rules->value;
  }
  return NULL;
}

/* Optimum and Transformers.js keep models in a folder "onnx", below these files. */
NpuDocument *npu_settings_open(NpuDraft *draft, const gchar *name, const gchar **path) {
  g_autofree gchar *above = g_build_filename("..", name, NULL);
  g_autoptr(NpuDocument) document = NULL;
  const gchar *found = npu_draft_find_beside(draft, name), *text;

  if (!found && g_str_has_suffix(draft->folder, "/onnx"))
    found = npu_draft_find_beside(draft, above);
  if (!found)
    return NULL;
  if (path)
    *path = found;
  text = npu_arena_take(draft->arena, npu_text_read(found, NULL));
  document = text ? npu_document_parse(name, draft->folder, text) : NULL;
  if (document && document->root && document->root->kind == NPU_NODE_MAP)
    return g_steal_pointer(&document);
  if (!strstr(draft->remarks->str, npu_draft_printf(draft, "# %s", name)))
    g_string_append_printf(draft->remarks, "# %s is left out: it cannot be read as JSON.\n", name);
  return NULL;
}

const gchar *npu_settings_get_text(const NpuNode *map, const gchar *key) {
  const NpuNode *node = npu_node_get(map, key);

  return node && node->kind == NPU_NODE_SCALAR ? node->text : NULL;
}

gboolean npu_settings_get_flag(const NpuNode *map, const gchar *key, gboolean otherwise) {
  npu_node_bool(npu_node_get(map, key), &otherwise);
  return otherwise;
}

guint npu_settings_read_side(const NpuNode *node) {
  gint64 side = 0;

  npu_node_int(node, 1, MAX_SIDE, &side);
  return (guint)side;
}

gboolean npu_settings_read_three(const NpuNode *node, gdouble least, gfloat values[3]) {
  guint count = npu_node_count(node);
  gboolean sound = count == 1 || count == 3;

  for (guint i = 0; sound && i < 3; i++)
    sound = npu_node_float(npu_node_item(node, i % count), least, 1e6, &values[i]);
  return sound;
}

gboolean npu_draft_set_size(NpuDraft *self, guint height, guint width, const gchar *why) {
  if (height == 0 || width == 0)
    return FALSE;
  self->height = height;
  self->width = width;
  self->why_size = why;
  return TRUE;
}

void npu_draft_set_color(NpuDraft *self, NpuColor color, const gchar *why) {
  if (self->preprocess.color == NPU_COLOR_GRAY)
    return;
  self->preprocess.color = color;
  self->why_color = why;
}

gboolean npu_draft_may_crop(const NpuDraft *self) {
  return g_strcmp0(self->type, "classification") == 0 || g_strcmp0(self->type, "embedding") == 0;
}
