/* Running the jobs of several users of a loaded copy as one request. */
#pragma once

#include <npu/model.h>

#include "runtime/base/private.h"

#define NPU_MAX_BATCH_SIZE 256

/* Lets the jobs of a launched model share requests of up to @size items, or with 0 as many as its
 * tensors hold. A job waits up to @wait_us for its batch to fill. Returns the size that the model
 * allows, which is 1 if it cannot batch. */
NPU_PRIVATE guint npu_model_set_batching(NpuModel *model, guint size, gint64 wait_us);

/* A launched model's part of the requests that keep its copy busy, when they are shared among all
 * of the copy's users, or with @n_behind among those that have jobs now. That is then set to how
 * many turns fewer it has had than the user with the most. */
NPU_PRIVATE guint npu_model_get_share(NpuModel *model, guint *n_behind);

/* Before it is submitted: only the first @n_items of the job's batch matter, or all with 0, and
 * they may share a request. Its outputs for the others may be left unwritten. */
NPU_PRIVATE void npu_job_allow_batching(NpuJob *job, guint n_items);
/* The job waits no longer for its batch to fill. */
NPU_PRIVATE void npu_job_hurry(NpuJob *job);
/* How many items were in use in the request that ran an ended job. */
NPU_PRIVATE guint npu_job_get_batch_fill(const NpuJob *job);
