/* The LiteRT engine, through its compiled-model API. Each lane has a compiled model of its own. */
#include "common/makers.h"
#include "common/tflite.h"
#include "litert/delegate.h"
#include "litert/devices.h"
#include "litert/lane.h"
#include "litert/log.h"
#include "litert/options.h"

typedef struct {
  NpuModelInfo *info;
  LiteRtEnvironment *environment;
  GBytes *contents; /* which @model refers to */
  LiteRtModel *model;
  LiteRtOptions *options;
  NpuDelegate *delegate;
  GPtrArray *lanes;
  gchar *fallback;
} Copy;

static guint rate_file(const gchar *path) {
  return npu_tflite_recognise(path) ? 100 : 0;
}

static gboolean describe(const NpuEngineConfig *config, NpuModelInfo *info, GError **error) {
  if (!config->path)
    return npu_fail(error, NPU_ERROR_INVALID, "engine \"litert\" needs a model file");
  return npu_litert_check_options(config, error) && npu_tflite_describe(config->path, info, error);
}

static gboolean make_options(Copy *copy, const NpuEngineConfig *config, guint n_threads,
                             GError **error) {
  return npu_litert_call(error, CreateOptions, &copy->options) &&
         npu_litert_call(error, SetOptionsHardwareAccelerators, copy->options,
                         npu_litert_get_hardware(config->device) | LITERT_CPU) &&
         npu_litert_add_options(copy->options, config, n_threads, error);
}

/* A device that cannot start may show only in that it takes no operator. */
static gboolean find_fallback(Copy *copy, LiteRtCompiledModel *compiled, const gchar *device,
                              GError **error) {
  const LiteRtMetrics *metrics;
  gint total = 0, taken = 0;
  gsize count = 0;
  if (!npu_litert_call(error, CompiledModelGetDelegationMetrics, compiled, &metrics) ||
      !npu_litert_call(error, GetDelegationMetricsTotalNodeCount, metrics, &total) ||
      !npu_litert_call(error, GetNumDelegationMetricsAccelerators, metrics, &count))
    return FALSE;
  for (gsize i = 0; i < count; i++) {
    const LiteRtAcceleratorMetrics *one;
    gint hardware, nodes;
    if (!npu_litert_call(error, GetDelegationMetricsAccelerator, metrics, i, &one) ||
        !npu_litert_call(error, GetAcceleratorDelegationMetricsHardwareType, one, &hardware) ||
        !npu_litert_call(error, GetAcceleratorDelegationMetricsDelegatedNodeCount, one, &nodes))
      return FALSE;
    taken += hardware & npu_litert_get_hardware(device) ? nodes : 0;
  }
  if (taken == 0)
    return npu_fail(
        error, NPU_ERROR_UNSUPPORTED,
        "device \"%s\" took none of the model's %d operators\n"
        "hint: %s",
        device, total,
        copy->delegate
            ? "a delegate needs a quantised model, and some need one that is compiled for their NPU"
            : "check its driver, and that the model is compiled for it or that its compiler plugin "
              "is installed");
  if (taken < total)
    copy->fallback = g_strdup_printf("%d of %d operators", total - taken, total);
  return TRUE;
}

static gboolean refuse(const NpuEngineConfig *config, gint status, GError **error) {
  g_autofree gchar *custom = npu_tflite_list_custom_operators(config->path);
  g_autoptr(GError) cause = NULL;
  npu_litert_check(status, "CreateCompiledModel", &cause);
  return npu_fail(
      error, NPU_ERROR_ENGINE, "the model cannot run on device \"%s\": %s%s%s", config->device,
      cause->message,
      custom ? "\nhint: the option \"delegate\" may name a library that runs its custom operators: "
             : "",
      custom ? custom : "");
}

/* An operator that LiteRT lacks shows only when memory is planned, which needs the shapes. */
static gint plan_memory(const NpuModelInfo *info, LiteRtCompiledModel *compiled) {
  for (guint i = 0; i < npu_model_info_get_n_tensors(info, NPU_INPUT); i++)
    if (npu_model_info_get_tensor(info, NPU_INPUT, i)->desc.storage.nbytes == 0)
      return 0;
  guint count = npu_model_info_get_n_tensors(info, NPU_OUTPUT);
  g_autofree LiteRtLayout *layouts = g_new0(LiteRtLayout, count);
  return npu_litert.GetCompiledModelOutputTensorLayouts(compiled, 0, count, layouts, true);
}

static gboolean add_lane(Copy *copy, const NpuEngineConfig *config, GError **error) {
  gboolean on_cpu = npu_litert_get_hardware(config->device) == LITERT_CPU;
  LiteRtCompiledModel *compiled = NULL;
  gint status =
      npu_litert.CreateCompiledModel(copy->environment, copy->model, copy->options, &compiled);
  if (status != 0)
    return refuse(config, status, error);
  g_ptr_array_add(copy->lanes, npu_litert_lane_new(copy->environment, compiled, copy->info));
  status = plan_memory(copy->info, compiled);
  if (status != 0)
    return refuse(config, status, error);
  return on_cpu || find_fallback(copy, compiled, config->device, error);
}

static void unload(gpointer data) {
  Copy *copy = data;
  g_ptr_array_unref(copy->lanes);
  g_clear_pointer(&copy->options, npu_litert.DestroyOptions);
  g_clear_pointer(&copy->model, npu_litert.DestroyModel);
  g_clear_pointer(&copy->contents, g_bytes_unref);
  g_clear_pointer(&copy->environment, npu_litert.DestroyEnvironment);
  g_clear_pointer(&copy->delegate, npu_delegate_free);
  npu_model_info_free(copy->info);
  g_free(copy->fallback);
  g_free(copy);
}

static gboolean read_model(Copy *copy, const gchar *path, GError **error) {
  g_autoptr(GBytes) contents = npu_maker_read_file(path, error);
  if (!contents)
    return FALSE;
  copy->contents = npu_tflite_copy_lists_out(contents);
  return npu_litert_call(error, CreateModelFromBuffer, copy->environment,
                         g_bytes_get_data(copy->contents, NULL), g_bytes_get_size(copy->contents),
                         &copy->model);
}

static gboolean fill(Copy *copy, const NpuEngineConfig *config, guint n_threads, guint n_lanes,
                     GError **error) {
  copy->environment = npu_litert_new_environment(config, error);
  if (!copy->environment || !npu_tflite_describe(config->path, copy->info, error) ||
      !make_options(copy, config, n_threads, error) || !read_model(copy, config->path, error))
    return FALSE;
  if (npu_delegate_is_device(config->device)) {
    copy->delegate = npu_delegate_new(config, copy->environment, error);
    if (!copy->delegate)
      return FALSE;
  }
  while (copy->lanes->len < n_lanes)
    if (!add_lane(copy, config, error))
      return FALSE;
  return TRUE;
}

static gpointer load(const NpuEngineConfig *config, guint n_threads, guint *n_lanes,
                     GError **error) {
  if (!npu_litert_open(error))
    return NULL;
  Copy *copy = g_new(Copy, 1);
  *copy = (Copy){npu_model_info_new(),
                 .lanes = g_ptr_array_new_with_free_func((GDestroyNotify)npu_litert_lane_free)};
  /* A second lane would put a second copy of the weights on the device. */
  if (npu_litert_get_hardware(config->device) != LITERT_CPU)
    *n_lanes = 1;
  npu_litert_start_listening();
  if (!fill(copy, config, n_threads, *n_lanes, error))
    g_clear_pointer(&copy, unload);
  npu_litert_stop_listening(error);
  return copy;
}

static gboolean run(gpointer copy, const NpuEngineRequest *request, GError **error) {
  return npu_litert_lane_run(((Copy *)copy)->lanes->pdata[request->lane], request, error);
}

static void set_interrupted(gpointer copy, guint lane, gboolean interrupted) {
  npu_litert_lane_set_interrupted(((Copy *)copy)->lanes->pdata[lane], interrupted);
}

static const gchar *get_fallback(gpointer copy) {
  return ((Copy *)copy)->fallback;
}

const NpuEngine *npu_engine_get(void) {
  static const NpuEngine engine = {
      .abi_version = NPU_ENGINE_ABI_VERSION,
      .name = "litert",
      .alignment = NPU_LITERT_ALIGNMENT,
      .rate_file = rate_file,
      .list_devices = npu_litert_list_devices,
      .describe = describe,
      .load = load,
      .run = run,
      .set_interrupted = set_interrupted,
      .unload = unload,
      .get_fallback = get_fallback,
      .get_option_kind = npu_litert_get_option_kind,
      .imply_device = npu_delegate_imply_device,
  };
  return &engine;
}
