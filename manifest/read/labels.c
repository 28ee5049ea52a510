#include "manifest/read/labels.h"

#include "manifest/read/label-files.h"
#include "manifest/yaml/text.h"
#include "manifest/yaml/words.h"

#define LABEL_OVERHEAD 16 /* bytes that a name takes beside its text */

/* Reads a list or a mapping, perhaps of another document, into @document. */
static gboolean read_collection(NpuDocument *document, const NpuNode *node, GArray *choices) {
  g_autofree NpuLabel *labels = g_new0(NpuLabel, node->length);

  if (node->length == 0)
    return npu_node_fail(node, "holds no names");
  for (guint i = 0; i < node->length; i++) {
    const NpuNode *item = node->items[i];
    guint64 id = i;

    if (!item->text)
      return npu_node_fail(item, "must be a name\nhint: put quotes around one that holds \": \"");
    if (item->key &&
        !g_ascii_string_to_unsigned(item->key->text, 10, 0, NPU_MAX_CLASSES - 1, &id, NULL))
      return npu_node_fail(item, "needs a class number as its key\nhint: write \"0: person\"");
    labels[i] = (NpuLabel){(guint)id, npu_arena_text(document->arena, item->text)};
  }
  return npu_labels_append_numbered(document, labels, node->length, choices) ||
         npu_node_fail(node, "gives one class number twice");
}

/* YAML, and so JSON and what Python prints for a list or a dict. */
static gboolean read_structured(NpuDocument *document, const gchar *name, const gchar *text,
                                GArray *choices, GError **error) {
  static const gchar *const keys[] = {"names", "id2label", "labels", "classes", "label_names"};
  g_autoptr(NpuDocument) file = npu_document_parse(name, "", text);
  const NpuNode *node = NULL;

  for (guint i = 0; !node && i < G_N_ELEMENTS(keys); i++)
    node = npu_node_get(file->root, keys[i]);
  npu_node_check_unique(node);
  node = node ? node : file->root;
  if (node)
    read_collection(document, node, choices);
  return npu_document_finish(file, error);
}

static gboolean check_lengths(const gchar *path, const GArray *choices, GError **error) {
  const NpuLabels *labels = &g_array_index(choices, NpuLabels, 0);

  for (guint i = 0; i < labels->length; i++) {
    if (strlen(labels->names[i]) > NPU_MAX_SCALAR_BYTES)
      return npu_fail(error, NPU_ERROR_LIMIT, "%s: name %u is longer than %d bytes, the limit",
                      path, i, NPU_MAX_SCALAR_BYTES);
  }
  return TRUE;
}

/* A mapping or a list of quoted names, and not a first name such as "[unused]". */
static gboolean look_structured(const gchar *text) {
  const gchar *next = text[0] == '[' ? text + 1 + strspn(text + 1, " \t\n") : "";

  return text[0] == '{' || *next == '"' || *next == '\'';
}

static gboolean read_file(const NpuNode *node, GArray *choices) {
  g_autofree gchar *lower = g_ascii_strdown(node->text, -1);
  gboolean structured = g_str_has_suffix(lower, ".yaml") || g_str_has_suffix(lower, ".yml") ||
                        g_str_has_suffix(lower, ".json");
  g_autofree gchar *text = NULL;
  const gchar *path = NULL;
  GError *error = NULL;

  if (!npu_node_file(node, &path))
    return FALSE;
  if (!g_file_test(path, G_FILE_TEST_EXISTS)) {
    g_autofree gchar *hint = strpbrk(lower, "./")
                                 ? g_strdup("\nhint: a path starts from the manifest's folder")
                                 : npu_text_suggest(lower, npu_label_set_names());

    return npu_node_fail(node, "is not a built-in set, and there is no file %s%s", path, hint);
  }
  text = npu_text_read(path, &error);
  if (text && text[strspn(text, " \t\n")] && (structured || look_structured(text)))
    read_structured(node->document, path, text, choices, &error);
  else if (text && (npu_is_label_map(text) ? npu_read_label_map : npu_read_label_lines)(
                       node->document, path, text, choices, &error))
    check_lengths(path, choices, &error);
  return npu_reader_accept(!error, node, &error);
}

gboolean npu_read_labels(const NpuNode *node, GArray *choices) {
  const gchar *text = NULL;

  if (!node->text)
    return read_collection(node->document, node, choices);
  return npu_node_text(node, &text) &&
         (npu_labels_from_set(node->document, text, choices) || read_file(node, choices));
}

gboolean npu_labels_choose_uncounted(const NpuNode *section, gboolean counts_from_zero,
                                     GArray *choices) {
  const NpuNode *node = npu_node_get(section, "labels");
  const NpuLabels *labels = choices->len > 1 ? &g_array_index(choices, NpuLabels, 0) : NULL;

  /* Numbers that the manifest itself writes mean what they say. */
  if (!labels || !node || !node->text || labels->doubt == NPU_LABELS_SURE)
    return TRUE;
  if (labels->doubt == NPU_LABELS_HEADED)
    return npu_node_fail(
        node,
        "starts with \"%.60s\", which may be a title or a class, and the model "
        "has no class count to tell by\n"
        "hint: remove a title from the file, or state \"num-classes: %u\" if every "
        "row is a class",
        labels->names[0], labels->length);
  if (npu_node_get(section, "class-offset"))
    return TRUE;
  if (counts_from_zero) {
    g_array_remove_index(choices, 0);
    return TRUE;
  }
  return npu_node_fail(
      node,
      "has ids that start from 1, and the model has no class count to tell whether "
      "its own do\n"
      "hint: state \"class-offset: 1\" if the model calls \"%.60s\" 0, as a TFLite "
      "detector does, or \"class-offset: 0\" if it calls it 1",
      labels->names[1]);
}

gboolean npu_labels_charge(const NpuNode *place, const GArray *choices) {
  const NpuLabels *labels = choices->len > 0 ? &g_array_index(choices, NpuLabels, 0) : NULL;
  gsize bytes = 0;

  for (guint i = 0; labels && i < labels->length; i++)
    bytes += strlen(labels->names[i]) + LABEL_OVERHEAD;
  return npu_node_charge(place, bytes);
}
