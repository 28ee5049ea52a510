#include <unistd.h>

#include "runtime/model/queue.h"
#include "runtime/model/sync.h"

NpuJob *npu_client_new_job(NpuClient *client, NpuRequest *request) {
  NpuJob *job = g_new0(NpuJob, 1);
  atomic_init(&job->refs, 1);
  job->client = npu_client_ref(client);
  job->request = *request;
  job->deadline = NPU_NEVER;
  job->link.data = job;
  job->fd = -1;
  *request = (NpuRequest){0};
  return job;
}

NpuJob *npu_job_ref(NpuJob *job) {
  atomic_fetch_add(&job->refs, 1);
  return job;
}

void npu_job_release(NpuJob *job) {
  g_clear_pointer(&job->request.held, g_ptr_array_unref);
  if (job->destroy)
    job->destroy(job->user_data);
  job->destroy = NULL;
}

void npu_job_unref(NpuJob *job) {
  if (atomic_fetch_sub(&job->refs, 1) != 1)
    return;
  npu_job_release(job);
  npu_request_clear(&job->request);
  npu_client_unref(job->client);
  g_clear_error(&job->error);
  if (job->fd >= 0)
    close(job->fd);
  g_free(job);
}

void npu_job_set_callback(NpuJob *job, NpuJobFunc func, gpointer user_data,
                          GDestroyNotify destroy) {
  if (job->destroy)
    job->destroy(job->user_data);
  job->func = func;
  job->user_data = user_data;
  job->destroy = destroy;
}

void npu_job_hold_buffer(NpuJob *job, NpuBuffer *buffer) {
  if (!job->request.held)
    job->request.held = g_ptr_array_new_with_free_func((GDestroyNotify)npu_buffer_unref);
  g_ptr_array_add(job->request.held, npu_buffer_ref(buffer));
}

void npu_job_set_priority(NpuJob *job, gint priority) {
  job->priority = priority;
}

void npu_job_set_deadline(NpuJob *job, gint64 time) {
  job->deadline = MAX(time, 0);
}

void npu_job_allow_early_end(NpuJob *job) {
  job->ends_early = TRUE;
}

const sima_ev_tensor_desc *npu_job_get_output(const NpuJob *job, guint index) {
  const NpuRequest *request = &job->request;
  return index < request->n_outputs ? &request->tensors[request->n_inputs + index].offered : NULL;
}
