/* An engine that shows what the runtime asks of it, and runs only when a test lets it. Its model
 * copies "input" to "output", both float32 [batch, 4]. Its option "lanes" sets their number. */
#pragma once

#include <glib.h>
#include <pthread.h>

#define SPY_WIDTH 4
#define SPY_MAX_RUNS 256

typedef struct {
  gfloat first; /* the input's first value */
  gint64 batch;
  gconstpointer input, output;
  gint fd;
  guint64 fd_offset;
  guint lane;
  gint n_cpus, cpu; /* how many processors the thread may use, and which it was on */
} SpyRun;

typedef struct {
  pthread_mutex_t lock;
  pthread_cond_t changed;
  gboolean gated; /* a run waits for a ticket */
  gboolean deaf;  /* and ignores interruptions */
  guint tickets;
  guint n_loads, n_unloads, n_threads, n_runs;
  SpyRun runs[SPY_MAX_RUNS]; /* the first ones, in the order that they started */
} Spy;
