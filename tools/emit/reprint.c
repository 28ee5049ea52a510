#include "tools/emit/reprint.h"

#include "manifest/yaml/text.h"
#include "manifest/yaml/value.h"
#include "tools/emit/write.h"

void npu_write_comment(GString *out, const gchar *format, ...) {
  va_list args;

  va_start(args, format);
  g_autofree gchar *text = g_strdup_vprintf(format, args);
  va_end(args);

  g_autofree gchar *line = npu_text_printable(text);
  g_string_append_printf(out, "# %s\n", line);
}

static gboolean is_kept(const NpuNode *map, const NpuNode *item, GHashTable *edits) {
  return !(edits && g_hash_table_contains(edits, item) && !g_hash_table_lookup(edits, item)) &&
         (!item->merged || npu_node_get(map, item->key->text) == item);
}

static gboolean is_bare(const NpuNode *node) {
  gdouble number;

  return node->kind == NPU_NODE_NULL || g_str_equal(node->text, "true") ||
         g_str_equal(node->text, "false") ||
         (!strpbrk(node->text, " \t\n\r\v\f") && npu_text_to_number(node->text, &number));
}

static void write_items(GString *out, const NpuNode *node, GHashTable *edits) {
  gboolean is_map = node->kind == NPU_NODE_MAP;
  const gchar *separator = "";

  g_string_append_c(out, is_map ? '{' : '[');
  for (guint i = 0; i < node->length; i++) {
    if (!is_kept(node, node->items[i], edits))
      continue;
    g_string_append(out, separator);
    separator = ", ";
    if (is_map) {
      npu_write_node(out, node->items[i]->key, edits);
      g_string_append(out, ": ");
    }
    npu_write_node(out, node->items[i], edits);
  }
  g_string_append_c(out, is_map ? '}' : ']');
}

void npu_write_node(GString *out, const NpuNode *node, GHashTable *edits) {
  const gchar *edit = edits ? g_hash_table_lookup(edits, node) : NULL;

  if (edit)
    npu_write_text(out, edit);
  else if (!node->text)
    write_items(out, node, edits);
  else if (is_bare(node))
    g_string_append(out, *node->text ? node->text : "~");
  else
    npu_write_text(out, node->text);
}

void npu_write_entry(GString *out, const NpuNode *node, guint indent, GHashTable *edits) {
  if (!node || !is_kept(node->parent, node, edits))
    return;
  g_string_append_printf(out, "%*s", (gint)indent, "");
  npu_write_node(out, node->key, edits);
  if (node->length == 0 || (node->kind == NPU_NODE_LIST && node->items[0]->text)) {
    g_string_append(out, ": ");
    npu_write_node(out, node, edits);
    g_string_append_c(out, '\n');
    return;
  }
  g_string_append(out, ":\n");
  for (guint i = 0; i < node->length; i++) {
    if (node->kind == NPU_NODE_MAP) {
      npu_write_entry(out, node->items[i], indent + 2, edits);
    } else {
      g_string_append_printf(out, "%*s- ", (gint)indent + 2, "");
      npu_write_node(out, node->items[i], edits);
      g_string_append_c(out, '\n');
    }
  }
}
