#include "onnxruntime/devices.h"

#include <pthread.h>

#include "common/makers.h"
#include "onnxruntime/append.h"
#include "onnxruntime/nvidia.h"

#define PLUGIN_PREFIX "libonnxruntime_providers_"
#define PROVIDER_SUFFIX "ExecutionProvider"

#ifdef __x86_64__
#define QNN_IS_SIMULATED TRUE
#else
#define QNN_IS_SIMULATED FALSE
#endif

/* Filled once, and only when a device other than the CPU is asked for. */
static GPtrArray *devices, *problems;

const gchar *npu_ort_name_hardware(guint hardware) {
  if (hardware == NPU_OrtHardwareDeviceType_NPU)
    return "NPU";
  return hardware == NPU_OrtHardwareDeviceType_GPU ? "GPU" : "CPU";
}

static gchar *short_name(const gchar *provider) {
  const gchar *suffix = strstr(provider, PROVIDER_SUFFIX);
  return g_ascii_strdown(provider, suffix ? suffix - provider : -1);
}

static void add_device(const gchar *provider, guint hardware, const OrtEpDevice *port,
                       const gchar *library) {
  NpuOrtDevice *device = g_new(NpuOrtDevice, 1);
  *device = (NpuOrtDevice){short_name(provider), g_strdup(provider), hardware, FALSE, port,
                           g_strdup(library)};
  device->simulated = QNN_IS_SIMULATED && g_str_equal(device->name, "qnn") &&
                      hardware != NPU_OrtHardwareDeviceType_GPU;
  if (device->simulated)
    device->hardware = NPU_OrtHardwareDeviceType_CPU;
  g_ptr_array_add(devices, device);
}

/* A build names its providers whether or not their libraries load, and only adding one tells. */
static gboolean try_provider(const gchar *provider, const gchar *name,
                             const NpuOrtSettings *settings, GError **error) {
  OrtSessionOptions *options = NULL;
  npu_ort_start_listening();
  gboolean ok = npu_ort_call(error, CreateSessionOptions, &options) &&
                npu_ort_append_built_in(options, name, provider, settings, error);
  npu_ort_stop_listening(error);
  npu_ort.api.ReleaseSessionOptions(options);
  return ok;
}

/* The provider refuses a type of device that the machine lacks. */
static gboolean add_openvino(const gchar *provider, GError **error) {
  for (guint type = NPU_OrtHardwareDeviceType_CPU; type <= NPU_OrtHardwareDeviceType_NPU; type++) {
    NpuOrtSettings settings = {{"device_type"}, {npu_ort_name_hardware(type)}, 1};
    gboolean is_cpu = type == NPU_OrtHardwareDeviceType_CPU;
    if (try_provider(provider, "openvino", &settings, is_cpu ? error : NULL))
      add_device(provider, type, NULL, NULL);
    else if (is_cpu)
      return FALSE;
  }
  return TRUE;
}

static gboolean is_one_of(const gchar *name, const gchar *const *names) {
  return g_strv_contains(names, name);
}

#define NAMES(...) ((const gchar *const[]){__VA_ARGS__, NULL})

static gboolean add_built_in(const gchar *provider, const gchar *name, GError **error) {
  guint hardware = NPU_OrtHardwareDeviceType_CPU;
  /* Azure's provider only holds operators that call its servers. */
  if (is_one_of(name, NAMES("cpu", "azure")))
    return TRUE;
  if (g_str_equal(name, "openvino"))
    return add_openvino(provider, error);

  if (is_one_of(name, NAMES("cuda", "tensorrt", "nvtensorrtrtx"))) {
    if (!npu_nvidia_has_gpu())
      return npu_fail(error, NPU_ERROR_NOT_FOUND, "there is no NVIDIA driver or GPU");
    npu_nvidia_load_libraries(npu_ort.path);
    hardware = NPU_OrtHardwareDeviceType_GPU;
  } else if (g_str_equal(name, "migraphx")) {
    if (!g_file_test("/dev/kfd", G_FILE_TEST_EXISTS))
      return npu_fail(error, NPU_ERROR_NOT_FOUND, "there is no AMD driver or GPU: no /dev/kfd");
    hardware = NPU_OrtHardwareDeviceType_GPU;
  } else if (is_one_of(name, NAMES("qnn", "vitisai"))) {
    hardware = NPU_OrtHardwareDeviceType_NPU;
  }
  /* WebGPU would start its one context, and then ignore a model's options for it. */
  if (!g_str_equal(name, "webgpu") && !try_provider(provider, name, &(NpuOrtSettings){0}, error))
    return FALSE;
  add_device(provider, hardware, NULL, NULL);
  return TRUE;
}

static gsize get_ports(const OrtEpDevice *const **ports) {
  gsize count = 0;
  return npu_ort_call(NULL, GetEpDevices, npu_ort.env, ports, &count) ? count : 0;
}

static gboolean register_plugin(const gchar *path, const gchar *name, GError **error) {
  if (!npu_ort.api.RegisterExecutionProviderLibrary) {
    g_set_error(error, NPU_ERROR, NPU_ERROR_UNSUPPORTED,
                "plugin providers need ONNX Runtime 1.22, and this is %s", npu_ort.version);
    return FALSE;
  }
  const OrtEpDevice *const *ports;
  gsize before = get_ports(&ports);
  /* Some plugins take this for their name, and ONNX Runtime treats Qualcomm's by its name. */
  const gchar *title = g_str_equal(name, "qnn") ? "QNN" PROVIDER_SUFFIX : name;
  if (!npu_ort_call(error, RegisterExecutionProviderLibrary, npu_ort.env, title, path))
    return FALSE;
  gsize after = get_ports(&ports);
  for (gsize i = before; i < after; i++)
    add_device(npu_ort.api.EpDevice_EpName(ports[i]),
               npu_ort.api.HardwareDevice_Type(npu_ort.api.EpDevice_Device(ports[i])), ports[i],
               path);
  if (after == before)
    g_set_error(error, NPU_ERROR, NPU_ERROR_NOT_FOUND, "%s finds no hardware of its own", path);
  return after > before;
}

static void find_devices(void) {
  devices = g_ptr_array_new();
  problems = g_ptr_array_new();
  /* The libraries of providers that are built in are named as plugins are. */
  g_autoptr(GHashTable) not_plugins = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  g_hash_table_add(not_plugins, g_strdup("shared"));
  gchar **providers = NULL;
  gint count = 0;
  if (npu_ort.api.GetAvailableProviders &&
      npu_ort_call(NULL, GetAvailableProviders, &providers, &count)) {
    for (gint i = 0; i < count; i++) {
      gchar *name = short_name(providers[i]);
      g_autoptr(GError) error = NULL;
      if (!add_built_in(providers[i], name, &error))
        g_ptr_array_add(problems, g_strdup_printf("%s: %s", name, error->message));
      g_hash_table_add(not_plugins, name);
    }
    npu_ort_call(NULL, ReleaseAvailableProviders, providers, count);
  }

  g_auto(GStrv) paths = npu_engine_find_libraries(PLUGIN_PREFIX "*.so");
  for (gchar **path = paths; *path; path++) {
    const gchar *rest = strrchr(*path, '/') + strlen("/" PLUGIN_PREFIX);
    g_autofree gchar *name = g_strndup(rest, strlen(rest) - strlen(".so"));
    g_autoptr(GError) error = NULL;
    if (!g_hash_table_contains(not_plugins, name) && !register_plugin(*path, name, &error))
      g_ptr_array_add(problems, g_strdup_printf("%s: %s", name, error->message));
  }
}

static gboolean answers_to(const NpuOrtDevice *device, const gchar *name) {
  return g_str_equal(name, device->name) ||
         (g_str_equal(name, "gpu") && device->hardware == NPU_OrtHardwareDeviceType_GPU) ||
         (g_str_equal(name, "npu") && device->hardware == NPU_OrtHardwareDeviceType_NPU);
}

/* Of a provider's several devices, its name stands for the NPU, or else the GPU. */
const NpuOrtDevice *npu_ort_find_device(const gchar *name) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, find_devices);
  const NpuOrtDevice *best = NULL;
  for (guint i = 0; i < devices->len; i++) {
    const NpuOrtDevice *device = devices->pdata[i];
    if (answers_to(device, name) && (!best || device->hardware > best->hardware))
      best = device;
  }
  return best;
}

static gboolean offer(const gchar *name, const NpuOrtDevice *device, NpuEngineDeviceFunc add,
                      gpointer data) {
  g_autoptr(GString) text = g_string_new("");
  g_string_printf(text, "ONNX Runtime %s through %s", npu_ort.version, device->provider);
  if (device->simulated)
    g_string_append(text, ", on Qualcomm's simulator: no hardware");
  else if (device->port || g_str_equal(device->name, "openvino"))
    g_string_append_printf(text, ", on the %s", npu_ort_name_hardware(device->hardware));
  return add(name, text->str, data);
}

gboolean npu_ort_list_devices(NpuEngineDeviceFunc add, gpointer data, GError **error) {
  if (!npu_ort_open(error))
    return FALSE;
  g_autofree gchar *description = g_strdup_printf("ONNX Runtime %s on the CPU", npu_ort.version);
  gboolean more = add("cpu", description, data);
  for (const gchar *const *kind = (const gchar *const[]){"gpu", "npu", NULL}; more && *kind;
       kind++) {
    const NpuOrtDevice *device = npu_ort_find_device(*kind);
    more = !device || offer(*kind, device, add, data);
  }
  for (guint i = 0; more && i < devices->len; i++) {
    const NpuOrtDevice *device = devices->pdata[i];
    more = npu_ort_find_device(device->name) != device || offer(device->name, device, add, data);
  }
  for (guint i = 0; more && i < problems->len; i++)
    more = add(NULL, problems->pdata[i], data);
  return TRUE;
}
