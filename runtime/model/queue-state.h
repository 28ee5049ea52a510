/* What a queue and its clients share. All but their first fields are under the queue's lock. */
#pragma once

#include "runtime/model/queue.h"
#include "runtime/model/sync.h"

/* Any thread may fill any seat: a lane belongs to the engine, not to a thread. */
typedef struct {
  NpuLane *lane;
  GPtrArray *jobs;     /* those of the request that it runs; empty while it is idle */
  GPtrArray *requests; /* theirs */
  gboolean interrupted;
} NpuSeat;

struct NpuQueue {
  atomic_int refs; /* its owner's, its clients' and its threads' */
  const NpuEngine *engine;
  NpuCores cores;
  guint n_seats;
  guint generation; /* how many forks led to the process that made it */

  pthread_mutex_t lock;
  pthread_cond_t work;    /* for the lanes' threads */
  pthread_cond_t alarm;   /* for the thread that watches deadlines */
  pthread_cond_t changed; /* a job or a thread has ended */
  gpointer copy;
  NpuSeat *seats;
  GQueue clients; /* in the order of their rounds; among equals, the one served longest ago first */
  guint64 round;  /* the highest that a client has reached */
  guint n_threads, n_started;
  guint64 next_serial;
  gint64 next_alarm; /* when the thread that watches deadlines should next look */
  gboolean watched, closed;
  gboolean orphaned; /* its owner has gone, and left the unloading to the last one out */
};

typedef struct {
  guint size;   /* the most items in a shared request */
  gint64 fixed; /* the batch that the engine needs, or 0 if it takes any */
  gint64 wait_us;
} NpuBatching;

struct NpuClient {
  atomic_int refs;
  NpuQueue *queue;
  NpuModelInfo *info;
  GList link;
  guint64 round; /* counts its turns */
  GQueue jobs;   /* the active ones, the most urgent first */
  guint size;
  guint n_ending;
  gboolean emptied;     /* closing has ended its jobs */
  guint n_stranded;     /* jobs that have ended, but are still with the engine */
  NpuBatching batching; /* set before its first job */
  GList *candidate;     /* its next job for the batch that is being gathered */
  gboolean closed;
  NpuStats stats;
};

NpuQueue *npu_queue_ref(NpuQueue *queue);
void npu_queue_unref(NpuQueue *queue);
/* Whether the caller is in a callback or destroy function of one of its jobs. */
gboolean npu_queue_is_calling_back(const NpuQueue *queue);

/* The rest are called with the lock held. */

static inline gboolean npu_job_is_waiting(const NpuJob *job) {
  return !job->error && job->next_item < job->request.n_items;
}

/* Fills @jobs with the next request's. The highest priority leads; among equals, the client that
 * was served longest ago. With none to run now, @wake is when a partial batch is due. */
gboolean npu_queue_choose(const NpuQueue *queue, GPtrArray *jobs, gint64 *wake);

/* Unlocks the queue, and unloads the model if nothing can use it any more. */
void npu_queue_leave(NpuQueue *queue);
/* Makes sure that a thread will wake at @deadline. */
gboolean npu_queue_watch(NpuQueue *queue, gint64 deadline, GError **error);
/* Runs a waiting job on this thread, if it is next and a lane is idle. */
void npu_queue_lend_thread(NpuQueue *queue, NpuJob *job);

/* Fixes an active job's result, and moves it to @ending. */
void npu_job_claim(NpuJob *job, GQueue *ending);
/* Fails an active job, unless it has failed already, and claims it unless it must wait for the
 * engine. Takes @error. */
void npu_job_stop(NpuJob *job, GError *error, GQueue *ending);
/* Calls the callbacks, with the lock released. The caller has a reference to @queue. */
void npu_queue_end_jobs(NpuQueue *queue, GQueue *ending);
