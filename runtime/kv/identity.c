#include "runtime/kv/identity.h"

#include <glib/gstdio.h>
#include <npu/engine.h>

#include "runtime/base/private.h"

typedef struct {
  gchar *path;
  GStatBuf status;
} File;

struct NpuKvIdentity {
  GArray *files; /* none if the model has no file */
  gboolean known;
  guint8 digest[NPU_KV_DIGEST_SIZE];
};

static void clear_file(gpointer file) {
  g_free(((File *)file)->path);
}

static void add_file(NpuKvIdentity *identity, const gchar *path) {
  File file = {g_canonicalize_filename(path, NULL)};
  g_stat(path, &file.status);
  g_array_append_val(identity->files, file);
}

NpuKvIdentity *npu_kv_identity_new(const gchar *path) {
  NpuKvIdentity *identity = g_new0(NpuKvIdentity, 1);
  identity->files = g_array_new(FALSE, FALSE, sizeof(File));
  g_array_set_clear_func(identity->files, clear_file);
  g_autoptr(GPtrArray) weights = path ? npu_engine_list_files(NULL, path, NULL) : NULL;
  if (!weights)
    return identity;

  g_autofree gchar *folder = g_path_get_dirname(path);
  add_file(identity, path);
  for (guint i = 0; i < weights->len; i++) {
    g_autofree gchar *file = g_build_filename(folder, weights->pdata[i], NULL);
    add_file(identity, file);
  }
  return identity;
}

void npu_kv_identity_free(NpuKvIdentity *identity) {
  g_array_unref(identity->files);
  g_free(identity);
}

static gboolean is_unchanged(const File *file) {
  const GStatBuf *then = &file->status;
  GStatBuf now;
  return g_stat(file->path, &now) == 0 && S_ISREG(now.st_mode) && now.st_ino == then->st_ino &&
         now.st_size == then->st_size && now.st_mtim.tv_sec == then->st_mtim.tv_sec &&
         now.st_mtim.tv_nsec == then->st_mtim.tv_nsec;
}

static gboolean add_contents(GChecksum *checksum, const File *file, GError **error) {
  if (!is_unchanged(file))
    return npu_fail(error, NPU_ERROR_STATE,
                    "%s has changed or gone since the cache was made, so no dump can be tied to it",
                    file->path);
  g_autoptr(GError) cause = NULL;
  g_autoptr(GMappedFile) mapped = g_mapped_file_new(file->path, FALSE, &cause);
  if (!mapped)
    return npu_fail(error, NPU_ERROR_IO, "%s", cause->message);
  const guchar *data = (const guchar *)g_mapped_file_get_contents(mapped);
  if (data)
    g_checksum_update(checksum, data, (gssize)g_mapped_file_get_length(mapped));
  return TRUE;
}

static gboolean read_files(NpuKvIdentity *identity, GError **error) {
  if (identity->files->len == 0)
    return npu_fail(error, NPU_ERROR_UNSUPPORTED,
                    "the model has no file, so no dump can be tied to it");
  g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
  for (guint i = 0; i < identity->files->len; i++)
    if (!add_contents(checksum, &g_array_index(identity->files, File, i), error))
      return FALSE;
  g_checksum_get_digest(checksum, identity->digest, &(gsize){NPU_KV_DIGEST_SIZE});
  return TRUE;
}

const guint8 *npu_kv_identity_get_digest(NpuKvIdentity *identity, GError **error) {
  identity->known = identity->known || read_files(identity, error);
  return identity->known ? identity->digest : NULL;
}
