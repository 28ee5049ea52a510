/* Launching a model: joining a loaded copy, and checking what loading has shown. */
#include "runtime/model/copies.h"
#include "runtime/model/model.h"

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
  model->fallback = npu_model_keep(model, g_steal_pointer(&text));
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
