#include "runtime/model/stats.h"

#include <stdlib.h>

void npu_stats_add(NpuStats *stats, gint64 submitted, gint64 engine_us, guint converted,
                   const GError *error) {
  stats->converted += converted;
  if (error) {
    (*(error->code == NPU_ERROR_CANCELLED ? &stats->cancelled : &stats->failed))++;
    return;
  }
  stats->last_completed = g_get_monotonic_time();
  gint64 latency = stats->last_completed - submitted;
  if (stats->completed == 0 || submitted < stats->first_submitted)
    stats->first_submitted = submitted;
  stats->recent[stats->completed++ % NPU_STATS_WINDOW] = latency;
  stats->engine_total += engine_us;
  stats->latency_total += latency;
  stats->latency_max = MAX(stats->latency_max, latency);
}

static int compare_times(const void *a, const void *b) {
  return (*(const gint64 *)a > *(const gint64 *)b) - (*(const gint64 *)a < *(const gint64 *)b);
}

static gdouble seconds(gint64 microseconds) {
  return (gdouble)microseconds / G_USEC_PER_SEC;
}

/* By the nearest rank. */
static gdouble percentile(const gint64 *sorted, gsize count, guint percent) {
  return seconds(sorted[(count * percent + 99) / 100 - 1]);
}

void npu_stats_summarise(NpuStats *stats, NpuModelStats *summary) {
  *summary = (NpuModelStats){stats->completed, stats->failed, stats->cancelled, stats->converted};
  if (stats->completed == 0)
    return;
  gdouble jobs = (gdouble)stats->completed;
  gsize n_recent = MIN(stats->completed, NPU_STATS_WINDOW);
  qsort(stats->recent, n_recent, sizeof *stats->recent, compare_times);
  summary->rate = jobs / seconds(MAX(stats->last_completed - stats->first_submitted, 1));
  summary->engine_mean = seconds(stats->engine_total) / jobs;
  summary->latency_mean = seconds(stats->latency_total) / jobs;
  summary->latency_median = percentile(stats->recent, n_recent, 50);
  summary->latency_p99 = percentile(stats->recent, n_recent, 99);
  summary->latency_max = seconds(stats->latency_max);
}
