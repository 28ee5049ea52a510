/* A job keeps its client alive, and a client its queue, whichever thread lets go last. */
#include "runtime/model/queue-state.h"

NpuQueue *npu_queue_ref(NpuQueue *queue) {
  atomic_fetch_add(&queue->refs, 1);
  return queue;
}

void npu_queue_unref(NpuQueue *queue) {
  if (atomic_fetch_sub(&queue->refs, 1) != 1)
    return;
  pthread_cond_destroy(&queue->work);
  pthread_cond_destroy(&queue->alarm);
  pthread_cond_destroy(&queue->changed);
  pthread_mutex_destroy(&queue->lock);
  for (guint i = 0; i < queue->n_seats; i++) {
    g_ptr_array_unref(queue->seats[i].jobs);
    g_ptr_array_unref(queue->seats[i].requests);
  }
  g_free(queue->seats);
  g_free(queue);
}

NpuClient *npu_client_ref(NpuClient *client) {
  atomic_fetch_add(&client->refs, 1);
  return client;
}

void npu_client_unref(NpuClient *client) {
  if (atomic_fetch_sub(&client->refs, 1) != 1)
    return;
  npu_queue_unref(client->queue);
  npu_model_info_free(client->info);
  g_free(client);
}
