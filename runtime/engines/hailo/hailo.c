/* The engine for Hailo-8 and 8L.
 *
 * All lanes use one set of streams. They take turns to write, and then read in the same order, so
 * several requests are on the device at once. After a failure nobody knows which frame a stream
 * will give next. So the requests behind it fail too, and the next one opens new streams. */
#include <pthread.h>

#include "common/makers.h"
#include "hailo/streams.h"

#define MAGIC "\1HEF"

typedef struct {
  guint64 depth, timeout_ms;
} Settings;

typedef struct {
  Settings settings;
  NpuHailoNetwork *network;
  NpuHailoStreams *streams; /* replaced only by a writer, when no request is in flight */

  pthread_mutex_t writer; /* held for a turn to write */
  pthread_mutex_t lock;   /* guards the rest */
  pthread_cond_t progress;
  guint64 n_started, n_ended; /* a request's ticket is how many started before it */
  GError *failure;
  guint64 first_failed; /* the ticket from which on @failure holds */
} Copy;

static const gchar *const known_options[] = {"queue-depth", "timeout-ms", NULL};

static guint rate_file(const gchar *path) {
  return g_str_has_suffix(path, ".hef") || npu_maker_file_starts_with(path, MAGIC) ? 100 : 0;
}

static NpuOptionKind get_option_kind(const NpuEngineConfig *config, const NpuOption *option) {
  return g_strv_contains(known_options, option->key) ? NPU_OPTION_SETTING : NPU_OPTION_UNKNOWN;
}

static gboolean read_settings(const NpuEngineConfig *config, Settings *settings, GError **error) {
  *settings = (Settings){.depth = 4, .timeout_ms = 10000};
  return npu_options_check(config, "hailo", known_options, error) &&
         npu_options_get_count(config, "queue-depth", 1, 16, &settings->depth, error) &&
         npu_options_get_count(config, "timeout-ms", 1, 600000, &settings->timeout_ms, error);
}

static gboolean describe(const NpuEngineConfig *config, NpuModelInfo *info, GError **error) {
  Settings settings;
  g_autoptr(NpuHailoNetwork) network =
      read_settings(config, &settings, error) ? npu_hailo_network_open(config->path, error) : NULL;

  for (NpuDirection side = NPU_INPUT; network && side <= NPU_OUTPUT; side++) {
    for (guint i = 0; i < network->n_ports[side]; i++) {
      const NpuHailoPort *port = &network->ports[side][i];
      NpuEngineTensor tensor = {port->name, port->desc,
                                .flags = port->raw_pixels ? NPU_TENSOR_RAW_PIXELS : 0};

      npu_model_info_add_tensor(info, side, &tensor);
      if (port->is_nms)
        npu_model_info_add_metadata(info, "decode.type", "hailo-nms");
    }
  }
  return network != NULL;
}

static gboolean open_streams(Copy *copy, GError **error) {
  g_clear_pointer(&copy->streams, npu_hailo_streams_free);
  copy->streams =
      npu_hailo_streams_open(copy->network, copy->settings.depth, copy->settings.timeout_ms, error);
  return copy->streams != NULL;
}

static void unload(gpointer data) {
  Copy *copy = data;

  g_clear_pointer(&copy->streams, npu_hailo_streams_free);
  npu_hailo_release_device();
  npu_hailo_network_free(copy->network);
  g_clear_error(&copy->failure);
  pthread_cond_destroy(&copy->progress);
  pthread_mutex_destroy(&copy->lock);
  pthread_mutex_destroy(&copy->writer);
  g_free(copy);
}

static gpointer load(const NpuEngineConfig *config, guint n_threads, guint *n_lanes,
                     GError **error) {
  Settings settings;
  g_autoptr(NpuHailoNetwork) network =
      read_settings(config, &settings, error) ? npu_hailo_network_open(config->path, error) : NULL;

  if (!network || !npu_hailo_acquire_device(error))
    return NULL;
  Copy *copy = g_new(Copy, 1);
  *copy = (Copy){settings, g_steal_pointer(&network)};
  pthread_mutex_init(&copy->writer, NULL);
  pthread_mutex_init(&copy->lock, NULL);
  pthread_cond_init(&copy->progress, NULL);
  *n_lanes = settings.depth;
  if (!open_streams(copy, error))
    g_clear_pointer(&copy, unload);
  return copy;
}

static void record_failure(Copy *copy, guint64 ticket, const GError *failure) {
  pthread_mutex_lock(&copy->lock);
  if (!copy->failure || ticket < copy->first_failed) {
    g_clear_error(&copy->failure);
    copy->failure = g_error_copy(failure);
    copy->first_failed = ticket;
  }
  pthread_mutex_unlock(&copy->lock);
}

/* Returns the request's ticket. A failure is recorded, and met again at the turn to read. */
static guint64 write_in_turn(Copy *copy, const NpuEngineRequest *request) {
  g_autoptr(GError) failure = NULL;

  pthread_mutex_lock(&copy->writer);
  pthread_mutex_lock(&copy->lock);
  while (copy->failure && copy->n_ended < copy->n_started)
    pthread_cond_wait(&copy->progress, &copy->lock);
  gboolean reopen = copy->failure != NULL;
  g_clear_error(&copy->failure);
  guint64 ticket = copy->n_started++;
  pthread_mutex_unlock(&copy->lock);

  if ((reopen && !open_streams(copy, &failure)) ||
      !npu_hailo_streams_write(copy->streams, request, &failure))
    record_failure(copy, ticket, failure);
  pthread_mutex_unlock(&copy->writer);
  return ticket;
}

static gboolean read_in_turn(Copy *copy, guint64 ticket, const NpuEngineRequest *request,
                             GError **error) {
  GError *failure = NULL;

  pthread_mutex_lock(&copy->lock);
  while (copy->n_ended < ticket)
    pthread_cond_wait(&copy->progress, &copy->lock);
  if (copy->failure && ticket >= copy->first_failed)
    failure = g_error_copy(copy->failure);
  pthread_mutex_unlock(&copy->lock);

  if (!failure && !npu_hailo_streams_read(copy->streams, request, &failure)) {
    record_failure(copy, ticket, failure);
    npu_hailo_streams_abort(copy->streams);
  }

  pthread_mutex_lock(&copy->lock);
  copy->n_ended++;
  pthread_cond_broadcast(&copy->progress);
  pthread_mutex_unlock(&copy->lock);
  if (failure)
    g_propagate_error(error, failure);
  return !failure;
}

static gboolean run(gpointer copy, const NpuEngineRequest *request, GError **error) {
  return read_in_turn(copy, write_in_turn(copy, request), request, error);
}

const NpuEngine *npu_engine_get(void) {
  static const NpuEngine engine = {
      .abi_version = NPU_ENGINE_ABI_VERSION,
      .name = "hailo",
      .rate_file = rate_file,
      .list_devices = npu_hailo_list_devices,
      .describe = describe,
      .load = load,
      .run = run,
      .unload = unload,
      .get_option_kind = get_option_kind,
      .list_files = npu_maker_list_metadata_file,
  };
  return &engine;
}
