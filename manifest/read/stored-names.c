/* The class names that a model's file holds. An exporter wrote them, so their order is certain. */
#include "manifest/read/labels.h"

#include "manifest/yaml/text.h"
#include "runtime/base/python.h"
#include "runtime/model/stated.h"

static gchar *get_text(const NpuModel *model, const gchar *key) {
  const gchar *stored = npu_model_get_metadata(model, key);

  return stored ? npu_text_decode("", stored, strlen(stored), NULL) : NULL;
}

static gboolean read_id(const NpuNode *names, guint index, guint64 *id) {
  const NpuNode *key = names->items[index]->key;

  *id = index;
  return names->items[index]->text &&
         (!key || g_ascii_string_to_unsigned(key->text, 10, 0, NPU_MAX_CLASSES - 1, id, NULL));
}

/* A list, or a dictionary by class number, as Python or JSON prints it. */
static void read_printed(NpuDocument *document, const gchar *text, GArray *choices) {
  g_autofree gchar *yaml = npu_python_to_yaml(text);
  g_autoptr(NpuDocument) parsed = npu_document_parse("", "", yaml);
  const NpuNode *root = parsed->root;
  guint64 id, length = 0;

  for (guint i = 0; root && i < root->length; i++) {
    if (!read_id(root, i, &id))
      return;
    length = MAX(length, id + 1);
  }
  if (length == 0)
    return;

  const gchar **names = npu_arena_alloc(document->arena, length, sizeof *names);
  for (guint i = 0; i < root->length; i++) {
    read_id(root, i, &id);
    names[id] = npu_arena_text(document->arena, root->items[i]->text);
  }
  npu_labels_append(document, names, (guint)length, choices);
}

/* One name on each line. */
static void read_lines(NpuDocument *document, gchar *text, GArray *choices) {
  g_auto(GStrv) lines = g_strsplit(g_strchomp(text), "\n", NPU_MAX_CLASSES + 1);
  guint length = g_strv_length(lines);

  if (length == 0 || length > NPU_MAX_CLASSES)
    return;

  const gchar **names = npu_arena_alloc(document->arena, length, sizeof *names);
  for (guint i = 0; i < length; i++) {
    if (strlen(lines[i]) > NPU_MAX_SCALAR_BYTES)
      return;
    names[i] = *g_strstrip(lines[i]) ? npu_arena_text(document->arena, lines[i]) : NULL;
  }
  npu_labels_append(document, names, length, choices);
}

void npu_labels_from_model(NpuDocument *document, const NpuModel *model, GArray *choices) {
  g_autofree gchar *ultralytics = get_text(model, "names");
  g_autofree gchar *tflite = get_text(model, NPU_METADATA_ZIPPED_LABELS);
  g_autofree gchar *paddle = get_text(model, "character");

  if (ultralytics)
    read_printed(document, ultralytics, choices);
  else if (tflite || paddle)
    read_lines(document, tflite ? tflite : paddle, choices);
}
