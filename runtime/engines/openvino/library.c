#include "openvino/library.h"

#include <dlfcn.h>
#include <pthread.h>

#include "common/makers.h"

#define LIBRARY "libopenvino_c.so"

NpuOv npu_ov;

#define TYPE_ROW(name, number, ours) {number, SIMA_EV_DTYPE_##ours},
static const struct {
  guint theirs;
  sima_ev_dtype ours;
} types[] = {NPU_OV_TYPES(TYPE_ROW)};

sima_ev_dtype npu_dtype_from_ov(guint type) {
  for (guint i = 0; i < G_N_ELEMENTS(types); i++)
    if (types[i].theirs == type)
      return types[i].ours;
  return SIMA_EV_DTYPE_INVALID;
}

guint npu_dtype_to_ov(guint32 dtype) {
  for (guint i = 0; i < G_N_ELEMENTS(types); i++)
    if (types[i].ours == dtype)
      return types[i].theirs;
  return 0;
}

/* Its messages span lines, among them one for each source file that passed the exception on. */
static gchar *tidy_message(const gchar *message) {
  g_autofree gchar *valid = g_utf8_make_valid(message, -1);
  g_auto(GStrv) lines = g_strsplit(valid, "\n", -1);
  GString *text = g_string_new("");
  for (gchar **line = lines; *line; line++)
    if (*g_strstrip(*line) && !g_str_has_prefix(*line, "Exception from "))
      g_string_append_printf(text, "%s%s", text->len ? " " : "", *line);
  return g_string_free(text, FALSE);
}

gboolean npu_ov_check(int status, GError **error) {
  if (status == 0)
    return TRUE;
  const gchar *detail = npu_ov.get_last_err_msg();
  g_autofree gchar *message = tidy_message(detail ? detail : npu_ov.get_error_info(status));
  npu_ov.free(detail);
  return npu_fail(error, NPU_ERROR_ENGINE, "OpenVINO: %s", message);
}

/* Older releases number their element types in other ways, which shows in the types' sizes. */
static gboolean check_types(GError **error) {
  gint64 size = 8;
  for (guint i = 0; i < G_N_ELEMENTS(types); i++) {
    ov_tensor_t *tensor = NULL;
    gsize bytes = 0;
    if (npu_ov.tensor_create(types[i].theirs, (npu_ov_shape_t){1, &size}, &tensor) == 0)
      npu_ov.tensor_get_byte_size(tensor, &bytes);
    npu_ov.tensor_free(tensor);
    if (bytes != size * npu_dtype_size(types[i].ours))
      return npu_fail(error, NPU_ERROR_UNSUPPORTED,
                      "OpenVINO %s numbers its element types in another way\n"
                      "hint: install a newer release",
                      npu_ov.version);
  }
  return TRUE;
}

static gboolean is_providers_copy(const gchar *path) {
  g_autofree gchar *folder = g_path_get_dirname(path);
  g_autofree gchar *provider =
      g_build_filename(folder, "libonnxruntime_providers_openvino.so", NULL);
  return g_file_test(provider, G_FILE_TEST_EXISTS);
}

/* ONNX Runtime's provider brings a part of OpenVINO, which reads only ONNX files. A whole one later
 * on the search path is preferred. */
static gpointer find_library(GError **error) {
  g_auto(GStrv) paths = npu_engine_find_libraries(LIBRARY "*");
  guint index = 0;
  while (paths[index] && is_providers_copy(paths[index]))
    index++;
  if (index == 0 || !paths[index])
    return npu_maker_open("openvino", LIBRARY, LIBRARY ".2651", error);
  gpointer library = dlopen(paths[index], RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (!library)
    g_set_error(error, NPU_ERROR, NPU_ERROR_UNSUPPORTED, "cannot load %s", dlerror());
  return library;
}

static gboolean open_library(GError **error) {
#define CALL_ROW(result, name, ...) {"ov_" #name, (gpointer *)&npu_ov.name},
  static const NpuMakerCall calls[] = {NPU_OV_CALLS(CALL_ROW)};
  gpointer library = find_library(error);
  static npu_ov_version_t version;
  if (!library || !npu_maker_find_calls(library, "OpenVINO", calls, G_N_ELEMENTS(calls), error) ||
      (!npu_ov.version && !npu_ov_call(error, get_openvino_version, &version)))
    return FALSE;
  if (!npu_ov.version)
    npu_ov.version = g_strndup(version.buildNumber, strcspn(version.buildNumber, "-"));
  /* Weights that were mapped would change with their file. */
  return check_types(error) && npu_ov_call(error, core_create, &npu_ov.core) &&
         npu_ov_call(error, core_set_property, npu_ov.core, "", "ENABLE_MMAP", "NO");
}

gboolean npu_ov_open(GError **error) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&lock);
  gboolean ok = npu_ov.core || open_library(error);
  pthread_mutex_unlock(&lock);
  return ok;
}

/* Returns whether to go on. */
static gboolean offer(const gchar *device, NpuEngineDeviceFunc add, gpointer data) {
  gchar *full_name = NULL;
  g_autofree gchar *name = g_ascii_strdown(device, -1);
  g_autoptr(GError) error = NULL;
  if (!npu_ov_call(&error, core_get_property, npu_ov.core, device, "FULL_DEVICE_NAME",
                   &full_name)) {
    g_prefix_error(&error, "%s: ", name);
    return add(NULL, error->message, data);
  }
  g_autofree gchar *description =
      g_strdup_printf("OpenVINO %s on %s", npu_ov.version, g_strstrip(full_name));
  npu_ov.free(full_name);
  return add(name, description, data);
}

gboolean npu_ov_list_devices(NpuEngineDeviceFunc add, gpointer data, GError **error) {
  npu_ov_available_devices_t found = {0};
  if (!npu_ov_open(error))
    return FALSE;
  /* Asking for the others loads their plugins and drivers. */
  if (!offer("CPU", add, data))
    return TRUE;
  if (!npu_ov_call(error, core_get_available_devices, npu_ov.core, &found))
    return FALSE;
  gboolean more = TRUE;
  for (gsize i = 0; more && i < found.size; i++) {
    const gchar *device = found.devices[i];
    /* With several of a kind, the kind's bare name stands for the first. */
    g_autofree gchar *kind = g_strndup(device, strcspn(device, "."));
    more = !g_str_has_suffix(device, ".0") || offer(kind, add, data);
    more = more && (g_str_equal(device, "CPU") || offer(device, add, data));
  }
  npu_ov.available_devices_free(&found);
  return TRUE;
}
