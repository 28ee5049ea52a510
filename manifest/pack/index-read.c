#include "manifest/pack/index.h"

#include <string.h>

#include "manifest/yaml/text.h"
#include "manifest/yaml/value.h"
#include "runtime/tensor/tensor.h"

#define MAX_DEVICES 64

const gchar *const npu_section_type_names[] = {"manifest", "model", "weights",
                                               "labels",   "data",  NULL};
const gchar *const npu_core_mode_names[] = {"single", "multi", "global", NULL};

typedef struct {
  NpuPackIndex *index;
  GHashTable *files; /* of NpuPackSection, by path */
  guint n_sections;
} Reader;

/* Gives an item that the index's arena keeps, or NULL after a fault. */
typedef gconstpointer (*ReadFunc)(Reader *self, const NpuNode *node);

gboolean npu_pack_is_safe_path(const gchar *path) {
  g_auto(GStrv) parts = g_strsplit(path, "/", -1);

  for (const gchar *at = path; *at; at++) {
    if (g_ascii_iscntrl(*at) || *at == '\\')
      return FALSE;
  }
  for (guint i = 0; parts[i]; i++) {
    if (!*parts[i] || g_str_equal(parts[i], ".") || g_str_equal(parts[i], ".."))
      return FALSE;
  }
  return *path && strlen(path) <= NPU_PACK_MAX_PATH && g_utf8_validate(path, -1, NULL);
}

static gconstpointer read_text(Reader *self, const NpuNode *node) {
  const gchar *text = NULL;

  return npu_node_text(node, &text) ? npu_arena_text(self->index->arena, text) : NULL;
}

static gint64 read_number(const NpuNode *map, const gchar *key, gint64 max) {
  gint64 value = 0;

  npu_node_int(npu_node_require(map, key, NULL), 0, max, &value);
  return value;
}

static guint read_choice(const NpuNode *map, const gchar *key, const gchar *const *names) {
  guint value = 0;

  npu_node_choice(npu_node_require(map, key, NULL), names, &value);
  return value;
}

static sima_ev_dtype read_dtype(const NpuNode *map) {
  const NpuNode *node = npu_node_require(map, "dtype", NULL);
  const gchar *name = NULL;

  if (npu_node_text(node, &name) && !npu_dtype_from_name(name))
    npu_node_fail(node, "is \"%s\", an unknown type", name);
  return name ? npu_dtype_from_name(name) : SIMA_EV_DTYPE_INVALID;
}

static gpointer read_list(Reader *self, const NpuNode *list, guint limit, ReadFunc read) {
  GPtrArray *items = g_ptr_array_new();

  npu_node_check_count(list, limit);
  for (guint i = 0; i < npu_node_count(list) && list->document->n_faults == 0; i++)
    g_ptr_array_add(items, (gpointer)read(self, npu_node_item(list, i)));
  return npu_pack_close_list(self->index->arena, items);
}

static gconstpointer read_tensor(Reader *self, const NpuNode *node) {
  NpuPackTensor *tensor = npu_arena_alloc(self->index->arena, 1, sizeof *tensor);
  const NpuNode *shape = npu_node_require(node, "shape", NULL);

  tensor->name = read_text(self, npu_node_require(node, "name", NULL));
  tensor->direction = read_choice(node, "direction", (const gchar *[]){"input", "output", NULL});
  tensor->dtype = read_dtype(node);
  tensor->nbytes = read_number(node, "size", G_MAXINT64);
  if (npu_node_check_count(shape, SIMA_EV_MAX_RANK))
    tensor->rank = npu_node_count(shape);
  for (guint i = 0; i < tensor->rank; i++)
    npu_node_int(npu_node_item(shape, i), NPU_FREE_SIZE, G_MAXINT64, &tensor->sizes[i]);
  return tensor;
}

static void add_file(Reader *self, const NpuNode *node, NpuPackSection *section) {
  const NpuPackSection *first = g_hash_table_lookup(self->files, section->file);

  if (!npu_pack_is_safe_path(section->file) || g_str_equal(section->file, NPU_PACK_INDEX) ||
      g_str_equal(section->file, NPU_PACK_SUMS)) {
    npu_node_fail(node, "has the file \"%s\", which is not a plain path of its own in the pack",
                  section->file);
  } else if (!first) {
    g_hash_table_insert(self->files, (gpointer)section->file, section);
    g_ptr_array_add(self->index->files, section);
  } else if (first->size != section->size || !g_str_equal(first->sha256, section->sha256)) {
    npu_node_fail(node, "disagrees with an earlier section about \"%s\"", section->file);
  }
}

static gconstpointer read_section(Reader *self, const NpuNode *node) {
  NpuPackSection *section = npu_arena_alloc(self->index->arena, 1, sizeof *section);

  if (++self->n_sections > NPU_PACK_MAX_SECTIONS)
    npu_node_fail(node, "passes the limit of %d sections", NPU_PACK_MAX_SECTIONS);
  section->type = read_choice(node, "type", npu_section_type_names);
  section->name = read_text(self, npu_node_require(node, "name", NULL));
  section->file = read_text(self, npu_node_require(node, "file", NULL));
  section->size = read_number(node, "size", NPU_PACK_MAX_FILE_BYTES);
  section->sha256 = read_text(self, npu_node_require(node, "sha256", NULL));
  section->devices =
      read_list(self, npu_node_require(node, "devices", NULL), MAX_DEVICES, read_text);
  section->tensors =
      read_list(self, npu_node_require(node, "tensors", NULL), NPU_PACK_MAX_TENSORS, read_tensor);
  if (section->file && section->sha256)
    add_file(self, node, section);
  return section;
}

static const NpuPackLlm *read_llm(Reader *self, const NpuNode *node) {
  NpuPackLlm *llm = npu_arena_alloc(self->index->arena, 1, sizeof *llm);
  const NpuNode *cache = npu_node_require(node, "kv_cache", NULL);

  llm->max_batch_size = read_number(node, "max_batch_size", G_MAXINT);
  llm->max_seq_len = read_number(node, "max_seq_len", G_MAXINT);
  llm->cache_dtype = read_dtype(cache);
  llm->cache_layers = read_number(cache, "layers", G_MAXINT);
  llm->cache_heads = read_number(cache, "heads", G_MAXINT);
  llm->cache_head_size = read_number(cache, "head_size", G_MAXINT);
  llm->cache_bytes = read_number(cache, "size", G_MAXINT64);
  return llm;
}

static gconstpointer read_model(Reader *self, const NpuNode *node) {
  NpuPackModel *model = npu_arena_alloc(self->index->arena, 1, sizeof *model);

  model->name = read_text(self, npu_node_require(node, "name", NULL));
  model->architecture = read_text(self, npu_node_require(node, "architecture", NULL));
  model->engine = read_text(self, npu_node_require(node, "engine", NULL));
  model->core_mode = read_choice(node, "core_mode", npu_core_mode_names);
  model->devices = read_list(self, npu_node_require(node, "devices", NULL), MAX_DEVICES, read_text);
  if (read_choice(node, "type", (const gchar *[]){"cnn", "llm", NULL}))
    model->llm = read_llm(self, npu_node_require(node, "llm", NULL));
  model->sections = read_list(self, npu_node_require(node, "sections", NULL), NPU_PACK_MAX_SECTIONS,
                              read_section);
  return model;
}

static void check_names(const NpuNode *list, const NpuPackModel *const *models) {
  if (!models[0])
    npu_node_fail(list, "is empty");
  for (guint i = 0; models[i]; i++) {
    for (guint j = 0; j < i; j++) {
      if (g_str_equal(models[i]->name, models[j]->name))
        npu_node_fail(npu_node_item(list, i), "is a second model named \"%s\"", models[i]->name);
    }
  }
}

static void read_root(NpuPackIndex *index, const NpuNode *root) {
  g_autoptr(GHashTable) files = g_hash_table_new(g_str_hash, g_str_equal);
  Reader reader = {index, files};
  gint64 version;

  read_choice(root, "format", (const gchar *[]){"gst-npu-pack", NULL});
  version = read_number(root, "version", G_MAXINT);
  if (root->document->n_faults == 0 && version != NPU_PACK_VERSION)
    npu_node_fail(npu_node_require(root, "version", NULL),
                  "is %d, but this gst-npu reads packs of version %d\n"
                  "hint: update gst-npu, or make the pack again",
                  (gint)version, NPU_PACK_VERSION);
  if (root->document->n_faults > 0)
    return;
  index->name = read_text(&reader, npu_node_require(root, "name", NULL));
  index->models =
      read_list(&reader, npu_node_require(root, "models", NULL), NPU_PACK_MAX_MODELS, read_model);
  if (root->document->n_faults == 0)
    check_names(npu_node_require(root, "models", NULL), index->models);
}

gboolean npu_pack_index_parse(NpuPackIndex *index, const gchar *name, const gchar *bytes,
                              gsize length, GError **error) {
  g_autofree gchar *text = npu_text_decode(name, bytes, length, error);
  g_autoptr(NpuDocument) document = text ? npu_document_parse(name, ".", text) : NULL;

  *index = (NpuPackIndex){.files = g_ptr_array_new(), .arena = npu_arena_new()};
  if (!document)
    return FALSE;
  if (document->root)
    read_root(index, document->root);
  return npu_document_finish(document, error) &&
         (index->models || npu_fail(error, NPU_ERROR_INVALID, "%s is empty", name));
}

void npu_pack_index_clear(NpuPackIndex *index) {
  g_clear_pointer(&index->files, g_ptr_array_unref);
  g_clear_pointer(&index->arena, g_ptr_array_unref);
}

gchar *npu_pack_index_list_sums(const NpuPackIndex *index, const gchar *text, gsize length) {
  g_autofree gchar *own = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, (gssize)length);
  GString *out = g_string_new(NULL);

  g_string_append_printf(out, "%s  " NPU_PACK_INDEX "\n", own);
  for (guint i = 0; i < index->files->len; i++) {
    const NpuPackSection *section = index->files->pdata[i];

    g_string_append_printf(out, "%s  %s\n", section->sha256, section->file);
  }
  return g_string_free(out, FALSE);
}
