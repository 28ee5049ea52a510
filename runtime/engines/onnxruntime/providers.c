#include "onnxruntime/providers.h"

#include <dlfcn.h>

#include "common/makers.h"
#include "onnxruntime/cache.h"

#define QNN_BACKEND "libQnnHtp.so"
/* Snapdragon 8 Gen 3. The simulator's own default has too little memory for YOLOv5n. */
#define QNN_SIMULATED_SOC "57"
#define MAX_KINDS_NAMED 8

static const gchar *const own_options[] = {"optimization", "cache", NPU_ORT_CONFIG_PREFIX, NULL};

gboolean npu_ort_check_options(const NpuEngineConfig *config, GError **error) {
  return (!g_str_equal(config->device, "cpu") ||
          npu_options_check(config, "onnxruntime", own_options, error)) &&
         npu_maker_get_cache(config, "onnxruntime", NULL, error);
}

/* An accelerator runs one request while the next is made ready. */
guint npu_ort_count_lanes(const gchar *device, guint on_cpu) {
  return g_str_equal(device, "cpu") || g_str_equal(device, "xnnpack") ? on_cpu : MIN(on_cpu, 2);
}

/* A provider's options, as its calls take them. */
typedef struct {
  GPtrArray *keys, *values;
} Settings;

static const gchar *get(const Settings *settings, const gchar *key) {
  guint index;
  return g_ptr_array_find_with_equal_func(settings->keys, key, g_str_equal, &index)
             ? settings->values->pdata[index]
             : NULL;
}

/* The first value for a key holds, and the user's come first. */
static void suggest(Settings *settings, const gchar *key, const gchar *value) {
  if (get(settings, key))
    return;
  g_ptr_array_add(settings->keys, (gpointer)key);
  g_ptr_array_add(settings->values, (gpointer)value);
}

#define SETTINGS(s)                                                                                \
  (const char *const *)(s)->keys->pdata, (const char *const *)(s)->values->pdata, (s)->keys->len

static gchar *find_qnn_backend(const NpuOrtDevice *device) {
  g_autofree gchar *folder = device->library ? g_path_get_dirname(device->library) : NULL;
  g_autofree gchar *beside = folder ? g_build_filename(folder, QNN_BACKEND, NULL) : NULL;
  if (beside && g_file_test(beside, G_FILE_TEST_EXISTS))
    return g_steal_pointer(&beside);
  g_auto(GStrv) found = npu_engine_find_libraries(QNN_BACKEND);
  return g_strdup(*found ? *found : QNN_BACKEND);
}

/* Opens the backend first: the provider would hide a failure by taking no operator, and the
 * simulator greets on stdout, where results go. */
static gboolean set_up_qnn(const NpuOrtDevice *device, const gchar *backend, Settings *settings,
                           GError **error) {
  if (device->simulated)
    suggest(settings, "soc_model", QNN_SIMULATED_SOC);
  const gchar *type = get(settings, "backend_type");
  if (type && g_ascii_strcasecmp(type, "htp") != 0)
    return TRUE;
  if (!type)
    suggest(settings, "backend_path", backend);
  npu_maker_mute(stdout);
  gpointer library = dlopen(type ? backend : get(settings, "backend_path"), RTLD_NOW | RTLD_LOCAL);
  npu_maker_unmute(stdout);
  return library ||
         npu_fail(error, NPU_ERROR_NOT_FOUND,
                  "cannot load QNN's backend %s\nhint: put it beside the provider's library, or "
                  "name it in the option \"backend_path\"",
                  dlerror());
}

static gboolean append_cuda(OrtSessionOptions *options, const Settings *settings, GError **error) {
  OrtCUDAProviderOptionsV2 *cuda = NULL;
  gboolean ok = npu_ort_call(error, CreateCUDAProviderOptions, &cuda) &&
                npu_ort_call(error, UpdateCUDAProviderOptions, cuda, SETTINGS(settings)) &&
                npu_ort_call(error, SessionOptionsAppendExecutionProvider_CUDA_V2, options, cuda);
  npu_ort.api.ReleaseCUDAProviderOptions(cuda);
  return ok;
}

/* What TensorRT cannot run goes to CUDA, on the same GPU. */
static gboolean append_tensorrt(OrtSessionOptions *options, const Settings *settings,
                                GError **error) {
  OrtTensorRTProviderOptionsV2 *tensorrt = NULL;
  g_autoptr(GPtrArray) keys = g_ptr_array_new();
  g_autoptr(GPtrArray) values = g_ptr_array_new();
  Settings cuda = {keys, values};
  suggest(&cuda, "device_id", get(settings, "device_id") ? get(settings, "device_id") : "0");
  gboolean ok =
      npu_ort_call(error, CreateTensorRTProviderOptions, &tensorrt) &&
      npu_ort_call(error, UpdateTensorRTProviderOptions, tensorrt, SETTINGS(settings)) &&
      npu_ort_call(error, SessionOptionsAppendExecutionProvider_TensorRT_V2, options, tensorrt);
  npu_ort.api.ReleaseTensorRTProviderOptions(tensorrt);
  return ok && append_cuda(options, &cuda, error);
}

static gboolean append(OrtSessionOptions *options, const NpuOrtDevice *device,
                       const Settings *settings, GError **error) {
  /* The spellings that every release knows. */
  static const gchar *const names[] = {"CoreML", "OpenVINO", "QNN", "VitisAI",
                                       "WebGPU", "XNNPACK",  NULL};
  if (device->port)
    return npu_ort_call(error, SessionOptionsAppendExecutionProvider_V2, options, npu_ort.env,
                        &device->port, 1, SETTINGS(settings));
  if (g_str_equal(device->name, "cuda"))
    return append_cuda(options, settings, error);
  if (g_str_equal(device->name, "tensorrt"))
    return append_tensorrt(options, settings, error);
  const gchar *const *name = names;
  while (*name && g_ascii_strcasecmp(*name, device->name) != 0)
    name++;
  return npu_ort_call(error, SessionOptionsAppendExecutionProvider, options,
                      *name ? *name : device->provider, SETTINGS(settings));
}

/* Returns whether the provider caches in a way of its own, and not as a compiled ONNX model. */
static gboolean suggest_own_cache(const NpuOrtDevice *device, const gchar *folder,
                                  Settings *settings) {
  if (g_str_equal(device->name, "tensorrt")) {
    suggest(settings, "trt_engine_cache_enable", "1");
    suggest(settings, "trt_engine_cache_path", folder);
    return TRUE;
  }
  if (g_str_equal(device->name, "coreml")) {
    suggest(settings, "ModelCacheDirectory", folder);
    return TRUE;
  }
  return FALSE;
}

static gboolean compiles(const NpuOrtDevice *device) {
  return !g_strv_contains((const gchar *const[]){"cuda", "webgpu", "xnnpack", NULL}, device->name);
}

static gboolean count_kinds(const OrtEpAssignedNode *const *nodes, gsize n_nodes, GTree *kinds,
                            GError **error) {
  for (gsize i = 0; i < n_nodes; i++) {
    const gchar *kind;
    if (!npu_ort_call(error, EpAssignedNode_GetOperatorType, nodes[i], &kind))
      return FALSE;
    g_tree_insert(kinds, (gpointer)kind,
                  GUINT_TO_POINTER(GPOINTER_TO_UINT(g_tree_lookup(kinds, kind)) + 1));
  }
  return TRUE;
}

static gchar *describe_kinds(GTree *kinds, gsize total) {
  GString *text = g_string_new("");
  g_string_printf(text, "%zu operator%s (", total, total == 1 ? "" : "s");
  GTreeNode *node = g_tree_node_first(kinds);
  for (guint i = 0; node && i < MAX_KINDS_NAMED; i++, node = g_tree_node_next(node))
    g_string_append_printf(text, "%s%u %s", i ? ", " : "",
                           GPOINTER_TO_UINT(g_tree_node_value(node)),
                           (const gchar *)g_tree_node_key(node));
  return g_string_free(g_string_append(text, node ? ", and others)" : ")"), FALSE);
}

static gboolean find_fallback(const OrtSession *session, const gchar *device, gchar **fallback,
                              GError **error) {
  g_autoptr(GTree) kinds = g_tree_new((GCompareFunc)strcmp);
  const OrtEpAssignedSubgraph *const *parts;
  gsize n_parts, left = 0, taken = 0;
  if (!npu_ort_call(error, Session_GetEpGraphAssignmentInfo, session, &parts, &n_parts))
    return FALSE;
  for (gsize i = 0; i < n_parts; i++) {
    const OrtEpAssignedNode *const *nodes;
    const gchar *provider;
    gsize n_nodes;
    if (!npu_ort_call(error, EpAssignedSubgraph_GetEpName, parts[i], &provider) ||
        !npu_ort_call(error, EpAssignedSubgraph_GetNodes, parts[i], &nodes, &n_nodes))
      return FALSE;
    gboolean on_cpu = g_str_equal(provider, NPU_ORT_CPU_PROVIDER);
    *(on_cpu ? &left : &taken) += n_nodes;
    if (on_cpu && !count_kinds(nodes, n_nodes, kinds, error))
      return FALSE;
  }
  *fallback = left ? describe_kinds(kinds, left) : NULL;
  return taken > 0 || left == 0 ||
         npu_fail(
             error, NPU_ERROR_UNSUPPORTED,
             "device \"%s\" took none of the model's %s\n"
             "hint: check its driver and options; most NPUs need a quantised model of fixed shapes",
             device, *fallback);
}

/* Before 1.24 the only way to learn of a fallback is to forbid it. */
static gboolean create_and_guess(const NpuEngineConfig *config, OrtSessionOptions *options,
                                 OrtSession **session, gchar **fallback, GError **error) {
  const gchar *key = "session.disable_cpu_ep_fallback";
  if (npu_ort_call(NULL, AddSessionConfigEntry, options, key, "1") &&
      npu_ort_create_session(config, options, session, NULL))
    return TRUE;
  *fallback = g_strdup("some operators (ONNX Runtime names them from 1.24 on)");
  return npu_ort_call(error, AddSessionConfigEntry, options, key, "0") &&
         npu_ort_create_session(config, options, session, error);
}

gboolean npu_ort_create_provider_session(const NpuEngineConfig *config, OrtSessionOptions *options,
                                         OrtSession **session, gchar **fallback, GError **error) {
  const NpuOrtDevice *device = npu_ort_find_device(config->device);
  g_autoptr(GPtrArray) keys = g_ptr_array_new();
  g_autoptr(GPtrArray) values = g_ptr_array_new();
  Settings settings = {keys, values};
  for (const NpuOption *option = config->options; option < config->options + config->n_options;
       option++)
    if (!g_strv_contains(own_options, option->key) &&
        !g_str_has_prefix(option->key, NPU_ORT_CONFIG_PREFIX))
      suggest(&settings, option->key, option->value);
  g_autofree gchar *backend = g_str_equal(device->name, "qnn") ? find_qnn_backend(device) : NULL;
  if (backend && !set_up_qnn(device, backend, &settings, error))
    return FALSE;

  const gchar *compiler = get(&settings, "backend_path") ? get(&settings, "backend_path") : backend;
  g_autofree gchar *cache = compiles(device) ? npu_ort_cache_find(config, device, compiler) : NULL;
  gboolean as_model = cache && !suggest_own_cache(device, cache, &settings);
  if (!append(options, device, &settings, error))
    return FALSE;
  if (!npu_ort.api.Session_GetEpGraphAssignmentInfo)
    return create_and_guess(config, options, session, fallback, error);

  gboolean ok = npu_ort_call(error, AddSessionConfigEntry, options,
                             "session.record_ep_graph_assignment_info", "1") &&
                (as_model ? npu_ort_cache_create_session(cache, config, options, session, error)
                          : npu_ort_create_session(config, options, session, error)) &&
                find_fallback(*session, config->device, fallback, error);
  if (!ok && cache)
    npu_ort_cache_forget(cache);
  return ok;
}
