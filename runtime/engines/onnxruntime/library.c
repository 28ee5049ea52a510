#include "onnxruntime/library.h"

#include <dlfcn.h>
#include <pthread.h>

#include "common/makers.h"
#include "common/onnx/onnx.h"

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
  NPU_ORT_CALLS_SINCE_5(TAKE_CALL)
  /* Asking GetApi() for too much would print a complaint. */
  guint64 minor = g_str_has_prefix(npu_ort.version, "1.")
                      ? g_ascii_strtoull(npu_ort.version + 2, NULL, 10)
                      : G_MAXUINT;
  if (minor >= 12) {
    NPU_ORT_CALLS_SINCE_12(TAKE_CALL)
  }
  if (minor >= 22) {
    NPU_ORT_CALLS_SINCE_22(TAKE_CALL)
  }
  if (minor >= 24) {
    NPU_ORT_CALLS_SINCE_24(TAKE_CALL)
  }
  return TRUE;
}

static gboolean open_library(GError **error) {
  /* It reads this as it starts. */
  if (g_strcmp0(g_getenv("ORT_DISABLE_TELEMETRY"), "1") != 0)
    g_setenv("ORT_DISABLE_TELEMETRY", "1", TRUE);
  gpointer library =
      npu_maker_open("onnxruntime", "libonnxruntime.so", "libonnxruntime.so.1", error);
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

gboolean npu_ort_create_session(const NpuEngineConfig *config, OrtSessionOptions *options,
                                OrtSession **session, GError **error) {
  if (!config->outputs)
    return npu_ort_call(error, CreateSession, npu_ort.env, config->path, options, session);

  g_autoptr(NpuOnnx) onnx = npu_onnx_open(config->path, error);
  if (!onnx)
    return FALSE;
  g_autoptr(GBytes) cut = npu_onnx_cut(onnx, config->outputs);
  g_autofree gchar *file = g_canonicalize_filename(config->path, NULL);
  g_autofree gchar *folder = g_path_get_dirname(file);
  return npu_ort_call(error, AddSessionConfigEntry, options,
                      "session.model_external_initializers_file_folder_path", folder) &&
         npu_ort_call(error, CreateSessionFromArray, npu_ort.env, g_bytes_get_data(cut, NULL),
                      g_bytes_get_size(cut), options, session);
}
