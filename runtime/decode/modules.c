/* Decoders that are modules on the search path. A manifest names one; it cannot say where it is. */
#include <dlfcn.h>
#include <npu/decoder.h>
#include <pthread.h>

#include "runtime/decode/family.h"
#include "runtime/model/libraries.h"

#define NAME_LETTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_"

static gchar *find_module(const gchar *type) {
  g_autoptr(GPtrArray) folders = npu_list_module_folders();
  g_autofree gchar *file = g_strconcat("libnpu-decoder-", type, ".so", NULL);

  for (guint i = 0; i < folders->len; i++) {
    g_autofree gchar *path = g_build_filename(folders->pdata[i], file, NULL);

    if (g_file_test(path, G_FILE_TEST_EXISTS))
      return g_steal_pointer(&path);
  }
  return NULL;
}

static gboolean open_module(const gchar *type, const gchar *path, GError **error) {
  gpointer module = npu_open_shared_object(path, error);
  g_autoptr(GError) reason = NULL;

  if (!module)
    return FALSE;

  __typeof__(npu_decoder_module_init) *init = dlsym(module, "npu_decoder_module_init");
  if (!init)
    return npu_fail(error, NPU_ERROR_INVALID,
                    "%s is not a decoder: it has no npu_decoder_module_init()", path);
  if (!init(&reason))
    return npu_fail(error, NPU_ERROR_FAILED, "%s cannot start: %s", path,
                    reason ? reason->message : "it gave no reason");
  return npu_family_find(type) ||
         npu_fail(error, NPU_ERROR_INVALID, "%s registers no decoder \"%s\"", path, type);
}

gboolean npu_decoder_load_module(const gchar *type, GError **error) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

  if (!type || type[strspn(type, NAME_LETTERS)])
    return TRUE;
  pthread_mutex_lock(&lock);
  g_autofree gchar *path = npu_family_find(type) ? NULL : find_module(type);
  gboolean sound = !path || open_module(type, path, error);
  pthread_mutex_unlock(&lock);
  return sound;
}
