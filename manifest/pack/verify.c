/* Checks that a pack is intact, and that it is only data. */
#include "manifest/pack/contents.h"
#include "manifest/pack/pack.h"
#include "manifest/read/model.h"

/* The index names the engine of a manifest's first model. */
static void check_engine(const NpuPackModel *model, const NpuNode *section) {
  const NpuNode *engine = npu_node_get(section, "engine");

  if (engine && engine->text && g_ascii_strcasecmp(engine->text, model->engine) != 0)
    npu_node_fail(engine,
                  "is \"%s\", but the pack's index says \"%s\"\n"
                  "hint: the pack was not made by \"gst-npu pack\"; ask for its source",
                  engine->text, model->engine);
}

static void check_decoder_files(const NpuNode *section) {
  for (const gchar *const *key = NPU_KEYS("labels", "priors"); *key; key++) {
    const NpuNode *node = npu_node_get(section, *key);
    const gchar *path;

    if (node && node->kind == NPU_NODE_SCALAR)
      npu_node_file(node, &path);
  }
}

/* Planning applies the same rules, but it also opens models and asks servers. */
static gboolean check_manifest(const NpuPack *pack, const NpuPackModel *model, GError **error) {
  g_autoptr(NpuDocument) document = NULL;

  if (!npu_pack_parse_manifest(pack, model, &document, error))
    return FALSE;
  if (!document)
    return TRUE;

  g_autoptr(GPtrArray) sections = npu_pack_find_model_sections(document);
  const NpuNode *stages = npu_node_get(document->root, "stages");
  if (sections->len > 0)
    check_engine(model, sections->pdata[0]);
  for (guint i = 0; i < sections->len; i++)
    npu_model_section_read(&(NpuModelSection){0}, sections->pdata[i], model->engine);
  check_decoder_files(npu_node_get(document->root, "decode"));
  for (guint i = 0; stages && i < stages->length; i++)
    check_decoder_files(stages->items[i]);
  return npu_document_finish(document, error);
}

gboolean npu_pack_verify(const NpuPack *pack, GError **error) {
  for (guint i = 0; i < pack->index.files->len; i++) {
    g_autoptr(GBytes) bytes = npu_pack_read_section(pack, pack->index.files->pdata[i], error);

    if (!bytes)
      return FALSE;
  }
  for (const NpuPackModel *const *model = pack->index.models; *model; model++) {
    if (!check_manifest(pack, *model, error))
      return FALSE;
  }
  return TRUE;
}
