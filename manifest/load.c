#include "manifest/load.h"

#include "manifest/pack/pack.h"
#include "manifest/read/reader.h"
#include "manifest/yaml/text.h"
#include "runtime/base/text.h"
#include "runtime/model/files.h"

#define FORMAT_VERSION 1

static gboolean check_version(const NpuNode *root) {
  const NpuNode *node = npu_node_get(root, "version");
  gint64 version = FORMAT_VERSION;

  if (npu_node_int(node, 0, G_MAXINT, &version) && version != FORMAT_VERSION)
    return npu_node_fail(node,
                         "is %s, but this gst-npu reads version %d\n"
                         "hint: this is the version of the manifest's format, not of the model",
                         node->text, FORMAT_VERSION);
  return TRUE;
}

static NpuBuilder *new_builder(const NpuDocument *document) {
  g_autofree gchar *stem = npu_path_get_stem(document->name);
  const gchar *name = stem;

  npu_node_text(npu_node_get(document->root, "name"), &name);
  return npu_builder_new(name);
}

static void place_fault(gconstpointer origin, const gchar *message, gpointer data) {
  const NpuDocument *document = data;
  GError error = {NPU_ERROR, NPU_ERROR_INVALID, (gchar *)message};

  npu_node_fail_error(origin ? origin : document->root, &error);
}

static gboolean is_model_file(const NpuPlan *plan, const gchar *path) {
  for (guint i = 0; i < plan->table->stages_len; i++) {
    const SimaPluginStageSpec *row = &plan->table->stages[i];

    if (row->payload_kind == SIMA_PLUGIN_STAGE_PAYLOAD_PROCESSMLA &&
        g_strcmp0(row->payload.processmla.model_path, path) == 0)
      return TRUE;
  }
  return FALSE;
}

/* The manifest comes first. */
static gchar **list_files(const NpuPlan *plan, const NpuDocument *document) {
  GPtrArray *paths = g_ptr_array_new();

  g_ptr_array_add(paths, npu_pack_find_file(document->name));
  for (guint i = 0; i < document->files->len; i++) {
    const NpuNamedFile *file = &g_array_index(document->files, NpuNamedFile, i);
    GError *error = NULL;

    if (is_model_file(plan, file->path))
      npu_reader_accept(npu_model_add_files(paths, NULL, file->path, &error), file->node, &error);
    else
      g_ptr_array_add(paths, g_strdup(file->path));
  }
  g_ptr_array_add(paths, NULL);
  return (gchar **)g_ptr_array_free(paths, FALSE);
}

static void take_snapshot(NpuPlan *plan, const NpuDocument *document) {
  GError *error = NULL;

  plan->source.snapshot = npu_snapshot_take(npu_plan_get_files(plan) + 1, &error);
  npu_reader_accept(plan->source.snapshot != NULL, document->root, &error);
  plan->source.named_files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
  for (guint i = 0; i < document->files->len; i++) {
    const NpuNamedFile *file = &g_array_index(document->files, NpuNamedFile, i);

    g_hash_table_insert(plan->source.named_files, g_strdup(file->node->text), g_strdup(file->path));
  }
}

/* Keeps all that is needed to plan again for another frame. */
static void keep_source(NpuPlan *plan, const NpuReader *reader) {
  plan->canvas_multiple = reader->canvas_multiple;
  plan->source = reader->source;
  plan->source.name = npu_arena_text(plan->arena, reader->source.name);
  plan->source.folder = npu_arena_text(plan->arena, reader->source.folder);
  plan->source.text = npu_arena_text(plan->arena, reader->source.text);
  if (plan->source.snapshot) {
    npu_snapshot_ref(plan->source.snapshot);
    g_hash_table_ref(plan->source.named_files);
  } else {
    take_snapshot(plan, reader->document);
  }
}

static GHashTable *list_stand_ins(const NpuPlanSource *source, NpuArena *arena) {
  GHashTable *stand_ins = g_hash_table_new(g_str_hash, g_str_equal);
  GHashTableIter files;
  gpointer text, path;

  g_hash_table_iter_init(&files, source->named_files);
  while (g_hash_table_iter_next(&files, &text, &path))
    g_hash_table_insert(
        stand_ins, text,
        npu_arena_take(arena, g_strconcat(source->root ? source->root : "", path, NULL)));
  return stand_ins;
}

static NpuPlan *plan_document(NpuDocument *document, const NpuPlanSource *source) {
  g_autoptr(NpuBuilder) builder = new_builder(document);
  NpuReader reader = {.document = document, .builder = builder, .source = *source};
  const NpuNode *root = document->root;
  guint fuse = 0;
  gboolean complete;
  NpuPlan *plan;

  if (root->kind != NPU_NODE_MAP) {
    npu_node_fail(root, "must be a mapping with a \"model\" or \"stages\"\n"
                        "hint: \"gst-npu init MODEL\" writes one");
    return NULL;
  }
  if (!check_version(root))
    return NULL;
  npu_node_choice(npu_node_get(root, "fuse"), NPU_KEYS("both", "input", "output", "none"), &fuse);
  reader.fuse_input = fuse == 0 || fuse == 1;
  reader.fuse_output = fuse == 0 || fuse == 2;
  complete =
      npu_node_get(root, "stages") ? npu_read_long_form(&reader) : npu_read_short_form(&reader);
  plan = complete ? npu_builder_finish(builder, place_fault, document, NULL) : NULL;
  if (plan)
    plan->files = list_files(plan, document);
  if (plan && reader.canvas_multiple > 0)
    keep_source(plan, &reader);
  return plan;
}

static NpuPlan *plan_source(const NpuPlanSource *source, NpuDocument **kept, GError **error) {
  g_autoptr(NpuDocument) document = npu_document_parse(source->name, source->folder, source->text);
  g_autoptr(GHashTable) stand_ins =
      source->snapshot ? list_stand_ins(source, document->arena) : NULL;

  document->trust = npu_pack_cache_holds(source->folder) ? NPU_TRUST_PACKED : source->trust;
  document->stand_ins = stand_ins;
  g_autoptr(NpuPlan) plan = document->root ? plan_document(document, source) : NULL;
  document->stand_ins = NULL;
  if (!npu_document_finish(document, error))
    return NULL;
  if (kept) {
    document->name = npu_arena_text(document->arena, source->name);
    document->folder = npu_arena_text(document->arena, source->folder);
    document->text = npu_arena_text(document->arena, source->text);
    *kept = g_steal_pointer(&document);
  }
  return g_steal_pointer(&plan);
}

/* @source says how to plan; this gives it the rest. */
static NpuPlan *plan_text(NpuPlanSource source, const gchar *text, const gchar *name,
                          const gchar *folder, NpuDocument **kept, GError **error) {
  g_autofree gchar *shown = g_utf8_make_valid(name, -1);
  g_autofree gchar *here = g_get_current_dir();
  g_autofree gchar *absolute =
      g_build_filename(g_path_is_absolute(folder) ? "" : here, folder, NULL);

  source.name = shown;
  source.folder = absolute;
  source.text = text;
  return plan_source(&source, kept, error);
}

static NpuPlan *plan_file(NpuPlanSource source, const gchar *path, NpuDocument **document,
                          GError **error) {
  g_autofree gchar *file = npu_pack_find_manifest(path, error);
  g_autofree gchar *text = file ? npu_text_read(file, error) : NULL;
  g_autofree gchar *folder = NULL;

  if (!text)
    return NULL;
  /* What comes through a pipe has no folder of its own. */
  folder = g_file_test(file, G_FILE_TEST_IS_REGULAR) && !g_str_equal(file, "/dev/stdin")
               ? g_path_get_dirname(file)
               : g_strdup(".");
  return plan_text(source, text, path, folder, document, error);
}

NpuPlan *npu_plan_load_document(const gchar *path, NpuDocument **document, GError **error) {
  return plan_file((NpuPlanSource){0}, path, document, error);
}

NpuPlan *npu_plan_load_to_pack(const gchar *path, gboolean any_device, NpuDocument **document,
                               GError **error) {
  return plan_file((NpuPlanSource){.any_device = any_device, .trust = NPU_TRUST_PACKING}, path,
                   document, error);
}

NpuPlan *npu_plan_load(const gchar *path, GError **error) {
  g_return_val_if_fail(path, NULL);
  return npu_plan_load_document(path, NULL, error);
}

NpuPlan *npu_plan_load_text(const gchar *text, gssize length, const gchar *name,
                            const gchar *folder, GError **error) {
  g_autofree gchar *clean =
      npu_text_decode(name, text, length < 0 ? strlen(text) : (gsize)length, error);

  return clean ? plan_text((NpuPlanSource){0}, clean, name, folder, NULL, error) : NULL;
}

NpuPlan *npu_plan_for_frame(NpuPlan *plan, guint width, guint height, GError **error) {
  NpuPlanSource source = plan->source;

  if (!npu_plan_depends_on_frame(plan))
    return npu_plan_ref(plan);
  source.frame_width = npu_round_canvas(width, plan->canvas_multiple);
  source.frame_height = npu_round_canvas(height, plan->canvas_multiple);
  if (!npu_snapshot_restore(source.snapshot, &source.root, error))
    return NULL;
  if (source.root == plan->source.root && source.frame_width == plan->source.frame_width &&
      source.frame_height == plan->source.frame_height)
    return npu_plan_ref(plan);
  return plan_source(&source, NULL, error);
}
