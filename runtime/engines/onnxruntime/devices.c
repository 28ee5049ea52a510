#include "onnxruntime/devices.h"

#include <dlfcn.h>
#include <pthread.h>

#define PLUGIN_PREFIX "libonnxruntime_providers_"
#define PROVIDER_SUFFIX "ExecutionProvider"

#ifdef __x86_64__
#define QNN_IS_SIMULATED TRUE
#else
#define QNN_IS_SIMULATED FALSE
#endif

/* Filled once, and only when a device other than the CPU is asked for. */
static GPtrArray *devices, *problems;

static gchar *short_name(const gchar *provider) {
  const gchar *suffix = strstr(provider, PROVIDER_SUFFIX);
  return g_ascii_strdown(provider, suffix ? suffix - provider : -1);
}

static void add_device(const gchar *provider, guint hardware, const OrtEpDevice *port,
                       const gchar *library) {
  NpuOrtDevice *device = g_new(NpuOrtDevice, 1);
  *device = (NpuOrtDevice){short_name(provider), g_strdup(provider), hardware, FALSE, port,
                           g_strdup(library)};
  device->simulated = QNN_IS_SIMULATED && g_str_equal(device->name, "qnn");
  if (device->simulated)
    device->hardware = NPU_OrtHardwareDeviceType_CPU;
  g_ptr_array_add(devices, device);
}

static gboolean has_cuda_device(void) {
  gpointer driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  int (*init)(unsigned) = driver ? dlsym(driver, "cuInit") : NULL;
  int (*count_devices)(int *) = driver ? dlsym(driver, "cuDeviceGetCount") : NULL;
  int count = 0;
  return init && count_devices && init(0) == 0 && count_devices(&count) == 0 && count > 0;
}

/* A build names its providers whether or not the machine has their hardware. */
static void add_built_in(const gchar *provider, const gchar *name) {
  static const gchar *const by_name[] = {"coreml", "openvino", "webgpu", "xnnpack", NULL};
  gboolean nvidia = g_str_equal(name, "cuda") || g_str_equal(name, "tensorrt");
  if (nvidia && !has_cuda_device())
    g_ptr_array_add(problems, g_strdup_printf("%s: there is no NVIDIA driver or GPU", name));
  else if (nvidia)
    add_device(provider, NPU_OrtHardwareDeviceType_GPU, NULL, NULL);
  else if (g_str_equal(name, "qnn") || g_str_equal(name, "vitisai"))
    add_device(provider, NPU_OrtHardwareDeviceType_NPU, NULL, NULL);
  else if (g_strv_contains(by_name, name))
    add_device(provider, NPU_OrtHardwareDeviceType_CPU, NULL, NULL);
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
      add_built_in(providers[i], name);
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
  g_autofree gchar *description =
      g_strdup_printf("ONNX Runtime %s through %s%s", npu_ort.version, device->provider,
                      device->simulated ? ", on Qualcomm's simulator: no hardware" : "");
  return add(name, description, data);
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
