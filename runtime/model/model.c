/* A model's life: creating, launching and disposing. */
#include "runtime/model/model.h"

#include "runtime/model/copies.h"
#include "runtime/model/modules.h"

#define LAST_UNREF_TIMEOUT ((gint64)2 * G_USEC_PER_SEC)

static gpointer keep(NpuModel *model, gpointer memory) {
  g_ptr_array_add(model->owned, memory);
  return memory;
}

gboolean npu_model_blame(const NpuModel *model, GError **error) {
  const gchar *path = model->config.path;
  if (path && error && *error && !g_str_has_prefix((*error)->message, path))
    g_prefix_error(error, "%s: ", path);
  return FALSE;
}

static gint compare_options(gconstpointer a, gconstpointer b) {
  return strcmp(((const NpuOption *)a)->key, ((const NpuOption *)b)->key);
}

/* Keeps the engine's options, sorted so that their order does not prevent sharing. */
static gboolean take_options(NpuModel *model, const NpuEngineConfig *config, GError **error) {
  NpuOption *options = keep(model, g_new(NpuOption, config->n_options + 1));
  for (guint i = 0; i < config->n_options; i++) {
    const NpuOption *option = &config->options[i];
    if (!option->key || !option->value)
      return npu_fail(error, NPU_ERROR_INVALID, "option %u needs a key and a value", i);
    options[i] =
        (NpuOption){keep(model, g_strdup(option->key)), keep(model, g_strdup(option->value))};
  }
  qsort(options, config->n_options, sizeof *options, compare_options);

  const gchar *mode = NULL, *cores = NULL;
  for (guint i = 0; i < config->n_options; i++) {
    if (i + 1 < config->n_options && compare_options(&options[i], &options[i + 1]) == 0)
      return npu_fail(error, NPU_ERROR_INVALID, "option \"%s\" is given twice", options[i].key);
    if (g_str_equal(options[i].key, "core-mode"))
      mode = options[i].value;
    else if (g_str_equal(options[i].key, "cores") && !(model->engine->flags & NPU_ENGINE_HAS_CORES))
      cores = options[i].value;
    else if (!g_str_equal(options[i].key, "fallback"))
      options[model->config.n_options++] = options[i];
  }
  model->config.options = options;
  static const gchar *const fallbacks[] = {"warn", "forbid", NULL};
  return npu_options_get_choice(config, "fallback", fallbacks, &model->forbids_fallback, error) &&
         npu_cores_parse(&model->cores, mode, cores, error);
}

static gboolean choose_engine(NpuModel *model, const gchar *engine, GError **error) {
  const gchar *path = model->config.path;
  if (!engine && !path)
    return npu_fail(error, NPU_ERROR_INVALID,
                    "there is no model file and no engine to run\n"
                    "hint: name a model, or use the engine \"emulator\"");
  if (!engine && !g_file_test(path, G_FILE_TEST_EXISTS))
    return npu_fail(error, NPU_ERROR_NOT_FOUND, "there is no such file");
  model->engine = npu_engine_find(engine, path, error);
  return model->engine != NULL;
}

static gboolean choose_device(NpuModel *model, const gchar *device, GError **error) {
  model->config.device = keep(model, npu_find_device(model->engine, device, error));
  if (model->config.device && !device && model->engine->imply_device) {
    const gchar *implied = model->engine->imply_device(&model->config);
    if (implied)
      model->config.device = implied;
  }
  return model->config.device != NULL;
}

static void copy_contract(NpuModel *model, const NpuEngineConfig *config) {
  model->contract = npu_model_info_new();
  for (NpuDirection side = NPU_INPUT; side <= NPU_OUTPUT; side++) {
    const NpuEngineContract *from = &config->contract[side];
    for (guint i = 0; i < from->n_tensors; i++)
      npu_model_info_add_tensor(model->contract, side, &from->tensors[i]);
    if (model->engine->flags & NPU_ENGINE_TAKES_CONTRACT)
      model->config.contract[side] = (NpuEngineContract){
          npu_model_info_at(model->contract, side, 0), from->n_tensors, from->frame_bytes};
  }
}

static gboolean set_up(NpuModel *model, const gchar *engine, const NpuEngineConfig *config,
                       GError **error) {
  model->config.path = keep(model, g_strdup(config->path));
  if (!choose_engine(model, engine, error) || !take_options(model, config, error) ||
      !choose_device(model, config->device, error))
    return FALSE;
  model->config.core_mode = model->cores.mode;
  if (config->contract[NPU_OUTPUT].n_tensors == 0)
    return npu_model_describe(model, NULL, error);
  copy_contract(model, config);
  return npu_model_take_contract(model, error);
}

NpuModel *npu_model_new_for_config(const gchar *engine, const NpuEngineConfig *config,
                                   GError **error) {
  static atomic_uint next_id;
  g_autoptr(NpuModel) model = g_new0(NpuModel, 1);
  atomic_init(&model->refs, 1);
  pthread_mutex_init(&model->lock, NULL);
  model->owned = g_ptr_array_new_with_free_func(g_free);
  if (!set_up(model, engine, config, error)) {
    npu_model_blame(model, error);
    return NULL;
  }
  model->id = atomic_fetch_add(&next_id, 1);
  return g_steal_pointer(&model);
}

NpuModel *npu_model_new(const gchar *path, const gchar *engine, const gchar *device,
                        const NpuOption *options, guint n_options, GError **error) {
  return npu_model_new_for_config(engine, &(NpuEngineConfig){path, device, options, n_options},
                                  error);
}

NpuModel *npu_model_ref(NpuModel *model) {
  atomic_fetch_add(&model->refs, 1);
  return model;
}

void npu_model_unref(NpuModel *model) {
  if (atomic_fetch_sub(&model->refs, 1) != 1)
    return;
  npu_model_dispose(model, LAST_UNREF_TIMEOUT, NULL);
  g_clear_pointer(&model->client, npu_client_unref);
  g_clear_pointer(&model->shown, npu_model_info_free);
  g_clear_pointer(&model->own, npu_model_info_free);
  g_clear_pointer(&model->contract, npu_model_info_free);
  g_ptr_array_unref(model->owned);
  pthread_mutex_destroy(&model->lock);
  g_free(model);
}

guint32 npu_model_get_id(const NpuModel *model) {
  return model->id;
}

const gchar *npu_model_get_path(const NpuModel *model) {
  return model->config.path;
}

const gchar *npu_model_get_engine(const NpuModel *model) {
  return model->engine->name;
}

const gchar *npu_model_get_device(const NpuModel *model) {
  return model->config.device;
}

gboolean npu_model_check_adjustable(const NpuModel *model, GError **error) {
  pthread_mutex_t *lock = (pthread_mutex_t *)&model->lock;
  pthread_mutex_lock(lock);
  const gchar *state = model->disposed ? "disposed of" : model->client ? "launched" : NULL;
  pthread_mutex_unlock(lock);
  return !state || npu_fail(error, NPU_ERROR_STATE, "the model has already been %s", state);
}

gboolean npu_model_set_cores(NpuModel *model, NpuCoreMode mode, const guint *cores, guint n_cores,
                             GError **error) {
  if (!npu_model_check_adjustable(model, error) ||
      !npu_cores_choose(&model->cores, mode, cores, n_cores, error))
    return FALSE;
  model->config.core_mode = mode;
  return TRUE;
}

NpuCoreMode npu_model_get_core_mode(const NpuModel *model) {
  return model->cores.mode;
}

const guint *npu_model_get_cores(const NpuModel *model, guint *n_cores) {
  *n_cores = model->cores.n_ids;
  return model->cores.ids;
}

gboolean npu_model_set_queue_size(NpuModel *model, guint n_jobs, GError **error) {
  if (n_jobs == 0)
    return npu_fail(error, NPU_ERROR_INVALID, "a queue holds at least one job");
  if (!npu_model_check_adjustable(model, error))
    return FALSE;
  model->queue_size = n_jobs;
  return TRUE;
}

/* A contract can be checked against an inner tensor only when a run has shown its shape. */
static gboolean finish_contract(NpuModel *model, NpuQueue *queue, GError **error) {
  for (guint i = 0; model->contract && i < model->own->tensors[NPU_OUTPUT]->len; i++)
    if (npu_model_info_at(model->own, NPU_OUTPUT, i)->any_shape)
      return npu_model_probe(model, queue, error) && npu_model_bind_contract(model, error);
  return TRUE;
}

gboolean npu_model_can_fall_back(const NpuModel *model) {
  return model->engine->get_fallback && !g_str_equal(model->config.device, "cpu");
}

const gchar *npu_model_get_fallback(const NpuModel *model) {
  return model->fallback;
}

static gboolean check_fallback(NpuModel *model, const NpuQueue *queue, GError **error) {
  const gchar *left = npu_queue_get_fallback(queue);
  if (!left)
    return TRUE;
  g_autofree gchar *text = g_strdup_printf("device \"%s\" leaves %s to the CPU as a fallback",
                                           model->config.device, left);
  if (model->forbids_fallback)
    return npu_fail(error, NPU_ERROR_UNSUPPORTED,
                    "%s\nhint: the option \"fallback: forbid\" refuses that; \"warn\" allows it",
                    text);
  model->fallback = keep(model, g_steal_pointer(&text));
  return TRUE;
}

/* Takes @queue, which is NULL if loading failed. */
static gboolean launch_on(NpuModel *model, NpuQueue *queue, GError **error) {
  if (!queue)
    return npu_model_blame(model, error);
  if (!check_fallback(model, queue, error) || !finish_contract(model, queue, error)) {
    npu_copies_leave(queue, FALSE);
    return npu_model_blame(model, error);
  }
  NpuClient *client = npu_client_new(queue, model->queue_size, model->own);
  pthread_mutex_lock(&model->lock);
  model->queue = queue;
  model->client = client;
  pthread_mutex_unlock(&model->lock);
  return TRUE;
}

gboolean npu_model_launch(NpuModel *model, GError **error) {
  return npu_model_check_adjustable(model, error) &&
         launch_on(model,
                   npu_copies_join(model->engine, &model->config, &model->cores, FALSE, error),
                   error);
}

gboolean npu_model_launch_for_trial(NpuModel *model, gboolean stateless) {
  return npu_model_check_adjustable(model, NULL) &&
         launch_on(model,
                   stateless
                       ? npu_copies_join(model->engine, &model->config, &model->cores, TRUE, NULL)
                       : npu_copies_load_alone(model->engine, &model->config, &model->cores, NULL),
                   NULL);
}

NpuClient *npu_model_get_client(NpuModel *model, GError **error) {
  pthread_mutex_lock(&model->lock);
  NpuClient *client = model->client && !model->disposed ? npu_client_ref(model->client) : NULL;
  if (!client)
    g_set_error(error, NPU_ERROR, NPU_ERROR_STATE, "the model has %s",
                model->disposed ? "been disposed of" : "not been launched");
  pthread_mutex_unlock(&model->lock);
  return client;
}

gboolean npu_model_is_launched(NpuModel *model) {
  return npu_model_get_depth(model) > 0;
}

guint npu_model_get_depth(NpuModel *model) {
  pthread_mutex_lock(&model->lock);
  guint depth = model->queue ? npu_queue_get_depth(model->queue) : 0;
  pthread_mutex_unlock(&model->lock);
  return depth;
}

gboolean npu_model_dispose(NpuModel *model, gint64 timeout_us, GError **error) {
  pthread_mutex_lock(&model->lock);
  NpuQueue *queue = g_steal_pointer(&model->queue);
  model->disposed = TRUE;
  pthread_mutex_unlock(&model->lock);
  if (!queue) {
    if (model->client)
      npu_client_wait_closed(model->client);
    return TRUE;
  }
  gboolean stopped = npu_client_close(model->client, timeout_us, error);
  npu_copies_leave(queue, !stopped);
  return stopped || npu_model_blame(model, error);
}

void npu_model_get_stats(NpuModel *model, NpuModelStats *stats) {
  *stats = (NpuModelStats){0};
  if (model->client)
    npu_client_get_stats(model->client, stats);
}
