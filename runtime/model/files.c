#include "runtime/model/files.h"

#include <stdint.h>
#include <sys/stat.h>

#include "runtime/base/text.h"

GPtrArray *npu_model_list_companions(const NpuEngine *engine, const gchar *path, GError **error) {
  /* A file that cannot be read has none. Whoever opens it can say better what is wrong. */
  g_autoptr(GPtrArray) names = npu_engine_list_files(engine, path, NULL);
  if (!names)
    names = g_ptr_array_new_with_free_func(g_free);
  for (guint i = 0; i < names->len; i++) {
    if (npu_path_stays_inside(names->pdata[i]))
      continue;
    g_autofree gchar *shown = g_strescape(names->pdata[i], NULL);
    g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID,
                "the model's weights are in \"%s\", but they must stay in the model's folder\n"
                "hint: export the model again, with its weights beside it",
                shown);
    return NULL;
  }
  return g_steal_pointer(&names);
}

gboolean npu_model_add_files(GPtrArray *paths, const NpuEngine *engine, const gchar *path,
                             GError **error) {
  g_autoptr(GPtrArray) names = npu_model_list_companions(engine, path, error);
  g_autofree gchar *folder = g_path_get_dirname(path);
  g_ptr_array_add(paths, g_strdup(path));
  for (guint i = 0; names && i < names->len; i++)
    g_ptr_array_add(paths, g_build_filename(folder, names->pdata[i], NULL));
  return names != NULL;
}

/* The time of the last change counts too, since "cp -p" puts the time of the contents back. */
gchar *npu_files_identify(const gchar *const *paths, guint n_paths) {
  GString *text = g_string_new("");
  for (guint i = 0; i < n_paths; i++) {
    struct stat status;
    if (stat(paths[i], &status) == 0)
      g_string_append_printf(text, "%ju %ju %jd %jd.%ld;", (uintmax_t)status.st_dev,
                             (uintmax_t)status.st_ino, (intmax_t)status.st_size,
                             (intmax_t)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
    else
      g_string_append_printf(text, "absent %s;", paths[i]);
  }
  return g_string_free(text, FALSE);
}
