#include "tools/guess/rewrite.h"

#include "manifest/yaml/value.h"
#include "manifest/yaml/words.h"
#include "tools/emit/reprint.h"
#include "tools/guess/usual.h"

#define INDENT 2

typedef struct {
  const NpuNode *root;
  const NpuNode *section; /* NULL if the manifest has none */
  GPtrArray *keys;        /* that change */
  const SimaPluginProcessCvuStagePayload *to;
  const gchar *comment;
  gchar **lines;
} Edit;

static const NpuNode *find_section(const NpuNode *root) {
  const NpuNode *stages = npu_node_get(root, "stages");

  for (guint i = 0; i < npu_node_count(stages); i++) {
    const NpuNode *kernel = npu_node_get(npu_node_item(stages, i), "kernel");

    if (kernel && kernel->text && npu_text_same_word(kernel->text, "preproc"))
      return npu_node_item(stages, i);
  }
  return npu_node_get(root, "preprocess");
}

gboolean npu_manifest_states(const gchar *text, const gchar *key) {
  g_autoptr(NpuDocument) document = npu_document_parse("", "", text);

  return npu_node_get(find_section(document->root), key) != NULL;
}

static gboolean differs(const SimaPluginProcessCvuStagePayload *a,
                        const SimaPluginProcessCvuStagePayload *b, const gchar *key) {
  g_autofree gchar *first = npu_preprocess_write_key(a, key);
  g_autofree gchar *second = npu_preprocess_write_key(b, key);

  return !g_str_equal(first, second);
}

static gboolean is_changed(const Edit *self, const NpuNode *item) {
  for (guint i = 0; i < self->keys->len; i++) {
    if (npu_text_same_word(item->key->text, self->keys->pdata[i]))
      return TRUE;
  }
  return FALSE;
}

static void write_changes(GString *out, const Edit *self, guint indent) {
  for (guint i = 0; i < self->keys->len; i++) {
    g_autofree gchar *value = npu_preprocess_write_key(self->to, self->keys->pdata[i]);

    /* No value says that there is no crop: the key is left out. */
    if (g_str_equal(self->keys->pdata[i], "crop-fraction") && self->to->crop_fraction == 0)
      continue;
    g_string_append_printf(out, "%*s%s: %s  # %s\n", indent, "", (gchar *)self->keys->pdata[i],
                           value, self->comment);
  }
}

/* The entries of a mapping, on lines of their own. */
static void write_block(GString *out, const Edit *self, const NpuNode *map, guint indent) {
  for (guint i = 0; i < map->length; i++) {
    const NpuNode *item = map->items[i];

    if ((map == self->section && is_changed(self, item)) ||
        (item->merged && npu_node_get(map, item->key->text) != item))
      continue;
    g_string_append_printf(out, "%*s", indent, "");
    npu_write_node(out, item->key, NULL);
    g_string_append_c(out, ':');
    if (item == self->section || (map == self->root && item->kind == NPU_NODE_MAP)) {
      write_block(g_string_append_c(out, '\n'), self, item, indent + INDENT);
    } else if (map == self->root && item == npu_node_get(map, "stages") && !item->text) {
      g_string_append_c(out, '\n');
      for (guint j = 0; j < item->length; j++)
        write_block(g_string_append(out, "  -\n"), self, item->items[j], 2 * INDENT);
    } else {
      npu_write_node(g_string_append_c(out, ' '), item, NULL);
      g_string_append_c(out, '\n');
    }
  }
  if (map == self->section)
    write_changes(out, self, indent);
  if (map == self->root && !self->section)
    write_changes(g_string_append(out, "preprocess:\n"), self, INDENT);
}

static gboolean starts_line(const Edit *self, const NpuNode *node) {
  return node->line < g_strv_length(self->lines) &&
         strspn(self->lines[node->line], " ") == node->column;
}

static gboolean is_blank(const gchar *line) {
  return strchr("#", line[strspn(line, " \t")]) != NULL;
}

/* The line after the last of the entry whose key is @key. */
static guint find_end(const Edit *self, const NpuNode *key) {
  guint end = key->line + 1;

  for (guint i = end; self->lines[i]; i++) {
    gsize indent = strspn(self->lines[i], " ");

    if (is_blank(self->lines[i]))
      continue;
    if (indent < key->column ||
        (indent == key->column && !g_str_has_prefix(self->lines[i] + indent, "- ")))
      break;
    end = i + 1;
  }
  return end;
}

static void copy_lines(GString *out, const Edit *self, guint from, guint to) {
  for (guint i = from; i < to && self->lines[i] && (self->lines[i + 1] || *self->lines[i]); i++)
    g_string_append_printf(out, "%s\n", self->lines[i]);
}

static gboolean is_block(const Edit *self, const NpuNode *map) {
  for (guint i = 0; i < map->length; i++) {
    if (map->items[i]->merged || !starts_line(self, map->items[i]->key))
      return FALSE;
  }
  return map->length > 0 && map->items[0]->key->line == map->line &&
         map->items[0]->key->column == map->column;
}

static void edit_lines(GString *out, const Edit *self) {
  const NpuNode *section = self->section;
  const NpuNode *last = section ? section->key : npu_node_get(self->root, "model")->key;
  guint end = find_end(self, last), next = 0;

  if (!section) {
    copy_lines(out, self, 0, end);
    g_string_append_printf(out, "%*spreprocess:\n", last->column, "");
    write_changes(out, self, last->column + INDENT);
  } else if (is_block(self, section)) {
    for (guint i = 0; i < section->length; i++) {
      if (is_changed(self, section->items[i])) {
        copy_lines(out, self, next, section->items[i]->key->line);
        next = find_end(self, section->items[i]->key);
      }
    }
    copy_lines(out, self, next, end);
    write_changes(out, self, section->column);
  } else {
    copy_lines(out, self, 0, last->line);
    g_string_append_printf(out, "%*s%s:\n", last->column, "", last->text);
    write_block(out, self, section, last->column + INDENT);
  }
  copy_lines(out, self, end, G_MAXUINT);
}

gchar *npu_manifest_set_preprocess(const gchar *text, const SimaPluginProcessCvuStagePayload *from,
                                   const SimaPluginProcessCvuStagePayload *to,
                                   const gchar *comment) {
  g_autoptr(NpuDocument) document = npu_document_parse("", "", text);
  g_autoptr(GPtrArray) keys = g_ptr_array_new();
  g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
  Edit self = {document->root, find_section(document->root), keys, to, comment, lines};
  /* An absent range means something else once there is a mean or a deviation. */
  gboolean needs_range = !npu_node_get(self.section, "range") &&
                         (differs(from, to, "mean") || differs(from, to, "std"));

  for (const gchar *const *key = npu_preprocess_list_keys(); *key; key++) {
    if (differs(from, to, *key) || (needs_range && g_str_equal(*key, "range")))
      g_ptr_array_add(keys, (gpointer)*key);
  }
  if (keys->len == 0)
    return g_strdup(text);

  GString *out = g_string_new(NULL);
  if (is_block(&self, self.root) &&
      (self.section ? self.section->key != NULL : npu_node_get(self.root, "model") != NULL)) {
    edit_lines(out, &self);

    /* It may have lost an anchor, or the end of a bracket. */
    g_autoptr(NpuDocument) trial = npu_document_parse("", "", out->str);
    if (trial->root && trial->n_faults == 0)
      return g_string_free(g_steal_pointer(&out), FALSE);
  }
  write_block(g_string_truncate(out, 0), &self, self.root, 0);
  return g_string_free(out, FALSE);
}
