/* Runs a model on inference servers, over the Open Inference Protocol. Each lane has one request in
 * flight, and its own connections. */
#include <curl/curl.h>

#include "common/makers.h"
#include "common/onnx/onnx.h"
#include "remote/pool.h"
#include "remote/protocol.h"

typedef struct {
  RemoteHttp *http;
  RemoteBody body;
  const NpuEngineRequest *request;
} Lane;

typedef struct {
  RemoteSettings *settings;
  RemotePool *pool;
  Lane *lanes;
} Copy;

static gboolean list_devices(NpuEngineDeviceFunc add, gpointer data, GError **error) {
  add("server", "The Open Inference Protocol servers that the option \"endpoints\" names", data);
  return TRUE;
}

static gboolean take_metadata(RemoteReply *reply, gpointer info, GError **error) {
  g_autoptr(NpuModelInfo) read = npu_model_info_new();
  if (!remote_read_metadata(reply, read, error))
    return FALSE;
  npu_model_info_merge(info, read);
  return TRUE;
}

/* Takes the axes' meanings and the scales, if @local is the same tensor. */
static void annotate(NpuEngineTensor *served, const NpuEngineTensor *local) {
  sima_ev_strided_desc *shape = &served->desc.logical;
  if (local->desc.dtype != served->desc.dtype || local->desc.logical.rank != shape->rank)
    return;
  for (guint i = 0; i < shape->rank; i++) {
    gint64 size = local->desc.logical.sizes[i];
    if (size != shape->sizes[i] && size != NPU_FREE_SIZE && (i > 0 || size != 1))
      return;
  }
  memcpy(shape->axis_semantics, local->desc.logical.axis_semantics, sizeof shape->axis_semantics);
  memcpy(served->axis_names, local->axis_names, sizeof served->axis_names);
  served->desc.physical.strided = *shape;
  served->desc.quant = local->desc.quant;
}

/* Adds @served to @info, with what @local knows and the protocol does not carry. */
static void combine(NpuModelInfo *info, const NpuModelInfo *served, const NpuModelInfo *local) {
  for (NpuDirection side = NPU_INPUT; side <= NPU_OUTPUT; side++) {
    for (guint i = 0; i < npu_model_info_get_n_tensors(served, side); i++) {
      NpuEngineTensor tensor = *npu_model_info_get_tensor(served, side, i);
      gint twin = npu_model_info_find(local, side, tensor.name);
      if (twin >= 0)
        annotate(&tensor, npu_model_info_get_tensor(local, side, twin));
      npu_model_info_add_tensor(info, side, &tensor);
    }
  }
  GHashTableIter iter;
  gpointer key, value;
  g_hash_table_iter_init(&iter, npu_model_info_get_metadata(local));
  while (g_hash_table_iter_next(&iter, &key, &value))
    npu_model_info_add_metadata(info, key, value);
}

static gboolean read_local_copy(const gchar *path, NpuModelInfo *info, GError **error) {
  return !path || !g_str_has_suffix(path, ".onnx") ||
         npu_onnx_describe_file(path, NULL, info, error);
}

static gboolean describe(const NpuEngineConfig *config, NpuModelInfo *info, GError **error) {
  g_autoptr(NpuModelInfo) served = npu_model_info_new(), local = npu_model_info_new();
  g_autoptr(RemoteSettings) settings = remote_settings_new(config, error);
  if (!settings || !read_local_copy(config->path, local, error))
    return FALSE;
  g_autoptr(RemotePool) pool = remote_pool_new(settings);
  g_autoptr(RemoteHttp) http = remote_http_new(settings, error);
  if (!http || !remote_pool_ask(pool, http, NULL, take_metadata, served, error))
    return FALSE;
  combine(info, served, local);
  return TRUE;
}

static void unload(gpointer data) {
  Copy *copy = data;
  for (guint i = 0; i < copy->settings->n_requests && copy->lanes[i].http; i++) {
    remote_http_free(copy->lanes[i].http);
    g_string_free(copy->lanes[i].body.bytes, TRUE);
  }
  g_free(copy->lanes);
  remote_pool_free(copy->pool);
  remote_settings_free(copy->settings);
  g_free(copy);
}

static gpointer load(const NpuEngineConfig *config, guint n_threads, guint *n_lanes,
                     GError **error) {
  RemoteSettings *settings = remote_settings_new(config, error);
  if (!settings)
    return NULL;
  Copy *copy = g_new(Copy, 1);
  *copy = (Copy){settings, remote_pool_new(settings), g_new0(Lane, settings->n_requests)};
  for (guint i = 0; i < settings->n_requests; i++) {
    RemoteHttp *http = remote_http_new(settings, error);
    if (!http) {
      unload(copy);
      return NULL;
    }
    copy->lanes[i] = (Lane){http, {g_string_new("")}};
  }
  *n_lanes = settings->n_requests;
  return copy;
}

static gboolean take_result(RemoteReply *reply, gpointer data, GError **error) {
  Lane *lane = data;
  return remote_read_result(reply, lane->request, error);
}

static gboolean run(gpointer data, const NpuEngineRequest *request, GError **error) {
  Copy *copy = data;
  Lane *lane = &copy->lanes[request->lane];
  lane->request = request;
  return remote_write_request(&lane->body, request, copy->settings->json, error) &&
         remote_pool_ask(copy->pool, lane->http, &lane->body, take_result, lane, error);
}

static void set_interrupted(gpointer copy, guint lane, gboolean interrupted) {
  remote_http_set_interrupted(((Copy *)copy)->lanes[lane].http, interrupted);
}

const NpuEngine *npu_engine_get(void) {
  static const NpuEngine engine = {
      .abi_version = NPU_ENGINE_ABI_VERSION,
      .name = "remote",
      .flags = NPU_ENGINE_NEEDS_NO_FILE,
      .list_devices = list_devices,
      .describe = describe,
      .load = load,
      .run = run,
      .set_interrupted = set_interrupted,
      .unload = unload,
      .get_option_kind = remote_get_option_kind,
  };
  /* Before 7.84, libcurl's own start on first use is not safe from several threads. */
  curl_global_init(CURL_GLOBAL_DEFAULT);
  return &engine;
}
