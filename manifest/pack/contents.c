#include "manifest/pack/contents.h"

#include "manifest/pack/pack.h"
#include "manifest/yaml/text.h"

gboolean npu_pack_parse_manifest(const NpuPack *pack, const NpuPackModel *model,
                                 NpuDocument **document, GError **error) {
  const NpuPackSection *section = npu_pack_find_section(model, NPU_SECTION_MANIFEST);

  *document = NULL;
  if (!section)
    return TRUE;

  g_autofree gchar *reference = g_strconcat(pack->path, "#", model->name, NULL);
  g_autofree gchar *name = npu_text_printable(reference);
  const gchar *bytes = (const gchar *)g_bytes_get_data(pack->bytes, NULL) + section->offset;
  if (section->size > NPU_MAX_TEXT_BYTES)
    return npu_fail(error, NPU_ERROR_LIMIT, "%s: the manifest is larger than %zu MiB, the limit",
                    name, NPU_MAX_TEXT_BYTES >> 20);
  gchar *text = npu_text_decode(name, bytes, section->size, error);
  if (!text)
    return FALSE;
  /* Nothing is below this folder, so no file is read. */
  *document = npu_document_parse(name, "/dev/null", text);
  npu_arena_take((*document)->arena, text);
  npu_arena_take((*document)->arena, g_steal_pointer(&name));
  (*document)->trust = NPU_TRUST_PACKED;
  return TRUE;
}

static void add_if_model(GPtrArray *sections, const NpuNode *node) {
  if (npu_node_get(node, "path") || npu_node_get(node, "url") || npu_node_get(node, "engine") ||
      npu_node_get(node, "options"))
    g_ptr_array_add(sections, (gpointer)node);
}

GPtrArray *npu_pack_find_model_sections(const NpuDocument *document) {
  const NpuNode *stages = npu_node_get(document->root, "stages");
  GPtrArray *sections = g_ptr_array_new();

  add_if_model(sections, npu_node_get(document->root, "model"));
  for (guint i = 0; stages && i < stages->length; i++)
    add_if_model(sections, stages->items[i]);
  return sections;
}
