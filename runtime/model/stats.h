/* Counting a model's jobs. */
#pragma once

#include <npu/model.h>

#define NPU_STATS_WINDOW 1024

/* Times are in microseconds. Starts zeroed. */
typedef struct {
  guint64 completed, failed, cancelled, converted;
  gint64 first_submitted, last_completed;
  gint64 engine_total, latency_total, latency_max;
  gint64 recent[NPU_STATS_WINDOW];
} NpuStats;

/* Counts a job that ends now. */
void npu_stats_add(NpuStats *stats, gint64 submitted, gint64 engine_us, guint converted,
                   const GError *error);
/* Leaves @stats' window sorted, so it is for a copy. */
void npu_stats_summarise(NpuStats *stats, NpuModelStats *summary);
