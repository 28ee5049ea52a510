#include "onnxruntime/providers.h"

#include <dlfcn.h>
#include <stdio_ext.h>

#include "common/makers.h"
#include "onnxruntime/append.h"
#include "onnxruntime/cache.h"
#include "onnxruntime/options.h"
#include "onnxruntime/session.h"

/* Snapdragon 8 Gen 3. The simulator's own default has too little memory for YOLOv5n. */
#define QNN_SIMULATED_SOC "57"
#define MAX_KINDS_NAMED 8

/* The room that is kept for the settings that we add to the user's. */
#define MAX_OWN_SETTINGS 4

/* Qualcomm's plugin has a backend library for each kind of hardware. */
static gchar *find_qnn_backend(const NpuOrtDevice *device, const NpuOrtSettings *settings) {
  const gchar *path = npu_ort_settings_get(settings, "backend_path");
  const gchar *type = npu_ort_settings_get(settings, "backend_type");
  const gchar *name = "libQnnHtp.so";
  if (path)
    return g_strdup(path);
  if (type ? g_str_equal(type, "gpu") : device->hardware == NPU_OrtHardwareDeviceType_GPU)
    name = "libQnnGpu.so";
  else if (g_strcmp0(type, "cpu") == 0)
    name = "libQnnCpu.so";

  g_autofree gchar *folder = device->library ? g_path_get_dirname(device->library) : NULL;
  g_autofree gchar *beside = folder ? g_build_filename(folder, name, NULL) : NULL;
  if (beside && g_file_test(beside, G_FILE_TEST_EXISTS))
    return g_steal_pointer(&beside);
  g_auto(GStrv) found = npu_engine_find_libraries(name);
  return g_strdup(*found ? *found : name);
}

/* Opens the backend first: the provider would hide a failure by taking no operator, and the
 * simulator greets on stdout, where results go. */
static gboolean set_up_qnn(const NpuOrtDevice *device, const gchar *backend,
                           NpuOrtSettings *settings, GError **error) {
  if (device->simulated)
    npu_ort_settings_suggest(settings, "soc_model", QNN_SIMULATED_SOC);
  if (!npu_ort_settings_get(settings, "backend_type"))
    npu_ort_settings_suggest(settings, "backend_path", backend);
  flockfile(stdout);
  fflush(stdout);
  gpointer library = dlopen(backend, RTLD_NOW | RTLD_LOCAL);
  __fpurge(stdout);
  funlockfile(stdout);
  return library ||
         npu_fail(error, NPU_ERROR_NOT_FOUND,
                  "cannot load QNN's backend %s\nhint: put it beside the provider's library, or "
                  "name it in the option \"backend_path\"",
                  dlerror());
}

static gboolean append(OrtSessionOptions *options, const NpuOrtDevice *device,
                       const NpuOrtSettings *settings, GError **error) {
  if (!device->port)
    return npu_ort_append_built_in(options, device->name, device->provider, settings, error);
  return npu_ort_call(error, SessionOptionsAppendExecutionProvider_V2, options, npu_ort.env,
                      &device->port, 1, settings->keys, settings->values, settings->count);
}

/* Returns whether the provider caches in a way of its own, and not as a compiled ONNX model. */
static gboolean suggest_own_cache(const NpuOrtDevice *device, const gchar *folder,
                                  NpuOrtSettings *settings) {
  if (g_str_equal(device->name, "tensorrt")) {
    npu_ort_settings_suggest(settings, "trt_engine_cache_enable", "1");
    npu_ort_settings_suggest(settings, "trt_engine_cache_path", folder);
    return TRUE;
  }
  if (g_str_equal(device->name, "coreml")) {
    npu_ort_settings_suggest(settings, "ModelCacheDirectory", folder);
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

static gboolean read_settings(const NpuEngineConfig *config, const NpuOrtDevice *device,
                              NpuOrtSettings *settings, GError **error) {
  for (guint i = 0; i < config->n_options; i++) {
    if (!npu_ort_is_provider_option(config->options[i].key))
      continue;
    if (settings->count == NPU_ORT_MAX_SETTINGS - MAX_OWN_SETTINGS)
      return npu_fail(error, NPU_ERROR_LIMIT, "a provider can be given at most %u options",
                      settings->count);
    npu_ort_settings_suggest(settings, config->options[i].key, config->options[i].value);
  }
  /* Its own default is whatever it was built for, which in its wheel is the CPU. */
  if (g_str_equal(device->name, "openvino") && !device->port)
    npu_ort_settings_suggest(settings, "device_type", npu_ort_name_hardware(device->hardware));
  return TRUE;
}

gboolean npu_ort_create_provider_session(const NpuEngineConfig *config, const NpuOrtDevice *device,
                                         OrtSessionOptions *options, OrtSession **session,
                                         gchar **fallback, GError **error) {
  NpuOrtSettings settings = {0};
  if (!read_settings(config, device, &settings, error))
    return FALSE;
  g_autofree gchar *backend =
      g_str_equal(device->name, "qnn") ? find_qnn_backend(device, &settings) : NULL;
  if (backend && !set_up_qnn(device, backend, &settings, error))
    return FALSE;

  g_autofree gchar *cache = compiles(device) ? npu_ort_cache_find(config, device, backend) : NULL;
  gboolean as_model = cache && !suggest_own_cache(device, cache, &settings);
  if (!append(options, device, &settings, error))
    return FALSE;
  if (!npu_ort.api.Session_GetEpGraphAssignmentInfo)
    return create_and_guess(config, options, session, fallback, error) &&
           npu_ort_check_stayed(error);

  gboolean ok = npu_ort_call(error, AddSessionConfigEntry, options,
                             "session.record_ep_graph_assignment_info", "1") &&
                (as_model ? npu_ort_cache_create_session(cache, config, options, session, error)
                          : npu_ort_create_session(config, options, session, error)) &&
                npu_ort_check_stayed(error) &&
                find_fallback(*session, config->device, fallback, error);
  if (!ok && cache)
    npu_ort_cache_forget(cache);
  return ok;
}
