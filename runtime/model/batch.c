#include "runtime/model/batch.h"

#include "runtime/model/model.h"
#include "runtime/model/queue-state.h"

#define MAX_JOBS_FOR_BATCHES 512

static gboolean comes_apart(const NpuEngineTensor *own, const NpuEngineTensor *shown,
                            NpuDirection direction) {
  NpuFit fit;
  return !own->any_shape && !npu_form_is_free(&shown->desc) && !npu_form_is_empty(&shown->desc) &&
         npu_form_fit(&own->desc, &shown->desc, direction, &fit, NULL) && fit.batched &&
         !fit.repeated && npu_form_slice(&fit.given, 0, 1, NULL) &&
         npu_form_slice(&fit.native, 0, 1, NULL);
}

/* The first axis that all of the model's tensors share, or 0. @fixed if the engine needs just it.
 */
static gint64 find_batch(const NpuModel *model, gboolean *fixed) {
  gint64 batch = 0;
  *fixed = FALSE;
  for (NpuDirection side = NPU_INPUT; side <= NPU_OUTPUT; side++) {
    for (guint i = 0; i < model->own->tensors[side]->len; i++) {
      const NpuEngineTensor *own = npu_model_info_at(model->own, side, i);
      const NpuEngineTensor *shown = npu_model_info_at(model->shown, side, i);
      if (!comes_apart(own, shown, side) || npu_model_pads(model, side, i) ||
          (batch && batch != shown->desc.logical.sizes[0]))
        return 0;
      batch = shown->desc.logical.sizes[0];
      *fixed |= own->desc.logical.sizes[0] != NPU_FREE_SIZE;
    }
  }
  return batch;
}

guint npu_model_set_batching(NpuModel *model, guint size, gint64 wait_us) {
  NpuClient *client = model->client;
  gboolean fixed;
  gint64 batch = find_batch(model, &fixed);
  if (batch == 0 || size == 0 || (fixed && size > batch))
    size = CLAMP(batch, 1, G_MAXINT);
  if (model->batch_limit && !fixed)
    size = MIN(size, model->batch_limit);
  pthread_mutex_lock(&client->queue->lock);
  client->batching = (NpuBatching){size, fixed ? batch : 0, wait_us};
  pthread_mutex_unlock(&client->queue->lock);
  return size;
}

guint npu_model_get_share(NpuModel *model, guint *n_behind) {
  NpuClient *client = model->client;
  NpuQueue *queue = client->queue;
  guint n_sharing = 0;
  pthread_mutex_lock(&queue->lock);
  for (const GList *link = queue->clients.head; link; link = link->next)
    n_sharing += !n_behind || link->data == client || ((NpuClient *)link->data)->jobs.length > 0;
  if (n_behind)
    *n_behind = (guint)MIN(queue->round - client->round, G_MAXUINT);
  pthread_mutex_unlock(&queue->lock);
  /* Between them, the users fill a batch for each lane and one more. With two each, one is waiting
   * when a user's turn comes. */
  guint64 batches = (guint64)(queue->n_seats + 1) * client->batching.size;
  guint64 all = MAX(npu_queue_get_depth(queue), MIN(batches, MAX_JOBS_FOR_BATCHES));
  return MAX((all - 1) / MAX(n_sharing, 1) + 1, 2);
}

void npu_job_allow_batching(NpuJob *job, guint n_items) {
  NpuRequest *request = &job->request;
  const NpuBatching *batching = &job->client->batching;
  const sima_ev_strided_desc *shape = &request->tensors[0].fit.given.logical;
  job->batch_fill = n_items ? n_items : batching->size > 1 ? shape->sizes[0] : 1;
  if (job->batch_fill < batching->size && request->n_items == 1) {
    request->n_stacked = job->batch_fill;
    job->due = npu_time_after(batching->wait_us);
  }
}

void npu_job_hurry(NpuJob *job) {
  NpuQueue *queue = job->client->queue;
  pthread_mutex_lock(&queue->lock);
  if (job->due && npu_job_is_waiting(job))
    pthread_cond_signal(&queue->work);
  job->due = 0;
  pthread_mutex_unlock(&queue->lock);
}

guint npu_job_get_batch_fill(const NpuJob *job) {
  return job->batch_fill;
}
