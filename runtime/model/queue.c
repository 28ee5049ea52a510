/* The lanes of a loaded copy, which take jobs from its clients in turn. */
#include <sys/eventfd.h>

#include "runtime/model/queue-state.h"

#define MAX_LANES 1024
#define MAX_MISSED_TURNS 8
/* While a job has a deadline, a thread looks at the clock this often. If it is late by as much
 * again, the process has been stopped. */
#define HEARTBEAT_US (G_USEC_PER_SEC / 10)

/* Written only in the child of a fork, while that has one thread. */
static guint generation;

/* The queue that this thread belongs to. */
static _Thread_local NpuQueue *own_queue;
/* The queue whose jobs this thread is ending. */
static _Thread_local NpuQueue *ending_queue;

gboolean npu_queue_is_calling_back(const NpuQueue *queue) {
  return own_queue == queue || ending_queue == queue;
}

static guint count_busy(const NpuQueue *queue) {
  guint busy = 0;
  for (guint i = 0; i < queue->n_seats; i++)
    busy += queue->seats[i].jobs->len > 0;
  return busy;
}

void npu_queue_leave(NpuQueue *queue) {
  gboolean last = queue->orphaned && queue->n_threads == 0 && count_busy(queue) == 0;
  gpointer copy = last ? g_steal_pointer(&queue->copy) : NULL;
  pthread_mutex_unlock(&queue->lock);
  if (!copy)
    return;
  for (guint i = 0; i < queue->n_seats; i++)
    g_clear_pointer(&queue->seats[i].lane, npu_lane_free);
  g_debug("unloading a model from engine %s", queue->engine->name);
  queue->engine->unload(copy);
}

/* Ending jobs. From here on, static functions are called with the lock held. */

static void set_interrupted(NpuQueue *queue, NpuSeat *seat, gboolean interrupted) {
  if (seat->interrupted != interrupted && queue->engine->set_interrupted)
    queue->engine->set_interrupted(queue->copy, seat - queue->seats, interrupted);
  seat->interrupted = interrupted;
}

static gboolean is_unwanted(const NpuSeat *seat) {
  for (guint i = 0; i < seat->jobs->len; i++)
    if (!((NpuJob *)seat->jobs->pdata[i])->error)
      return FALSE;
  return seat->jobs->len > 0;
}

void npu_job_claim(NpuJob *job, GQueue *ending) {
  NpuClient *client = job->client;
  job->state = NPU_JOB_ENDING;
  job->n_holders = job->n_running ? 2 : 1;
  g_queue_unlink(&client->jobs, &job->link);
  g_queue_push_tail_link(ending, &job->link);
  client->n_ending++;
  client->n_stranded += job->n_running > 0;
  npu_stats_add(job->stats ? job->stats : &client->stats, job->submitted, job->cost.engine_us,
                job->cost.converted, job->error);
}

void npu_job_stop(NpuJob *job, GError *error, GQueue *ending) {
  NpuQueue *queue = job->client->queue;
  if (job->error)
    g_error_free(error);
  else
    job->error = error;
  for (guint i = 0; i < queue->n_seats; i++)
    if (is_unwanted(&queue->seats[i]))
      set_interrupted(queue, &queue->seats[i], TRUE);
  if (job->n_running == 0 || job->ends_early)
    npu_job_claim(job, ending);
}

/* The engine could not work while the process was stopped, so that time is not held against it. */
static void allow_for_pause(NpuQueue *queue, gint64 now) {
  gint64 pause = now - queue->next_alarm;
  if (pause < HEARTBEAT_US)
    return;
  g_debug("the process was paused for %" G_GINT64_FORMAT " ms, so time-outs move on", pause / 1000);
  queue->next_alarm = now;
  for (const GList *client = queue->clients.head; client; client = client->next) {
    for (const GList *link = ((NpuClient *)client->data)->jobs.head; link; link = link->next) {
      NpuJob *job = link->data;
      if (job->ends_early && job->deadline < NPU_NEVER - pause)
        job->deadline += pause + HEARTBEAT_US;
    }
  }
}

static GError *new_lateness(void) {
  g_debug("a job missed its deadline");
  return g_error_new_literal(NPU_ERROR, NPU_ERROR_TIMED_OUT, "the job missed its deadline");
}

static void let_go(NpuQueue *queue, NpuJob *job) {
  if (--job->n_holders > 0)
    return;
  pthread_mutex_unlock(&queue->lock);
  npu_job_release(job);
  pthread_mutex_lock(&queue->lock);
}

void npu_queue_end_jobs(NpuQueue *queue, GQueue *ending) {
  NpuQueue *outer = ending_queue;
  GList *link;
  ending_queue = queue;
  while ((link = g_queue_pop_head_link(ending))) {
    NpuJob *job = link->data;
    if (job->func) {
      pthread_mutex_unlock(&queue->lock);
      job->func(job, job->error, job->user_data);
      pthread_mutex_lock(&queue->lock);
    }
    let_go(queue, job);
    job->state = NPU_JOB_ENDED;
    job->client->n_ending--;
    if (job->fd >= 0)
      eventfd_write(job->fd, 1);
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_broadcast(&queue->changed);
    npu_job_unref(job);
    pthread_mutex_lock(&queue->lock);
  }
  ending_queue = outer;
}

/* Running jobs */

static NpuSeat *find_seat(NpuQueue *queue) {
  for (guint i = 0; i < queue->n_seats; i++)
    if (queue->seats[i].jobs->len == 0)
      return &queue->seats[i];
  return NULL;
}

static gboolean has_waiting_job(const NpuQueue *queue) {
  for (const GList *client = queue->clients.head; client; client = client->next)
    for (const GList *link = ((NpuClient *)client->data)->jobs.tail; link; link = link->prev)
      if (npu_job_is_waiting(link->data))
        return TRUE;
  return FALSE;
}

static void wake_a_lane(NpuQueue *queue) {
  if (find_seat(queue) && has_waiting_job(queue))
    pthread_cond_signal(&queue->work);
}

static void finish_part(NpuQueue *queue, NpuJob *job, NpuLaneCost cost, const GError *error) {
  GQueue ending = G_QUEUE_INIT;
  job->n_running--;
  if (job->state != NPU_JOB_ACTIVE) {
    if (job->n_running == 0) {
      let_go(queue, job);
      job->client->n_stranded--;
    }
    pthread_cond_broadcast(&queue->changed);
    return;
  }
  job->cost.engine_us += cost.engine_us;
  job->cost.converted += cost.converted;
  if (error)
    npu_job_stop(job, g_error_copy(error), &ending);
  else if (job->n_running == 0 && !npu_job_is_waiting(job))
    npu_job_claim(job, &ending);
  npu_queue_end_jobs(queue, &ending);
}

/* A client misses its turn when its thread has had no core to prepare the job on. It may make up
 * for a few such turns, or its share would depend on which core it happens to run on. */
static void count_turn(NpuQueue *queue, NpuClient *client) {
  GList *before;

  client->round = MAX(client->round + MAX_MISSED_TURNS, queue->round) - MAX_MISSED_TURNS + 1;
  queue->round = MAX(queue->round, client->round);
  g_queue_unlink(&queue->clients, &client->link);
  for (before = queue->clients.tail; before; before = before->prev)
    if (((NpuClient *)before->data)->round <= client->round)
      break;
  g_queue_insert_after_link(&queue->clients, before, &client->link);
}

/* Starts @count more items of each of the seat's jobs. Gives how many items they stack. */
static gint64 start_jobs(NpuQueue *queue, NpuSeat *seat, gint64 count) {
  gint64 n_stacked = 0;
  g_ptr_array_set_size(seat->requests, 0);
  for (guint i = 0; i < seat->jobs->len; i++) {
    NpuJob *job = npu_job_ref(seat->jobs->pdata[i]);
    job->next_item += count;
    job->n_running++;
    n_stacked += job->request.n_stacked;
    g_ptr_array_add(seat->requests, &job->request);
    count_turn(queue, job->client);
  }
  for (guint i = 0; n_stacked && i < seat->jobs->len; i++)
    ((NpuJob *)seat->jobs->pdata[i])->batch_fill = n_stacked;
  return n_stacked;
}

/* Frees the seat first, so that the engine need not wait for the callbacks. */
static void finish_jobs(NpuQueue *queue, NpuSeat *seat, NpuLaneCost cost, const GError *error) {
  guint n_jobs = seat->jobs->len;
  g_autofree NpuJob **jobs = g_memdup2(seat->jobs->pdata, n_jobs * sizeof *jobs);
  g_ptr_array_set_size(seat->jobs, 0);
  set_interrupted(queue, seat, FALSE);
  if (own_queue != queue)
    wake_a_lane(queue);
  for (guint i = 0; i < n_jobs; i++) {
    finish_part(queue, jobs[i], cost, error);
    /* The job has been released by now if this reference is its last, so no user code runs. */
    npu_job_unref(jobs[i]);
  }
}

/* Runs the seat's jobs; or of one job in multi mode, this lane's share of its batch. */
static void run_seat(NpuQueue *queue, NpuSeat *seat) {
  NpuJob *job = seat->jobs->pdata[0];
  gint64 n_items = job->request.n_items, first = job->next_item;
  gint64 share =
      queue->cores.mode == NPU_CORES_MULTI ? (n_items - 1) / queue->n_seats + 1 : n_items;
  gint64 count = MIN(share, n_items - first);
  guint64 serial = queue->next_serial;
  if (!job->is_trial)
    queue->next_serial += job->request.repeated ? count : 1;
  gint64 n_stacked = start_jobs(queue, seat, count);
  gint64 batch = MAX(n_stacked, job->client->batching.fixed);
  wake_a_lane(queue);
  pthread_mutex_unlock(&queue->lock);

  g_autoptr(GError) error = NULL;
  NpuLaneCost cost = {0};
  gboolean ok = seat->requests->len > 1
                    ? npu_lane_run_stacked(seat->lane, seat->requests, batch, serial, &cost, &error)
                    : npu_lane_run(seat->lane, &job->request, first, count, serial, &cost, &error);
  if (!ok && !error)
    error = g_error_new_literal(NPU_ERROR, NPU_ERROR_ENGINE, "the engine failed, giving no cause");
  if (error)
    g_debug("request %" G_GUINT64_FORMAT " failed on engine %s: %s", serial, queue->engine->name,
            error->message);

  pthread_mutex_lock(&queue->lock);
  finish_jobs(queue, seat, cost, error);
}

static void *end_thread(NpuQueue *queue) {
  queue->n_threads--;
  pthread_cond_broadcast(&queue->changed);
  npu_queue_leave(queue);
  npu_queue_unref(queue);
  return NULL;
}

static gboolean is_late(NpuQueue *queue, const NpuJob *job) {
  gint64 now = g_get_monotonic_time();
  allow_for_pause(queue, now);
  return job->deadline <= now;
}

static void serve(NpuQueue *queue, NpuSeat *seat) {
  NpuJob *job = seat->jobs->pdata[0];
  if (job->deadline == NPU_NEVER || !is_late(queue, job)) {
    run_seat(queue, seat);
    return;
  }
  GQueue ending = G_QUEUE_INIT;
  g_ptr_array_set_size(seat->jobs, 0);
  npu_job_stop(job, new_lateness(), &ending);
  npu_queue_end_jobs(queue, &ending);
}

static void *run_lane(void *data) {
  NpuQueue *queue = own_queue = data;
  pthread_setname_np(pthread_self(), "npu-lane");
  pthread_mutex_lock(&queue->lock);
  npu_cores_pin(&queue->cores, queue->n_started++);
  while (!queue->closed) {
    NpuSeat *seat = find_seat(queue);
    gint64 wake = NPU_NEVER;
    if (seat && npu_queue_choose(queue, seat->jobs, &wake))
      serve(queue, seat);
    else
      npu_cond_wait_until(&queue->work, &queue->lock, wake);
  }
  return end_thread(queue);
}

/* Stops the jobs that are late, and gives the time to look again. */
static gint64 stop_late_jobs(NpuQueue *queue, GQueue *ending) {
  gint64 now = g_get_monotonic_time(), soonest = NPU_NEVER;
  allow_for_pause(queue, now);
  for (const GList *client = queue->clients.head; client; client = client->next) {
    for (GList *link = ((NpuClient *)client->data)->jobs.head, *next; link; link = next) {
      NpuJob *job = link->data;
      next = link->next;
      if (job->deadline > now)
        soonest = MIN(soonest, job->deadline);
      else if (!job->error)
        npu_job_stop(job, new_lateness(), ending);
    }
  }
  return soonest == NPU_NEVER ? NPU_NEVER : MIN(soonest, now + HEARTBEAT_US);
}

static void *watch_deadlines(void *data) {
  NpuQueue *queue = own_queue = data;
  pthread_setname_np(pthread_self(), "npu-deadlines");
  pthread_mutex_lock(&queue->lock);
  while (!queue->closed) {
    GQueue ending = G_QUEUE_INIT;
    queue->next_alarm = stop_late_jobs(queue, &ending);
    if (ending.length)
      npu_queue_end_jobs(queue, &ending);
    else
      npu_cond_wait_until(&queue->alarm, &queue->lock, queue->next_alarm);
  }
  return end_thread(queue);
}

/* Threads are detached, since one in a stalled engine could never be joined. */
static gboolean start_thread(NpuQueue *queue, void *(*func)(void *), GError **error) {
  pthread_t thread;
  int status = pthread_create(&thread, NULL, func, queue);
  if (status != 0)
    return npu_fail(error, NPU_ERROR_LIMIT, "cannot start a thread: %s", g_strerror(status));
  pthread_detach(thread);
  npu_queue_ref(queue);
  queue->n_threads++;
  return TRUE;
}

gboolean npu_queue_watch(NpuQueue *queue, gint64 deadline, GError **error) {
  if (deadline < queue->next_alarm) {
    queue->next_alarm = MIN(queue->next_alarm, g_get_monotonic_time());
    pthread_cond_signal(&queue->alarm);
  }
  if (deadline != NPU_NEVER && !queue->watched)
    return queue->watched = start_thread(queue, watch_deadlines, error);
  return TRUE;
}

void npu_queue_lend_thread(NpuQueue *queue, NpuJob *job) {
  NpuSeat *seat = queue->cores.pinned ? NULL : find_seat(queue);
  gint64 wake;
  if (seat && npu_queue_choose(queue, seat->jobs, &wake) && seat->jobs->pdata[0] == job) {
    run_seat(queue, seat);
    return;
  }
  if (seat)
    g_ptr_array_set_size(seat->jobs, 0);
  wake_a_lane(queue);
}

/* The queue */

static gpointer load(const NpuEngine *engine, const NpuEngineConfig *config, const NpuCores *cores,
                     guint *n_lanes, GError **error) {
  gboolean global = cores->mode == NPU_CORES_GLOBAL;
  *n_lanes = global ? 1 : cores->n_usable;
  /* The engine's own threads inherit this one's affinity. */
  cpu_set_t before;
  gboolean restore = cores->confined && sched_getaffinity(0, sizeof before, &before) == 0;
  npu_cores_pin_all(cores);
  gpointer copy = engine->load(config, global ? cores->n_usable : 1, n_lanes, error);
  if (restore)
    sched_setaffinity(0, sizeof before, &before);
  *n_lanes = CLAMP(*n_lanes, 1, MAX_LANES);
  return copy;
}

static void count_fork(void) {
  generation++;
}

static void watch_forks(void) {
  pthread_atfork(NULL, NULL, count_fork);
}

gboolean npu_queue_is_inherited(const NpuQueue *queue) {
  return queue->generation != generation;
}

gboolean npu_queue_check_own(const NpuQueue *queue, GError **error) {
  return !npu_queue_is_inherited(queue) ||
         npu_fail(error, NPU_ERROR_STATE,
                  "the model was launched before this process was forked, and its threads stayed "
                  "with the parent\nhint: create and launch a new model in the child");
}

NpuQueue *npu_queue_new(const NpuEngine *engine, const NpuEngineConfig *config,
                        const NpuCores *cores, GError **error) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, watch_forks);
  gint64 start = g_get_monotonic_time();
  guint n_lanes;
  gpointer copy = load(engine, config, cores, &n_lanes, error);
  if (!copy)
    return NULL;
  g_debug("loaded %s on engine %s, device %s, in %" G_GINT64_FORMAT
          " ms, with %u lanes on %u cores",
          config->path ? config->path : "a model", engine->name, config->device,
          (g_get_monotonic_time() - start) / 1000, n_lanes, cores->n_usable);

  NpuQueue *queue = g_new0(NpuQueue, 1);
  atomic_init(&queue->refs, 1);
  queue->engine = engine;
  queue->cores = *cores;
  queue->generation = generation;
  queue->next_alarm = NPU_NEVER;
  queue->copy = copy;
  queue->n_seats = n_lanes;
  queue->seats = g_new0(NpuSeat, n_lanes);
  for (guint i = 0; i < n_lanes; i++)
    queue->seats[i] = (NpuSeat){.jobs = g_ptr_array_new(), .requests = g_ptr_array_new()};
  pthread_mutex_init(&queue->lock, NULL);
  npu_cond_init(&queue->work);
  npu_cond_init(&queue->alarm);
  npu_cond_init(&queue->changed);

  gboolean ok = TRUE;
  pthread_mutex_lock(&queue->lock);
  for (guint i = 0; ok && i < n_lanes; i++) {
    queue->seats[i].lane = npu_lane_new(engine, copy, i);
    ok = start_thread(queue, run_lane, error);
  }
  pthread_mutex_unlock(&queue->lock);
  if (!ok)
    g_clear_pointer(&queue, npu_queue_close);
  return queue;
}

void npu_queue_close(NpuQueue *queue) {
  pthread_mutex_lock(&queue->lock);
  queue->closed = TRUE;
  pthread_cond_broadcast(&queue->work);
  pthread_cond_signal(&queue->alarm);
  /* Idle threads leave at once; the bound is for one that is stuck in a callback. */
  gint64 end = npu_time_after(G_USEC_PER_SEC);
  while (queue->n_threads > 0 && own_queue != queue && count_busy(queue) == 0 &&
         npu_cond_wait_until(&queue->changed, &queue->lock, end))
    continue;
  queue->orphaned = TRUE;
  npu_queue_leave(queue);
  npu_queue_unref(queue);
}

guint npu_queue_get_depth(const NpuQueue *queue) {
  return 2 * queue->n_seats;
}

const gchar *npu_queue_get_fallback(const NpuQueue *queue) {
  return queue->engine->get_fallback ? queue->engine->get_fallback(queue->copy) : NULL;
}
