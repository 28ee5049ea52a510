/* Condition variables on the monotonic clock. */
#pragma once

#include <glib.h>
#include <pthread.h>

/* A time, as g_get_monotonic_time() counts, that never comes. */
#define NPU_NEVER G_MAXINT64

static inline void npu_cond_init(pthread_cond_t *cond) {
  pthread_condattr_t attributes;
  pthread_condattr_init(&attributes);
  pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
  pthread_cond_init(cond, &attributes);
  pthread_condattr_destroy(&attributes);
}

/* When a time-out that starts now expires; a negative one never does. */
static inline gint64 npu_time_after(gint64 timeout_us) {
  return timeout_us < 0 || timeout_us > NPU_NEVER / 2 ? NPU_NEVER
                                                      : g_get_monotonic_time() + timeout_us;
}

/* FALSE once @time has come. */
static inline gboolean npu_cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *lock,
                                           gint64 time) {
  if (time == NPU_NEVER)
    return pthread_cond_wait(cond, lock) == 0;
  struct timespec end = {time / G_USEC_PER_SEC, time % G_USEC_PER_SEC * 1000};
  return pthread_cond_timedwait(cond, lock, &end) == 0;
}
