#include "litert/library.h"

#include <dlfcn.h>
#include <pthread.h>

#include "common/makers.h"

NpuLiteRt npu_litert;
static GError *no_delegates;

gboolean npu_litert_check(int status, const gchar *call, GError **error) {
  static const struct {
    gint status;
    const gchar *text;
  } meanings[] = {{1, "invalid argument"},
                  {2, "out of memory"},
                  {3, "runtime failure"},
                  {5, "unsupported"},
                  {6, "not found"},
                  {7, "timed out"},
                  {8, "wrong version"},
                  {100, "cancelled"},
                  {500, "cannot read the file"},
                  {501, "damaged file"},
                  {502, "cannot load a library"},
                  {504, "cannot compile"}};
  const gchar *text = "failed";
  for (guint i = 0; status != 0 && i < G_N_ELEMENTS(meanings); i++)
    if (meanings[i].status == status)
      text = meanings[i].text;
  return status == 0 ||
         npu_fail(error, NPU_ERROR_ENGINE, "LiteRT: %s: %s (status %d)", call, text, status);
}

/* Calls have changed their parameters and kept their names, so the version must be the known one.
 */
static gboolean open_library(GError **error) {
#define CALL_ROW(result, name, ...) {"LiteRt" #name, (gpointer *)&npu_litert.name},
  static const NpuMakerCall calls[] = {NPU_LITERT_CALLS(CALL_ROW)};
  static const NpuMakerCall delegate_calls[] = {NPU_LITERT_DELEGATE_CALLS(CALL_ROW)};
  gpointer library = npu_maker_open("litert", "libLiteRt.so", "libLiteRt.so", error);
  const gchar *version = NULL;
  if (!library || !npu_maker_find_calls(library, "LiteRT", calls, 1, error))
    return FALSE;
  if (npu_litert.GetRuntimeAbiVersion(&version) != 0 ||
      !g_str_has_prefix(version, G_STRINGIFY(NPU_LITERT_ABI_MAJOR) "."))
    return npu_fail(error, NPU_ERROR_UNSUPPORTED,
                    "libLiteRt.so has version %s of LiteRT's ABI, not version %d\n"
                    "hint: install LiteRT 2.4",
                    version ? version : "?", NPU_LITERT_ABI_MAJOR);
  if (!npu_maker_find_calls(library, "LiteRT", calls, G_N_ELEMENTS(calls), error))
    return FALSE;
  npu_maker_find_calls(library, "LiteRT", delegate_calls, G_N_ELEMENTS(delegate_calls),
                       &no_delegates);
  Dl_info library_info;
  npu_litert.folder = g_path_get_dirname(
      dladdr(npu_litert.GetRuntimeAbiVersion, &library_info) ? library_info.dli_fname : "/");
  npu_litert.version = version;
  return TRUE;
}

gboolean npu_litert_open(GError **error) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&lock);
  gboolean ok = npu_litert.version || open_library(error);
  pthread_mutex_unlock(&lock);
  return ok;
}

gboolean npu_litert_check_delegate_calls(GError **error) {
  if (no_delegates)
    g_propagate_error(error, g_error_copy(no_delegates));
  return !no_delegates;
}
