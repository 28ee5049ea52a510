#include "manifest/pack/file.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "manifest/pack/index.h"

#define MAGIC_OFFSET 257

GBytes *npu_pack_map_file(const gchar *path, GError **error) {
  g_autoptr(GMappedFile) file = NULL;
  struct stat status;

  if (stat(path, &status) != 0) {
    gint fault = errno;

    g_set_error(error, NPU_ERROR, fault == ENOENT ? NPU_ERROR_NOT_FOUND : NPU_ERROR_IO,
                "cannot be read: %s", g_strerror(fault));
    return NULL;
  }
  file = S_ISREG(status.st_mode) ? g_mapped_file_new(path, FALSE, NULL) : NULL;
  if (!file)
    g_set_error(error, NPU_ERROR, NPU_ERROR_IO, "is not a regular file that can be read");
  return file ? g_mapped_file_get_bytes(file) : NULL;
}

gboolean npu_pack_has_mark(GBytes *bytes) {
  gsize size;
  const gchar *data = g_bytes_get_data(bytes, &size);

  return (size >= sizeof NPU_PACK_INDEX &&
          memcmp(data, NPU_PACK_INDEX, sizeof NPU_PACK_INDEX) == 0) ||
         (size >= NPU_TAR_BLOCK && memcmp(data + MAGIC_OFFSET, "ustar", sizeof "ustar") == 0);
}

gboolean npu_pack_recognise(const gchar *path) {
  g_autoptr(GBytes) bytes = npu_pack_map_file(path, NULL);

  return bytes && npu_pack_has_mark(bytes);
}

gchar *npu_pack_split_reference(const gchar *path, const gchar **name) {
  *name = NULL;
  if (g_file_test(path, G_FILE_TEST_EXISTS))
    return npu_pack_recognise(path) ? g_strdup(path) : NULL;
  for (const gchar *mark = strchr(path, '#'); mark; mark = strchr(mark + 1, '#')) {
    g_autofree gchar *file = g_strndup(path, mark - path);

    *name = mark + 1;
    if (npu_pack_recognise(file))
      return g_steal_pointer(&file);
  }
  return NULL;
}

gchar *npu_pack_find_file(const gchar *path) {
  const gchar *name;
  gchar *file = npu_pack_split_reference(path, &name);

  return file ? file : g_strdup(path);
}
