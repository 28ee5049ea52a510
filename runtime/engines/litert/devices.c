#include "litert/devices.h"

#include <dlfcn.h>

#include "common/makers.h"
#include "litert/delegate.h"
#include "litert/gpu.h"
#include "litert/vendors.h"

#define SOFTWARE_GPU "software-gpu"

static gchar *find_gpu_library(void) {
  g_auto(GStrv) paths = npu_engine_find_libraries("libLiteRt*Accelerator.so");
  return g_strdup(paths[0]);
}

/* Each of these returns whether to go on. */
static gboolean offer(const gchar *device, const gchar *path, const gchar *remark,
                      NpuEngineDeviceFunc add, gpointer data) {
  g_autofree gchar *library = g_path_get_basename(path);
  g_autofree gchar *text =
      g_strdup_printf("LiteRT (ABI %s) through %s%s", npu_litert.version, library, remark);
  return add(device, text, data);
}

static gboolean offer_gpu(NpuEngineDeviceFunc add, gpointer data) {
  g_autofree gchar *path = find_gpu_library();
  NpuGpuKind kind = path ? npu_litert_find_gpu(path) : NPU_GPU_NONE;
  if (kind == NPU_GPU_NONE)
    return TRUE;
  if (!dlopen(path, RTLD_LAZY | RTLD_LOCAL)) {
    g_autofree gchar *text = g_strdup_printf("gpu: cannot load %s: %s", path, dlerror());
    return add(NULL, text, data);
  }
  if (kind == NPU_GPU_SOFTWARE)
    return offer(SOFTWARE_GPU, path, ", on a software rasteriser: no hardware", add, data);
  return offer("gpu", path, "", add, data);
}

/* "npu" stands for the first vendor that can be used. */
static const NpuLiteRtVendor *find_vendor(const GPtrArray *vendors, const gchar *device) {
  for (guint i = 0; i < vendors->len; i++) {
    const NpuLiteRtVendor *vendor = vendors->pdata[i];
    if (!vendor->problem && (g_str_equal(device, "npu") || g_str_equal(device, vendor->name)))
      return vendor;
  }
  return NULL;
}

static gboolean offer_npus(NpuEngineDeviceFunc add, gpointer data) {
  g_autoptr(GPtrArray) vendors = npu_litert_list_vendors();
  const NpuLiteRtVendor *first = find_vendor(vendors, "npu");
  gboolean more = !first || offer("npu", first->dispatch, "", add, data);
  for (guint i = 0; more && i < vendors->len; i++) {
    const NpuLiteRtVendor *vendor = vendors->pdata[i];
    if (vendor->problem) {
      g_autofree gchar *text = g_strdup_printf("%s: %s", vendor->name, vendor->problem);
      more = add(NULL, text, data);
    } else {
      more = offer(vendor->name, vendor->dispatch, vendor->compiler ? ", with its compiler" : "",
                   add, data);
    }
  }
  return more;
}

gboolean npu_litert_list_devices(NpuEngineDeviceFunc add, gpointer data, GError **error) {
  if (!npu_litert_open(error))
    return FALSE;
  g_autofree gchar *cpu = g_strdup_printf("LiteRT (ABI %s) on the CPU", npu_litert.version);
  if (add("cpu", cpu, data) && offer_gpu(add, data) && offer_npus(add, data))
    npu_delegate_list_devices(add, data);
  return TRUE;
}

gint npu_litert_get_hardware(const gchar *device) {
  if (g_str_equal(device, "cpu"))
    return LITERT_CPU;
  if (g_str_equal(device, "gpu") || g_str_equal(device, SOFTWARE_GPU) ||
      npu_delegate_is_device(device))
    return LITERT_GPU;
  return LITERT_NPU;
}

static gchar *get_folder(const gchar *path) {
  return path ? g_path_get_dirname(path) : NULL;
}

LiteRtEnvironment *npu_litert_new_environment(const NpuEngineConfig *config, GError **error) {
  gint hardware = npu_litert_get_hardware(config->device);
  /* Beside a delegate, XNNPACK would come first and take the whole graph. */
  gint accelerators = npu_delegate_is_device(config->device) ? 0 : hardware | LITERT_CPU;
  g_autoptr(GPtrArray) vendors = hardware == LITERT_NPU ? npu_litert_list_vendors() : NULL;
  const NpuLiteRtVendor *vendor = vendors ? find_vendor(vendors, config->device) : NULL;
  g_autofree gchar *gpu_library = accelerators & LITERT_GPU ? find_gpu_library() : NULL;
  g_autofree gchar *runtime = get_folder(gpu_library);
  g_autofree gchar *dispatch = vendor ? get_folder(vendor->dispatch) : NULL;
  g_autofree gchar *compiler = vendor ? get_folder(vendor->compiler) : NULL;
  g_autofree gchar *cache = NULL;
  if (compiler && !npu_maker_get_cache(config, "litert", &cache, error))
    return NULL;

  LiteRtSetting settings[] = {
      {LITERT_SETTING_ACCELERATORS, {LITERT_ANY_INTEGER, .integer = accelerators}},
      {LITERT_SETTING_RUNTIME_FOLDER, {LITERT_ANY_STRING, .string = runtime}},
      {LITERT_SETTING_DISPATCH_FOLDER, {LITERT_ANY_STRING, .string = dispatch}},
      {LITERT_SETTING_COMPILER_FOLDER, {LITERT_ANY_STRING, .string = compiler}},
      {LITERT_SETTING_CACHE_FOLDER, {LITERT_ANY_STRING, .string = cache}},
  };
  gint count = 0;
  for (guint i = 0; i < G_N_ELEMENTS(settings); i++)
    if (settings[i].value.type != LITERT_ANY_STRING || settings[i].value.string)
      settings[count++] = settings[i];
  LiteRtEnvironment *environment = NULL;
  npu_litert_call(error, CreateEnvironment, count, settings, &environment);
  return environment;
}
