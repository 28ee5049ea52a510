/* The ONNX Runtime engine. Its lanes share one session, and so one copy of the weights. */
#include <pthread.h>
#include <stdatomic.h>

#include "common/makers.h"
#include "common/onnx/onnx.h"
#include "onnxruntime/options.h"
#include "onnxruntime/providers.h"
#include "onnxruntime/session.h"

typedef struct {
  OrtSession *session;
  OrtRunOptions **lanes; /* each with its own flag for stopping */
  guint n_lanes;
  gchar *fallback;
  gboolean on_webgpu;
  atomic_bool left_npu;
} Copy;

/* All of a process's WebGPU sessions share one command encoder, so they take turns. */
static pthread_mutex_t webgpu_lock = PTHREAD_MUTEX_INITIALIZER;

static void start_turn(const Copy *copy) {
  if (copy->on_webgpu)
    pthread_mutex_lock(&webgpu_lock);
}

static void end_turn(const Copy *copy) {
  if (copy->on_webgpu)
    pthread_mutex_unlock(&webgpu_lock);
}

/* NULL for the CPU, which must not wake the other devices' drivers. */
static const NpuOrtDevice *find_device(const NpuEngineConfig *config) {
  return g_str_equal(config->device, "cpu") ? NULL : npu_ort_find_device(config->device);
}

static const gchar *name_provider(const NpuEngineConfig *config) {
  const NpuOrtDevice *device = find_device(config);
  return device ? device->name : "cpu";
}

static guint rate_file(const gchar *path) {
  return npu_onnx_recognise(path) ? 100 : 0;
}

static gboolean read_options(const NpuEngineConfig *config, guint *level, GError **error) {
  static const gchar *const names[] = {"all", "extended", "basic", "none", NULL};
  static const guint levels[] = {NPU_ORT_ENABLE_ALL, NPU_ORT_ENABLE_EXTENDED, NPU_ORT_ENABLE_BASIC,
                                 NPU_ORT_DISABLE_ALL};
  guint choice = 0;
  if (!npu_ort_check_options(config, name_provider(config), error) ||
      !npu_options_get_choice(config, "optimization", names, &choice, error))
    return FALSE;
  *level = levels[choice];
  return TRUE;
}

static gboolean describe(const NpuEngineConfig *config, NpuModelInfo *info, GError **error) {
  guint level;
  if (!config->path)
    return npu_fail(error, NPU_ERROR_INVALID, "engine \"onnxruntime\" needs a model file");
  if (!read_options(config, &level, error))
    return FALSE;
  return npu_onnx_describe_file(config->path, config->outputs, info, error);
}

static gboolean configure(OrtSessionOptions *options, const NpuEngineConfig *config,
                          guint n_threads, GError **error) {
  guint level;
  gboolean ok =
      read_options(config, &level, error) &&
      npu_ort_call(error, SetSessionGraphOptimizationLevel, options, level) &&
      npu_ort_call(error, SetSessionLogSeverityLevel, options, NPU_ORT_LOGGING_LEVEL_WARNING) &&
      npu_ort_call(error, SetIntraOpNumThreads, options, (int)n_threads) &&
      npu_ort_call(error, AddSessionConfigEntry, options, "session.intra_op.allow_spinning", "0");
  /* Or 8-bit sums saturate on an x86 processor with no VNNI. On others it changes nothing. */
  if (ok && !find_device(config))
    ok = npu_ort_call(error, AddSessionConfigEntry, options, "session.x64quantprecision", "1");
  for (guint i = 0; ok && i < config->n_options; i++) {
    const NpuOption *option = &config->options[i];
    if (g_str_has_prefix(option->key, NPU_ORT_CONFIG_PREFIX))
      ok = npu_ort_call(error, AddSessionConfigEntry, options,
                        option->key + strlen(NPU_ORT_CONFIG_PREFIX), option->value);
  }
  return ok;
}

static void unload(gpointer data) {
  Copy *copy = data;
  for (guint i = 0; i < copy->n_lanes; i++)
    npu_ort.api.ReleaseRunOptions(copy->lanes[i]);
  start_turn(copy);
  npu_ort.api.ReleaseSession(copy->session);
  end_turn(copy);
  g_free(copy->lanes);
  g_free(copy->fallback);
  g_free(copy);
}

/* An accelerator runs one request while the next is made ready. XNNPACK and WebGPU run only one at
 * a time, so XNNPACK's one lane gets all the threads. */
static void share_out(const gchar *provider, guint *n_threads, guint *n_lanes) {
  if (g_str_equal(provider, "xnnpack"))
    *n_threads *= *n_lanes;
  if (g_str_equal(provider, "xnnpack") || g_str_equal(provider, "webgpu"))
    *n_lanes = 1;
  else if (!g_str_equal(provider, "cpu"))
    *n_lanes = MIN(*n_lanes, 2);
}

static gboolean open_session(Copy *copy, const NpuEngineConfig *config, guint n_threads,
                             GError **error) {
  const NpuOrtDevice *device = find_device(config);
  OrtSessionOptions *options = NULL;
  start_turn(copy);
  npu_ort_start_listening();
  gboolean ok = npu_ort_call(error, CreateSessionOptions, &options) &&
                configure(options, config, n_threads, error) &&
                (device ? npu_ort_create_provider_session(config, device, options, &copy->session,
                                                          &copy->fallback, error)
                        : npu_ort_create_session(config, options, &copy->session, error));
  npu_ort_stop_listening(error);
  npu_ort.api.ReleaseSessionOptions(options);
  end_turn(copy);
  return ok;
}

static gpointer load(const NpuEngineConfig *config, guint n_threads, guint *n_lanes,
                     GError **error) {
  if (!npu_ort_open(error))
    return NULL;
  const gchar *provider = name_provider(config);
  share_out(provider, &n_threads, n_lanes);
  Copy *copy = g_new(Copy, 1);
  *copy = (Copy){NULL, g_new0(OrtRunOptions *, *n_lanes), *n_lanes,
                 .on_webgpu = g_str_equal(provider, "webgpu")};
  gboolean ok = open_session(copy, config, n_threads, error);
  for (guint i = 0; ok && i < copy->n_lanes; i++)
    ok = npu_ort_call(error, CreateRunOptions, &copy->lanes[i]);
  if (!ok)
    g_clear_pointer(&copy, unload);
  return copy;
}

/* ONNX Runtime writes nothing to an output that is also an input. */
static gboolean is_written_in_place(const NpuEngineRequest *request, guint index) {
  const NpuEngineBinding *output = &request->outputs[index];
  return output->desc.storage.addr &&
         npu_maker_find_binding(request->inputs, request->n_inputs, output->name) < 0;
}

/* The value of any other output is left NULL, for ONNX Runtime to make. */
static gboolean wrap(const NpuEngineRequest *request, const gchar **names, OrtValue **values,
                     GError **error) {
  for (guint i = 0; i < request->n_inputs + request->n_outputs; i++) {
    gboolean is_input = i < request->n_inputs;
    const NpuEngineBinding *binding =
        is_input ? &request->inputs[i] : &request->outputs[i - request->n_inputs];
    const sima_ev_tensor_desc *desc = &binding->desc;
    names[i] = binding->name;
    if ((is_input || is_written_in_place(request, i - request->n_inputs)) &&
        !npu_ort_call(error, CreateTensorWithDataAsOrtValue, npu_ort.host_memory,
                      (gpointer)(guintptr)desc->storage.addr, desc->storage.nbytes,
                      desc->logical.sizes, desc->logical.rank, npu_dtype_to_onnx(desc->dtype),
                      &values[i]))
      return FALSE;
  }
  return TRUE;
}

static gboolean unwrap(OrtValue *value, sima_ev_tensor_desc *desc, GError **error) {
  OrtTensorTypeAndShapeInfo *info = NULL;
  gint64 sizes[SIMA_EV_MAX_RANK];
  gpointer data = NULL;
  gsize rank = 0;
  guint type = 0;
  gboolean ok = npu_ort_call(error, GetTensorTypeAndShape, value, &info) &&
                npu_ort_call(error, GetTensorElementType, info, &type) &&
                npu_ort_call(error, GetDimensionsCount, info, &rank) &&
                npu_ort_call(error, GetDimensions, info, sizes, MIN(rank, SIMA_EV_MAX_RANK)) &&
                npu_ort_call(error, GetTensorMutableData, value, &data);
  npu_ort.api.ReleaseTensorTypeAndShapeInfo(info);
  *desc = (sima_ev_tensor_desc){npu_dtype_from_onnx(type), .storage.addr = (guintptr)data};
  if (ok && desc->dtype == SIMA_EV_DTYPE_INVALID)
    return npu_fail(error, NPU_ERROR_UNSUPPORTED,
                    "an output has ONNX's element type %u, which is not supported", type);
  return ok && npu_tensor_set_shape(desc, rank, sizes, error);
}

static gboolean collect(const NpuEngineRequest *request, guint index, OrtValue *value,
                        GError **error) {
  sima_ev_tensor_desc made;
  return is_written_in_place(request, index) ||
         (unwrap(value, &made, error) && npu_maker_hand_over(request, index, &made, error));
}

/* OpenVINO compiles a model with free sizes when it first runs, and may leave the NPU then. */
static gboolean check_stayed(Copy *copy, GError **error) {
  if (!npu_ort_check_stayed(error)) {
    copy->left_npu = TRUE;
    return FALSE;
  }
  return !copy->left_npu || npu_fail(error, NPU_ERROR_ENGINE, "the model has left the NPU");
}

static gboolean run(gpointer data, const NpuEngineRequest *request, GError **error) {
  Copy *copy = data;
  guint n_inputs = request->n_inputs, n_outputs = request->n_outputs;
  g_autofree const gchar **names = g_new(const gchar *, n_inputs + n_outputs);
  g_autofree OrtValue **values = g_new0(OrtValue *, n_inputs + n_outputs);
  start_turn(copy);
  gboolean ok = wrap(request, names, values, error) &&
                npu_ort_call(error, Run, copy->session, copy->lanes[request->lane], names,
                             (const OrtValue *const *)values, n_inputs, names + n_inputs, n_outputs,
                             values + n_inputs);
  end_turn(copy);
  ok = check_stayed(copy, ok ? error : NULL) && ok;
  for (guint i = 0; ok && i < n_outputs; i++)
    ok = collect(request, i, values[n_inputs + i], error);
  for (guint i = 0; i < n_inputs + n_outputs; i++)
    npu_ort.api.ReleaseValue(values[i]);
  return ok;
}

static void set_interrupted(gpointer data, guint lane, gboolean interrupted) {
  const Copy *copy = data;
  if (interrupted)
    npu_ort_call(NULL, RunOptionsSetTerminate, copy->lanes[lane]);
  else
    npu_ort_call(NULL, RunOptionsUnsetTerminate, copy->lanes[lane]);
}

static const gchar *get_fallback(gpointer copy) {
  return ((Copy *)copy)->fallback;
}

const NpuEngine *npu_engine_get(void) {
  static const NpuEngine engine = {
      .abi_version = NPU_ENGINE_ABI_VERSION,
      .name = "onnxruntime",
      .rate_file = rate_file,
      .list_devices = npu_ort_list_devices,
      .describe = describe,
      .load = load,
      .run = run,
      .set_interrupted = set_interrupted,
      .unload = unload,
      .get_fallback = get_fallback,
      .get_option_kind = npu_ort_get_option_kind,
      .list_files = npu_onnx_list_files,
  };
  return &engine;
}
