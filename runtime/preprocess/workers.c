#include "runtime/preprocess/workers.h"

#include <pthread.h>

struct NpuWorkers {
  pthread_t *threads;
  guint n_started;

  pthread_mutex_t lock;
  pthread_cond_t posted, finished;
  guint n_numbered;
  gboolean stopping;
  NpuTaskFunc func;
  gpointer data;
  guint n_tasks, n_taken, n_done;
};

/* Called, and returns, with the lock held. */
static void take_tasks(NpuWorkers *self, guint thread) {
  while (self->n_taken < self->n_tasks) {
    const guint task = self->n_taken++;
    pthread_mutex_unlock(&self->lock);
    self->func(self->data, thread, task);
    pthread_mutex_lock(&self->lock);
    if (++self->n_done == self->n_tasks)
      pthread_cond_signal(&self->finished);
  }
}

static gpointer work(gpointer data) {
  NpuWorkers *self = data;
  pthread_mutex_lock(&self->lock);
  const guint thread = ++self->n_numbered;
  while (!self->stopping) {
    if (self->n_taken < self->n_tasks)
      take_tasks(self, thread);
    else
      pthread_cond_wait(&self->posted, &self->lock);
  }
  pthread_mutex_unlock(&self->lock);
  return NULL;
}

NpuWorkers *npu_workers_new(guint n_threads, GError **error) {
  NpuWorkers *self = g_new0(NpuWorkers, 1);
  self->threads = g_new(pthread_t, n_threads - 1);
  pthread_mutex_init(&self->lock, NULL);
  pthread_cond_init(&self->posted, NULL);
  pthread_cond_init(&self->finished, NULL);
  for (; self->n_started < n_threads - 1; self->n_started++) {
    const int failure = pthread_create(&self->threads[self->n_started], NULL, work, self);
    if (failure) {
      g_set_error(error, NPU_ERROR, NPU_ERROR_LIMIT, "cannot start %u preprocess threads: %s",
                  n_threads, g_strerror(failure));
      npu_workers_free(self);
      return NULL;
    }
  }
  return self;
}

void npu_workers_free(NpuWorkers *self) {
  if (!self)
    return;
  pthread_mutex_lock(&self->lock);
  self->stopping = TRUE;
  pthread_cond_broadcast(&self->posted);
  pthread_mutex_unlock(&self->lock);
  for (guint i = 0; i < self->n_started; i++)
    pthread_join(self->threads[i], NULL);
  pthread_cond_destroy(&self->finished);
  pthread_cond_destroy(&self->posted);
  pthread_mutex_destroy(&self->lock);
  g_free(self->threads);
  g_free(self);
}

void npu_workers_run(NpuWorkers *self, NpuTaskFunc func, gpointer data, guint n_tasks) {
  pthread_mutex_lock(&self->lock);
  self->func = func;
  self->data = data;
  self->n_tasks = n_tasks;
  self->n_taken = self->n_done = 0;
  if (n_tasks > 1)
    pthread_cond_broadcast(&self->posted);
  take_tasks(self, 0);
  while (self->n_done < n_tasks)
    pthread_cond_wait(&self->finished, &self->lock);
  pthread_mutex_unlock(&self->lock);
}
