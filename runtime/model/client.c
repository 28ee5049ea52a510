/* A user's side of a queue: submitting, cancelling and waiting for jobs. */
#include <errno.h>
#include <sys/eventfd.h>

#include "runtime/model/queue-state.h"

#define DEFAULT_QUEUE_SIZE 64

static GError *new_cancellation(void) {
  return g_error_new_literal(NPU_ERROR, NPU_ERROR_CANCELLED, "the job was cancelled");
}

NpuClient *npu_client_new(NpuQueue *queue, guint size, const NpuModelInfo *info) {
  NpuClient *client = g_new0(NpuClient, 1);
  atomic_init(&client->refs, 1);
  client->queue = npu_queue_ref(queue);
  client->info = npu_model_info_new();
  npu_model_info_merge(client->info, info);
  client->link.data = client;
  client->size = size ? size : MAX(DEFAULT_QUEUE_SIZE, npu_queue_get_depth(queue));
  pthread_mutex_lock(&queue->lock);
  client->round = queue->round ? queue->round - 1 : 0;
  g_queue_push_head_link(&queue->clients, &client->link);
  pthread_mutex_unlock(&queue->lock);
  return client;
}

const NpuModelInfo *npu_client_get_info(const NpuClient *client) {
  return client->info;
}

/* Ends the jobs that the engine will not give back. */
static gboolean abandon_jobs(NpuClient *client, GError **error) {
  guint n_jobs = client->jobs.length + client->n_stranded;
  GQueue ending = G_QUEUE_INIT;
  while (client->jobs.head) {
    NpuJob *job = client->jobs.head->data;
    g_clear_error(&job->error);
    g_set_error(&job->error, NPU_ERROR, NPU_ERROR_TIMED_OUT, "the engine did not stop in time");
    npu_job_claim(job, &ending);
  }
  npu_queue_end_jobs(client->queue, &ending);
  if (n_jobs > 0)
    return npu_fail(error, NPU_ERROR_TIMED_OUT, "engine \"%s\" has stalled, with %u of the jobs",
                    client->queue->engine->name, n_jobs);
  return TRUE;
}

gboolean npu_client_close(NpuClient *client, gint64 timeout_us, GError **error) {
  NpuQueue *queue = client->queue;
  GQueue ending = G_QUEUE_INIT;
  gint64 end = npu_time_after(timeout_us);
  if (npu_queue_is_inherited(queue))
    return TRUE;
  pthread_mutex_lock(&queue->lock);
  client->closed = TRUE;
  g_queue_unlink(&queue->clients, &client->link);
  pthread_cond_broadcast(&queue->changed);
  for (GList *link = client->jobs.head, *next; link; link = next) {
    next = link->next;
    npu_job_stop(link->data, new_cancellation(), &ending);
  }
  npu_queue_end_jobs(queue, &ending);

  while (client->jobs.length + client->n_stranded > 0 &&
         npu_cond_wait_until(&queue->changed, &queue->lock, end))
    continue;
  gboolean ok = abandon_jobs(client, error);
  while (client->n_ending > 0 && !npu_queue_is_calling_back(queue))
    pthread_cond_wait(&queue->changed, &queue->lock);
  client->emptied = TRUE;
  pthread_cond_broadcast(&queue->changed);
  pthread_mutex_unlock(&queue->lock);
  return ok;
}

void npu_client_wait_closed(NpuClient *client) {
  NpuQueue *queue = client->queue;
  if (npu_queue_is_inherited(queue))
    return;
  pthread_mutex_lock(&queue->lock);
  while (!client->emptied && !npu_queue_is_calling_back(queue))
    pthread_cond_wait(&queue->changed, &queue->lock);
  pthread_mutex_unlock(&queue->lock);
}

void npu_client_get_stats(NpuClient *client, NpuModelStats *stats) {
  pthread_mutex_lock(&client->queue->lock);
  NpuStats copy = client->stats;
  pthread_mutex_unlock(&client->queue->lock);
  npu_stats_summarise(&copy, stats);
}

static gboolean is_more_urgent(const NpuJob *a, const NpuJob *b) {
  return a->priority != b->priority ? a->priority > b->priority : a->deadline < b->deadline;
}

static gboolean enqueue(NpuJob *job, gint64 timeout_us, GError **error) {
  NpuClient *client = job->client;
  NpuQueue *queue = client->queue;
  gint64 end = npu_time_after(timeout_us);
  gboolean in_time = timeout_us != 0;
  while (job->state == NPU_JOB_NEW && !client->closed && client->jobs.length >= client->size) {
    if (!in_time)
      return npu_fail(error, NPU_ERROR_TIMED_OUT, "the queue is full, with %u jobs", client->size);
    in_time = npu_cond_wait_until(&queue->changed, &queue->lock, end);
  }
  if (job->state != NPU_JOB_NEW)
    return npu_fail(error, NPU_ERROR_STATE, "the job has already been submitted");
  if (client->closed)
    return npu_fail(error, NPU_ERROR_STATE, "the model has been disposed of");
  if (!npu_queue_watch(queue, job->deadline, error))
    return FALSE;

  GList *before = client->jobs.tail;
  while (before && is_more_urgent(job, before->data))
    before = before->prev;
  g_queue_insert_after_link(&client->jobs, before, &npu_job_ref(job)->link);
  job->state = NPU_JOB_ACTIVE;
  job->submitted = g_get_monotonic_time();
  return TRUE;
}

gboolean npu_job_submit(NpuJob *job, gint64 timeout_us, GError **error) {
  NpuQueue *queue = job->client->queue;
  if (!npu_queue_check_own(queue, error))
    return FALSE;
  pthread_mutex_lock(&queue->lock);
  gboolean ok = enqueue(job, timeout_us, error);
  pthread_mutex_unlock(&queue->lock);
  if (ok)
    pthread_cond_signal(&queue->work);
  return ok;
}

gboolean npu_job_run(NpuJob *job, GError **error) {
  NpuQueue *queue = job->client->queue;
  if (!npu_queue_check_own(queue, error))
    return FALSE;
  pthread_mutex_lock(&queue->lock);
  gboolean ok = enqueue(job, NPU_FOREVER, error);
  if (ok)
    npu_queue_lend_thread(queue, job);
  while (ok && (job->state != NPU_JOB_ENDED || job->n_running > 0))
    pthread_cond_wait(&queue->changed, &queue->lock);
  npu_queue_leave(queue);
  return ok && npu_job_finish(job, error);
}

void npu_job_cancel(NpuJob *job) {
  NpuQueue *queue = npu_queue_ref(job->client->queue);
  GQueue ending = G_QUEUE_INIT;
  pthread_mutex_lock(&queue->lock);
  if (job->state == NPU_JOB_ACTIVE)
    npu_job_stop(job, new_cancellation(), &ending);
  npu_queue_end_jobs(queue, &ending);
  pthread_mutex_unlock(&queue->lock);
  npu_queue_unref(queue);
}

static NpuJobState wait_for(NpuJob *job, gint64 timeout_us) {
  NpuQueue *queue = job->client->queue;
  gint64 end = npu_time_after(timeout_us);
  pthread_mutex_lock(&queue->lock);
  while (job->state != NPU_JOB_NEW && job->state != NPU_JOB_ENDED && timeout_us != 0 &&
         npu_cond_wait_until(&queue->changed, &queue->lock, end))
    continue;
  NpuJobState state = job->state;
  pthread_mutex_unlock(&queue->lock);
  return state;
}

gboolean npu_job_wait(NpuJob *job, gint64 timeout_us) {
  return !npu_queue_is_inherited(job->client->queue) && wait_for(job, timeout_us) == NPU_JOB_ENDED;
}

gboolean npu_job_finish(NpuJob *job, GError **error) {
  if (!npu_queue_check_own(job->client->queue, error))
    return FALSE;
  if (wait_for(job, NPU_FOREVER) == NPU_JOB_NEW)
    return npu_fail(error, NPU_ERROR_STATE, "the job has not been submitted");
  if (job->error)
    g_propagate_error(error, g_error_copy(job->error));
  return !job->error;
}

gint npu_job_get_fd(NpuJob *job, GError **error) {
  NpuQueue *queue = job->client->queue;
  pthread_mutex_lock(&queue->lock);
  if (job->fd < 0)
    job->fd = eventfd(job->state == NPU_JOB_ENDED, EFD_CLOEXEC | EFD_NONBLOCK);
  gint fd = job->fd, saved = errno;
  pthread_mutex_unlock(&queue->lock);
  if (fd < 0)
    g_set_error(error, NPU_ERROR, NPU_ERROR_LIMIT, "cannot make an eventfd: %s", g_strerror(saved));
  return fd;
}
