/* Gathers the files of a pack's models. Files keep their names, and those of one folder stay
 * together, so that a model finds its weights and models can share them. */
#include "tools/pack/draft-private.h"

#include <npu/engine.h>

#include "manifest/load.h"
#include "manifest/read/reader.h"
#include "manifest/yaml/text.h"
#include "manifest/yaml/value.h"
#include "manifest/yaml/words.h"
#include "runtime/base/text.h"
#include "runtime/model/files.h"
#include "tools/emit/reprint.h"
#include "tools/emit/write.h"

#define MAX_STEM 80

static void free_model(gpointer data) {
  NpuModelDraft *model = data;

  g_ptr_array_unref(model->sections);
  g_free(model);
}

NpuPackDraft *npu_pack_draft_new(void) {
  NpuPackDraft *self = g_new(NpuPackDraft, 1);

  *self = (NpuPackDraft){
      npu_arena_new(), g_ptr_array_new_with_free_func(free_model),
      g_ptr_array_new_with_free_func(g_free), g_ptr_array_new_with_free_func(g_free),
      g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_bytes_unref)};
  return self;
}

void npu_pack_draft_free(NpuPackDraft *self) {
  g_hash_table_unref(self->contents);
  g_ptr_array_unref(self->sources);
  g_ptr_array_unref(self->folders);
  g_ptr_array_unref(self->models);
  g_ptr_array_unref(self->arena);
  g_free(self);
}

void npu_pack_draft_allow_any_device(NpuPackDraft *self) {
  self->any_device = TRUE;
}

GPtrArray *npu_pack_draft_get_sources(const NpuPackDraft *self) {
  return self->sources;
}

/* @bytes: (transfer full) */
static NpuPackSection *new_section(NpuPackDraft *self, NpuSectionType type, const gchar *name,
                                   const gchar *file, GBytes *bytes) {
  NpuPackSection section = {
      .type = type,
      .name = npu_arena_text(self->arena, name),
      .file = npu_arena_text(self->arena, file),
      .size = g_bytes_get_size(bytes),
      .sha256 = npu_arena_take(self->arena, g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, bytes)),
  };

  g_hash_table_insert(self->contents, (gpointer)section.file, bytes);
  return npu_arena_copy(self->arena, &section, sizeof section);
}

static gchar *place_file(NpuPackDraft *self, const gchar *folder, const gchar *name) {
  g_autofree gchar *real = realpath(folder, NULL);
  guint index = self->folders->len;

  if (!g_ptr_array_find_with_equal_func(self->folders, real ? real : folder, g_str_equal, &index)) {
    index = self->folders->len;
    g_ptr_array_add(self->folders, g_strdup(real ? real : folder));
  }
  return g_strdup_printf("files-%u/%s", index + 1, name);
}

/* @name is relative to @folder. */
static NpuPackSection *add_file(NpuPackDraft *self, NpuModelDraft *model, NpuSectionType type,
                                const gchar *folder, const gchar *name, GError **error) {
  g_autofree gchar *path = g_build_filename(folder, name, NULL);
  g_autofree gchar *shown = npu_text_printable(path);
  g_autofree gchar *file = place_file(self, folder, name);
  g_autoptr(GBytes) bytes = NULL;

  if (!npu_pack_is_safe_path(name))
    g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID,
                "cannot be packed: its name must be plain UTF-8, and stay in the model's folder");
  else
    bytes = npu_pack_map_file(path, error);
  if (bytes && g_bytes_get_size(bytes) > NPU_PACK_MAX_FILE_BYTES) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_LIMIT, "a section must be smaller than 8 GiB");
  } else if (bytes) {
    NpuPackSection *section = new_section(self, type, name, file, g_steal_pointer(&bytes));

    g_ptr_array_add(self->sources, g_steal_pointer(&path));
    g_ptr_array_add(model->sections, section);
    return section;
  }
  g_prefix_error(error, "%s: ", shown);
  return NULL;
}

NpuPackSection *npu_pack_draft_add_file(NpuPackDraft *self, NpuModelDraft *model,
                                        NpuSectionType type, const gchar *path, GError **error) {
  g_autofree gchar *folder = g_path_get_dirname(path);
  g_autofree gchar *name = g_path_get_basename(path);

  return add_file(self, model, type, folder, name, error);
}

static NpuPackSection *add_model_file(NpuPackDraft *self, NpuModelDraft *model, const gchar *path,
                                      GError **error) {
  NpuPackSection *section = npu_pack_draft_add_file(self, model, NPU_SECTION_MODEL, path, error);
  g_autoptr(GPtrArray) weights = section ? npu_model_list_companions(NULL, path, error) : NULL;
  g_autofree gchar *folder = g_path_get_dirname(path);

  for (guint i = 0; weights && i < weights->len; i++) {
    const gchar *name = weights->pdata[i];

    if (!add_file(self, model, NPU_SECTION_WEIGHTS, folder,
                  g_str_has_prefix(name, "./") ? name + 2 : name, error))
      return NULL;
  }
  return weights ? section : NULL;
}

static gboolean add_opened_model(NpuPackDraft *self, NpuModelDraft *draft, const gchar *name,
                                 const NpuModel *model, GError **error) {
  NpuPackSection *section = add_model_file(self, draft, npu_model_get_path(model), error);

  draft->facts.name = npu_arena_text(self->arena, name);
  if (section)
    npu_pack_describe_model(self->arena, draft, section, model);
  return section != NULL;
}

static gboolean add_bare_model(NpuPackDraft *self, NpuModelDraft *draft, const gchar *path,
                               GError **error) {
  g_autoptr(NpuModel) model = npu_model_new(path, NULL, NULL, NULL, 0, error);
  g_autofree gchar *name = npu_path_get_stem(path);

  return model && add_opened_model(self, draft, name, model, error);
}

/* A language model's sizes are free, so it has no stage table unless its manifest fixes them. This
 * gives its path, or NULL for any other manifest. */
static const gchar *find_language_model(const NpuDocument *document) {
  const NpuNode *section = npu_node_get(document->root, "model");
  const gchar *path = NULL;

  if (npu_node_get(section, "inputs") || !npu_node_file(npu_node_get(section, "path"), &path))
    return NULL;

  g_autoptr(NpuModel) model = npu_model_new(path, NULL, NULL, NULL, 0, NULL);
  return model && npu_kv_summarise(model, &(NpuKvSummary){0}) ? path : NULL;
}

static const gchar *read_word(NpuPackDraft *self, const NpuNode *node) {
  const gchar *text = NULL;

  return npu_node_text(node, &text) ? npu_arena_take(self->arena, g_ascii_strdown(text, -1)) : NULL;
}

/* @document is not packed, so it may say no more than the index can hold. */
static gboolean add_language_model(NpuPackDraft *self, NpuModelDraft *draft, NpuDocument *document,
                                   const gchar *path, GError **error) {
  const NpuNode *section = npu_node_get(document->root, "model");
  const NpuNode *options = npu_node_get(section, "options");
  const gchar *engine = read_word(self, npu_node_get(section, "engine"));
  const gchar *device = read_word(self, npu_node_get(section, "device"));
  NpuOption mode = {"core-mode", read_word(self, npu_node_get(options, "core-mode"))};
  g_autofree gchar *stem = npu_path_get_stem(document->name);
  const gchar *name = stem;
  gint64 version;

  npu_node_check_keys(document->root, NPU_KEYS("version", "name", "model"), NULL);
  npu_node_check_keys(section, NPU_KEYS("path", "engine", "device", "options"), NULL);
  npu_node_check_keys(options, NPU_KEYS("core-mode"), NULL);
  npu_node_int(npu_node_get(document->root, "version"), 1, 1, &version);
  npu_node_text(npu_node_get(document->root, "name"), &name);
  if (!npu_document_finish(document, error))
    return FALSE;

  g_autoptr(NpuModel) model = npu_model_new(path, engine, self->any_device ? NULL : device, &mode,
                                            mode.value ? 1 : 0, error);
  if (!model || !add_opened_model(self, draft, name, model, error))
    return FALSE;
  if (device)
    draft->facts.devices = npu_pack_list_one(self->arena, device);
  return TRUE;
}

static const SimaPluginStageSpec *find_row(const NpuStageTable *table,
                                           SimaPluginStagePayloadKind kind, const gchar *path) {
  for (const SimaPluginStageSpec *row = table->stages; row < table->stages + table->stages_len;
       row++) {
    if (row->payload_kind == kind &&
        (!path || g_strcmp0(row->payload.processmla.model_path, path) == 0))
      return row;
  }
  return NULL;
}

static const NpuPackSection *add_named_file(NpuPackDraft *self, NpuModelDraft *draft,
                                            const NpuStageTable *table, const NpuNamedFile *file,
                                            GError **error) {
  const SimaPluginStageSpec *row =
      find_row(table, SIMA_PLUGIN_STAGE_PAYLOAD_PROCESSMLA, file->path);
  gboolean is_labels = file->node->key && npu_text_same_word(file->node->key->text, "labels");

  if (!row)
    return npu_pack_draft_add_file(self, draft, is_labels ? NPU_SECTION_LABELS : NPU_SECTION_DATA,
                                   file->path, error);

  NpuPackSection *section = add_model_file(self, draft, file->path, error);
  if (section)
    npu_pack_describe_stage(self->arena, draft, section, row);
  return section;
}

static gchar *name_manifest(const NpuPackDraft *self, const gchar *name) {
  g_autofree gchar *stem =
      g_strcanon(g_strndup(name, MAX_STEM), G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_", '_');
  gchar *file = g_strconcat(stem, ".yaml", NULL);

  if (!g_hash_table_contains(self->contents, file))
    return file;
  g_free(file);
  return g_strdup_printf("%s.%u.yaml", stem, self->models->len);
}

static void add_manifest_text(NpuPackDraft *self, NpuModelDraft *draft, const NpuNode *root,
                              GHashTable *edits) {
  g_autofree gchar *file = name_manifest(self, draft->facts.name);
  GString *text = g_string_new(NULL);

  if (!npu_node_get(root, "name")) {
    npu_write_text(g_string_append(text, "name: "), draft->facts.name);
    g_string_append_c(text, '\n');
  }
  for (guint i = 0; i < root->length; i++)
    npu_write_entry(text, root->items[i], 0, edits);
  g_ptr_array_insert(
      draft->sections, 0,
      new_section(self, NPU_SECTION_MANIFEST, file, file, g_string_free_to_bytes(text)));
}

static gboolean add_planned(NpuPackDraft *self, NpuModelDraft *draft, const gchar *path,
                            GError **error) {
  g_autoptr(GHashTable) edits = g_hash_table_new(NULL, NULL);
  g_autoptr(NpuDocument) document = NULL;
  g_autoptr(NpuPlan) plan = npu_plan_load_to_pack(path, self->any_device, &document, error);

  if (!plan)
    return FALSE;

  const NpuStageTable *table = npu_plan_get_table(plan);
  const SimaPluginStageSpec *decoder = find_row(table, SIMA_PLUGIN_STAGE_PAYLOAD_BOXDECODE, NULL);
  const SimaPluginStageSpec *infer = find_row(table, SIMA_PLUGIN_STAGE_PAYLOAD_PROCESSMLA, NULL);
  draft->has_manifest = TRUE;
  draft->facts.name = npu_arena_text(self->arena, table->name);
  if (decoder)
    draft->facts.architecture = npu_arena_text(self->arena, decoder->payload.boxdecode.decode_type);
  if (infer && !infer->payload.processmla.model_path)
    npu_pack_describe_stage(self->arena, draft, &(NpuPackSection){0}, infer);
  for (guint i = 0; i < document->files->len; i++) {
    const NpuNamedFile *file = &g_array_index(document->files, NpuNamedFile, i);
    const NpuPackSection *section = add_named_file(self, draft, table, file, error);

    if (!section)
      return FALSE;
    g_hash_table_insert(edits, (gpointer)file->node, (gpointer)section->file);
    if (file->node->key && npu_text_same_word(file->node->key->text, "url"))
      g_hash_table_insert(edits, (gpointer)file->node->key, "path");
  }
  add_manifest_text(self, draft, document->root, edits);
  return TRUE;
}

static gboolean add_manifest(NpuPackDraft *self, NpuModelDraft *draft, const gchar *path,
                             GError **error) {
  g_autofree gchar *text =
      g_file_test(path, G_FILE_TEST_IS_REGULAR) ? npu_text_read(path, NULL) : NULL;
  g_autofree gchar *folder = g_path_get_dirname(path);
  g_autoptr(NpuDocument) document = npu_document_parse(path, folder, text ? text : "");
  const gchar *model = find_language_model(document);

  g_ptr_array_add(self->sources, g_strdup(path));
  return model ? add_language_model(self, draft, document, model, error)
               : add_planned(self, draft, path, error);
}

gboolean npu_pack_draft_add(NpuPackDraft *self, const gchar *path, GError **error) {
  NpuModelDraft *draft = g_new0(NpuModelDraft, 1);

  draft->sections = g_ptr_array_new();
  g_ptr_array_add(self->models, draft);
  if (self->models->len > NPU_PACK_MAX_MODELS)
    return npu_fail(error, NPU_ERROR_LIMIT, "a pack holds at most %d models", NPU_PACK_MAX_MODELS);
  if (!(npu_engine_recognise(path) ? add_bare_model : add_manifest)(self, draft, path, error))
    return FALSE;
  for (guint i = 0; i + 1 < self->models->len; i++) {
    const NpuModelDraft *other = self->models->pdata[i];

    if (g_str_equal(other->facts.name, draft->facts.name))
      return npu_fail(error, NPU_ERROR_INVALID,
                      "%s: the pack has a model named \"%s\" already\n"
                      "hint: give each manifest its own \"name\"",
                      path, draft->facts.name);
  }
  return TRUE;
}
