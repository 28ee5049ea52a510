#include "runtime/engines/ort-library.h"

#include <dlfcn.h>
#include <pthread.h>

#include "runtime/private.h"

NpuOrt npu_ort;

gboolean npu_ort_check(OrtStatus *status, GError **error) {
  if (!status)
    return TRUE;
  /* Its messages span lines, and may quote a damaged file. */
  g_autofree gchar *message = g_utf8_make_valid(npu_ort.api.GetErrorMessage(status), -1);
  npu_ort.api.ReleaseStatus(status);
  return npu_fail(error, NPU_ERROR_ENGINE, "ONNX Runtime: %s",
                  g_strstrip(g_strdelimit(message, "\n", ' ')));
}

static gboolean find_calls(gpointer library, GError **error) {
  const NpuOrtApiBase *(*get_base)(void) = dlsym(library, "OrtGetApiBase");
  if (!get_base)
    return npu_fail(error, NPU_ERROR_INVALID, "libonnxruntime.so has no OrtGetApiBase()");
  npu_ort.version = get_base()->GetVersionString();
  void *const *table = get_base()->GetApi(NPU_ORT_API_VERSION);
  if (!table)
    return npu_fail(error, NPU_ERROR_UNSUPPORTED, "ONNX Runtime %s is older than 1.%d",
                    npu_ort.version, NPU_ORT_API_VERSION);
#define TAKE_CALL(place, result, name, ...) npu_ort.api.name = table[place];
  NPU_ORT_CALLS(TAKE_CALL)
  return TRUE;
}

static gboolean open_library(GError **error) {
  /* It reads this as it starts. */
  if (g_strcmp0(g_getenv("ORT_DISABLE_TELEMETRY"), "1") != 0)
    g_setenv("ORT_DISABLE_TELEMETRY", "1", TRUE);
  gpointer library = npu_engine_open_library("libonnxruntime.so", "libonnxruntime.so.1", error);
  /* Failures come back as statuses, so its log would only repeat them. */
  return library && find_calls(library, error) &&
         npu_ort_call(error, CreateEnv, NPU_ORT_LOGGING_LEVEL_FATAL, "gst-npu", &npu_ort.env) &&
         npu_ort_call(error, DisableTelemetryEvents, npu_ort.env) &&
         npu_ort_call(error, CreateCpuMemoryInfo, NPU_OrtDeviceAllocator, NPU_OrtMemTypeDefault,
                      &npu_ort.host_memory);
}

gboolean npu_ort_open(GError **error) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&lock);
  gboolean ok = npu_ort.host_memory || open_library(error);
  pthread_mutex_unlock(&lock);
  return ok;
}
