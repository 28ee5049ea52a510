/* A model's settings and state, and its end. */
#include "runtime/model/model.h"

#include "runtime/model/copies.h"

#define LAST_UNREF_TIMEOUT ((gint64)2 * G_USEC_PER_SEC)

gpointer npu_model_keep(NpuModel *model, gpointer memory) {
  g_ptr_array_add(model->owned, memory);
  return memory;
}

gboolean npu_model_blame(const NpuModel *model, GError **error) {
  const gchar *path = model->config.path;
  if (path && error && *error && !g_str_has_prefix((*error)->message, path))
    g_prefix_error(error, "%s: ", path);
  return FALSE;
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

gboolean npu_model_pads(const NpuModel *model, NpuDirection direction, guint index) {
  return model->contract &&
         npu_model_info_at(model->shown, direction, index)->flags & NPU_TENSOR_VARIES;
}
