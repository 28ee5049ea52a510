#include "litert/library.h"

#include <dlfcn.h>
#include <glob.h>
#include <pthread.h>

#include "common/makers.h"

#define GPU_LIBRARIES "libLiteRt*Accelerator.so"
#define DISPATCH_LIBRARIES "libLiteRtDispatch*.so"
#define COMPILER_LIBRARIES "libLiteRtCompilerPlugin*.so"
#define GPU_NODES "/dev/{dri/renderD*,nvidia0,mali*,kgsl*,galcore,dxg}"

NpuLiteRt npu_litert;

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

static gchar *find_first(const gchar *pattern) {
  g_auto(GStrv) paths = npu_engine_find_libraries(pattern);
  return g_strdup(paths[0]);
}

static gboolean has_gpu(void) {
  glob_t nodes;
  gboolean found = glob(GPU_NODES, GLOB_BRACE, NULL, &nodes) == 0;
  globfree(&nodes);
  return found;
}

/* Returns whether to go on. */
static gboolean offer(const gchar *device, const gchar *pattern, NpuEngineDeviceFunc add,
                      gpointer data) {
  g_autofree gchar *path = find_first(pattern), *text = NULL;
  if (!path)
    return TRUE;
  if (!dlopen(path, RTLD_LAZY | RTLD_LOCAL)) {
    text = g_strdup_printf("%s: cannot load %s: %s", device, path, dlerror());
    return add(NULL, text, data);
  }
  g_autofree gchar *library = g_path_get_basename(path);
  text = g_strdup_printf("LiteRT (ABI %s) through %s", npu_litert.version, library);
  return add(device, text, data);
}

gboolean npu_litert_list_devices(NpuEngineDeviceFunc add, gpointer data, GError **error) {
  if (!npu_litert_open(error))
    return FALSE;
  g_autofree gchar *cpu = g_strdup_printf("LiteRT (ABI %s) on the CPU", npu_litert.version);
  if (add("cpu", cpu, data) && (!has_gpu() || offer("gpu", GPU_LIBRARIES, add, data)))
    offer("npu", DISPATCH_LIBRARIES, add, data);
  return TRUE;
}

gint npu_litert_get_hardware(const gchar *device) {
  return g_str_equal(device, "npu")   ? LITERT_NPU
         : g_str_equal(device, "gpu") ? LITERT_GPU
                                      : LITERT_CPU;
}

static gchar *find_folder(const gchar *pattern) {
  g_autofree gchar *path = find_first(pattern);
  return path ? g_path_get_dirname(path) : NULL;
}

LiteRtEnvironment *npu_litert_new_environment(const NpuEngineConfig *config, GError **error) {
  gint hardware = npu_litert_get_hardware(config->device);
  g_autofree gchar *runtime = hardware == LITERT_GPU ? find_folder(GPU_LIBRARIES) : NULL;
  g_autofree gchar *dispatch = hardware == LITERT_NPU ? find_folder(DISPATCH_LIBRARIES) : NULL;
  g_autofree gchar *compiler = hardware == LITERT_NPU ? find_folder(COMPILER_LIBRARIES) : NULL;
  g_autofree gchar *cache = NULL;
  if (compiler && !npu_maker_get_cache(config, "litert", &cache, error))
    return NULL;

  LiteRtSetting settings[] = {
      {LITERT_SETTING_LOG_SEVERITY, {LITERT_ANY_INTEGER, .integer = LITERT_LOG_SILENT}},
      {LITERT_SETTING_ACCELERATORS, {LITERT_ANY_INTEGER, .integer = hardware | LITERT_CPU}},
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
