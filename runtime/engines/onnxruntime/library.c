#include "onnxruntime/library.h"

#include <dlfcn.h>
#include <pthread.h>

#include "common/makers.h"

NpuOrt npu_ort;

static _Thread_local GString *heard;
static _Thread_local gboolean left_npu;

static void take_log(gpointer data, guint severity, const gchar *category, const gchar *log_id,
                     const gchar *place, const gchar *message) {
  g_log("npu", G_LOG_LEVEL_DEBUG, "ONNX Runtime: %s", message);
  left_npu |= strstr(message, "Falling back to OV CPU") != NULL;
  if (heard)
    g_string_append_printf(heard, "%s\n", message);
}

void npu_ort_start_listening(void) {
  heard = g_string_new("");
}

void npu_ort_stop_listening(GError **error) {
  g_autoptr(GString) log = g_steal_pointer(&heard);
  npu_maker_add_log(error, log->str);
}

gboolean npu_ort_check_stayed(GError **error) {
  gboolean left = left_npu;
  left_npu = FALSE;
  return !left ||
         npu_fail(error, NPU_ERROR_UNSUPPORTED,
                  "OpenVINO cannot compile the model for the NPU, and would run it on the CPU\n"
                  "hint: the NPU needs a model of fixed shapes, and a recent driver");
}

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
  Dl_info library_info;
  npu_ort.path = dladdr(get_base, &library_info) ? library_info.dli_fname : "";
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
  if (minor >= 18) {
    NPU_ORT_CALLS_SINCE_18(TAKE_CALL)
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
  return library && find_calls(library, error) &&
         npu_ort_call(error, CreateEnvWithCustomLogger, take_log, NULL,
                      NPU_ORT_LOGGING_LEVEL_WARNING, "gst-npu", &npu_ort.env) &&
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
