/* The OpenVINO engine. A lane is one of a compiled model's asynchronous requests. */
#include <stdatomic.h>

#include "common/makers.h"
#include "common/options.h"
#include "openvino/hazards.h"
#include "openvino/model.h"

#define MAX_PROPERTIES 32
#define MAX_REQUESTS 16

typedef struct {
  ov_infer_request_t *request;
  /* For each output, memory of OpenVINO's own, once a request has brought none. */
  ov_tensor_t **spares;
  atomic_bool interrupted;
} Lane;

typedef struct {
  ov_compiled_model_t *compiled;
  NpuModelInfo *described, *ports; /* the same tensors, as the runtime and OpenVINO know them */
  Lane *lanes;
  guint n_lanes;
} Copy;

/* The properties that are plain values, from the headers in openvino/runtime. */
static const NpuMakerOptions known[] = {
    {"", "cache saturation "
         "ACTIVATIONS_SCALE_FACTOR ALLOW_AUTO_BATCHING AUTO_BATCH_TIMEOUT CACHE_MODE "
         "COMPILATION_NUM_THREADS CPU_DENORMALS_OPTIMIZATION CPU_SPARSE_WEIGHTS_DECOMPRESSION_RATE "
         "DYNAMIC_QUANTIZATION_GROUP_SIZE ENABLE_CPU_PINNING ENABLE_CPU_RESERVATION "
         "ENABLE_HYPER_THREADING EXECUTION_MODE_HINT "
         "GPU_DISABLE_WINOGRAD_CONVOLUTION GPU_ENABLE_LOOP_UNROLLING GPU_ENABLE_SDPA_OPTIMIZATION "
         "GPU_HOST_TASK_PRIORITY GPU_QUEUE_PRIORITY GPU_QUEUE_THROTTLE INFERENCE_NUM_THREADS "
         "INFERENCE_PRECISION_HINT KV_CACHE_PRECISION MODEL_PRIORITY "
         "NPU_BYPASS_UMD_CACHING "
         "NPU_COMPILER_DYNAMIC_QUANTIZATION NPU_COMPILER_TYPE NPU_PLATFORM NPU_QDQ_OPTIMIZATION "
         "NPU_TILES NPU_TURBO "
         "NUM_STREAMS PERFORMANCE_HINT PERFORMANCE_HINT_NUM_REQUESTS SCHEDULING_CORE_TYPE "
         "WORKLOAD_TYPE"},
    {NULL},
};

static NpuOptionKind get_option_kind(const NpuEngineConfig *config, const NpuOption *option) {
  return npu_maker_get_option_kind(known, option->key);
}

static gboolean check_options(const NpuEngineConfig *config, GError **error) {
  for (guint i = 0; i < config->n_options; i++)
    if (!npu_maker_check_option(known, "openvino", config->options[i].key, error))
      return FALSE;
  return npu_maker_get_cache(config, "openvino", NULL, error);
}

static gboolean describe(const NpuEngineConfig *config, NpuModelInfo *info, GError **error) {
  if (!config->path)
    return npu_fail(error, NPU_ERROR_INVALID, "engine \"openvino\" needs a model file");
  return check_options(config, error) && npu_ov_describe(config, info, error) &&
         npu_ov_check_hazards(config, error);
}

static void set_property(GHashTable *properties, const gchar *key, const gchar *value) {
  g_hash_table_insert(properties, (gpointer)key, g_strdup(value));
}

static GHashTable *choose_properties(const NpuEngineConfig *config, guint n_threads,
                                     guint n_lanes) {
  GHashTable *properties = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
  if (g_str_equal(config->device, "cpu")) {
    g_hash_table_insert(properties, "NUM_STREAMS", g_strdup_printf("%u", n_lanes));
    g_hash_table_insert(properties, "INFERENCE_NUM_THREADS",
                        g_strdup_printf("%u", n_lanes * n_threads));
    set_property(properties, "ENABLE_HYPER_THREADING", "YES");
    set_property(properties, "ENABLE_CPU_PINNING", "NO");
    /* Or results would depend on whether the processor has 16-bit arithmetic. */
    set_property(properties, "INFERENCE_PRECISION_HINT", "f32");
  } else {
    g_autofree gchar *cache = NULL;
    if (npu_maker_get_cache(config, "openvino", &cache, NULL) && cache)
      set_property(properties, "CACHE_DIR", cache);
    set_property(properties, "PERFORMANCE_HINT", n_lanes > 1 ? "THROUGHPUT" : "LATENCY");
    /* A live stream cannot wait for a batch to fill. */
    set_property(properties, "ALLOW_AUTO_BATCHING", "NO");
  }
  for (guint i = 0; i < config->n_options; i++)
    if (g_ascii_isupper(*config->options[i].key))
      set_property(properties, config->options[i].key, config->options[i].value);
  return properties;
}

#define ARGS_4(a, i) (a)[i], (a)[(i) + 1], (a)[(i) + 2], (a)[(i) + 3]
#define ARGS_16(a, i) ARGS_4(a, i), ARGS_4(a, (i) + 4), ARGS_4(a, (i) + 8), ARGS_4(a, (i) + 12)
#define ARGS_64(a) ARGS_16(a, 0), ARGS_16(a, 16), ARGS_16(a, 32), ARGS_16(a, 48)

/* Only the variadic form of the call is in every release. It reads as many as it is told to. */
static gboolean compile(Copy *copy, const ov_model_t *model, const gchar *device,
                        GHashTable *properties, GError **error) {
  gpointer words[2 * MAX_PROPERTIES] = {NULL};
  gsize n_words = 0;
  if (g_hash_table_size(properties) > MAX_PROPERTIES)
    return npu_fail(error, NPU_ERROR_LIMIT, "OpenVINO can be given at most %d properties",
                    MAX_PROPERTIES);
  GHashTableIter iter;
  g_hash_table_iter_init(&iter, properties);
  for (gpointer key, value; g_hash_table_iter_next(&iter, &key, &value);) {
    words[n_words++] = key;
    words[n_words++] = value;
  }
  g_autofree gchar *name = g_ascii_strup(device, -1);
  return npu_ov_call(error, core_compile_model, npu_ov.core, model, name, n_words, &copy->compiled,
                     ARGS_64(words));
}

static guint count_tensors(const NpuModelInfo *info, NpuDirection side) {
  return npu_model_info_get_n_tensors(info, side);
}

static gboolean check_ports(const Copy *copy, GError **error) {
  for (NpuDirection side = NPU_INPUT; side <= NPU_OUTPUT; side++) {
    guint count = count_tensors(copy->described, side);
    if (count != count_tensors(copy->ports, side))
      return npu_fail(error, NPU_ERROR_ENGINE, "the file has %u %ss, but OpenVINO finds %u", count,
                      npu_maker_name_side(side), count_tensors(copy->ports, side));
  }
  return TRUE;
}

static guint ask_depth(const Copy *copy) {
  gchar *text = NULL;
  guint64 depth = 1;
  if (npu_ov.compiled_model_get_property(copy->compiled, "OPTIMAL_NUMBER_OF_INFER_REQUESTS",
                                         &text) == 0)
    depth = g_ascii_strtoull(text, NULL, 10);
  npu_ov.free(text);
  return CLAMP(depth, 1, MAX_REQUESTS);
}

static gboolean make_lanes(Copy *copy, guint n_lanes, GError **error) {
  copy->lanes = g_new0(Lane, n_lanes);
  while (copy->n_lanes < n_lanes) {
    Lane *lane = &copy->lanes[copy->n_lanes++];
    lane->spares = g_new0(ov_tensor_t *, count_tensors(copy->ports, NPU_OUTPUT));
    if (!npu_ov_call(error, compiled_model_create_infer_request, copy->compiled, &lane->request))
      return FALSE;
  }
  return TRUE;
}

static void unload(gpointer data) {
  Copy *copy = data;
  for (Lane *lane = copy->lanes; lane && lane < copy->lanes + copy->n_lanes; lane++) {
    npu_ov.infer_request_free(lane->request);
    for (guint i = 0; i < count_tensors(copy->ports, NPU_OUTPUT); i++)
      npu_ov.tensor_free(lane->spares[i]);
    g_free(lane->spares);
  }
  npu_ov.compiled_model_free(copy->compiled);
  npu_model_info_free(copy->described);
  npu_model_info_free(copy->ports);
  g_free(copy->lanes);
  g_free(copy);
}

static gpointer load(const NpuEngineConfig *config, guint n_threads, guint *n_lanes,
                     GError **error) {
  ov_model_t *model = npu_ov_open(error) ? npu_ov_read_model(config, error) : NULL;
  if (!model)
    return NULL;
  Copy *copy = g_new(Copy, 1);
  *copy = (Copy){NULL, npu_model_info_new(), npu_model_info_new()};
  g_autoptr(GHashTable) properties = choose_properties(config, n_threads, *n_lanes);
  gboolean ok = npu_ov_describe(config, copy->described, error) &&
                npu_ov_describe_ports(model, copy->ports, error) && check_ports(copy, error) &&
                compile(copy, model, config->device, properties, error);
  npu_ov.model_free(model);
  if (ok && !g_str_equal(config->device, "cpu"))
    *n_lanes = ask_depth(copy);
  if (!ok || !make_lanes(copy, *n_lanes, error))
    g_clear_pointer(&copy, unload);
  return copy;
}

static gboolean bind(Lane *lane, NpuDirection side, guint index, const sima_ev_tensor_desc *desc,
                     GError **error) {
  ov_tensor_t *tensor = NULL;
  npu_ov_shape_t shape = {desc->logical.rank, (gint64 *)desc->logical.sizes};
  gboolean ok = npu_ov_call(error, tensor_create_from_host_ptr, npu_dtype_to_ov(desc->dtype), shape,
                            npu_tensor_data(desc), &tensor) &&
                npu_ov_check((side == NPU_INPUT ? npu_ov.infer_request_set_input_tensor_by_index
                                                : npu_ov.infer_request_set_output_tensor_by_index)(
                                 lane->request, index, tensor),
                             error);
  npu_ov.tensor_free(tensor);
  return ok;
}

/* An output left alone would be written to an earlier request's memory. */
static gboolean bind_spare(Lane *lane, guint index, const NpuEngineTensor *port, GError **error) {
  gint64 sizes[SIMA_EV_MAX_RANK];
  for (guint i = 0; i < SIMA_EV_MAX_RANK; i++)
    sizes[i] = MAX(port->desc.logical.sizes[i], 0);
  return (lane->spares[index] ||
          npu_ov_call(error, tensor_create, npu_dtype_to_ov(port->desc.dtype),
                      (npu_ov_shape_t){port->desc.logical.rank, sizes}, &lane->spares[index])) &&
         npu_ov_call(error, infer_request_set_output_tensor_by_index, lane->request, index,
                     lane->spares[index]);
}

static gint find_binding(const Copy *copy, const NpuEngineRequest *request, NpuDirection side,
                         guint index) {
  const gchar *name = npu_model_info_get_tensor(copy->described, side, index)->name;
  return side == NPU_INPUT ? npu_maker_find_binding(request->inputs, request->n_inputs, name)
                           : npu_maker_find_binding(request->outputs, request->n_outputs, name);
}

/* The inputs come last: an output that is also an input has one tensor for both. */
static gboolean bind_all(const Copy *copy, Lane *lane, const NpuEngineRequest *request,
                         GError **error) {
  for (guint i = 0; i < count_tensors(copy->ports, NPU_OUTPUT); i++) {
    gint given = find_binding(copy, request, NPU_OUTPUT, i);
    if (!(given >= 0 && request->outputs[given].desc.storage.addr
              ? bind(lane, NPU_OUTPUT, i, &request->outputs[given].desc, error)
              : bind_spare(lane, i, npu_model_info_get_tensor(copy->ports, NPU_OUTPUT, i), error)))
      return FALSE;
  }
  for (guint i = 0; i < count_tensors(copy->ports, NPU_INPUT); i++) {
    gint given = find_binding(copy, request, NPU_INPUT, i);
    if (given < 0)
      return npu_fail(error, NPU_ERROR_STATE, "the file has changed since it was described");
    if (!bind(lane, NPU_INPUT, i, &request->inputs[given].desc, error))
      return FALSE;
  }
  return TRUE;
}

static gboolean collect(const Copy *copy, const Lane *lane, const NpuEngineRequest *request,
                        guint index, GError **error) {
  gint given = find_binding(copy, request, NPU_OUTPUT, index);
  if (given < 0)
    return TRUE;
  ov_tensor_t *tensor = NULL;
  npu_ov_shape_t shape = {0};
  gpointer data = NULL;
  gboolean ok =
      npu_ov_call(error, infer_request_get_output_tensor_by_index, lane->request, index, &tensor) &&
      npu_ov_call(error, tensor_get_shape, tensor, &shape) &&
      npu_ov_call(error, tensor_data, tensor, &data);
  sima_ev_tensor_desc made = {npu_model_info_get_tensor(copy->ports, NPU_OUTPUT, index)->desc.dtype,
                              .storage.addr = (guintptr)data};
  ok = ok && npu_tensor_set_shape(&made, shape.rank, shape.dims, error) &&
       npu_maker_hand_over(request, given, &made, error);
  npu_ov.shape_free(&shape);
  npu_ov.tensor_free(tensor);
  return ok;
}

static gboolean run(gpointer data, const NpuEngineRequest *request, GError **error) {
  const Copy *copy = data;
  Lane *lane = &copy->lanes[request->lane];
  if (!bind_all(copy, lane, request, error) ||
      !npu_ov_call(error, infer_request_start_async, lane->request))
    return FALSE;
  /* Cancelling does nothing to a request that has yet to start. */
  if (lane->interrupted)
    npu_ov.infer_request_cancel(lane->request);
  gboolean ok = npu_ov_call(error, infer_request_wait, lane->request);
  for (guint i = 0; ok && i < count_tensors(copy->ports, NPU_OUTPUT); i++)
    ok = collect(copy, lane, request, i, error);
  return ok;
}

static void set_interrupted(gpointer data, guint index, gboolean interrupted) {
  Lane *lane = &((Copy *)data)->lanes[index];
  lane->interrupted = interrupted;
  if (interrupted)
    npu_ov.infer_request_cancel(lane->request);
}

const NpuEngine *npu_engine_get(void) {
  static const NpuEngine engine = {
      .abi_version = NPU_ENGINE_ABI_VERSION,
      .name = "openvino",
      .rate_file = npu_ov_rate_file,
      .list_devices = npu_ov_list_devices,
      .describe = describe,
      .load = load,
      .run = run,
      .set_interrupted = set_interrupted,
      .unload = unload,
      .get_option_kind = get_option_kind,
      .list_files = npu_ov_list_files,
  };
  return &engine;
}
