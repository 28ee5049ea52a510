/* The LiteRT engine, through its compiled-model API. Each lane has a compiled model of its own. */
#include <stdatomic.h>

#include "common/makers.h"
#include "common/tflite.h"
#include "litert/lane.h"

typedef struct {
  NpuModelInfo *info;
  LiteRtEnvironment *environment;
  GBytes *contents; /* which @model refers to */
  LiteRtModel *model;
  LiteRtOptions *options;
  GPtrArray *lanes;
  gchar *fallback;
} Copy;

static guint rate_file(const gchar *path) {
  return npu_tflite_recognise(path) ? 100 : 0;
}

/* Each of LiteRT's parts takes its options as TOML, under its own name. Later lines win. */
static void add_line(GHashTable *parts, const gchar *part, const gchar *key, const gchar *value) {
  gchar *end;
  g_ascii_strtod(value, &end);
  gboolean bare = (*value && !*end) || g_str_equal(value, "true") || g_str_equal(value, "false");
  const gchar *before = g_hash_table_lookup(parts, part), *quote = bare ? "" : "\"";
  g_hash_table_insert(
      parts, g_strdup(part),
      g_strconcat(before ? before : "", key, " = ", quote, value, quote, "\n", NULL));
}

static GHashTable *read_options(const NpuEngineConfig *config, guint n_threads, GError **error) {
  static const gchar *const known[] = {"cache",          "xnnpack.",        "gpu_options.",
                                       "google_tensor.", "intel_openvino.", "mediatek.",
                                       "qualcomm.",      "samsung.",        NULL};
  if (!npu_options_check(config, "litert", known, error) ||
      !npu_maker_get_cache(config, "litert", NULL, error))
    return NULL;
  g_autoptr(GHashTable) parts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
  g_autofree gchar *threads = g_strdup_printf("%u", n_threads);
  add_line(parts, "xnnpack", "num_threads", threads);
  /* Errors go to a buffer, not to stderr. */
  add_line(parts, "runtime_options_string", "error_reporter_mode", "2");
  for (const NpuOption *option = config->options; option < config->options + config->n_options;
       option++) {
    if (g_str_equal(option->key, "cache"))
      continue;
    if (!g_regex_match_simple("^\\w+\\.[\\w.-]+\\z", option->key, G_REGEX_RAW, 0) ||
        strpbrk(option->value, "\"\r\n")) {
      g_set_error(error, NPU_ERROR, NPU_ERROR_INVALID,
                  "option \"%s\" must be PART.KEY, with one line and no quotes as its value",
                  option->key);
      return NULL;
    }
    g_auto(GStrv) words = g_strsplit(option->key, ".", 2);
    add_line(parts, words[0], words[1], option->value);
  }
  return g_steal_pointer(&parts);
}

static gboolean describe(const NpuEngineConfig *config, NpuModelInfo *info, GError **error) {
  if (!config->path)
    return npu_fail(error, NPU_ERROR_INVALID, "engine \"litert\" needs a model file");
  g_autoptr(GHashTable) parts = read_options(config, 1, error);
  return parts && npu_tflite_describe(config->path, info, error);
}

static gboolean make_options(Copy *copy, const NpuEngineConfig *config, guint n_threads,
                             GError **error) {
  g_autoptr(GHashTable) parts = read_options(config, n_threads, error);
  if (!parts || !npu_litert_call(error, CreateOptions, &copy->options) ||
      !npu_litert_call(error, SetOptionsHardwareAccelerators, copy->options,
                       npu_litert_get_hardware(config->device) | LITERT_CPU))
    return FALSE;
  GHashTableIter iter;
  g_hash_table_iter_init(&iter, parts);
  for (gpointer part, text; g_hash_table_iter_next(&iter, &part, &text);) {
    LiteRtOpaqueOptions *opaque;
    if (!npu_litert_call(error, CreateOpaqueOptions, part, g_strdup(text), g_free, &opaque) ||
        !npu_litert_call(error, AddOpaqueOptions, copy->options, opaque))
      return FALSE;
  }
  return TRUE;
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
    return npu_fail(error, NPU_ERROR_UNSUPPORTED,
                    "device \"%s\" took none of the model's %d operators\n"
                    "hint: check its driver, and that the model is compiled for it or that its "
                    "compiler plugin is installed",
                    device, total);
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
      custom ? "\nhint: external delegates cannot be loaded, and it has custom operators: " : "",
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
  /* XNNPACK announces itself once in a process, whatever the log's level. */
  static atomic_bool announced;
  gboolean on_cpu = npu_litert_get_hardware(config->device) == LITERT_CPU;
  gboolean mute = on_cpu && !announced;
  LiteRtCompiledModel *compiled = NULL;
  if (mute)
    npu_maker_mute(stderr);
  gint status =
      npu_litert.CreateCompiledModel(copy->environment, copy->model, copy->options, &compiled);
  if (mute)
    npu_maker_unmute(stderr);
  if (status != 0)
    return refuse(config, status, error);
  announced = TRUE;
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
  npu_litert.DestroyEnvironment(copy->environment);
  npu_model_info_free(copy->info);
  g_free(copy->fallback);
  g_free(copy);
}

static gboolean read_model(Copy *copy, const gchar *path, GError **error) {
  g_autoptr(GError) cause = NULL;
  gchar *data;
  gsize size;
  if (!g_file_get_contents(path, &data, &size, &cause))
    return npu_fail(error, NPU_ERROR_IO, "%s", cause->message);
  g_autoptr(GBytes) contents = g_bytes_new_take(data, size);
  copy->contents = npu_tflite_copy_lists_out(contents);
  return npu_litert_call(error, CreateModelFromBuffer, copy->environment,
                         g_bytes_get_data(copy->contents, NULL), g_bytes_get_size(copy->contents),
                         &copy->model);
}

static gpointer load(const NpuEngineConfig *config, guint n_threads, guint *n_lanes,
                     GError **error) {
  LiteRtEnvironment *environment =
      npu_litert_open(error) ? npu_litert_new_environment(config, error) : NULL;
  if (!environment)
    return NULL;
  Copy *copy = g_new(Copy, 1);
  *copy = (Copy){npu_model_info_new(), environment,
                 .lanes = g_ptr_array_new_with_free_func((GDestroyNotify)npu_litert_lane_free)};
  /* A second lane would put a second copy of the weights on the device. */
  if (npu_litert_get_hardware(config->device) != LITERT_CPU)
    *n_lanes = 1;
  gboolean ok = npu_tflite_describe(config->path, copy->info, error) &&
                make_options(copy, config, n_threads, error) &&
                read_model(copy, config->path, error);
  while (ok && copy->lanes->len < *n_lanes)
    ok = add_lane(copy, config, error);
  if (!ok)
    g_clear_pointer(&copy, unload);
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
  };
  return &engine;
}
