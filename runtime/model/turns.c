/* Which jobs a lane runs next: whose turn it is, and what can share the request. */
#include "runtime/model/queue-state.h"

static GList *skip_to_waiting(GList *link) {
  while (link && !npu_job_is_waiting(link->data))
    link = link->next;
  return link;
}

typedef struct {
  GPtrArray *jobs;
  gint64 n_items, size;
  gint64 due; /* 0 once nothing more can join */
} Batch;

static gboolean try_to_add(Batch *batch, NpuJob *job) {
  const NpuJob *leader = batch->jobs->pdata[0];
  gint64 size = MIN(batch->size, job->client->batching.size);
  if (!job->request.n_stacked || !npu_request_stacks_with(&leader->request, &job->request))
    return FALSE;
  if (batch->n_items + job->request.n_stacked > size) {
    batch->due = 0;
    return FALSE;
  }
  g_ptr_array_add(batch->jobs, job);
  batch->n_items += job->request.n_stacked;
  batch->size = size;
  batch->due = batch->n_items == size ? 0 : MIN(batch->due, job->due);
  return TRUE;
}

/* Fills @jobs with @leader's batch, from one job of each client in turn. Gives when it is due. */
static gint64 gather(const NpuQueue *queue, NpuJob *leader, GPtrArray *jobs) {
  Batch batch = {jobs, leader->request.n_stacked, leader->client->batching.size, leader->due};
  g_ptr_array_set_size(jobs, 0);
  g_ptr_array_add(jobs, leader);
  if (!leader->request.n_stacked)
    return 0;
  for (const GList *link = queue->clients.head; link; link = link->next)
    ((NpuClient *)link->data)->candidate = ((NpuClient *)link->data)->jobs.head;

  for (gboolean more = TRUE; more;) {
    more = FALSE;
    for (const GList *link = queue->clients.head; link && batch.n_items < batch.size;
         link = link->next) {
      NpuClient *client = link->data;
      GList *next = skip_to_waiting(client->candidate);
      gboolean taken = next && (next->data == leader || try_to_add(&batch, next->data));
      client->candidate = taken ? next->next : NULL;
      more |= taken;
    }
  }
  return batch.due;
}

gboolean npu_queue_choose(const NpuQueue *queue, GPtrArray *jobs, gint64 *wake) {
  NpuJob *best = NULL;
  gboolean gathered = FALSE;
  *wake = NPU_NEVER;
  for (const GList *link = queue->clients.head; link; link = link->next) {
    const GList *first = skip_to_waiting(((NpuClient *)link->data)->jobs.head);
    NpuJob *job = first ? first->data : NULL;
    if (!job || (best && job->priority <= best->priority))
      continue;
    gint64 due = gather(queue, job, jobs);
    gathered = due == 0 || due <= g_get_monotonic_time();
    if (gathered)
      best = job;
    else
      *wake = MIN(*wake, due);
  }
  if (best && !gathered)
    gather(queue, best, jobs);
  if (!best)
    g_ptr_array_set_size(jobs, 0);
  return best != NULL;
}
