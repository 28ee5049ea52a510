#include "tools/media/claims.h"

#include <stdint.h>
#include <sys/stat.h>

#include "manifest/load.h"
#include "manifest/pack/pack.h"
#include "tools/media/input.h"

FileClaims *file_claims_new(void) {
  return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

/* NULL for what is not a regular file, and cannot become one. */
static gchar *identify(const gchar *path) {
  g_autofree gchar *folder = g_path_get_dirname(path);
  g_autofree gchar *name = g_path_get_basename(path);
  struct stat info;
  gboolean exists = stat(path, &info) == 0;

  if (exists ? !S_ISREG(info.st_mode) : stat(folder, &info) != 0)
    return NULL;
  return g_strdup_printf("%ju:%ju/%s", (uintmax_t)info.st_dev, (uintmax_t)info.st_ino,
                         exists ? "" : name);
}

void file_claims_add(FileClaims *self, const gchar *path, const gchar *role) {
  g_autofree gchar *file = path ? npu_pack_find_file(path) : NULL;
  gchar *identity = file ? identify(file) : NULL;

  if (identity)
    g_hash_table_insert(self, identity, (gpointer)role);
}

gboolean file_claims_add_output(FileClaims *self, const gchar *path, GError **error) {
  g_autofree gchar *identity = identify(path);
  const gchar *role = identity ? g_hash_table_lookup(self, identity) : NULL;

  if (role)
    return npu_fail(error, NPU_ERROR_INVALID,
                    "cannot write %s: it is also %s\nhint: choose another name or folder", path,
                    role);
  file_claims_add(self, path, "another output");
  return TRUE;
}

void file_claims_add_plan(FileClaims *self, const gchar *manifest, const NpuPlan *plan) {
  for (const gchar *const *file = npu_plan_get_files(plan); *file; file++)
    file_claims_add(self, *file, "a file of the model");
  file_claims_add(self, manifest, "the manifest");
}

void file_claims_add_inputs(FileClaims *self, const GPtrArray *inputs) {
  for (guint i = 0; i < inputs->len; i++)
    file_claims_add(self, ((const Input *)inputs->pdata[i])->path, "an input");
}
