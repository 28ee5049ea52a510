#include "manifest/yaml/value.h"

#include "manifest/yaml/text.h"

#include <math.h>

#include "manifest/yaml/words.h"
#include "runtime/base/text.h"

const NpuNode *npu_node_get(const NpuNode *map, const gchar *key) {
  for (guint i = 0; map && map->kind == NPU_NODE_MAP && i < map->length; i++) {
    if (npu_text_same_word(map->items[i]->key->text, key))
      return map->items[i];
  }
  return NULL;
}

const NpuNode *npu_node_require(const NpuNode *map, const gchar *key, const gchar *example) {
  const NpuNode *node = npu_node_get(map, key);

  if (map && !node && example)
    npu_node_fail(map, "has no \"%s\"\nhint: add \"%s: %s\"", key, key, example);
  else if (map && !node)
    npu_node_fail(map, "has no \"%s\"", key);
  return node;
}

const NpuNode *npu_node_place(const NpuNode *map, const gchar *key) {
  const NpuNode *node = npu_node_get(map, key);

  return node ? node : map;
}

static void fail_key(const NpuNode *key, gchar *message) {
  npu_document_fail(key->document, key->line, key->column, NPU_ERROR_INVALID, message);
  g_free(message);
}

static gchar *hint_at_key(const gchar *key, const gchar *const *known) {
  gdouble number;

  if (strstr(key, "\xc2\xa0"))
    return g_strdup("\nhint: it holds a no-break space; type ordinary spaces");
  if (strchr(key, ':'))
    return g_strdup("\nhint: put a space after the colon");
  if (npu_text_to_number(key, &number))
    return g_strdup("\nhint: write decimals with a point, not a comma");
  return npu_text_suggest(key, known);
}

static void fail_duplicate(const NpuNode *item, const NpuNode *first) {
  fail_key(item->key, g_strdup_printf("duplicate key \"%s\": it is also on line %u, as \"%s\"\n"
                                      "hint: keep one of the two",
                                      item->key->text, first->key->line + 1, first->key->text));
}

void npu_node_check_unique(const NpuNode *node) {
  for (guint i = 0; node && !node->merged && i < node->parent->length; i++) {
    const NpuNode *other = node->parent->items[i];

    if (other != node && !other->merged && npu_text_same_word(other->key->text, node->key->text))
      fail_duplicate(other, node);
  }
}

static void check_key(const NpuNode *map, const NpuNode *item, const gchar *const *known) {
  const gchar *key = item->key->text;
  g_autofree gchar *hint = NULL;
  g_autofree gchar *path = NULL;

  for (guint i = 0; known[i]; i++) {
    const NpuNode *first = npu_text_same_word(key, known[i]) ? npu_node_get(map, key) : NULL;

    if (first && first != item && !item->merged)
      fail_duplicate(item, first);
    if (first)
      return;
  }
  hint = hint_at_key(key, known);
  path = npu_node_path(map);
  fail_key(item->key, g_strdup_printf("unknown key \"%s\" in %s%s", key, path, hint));
}

gboolean npu_node_check_keys(const NpuNode *node, ...) {
  g_autoptr(GPtrArray) known = g_ptr_array_new();
  const gchar *const *keys;
  va_list args;

  if (!node)
    return FALSE;
  if (node->kind != NPU_NODE_MAP && node->kind != NPU_NODE_NULL)
    return npu_node_fail(node,
                         "must be a mapping, not %s\nhint: write \"key: value\" entries, with "
                         "a space after each colon",
                         node->text ? "a single value" : "a list");
  va_start(args, node);
  while ((keys = va_arg(args, const gchar *const *))) {
    while (*keys)
      g_ptr_array_add(known, (gpointer)*keys++);
  }
  va_end(args);
  g_ptr_array_add(known, NULL);
  for (guint i = 0; i < node->length && node->document->n_faults <= NPU_MAX_FAULTS; i++)
    check_key(node, node->items[i], (const gchar *const *)known->pdata);
  return TRUE;
}

guint npu_node_count(const NpuNode *node) {
  if (!node || node->kind == NPU_NODE_NULL)
    return 0;
  return node->kind == NPU_NODE_LIST ? node->length : 1;
}

const NpuNode *npu_node_item(const NpuNode *node, guint index) {
  if (index >= npu_node_count(node))
    return NULL;
  return node->kind == NPU_NODE_LIST ? node->items[index] : node;
}

gboolean npu_node_check_count(const NpuNode *node, guint limit) {
  const gchar *text;

  if (node && node->kind == NPU_NODE_NULL)
    return npu_node_text(node, &text);
  if (npu_node_count(node) > limit)
    return npu_node_fail(node, "has %u entries; the limit is %u", node->length, limit);
  return TRUE;
}

gboolean npu_node_text(const NpuNode *node, const gchar **value) {
  if (!node)
    return FALSE;
  if (!node->text)
    return npu_node_fail(node, "must be a single value, not a %s",
                         node->kind == NPU_NODE_LIST ? "list" : "mapping");
  if (node->kind == NPU_NODE_NULL || !*node->text)
    return npu_node_fail(node, "has no value\nhint: give it one, or remove the key");
  *value = node->text;
  return TRUE;
}

gboolean npu_node_bool(const NpuNode *node, gboolean *value) {
  static const gchar *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
  const gchar *text = NULL;

  if (!npu_node_text(node, &text))
    return FALSE;
  for (guint i = 0; i < G_N_ELEMENTS(words); i++) {
    if (g_ascii_strcasecmp(text, words[i]) == 0) {
      *value = i % 2 == 1;
      return TRUE;
    }
  }
  return npu_node_fail(node, "must be true or false, not \"%s\"", text);
}

static gboolean read_number(const NpuNode *node, gdouble *value) {
  const gchar *text = "";

  if (!npu_node_text(node, &text))
    return FALSE;
  if (npu_text_to_number(text, value))
    return TRUE;
  return npu_node_fail(node, "must be a number, not \"%s\"%s", text,
                       strchr(text, ',')
                           ? "\nhint: write decimals with a point, and lists as [a, b]"
                       : strchr(text, '%') ? "\nhint: write a fraction, such as 0.25"
                                           : "\nhint: write digits alone, such as 3 or 0.25");
}

gboolean npu_node_int(const NpuNode *node, gint64 min, gint64 max, gint64 *value) {
  gdouble number;

  if (node && node->text && g_ascii_string_to_signed(node->text, 10, min, max, value, NULL))
    return TRUE;
  if (!read_number(node, &number))
    return FALSE;
  if (number != floor(number) || number < (gdouble)min || number > (gdouble)max ||
      fabs(number) > 0x1p53)
    return npu_node_fail(node,
                         "is %s, but must be a whole number from %" G_GINT64_FORMAT
                         " to %" G_GINT64_FORMAT "\nhint: the nearest that fits is %.0f",
                         node->text, min, max,
                         CLAMP(round(number), MAX(min, -0x1p53), MIN(max, 0x1p53)));
  *value = (gint64)number;
  return TRUE;
}

gboolean npu_node_float(const NpuNode *node, gdouble min, gdouble max, gfloat *value) {
  g_autoptr(GString) range = NULL;
  gdouble number;

  if (!read_number(node, &number))
    return FALSE;
  if (number >= min && number <= max) {
    *value = (gfloat)number;
    return TRUE;
  }
  range = g_string_new(NULL);
  npu_text_append_float(range, (gfloat)min);
  g_string_append(range, " to ");
  npu_text_append_float(range, (gfloat)max);
  gboolean percentage = max == 1 && number >= 2 && number <= 100;
  g_string_append(range, percentage ? "\nhint: write a percentage as a fraction: "
                                    : "\nhint: the nearest that fits is ");
  npu_text_append_float(range, (gfloat)(percentage ? number / 100 : CLAMP(number, min, max)));
  return npu_node_fail(node, "is %s, but must be from %s", node->text, range->str);
}

gboolean npu_node_choice(const NpuNode *node, const gchar *const *names, guint *value) {
  g_autofree gchar *hint = NULL;
  const gchar *text = NULL;

  if (!npu_node_text(node, &text))
    return FALSE;
  for (guint i = 0; names[i]; i++) {
    if (npu_text_same_word(text, names[i])) {
      *value = i;
      return TRUE;
    }
  }
  hint = npu_text_suggest(text, names);
  return npu_node_fail(node, "cannot be \"%s\"%s", text, hint);
}

void npu_node_list_file(const NpuNode *node, const gchar *path) {
  NpuNamedFile file = {node, path};

  g_array_append_val(node->document->files, file);
}

gboolean npu_node_file(const NpuNode *node, const gchar **path) {
  g_autofree gchar *joined = NULL;
  g_autofree gchar *folder = NULL;
  g_autofree gchar *real = NULL;
  const gchar *text = NULL;

  if (!npu_node_text(node, &text))
    return FALSE;
  if (node->document->trust == NPU_TRUST_PACKED &&
      (g_str_has_prefix(text, "~/") || !npu_path_stays_inside(text)))
    return npu_node_fail(node, "leads out of the pack, which may name only its own files\n"
                               "hint: \"gst-npu pack\" puts a manifest's files into the pack");
  *path = node->document->stand_ins ? g_hash_table_lookup(node->document->stand_ins, text) : NULL;
  if (*path) {
    npu_node_list_file(node, *path);
    return TRUE;
  }
  if (g_str_has_prefix(text, "~/"))
    joined = g_build_filename(g_get_home_dir(), text + 2, NULL);
  else
    joined = g_build_filename(g_path_is_absolute(text) ? "" : node->document->folder, text, NULL);
  /* After a link, only the file system knows where ".." leads. */
  folder = g_path_get_dirname(joined);
  real = strstr(folder, "..") ? realpath(folder, NULL) : NULL;
  if (real) {
    g_autofree gchar *name = g_path_get_basename(joined);

    *path = npu_arena_take(node->document->arena, g_canonicalize_filename(name, real));
  } else {
    *path = npu_arena_take(node->document->arena, g_canonicalize_filename(joined, NULL));
  }
  npu_node_list_file(node, *path);
  return TRUE;
}
