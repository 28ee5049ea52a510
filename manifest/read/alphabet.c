/* A text recogniser's characters. Unlike a file of labels, an alphabet has no ids, headers or
 * comments: "#", "," and " " are characters like any other. */
#include "manifest/read/labels.h"

#include "manifest/yaml/text.h"

/* One entry on each line, or all on one line. An empty line is a space that an editor trimmed. */
static gboolean split(NpuDocument *document, gchar *text, GArray *choices) {
  gsize end = strlen(text), lines = 1;

  while (end > 0 && text[end - 1] == '\n')
    text[--end] = '\0';
  for (const gchar *at = text; *at; at++)
    lines += *at == '\n';

  gsize length = lines > 1 ? lines : (gsize)g_utf8_strlen(text, -1);
  if (length == 0 || length > NPU_MAX_CLASSES)
    return FALSE;

  const gchar **names = npu_arena_alloc(document->arena, length, sizeof *names);
  for (gsize i = 0; i < length; i++) {
    gsize size = lines > 1 ? strcspn(text, "\n") : (gsize)(g_utf8_next_char(text) - text);

    if (size > NPU_MAX_SCALAR_BYTES)
      return FALSE;
    names[i] = size ? npu_arena_take(document->arena, g_strndup(text, size)) : " ";
    text += size + (lines > 1);
  }
  npu_labels_append(document, names, (guint)length, choices);
  return TRUE;
}

gboolean npu_read_alphabet(const NpuNode *node, GArray *choices) {
  const gchar *path = NULL;
  GError *error = NULL;

  if (!node->text || g_regex_match_simple("\\.(json|ya?ml)$", node->text, G_REGEX_CASELESS, 0))
    return npu_read_labels(node, choices);
  if (!npu_node_file(node, &path))
    return FALSE;

  g_autofree gchar *text = npu_text_read(path, &error);
  if (!npu_reader_accept(text != NULL, node, &error))
    return FALSE;
  return split(node->document, text, choices) ||
         npu_node_fail(node, "is no alphabet\nhint: give %s one character on each line", path);
}

void npu_alphabet_from_model(NpuDocument *document, const NpuModel *model, GArray *choices) {
  const gchar *stored = npu_model_get_metadata(model, "character");
  g_autofree gchar *text = stored ? npu_text_decode("", stored, strlen(stored), NULL) : NULL;

  if (text)
    split(document, text, choices);
}
