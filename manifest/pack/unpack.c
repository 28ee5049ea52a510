/* Puts a pack's files on disk, where engines and manifests need them. */
#include <errno.h>
#include <string.h>

#include "manifest/pack/pack.h"

/* A file that is right already is left alone. Any other is replaced at once, so that processes may
 * unpack into one folder at the same time. */
static gboolean put_file(const gchar *folder, const gchar *file, GBytes *bytes, GError **error) {
  g_autofree gchar *path = g_build_filename(folder, file, NULL);
  g_autofree gchar *parent = g_path_get_dirname(path);
  g_autoptr(GBytes) old = npu_pack_map_file(path, NULL);
  g_autoptr(GError) fault = NULL;

  if (old && g_bytes_equal(old, bytes))
    return TRUE;
  if (g_mkdir_with_parents(parent, 0777) != 0)
    return npu_fail(error, NPU_ERROR_IO, "cannot make the folder %s: %s", parent,
                    g_strerror(errno));
  return g_file_set_contents_full(path, g_bytes_get_data(bytes, NULL),
                                  (gssize)g_bytes_get_size(bytes), G_FILE_SET_CONTENTS_CONSISTENT,
                                  0666, &fault) ||
         npu_fail(error, NPU_ERROR_IO, "cannot unpack section \"%s\": %s", file, fault->message);
}

static gboolean put_files(const NpuPack *pack, const gchar *folder, GError **error) {
  for (guint i = 0; i < pack->index.files->len; i++) {
    const NpuPackSection *section = pack->index.files->pdata[i];
    g_autoptr(GBytes) bytes = g_bytes_new_from_bytes(pack->bytes, section->offset, section->size);

    if (!put_file(folder, section->file, bytes, error))
      return FALSE;
  }
  return put_file(folder, NPU_PACK_SUMS, pack->sums_text, error) &&
         put_file(folder, NPU_PACK_INDEX, pack->index_text, error);
}

gboolean npu_pack_unpack(const NpuPack *pack, const gchar *folder, GError **error) {
  g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);

  if (!*folder || (dir ? g_dir_read_name(dir) != NULL : g_file_test(folder, G_FILE_TEST_EXISTS)))
    return npu_fail(error, NPU_ERROR_INVALID,
                    "\"%s\" is not an empty folder\nhint: name a new one to unpack into", folder);
  return npu_pack_verify(pack, error) && put_files(pack, folder, error);
}

static gchar *find_cache(void) {
  g_autofree gchar *folder = g_build_filename(g_get_user_cache_dir(), "gst-npu", "packs", NULL);

  return g_canonicalize_filename(folder, NULL);
}

gboolean npu_pack_cache_holds(const gchar *folder) {
  g_autofree gchar *cache = find_cache();
  g_autofree gchar *absolute = g_canonicalize_filename(folder, NULL);

  return g_str_has_prefix(absolute, cache) && absolute[strlen(cache)] == '/';
}

gchar *npu_pack_cache_section(const NpuPack *pack, const NpuPackModel *model, NpuSectionType type,
                              GError **error) {
  g_autofree gchar *key = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, pack->index_text);
  g_autofree gchar *cache = find_cache();
  g_autofree gchar *folder = g_build_filename(cache, key, NULL);
  const NpuPackSection *section = npu_pack_find_section(model, type);
  g_autoptr(GError) fault = NULL;

  if (!section) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_NOT_FOUND, "%s: model \"%s\" was packed with no %s%s",
                pack->path, model->name, npu_section_type_names[type],
                model->llm ? "\nhint: no pipeline runs a language model; see npu_pack_new_model()"
                           : "\nhint: pack its manifest, which \"gst-npu init MODEL\" writes");
    return NULL;
  }
  if (!npu_pack_verify(pack, error))
    return NULL;
  if (put_files(pack, folder, &fault))
    return g_build_filename(folder, section->file, NULL);
  g_set_error(error, NPU_ERROR, NPU_ERROR_IO,
              "%s: %s\nhint: set XDG_CACHE_HOME to a folder that can be written", pack->path,
              fault->message);
  return NULL;
}

gchar *npu_pack_find_manifest(const gchar *path, GError **error) {
  const gchar *name;
  g_autofree gchar *file = npu_pack_split_reference(path, &name);

  if (!file)
    return g_strdup(path);

  g_autoptr(NpuPack) pack = npu_pack_open(file, error);
  const NpuPackModel *model = pack ? npu_pack_find_model(pack, name, error) : NULL;
  return model ? npu_pack_cache_section(pack, model, NPU_SECTION_MANIFEST, error) : NULL;
}
