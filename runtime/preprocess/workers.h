/* Threads that wait between frames, and share a frame's tasks with the caller. */
#pragma once

#include "runtime/base/private.h"

typedef struct NpuWorkers NpuWorkers;

/* @thread is below the pool's size, and no two tasks run with the same one at once. */
typedef void (*NpuTaskFunc)(gpointer data, guint thread, guint task);

/* @n_threads counts the caller's. */
NpuWorkers *npu_workers_new(guint n_threads, GError **error);
void npu_workers_free(NpuWorkers *self);

/* Returns when every task is done. A thread that wakes late finds none left, and delays nobody. */
void npu_workers_run(NpuWorkers *self, NpuTaskFunc func, gpointer data, guint n_tasks);
