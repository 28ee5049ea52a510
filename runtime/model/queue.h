/* The job engine: one loaded copy, its lanes, and the clients that take turns on them. */
#pragma once

#include <stdatomic.h>

#include "runtime/model/cores.h"
#include "runtime/model/info.h"
#include "runtime/model/request.h"
#include "runtime/model/stats.h"

typedef struct NpuQueue NpuQueue;
/* One user's share of a queue: its jobs, its bound and its statistics. */
typedef struct NpuClient NpuClient;

typedef enum {
  NPU_JOB_NEW,
  NPU_JOB_ACTIVE, /* waiting or running */
  NPU_JOB_ENDING, /* its result is fixed, and one thread is calling its callback */
  NPU_JOB_ENDED,
} NpuJobState;

struct NpuJob {
  atomic_int refs;
  NpuClient *client;
  NpuRequest request;
  NpuJobFunc func;
  gpointer user_data;
  GDestroyNotify destroy;
  gint priority;
  gint64 deadline;
  gboolean ends_early; /* see npu_job_allow_early_end() */
  gboolean is_trial;   /* it uses up no serial */
  guint batch_fill;
  NpuStats *stats; /* where it is counted, if not with its client */

  /* The rest is the queue's, under its lock. */
  NpuJobState state;
  GList link;       /* in its client's jobs while active, then in a list of jobs to end */
  gint64 next_item; /* the first that no lane has taken */
  guint n_running;  /* lanes that have a part of it */
  guint n_holders;  /* of its memory: the callback, and an engine that would not stop */
  gint64 submitted;
  gint64 due; /* when it stops waiting for its batch to fill; 0 if it does not wait */
  NpuLaneCost cost;
  GError *error;
  gint fd;
};

/* Loads the model, and starts a thread for each lane. */
NpuQueue *npu_queue_new(const NpuEngine *engine, const NpuEngineConfig *config,
                        const NpuCores *cores, GError **error);
/* Every client is closed. Never waits for a stalled engine, whose thread unloads the model if it
 * ever returns. */
void npu_queue_close(NpuQueue *queue);
/* Whether the queue was made before a fork(), which left its threads behind. Nothing else may be
 * done with such a queue or its clients, since their lock may be held for good. */
gboolean npu_queue_is_inherited(const NpuQueue *queue);
/* Fails for such a queue. */
gboolean npu_queue_check_own(const NpuQueue *queue, GError **error);
guint npu_queue_get_depth(const NpuQueue *queue);
/* As the engine's get_fallback(). */
const gchar *npu_queue_get_fallback(const NpuQueue *queue);

/* With a @size of 0 it has the default bound. It keeps a copy of @info, into which its jobs may
 * point after their model has gone. */
NpuClient *npu_client_new(NpuQueue *queue, guint size, const NpuModelInfo *info);
const NpuModelInfo *npu_client_get_info(const NpuClient *client);
NpuClient *npu_client_ref(NpuClient *client);
void npu_client_unref(NpuClient *client);
/* As npu_model_dispose(). */
gboolean npu_client_close(NpuClient *client, gint64 timeout_us, GError **error);
/* Waits for another thread's npu_client_close(). */
void npu_client_wait_closed(NpuClient *client);
void npu_client_get_stats(NpuClient *client, NpuModelStats *stats);

/* Takes what @request holds. */
NpuJob *npu_client_new_job(NpuClient *client, NpuRequest *request);
/* Submits the job, and waits until the engine has let go of it. When a lane is idle the job runs on
 * the calling thread, which spares it two wake-ups. */
gboolean npu_job_run(NpuJob *job, GError **error);
/* Once cancelled or late, the job ends at once, though the engine may still use its memory. For a
 * caller that keeps that memory until the destroy function, and must outlive an engine that hangs.
 * Its deadline is then a time-out for the engine, and moves on by any time for which the whole
 * process was stopped. */
NPU_PRIVATE void npu_job_allow_early_end(NpuJob *job);
/* Calls its destroy function and lets its buffers go. */
void npu_job_release(NpuJob *job);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(NpuClient, npu_client_unref)
