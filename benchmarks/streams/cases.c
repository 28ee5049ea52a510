/* Many streams on one emulated 1 ms accelerator: their shares, and what each one more costs. */
#include <glib/gstdio.h>
#include <math.h>

#include "benchmarks/bench.h"
#include "benchmarks/pipeline/emulated.h"
#include "benchmarks/streams/crowd.h"

#define N_CAMERAS 16
#define LIVE_SECONDS 3
#define FRAMES_OF_A_FILE 50
#define MAX_SHARE_ERROR 5 /* percent */
#define MAX_GROWTH 1.1    /* linear, and the noise of a measurement */

typedef struct {
  NpuPlan *plan;
  const gchar *dump_path;
  gdouble slowest, fastest;
  gdouble share; /* in results a second; 0 for an equal part of them all */

  /* The worst of the rounds. */
  gdouble error, latency_ms;
  guint n_copies;
} Cameras;

static gdouble time_cameras(gpointer data, guint turn) {
  Cameras *self = data;
  LiveFigures figures = crowd_run_live(self->plan, self->dump_path, N_CAMERAS, self->slowest,
                                       self->fastest, LIVE_SECONDS);
  gdouble total = 0;

  for (guint i = 0; i < N_CAMERAS; i++)
    total += figures.rates[i];

  gdouble share = self->share ? self->share : total / N_CAMERAS;
  for (guint i = 0; i < N_CAMERAS; i++)
    self->error = MAX(self->error, 100 * fabs(figures.rates[i] / share - 1));
  self->latency_ms = MAX(self->latency_ms, figures.worst_latency_ms);
  self->n_copies = MAX(self->n_copies, figures.n_copies);
  return 1000 / total;
}

static void bench_cameras(const gchar *name, Cameras cameras) {
  BenchGroup *group = bench_group_new("streams/%s", name);

  if (!group)
    return;

  g_autoptr(NpuPlan) plan = emulated_load(cameras.dump_path, 1);
  cameras.plan = plan;
  bench_add_timed(group, BENCH_OURS, "npuinfer", time_cameras, &cameras, NULL);
  bench_group_note(group, "%d live 1080p streams under drop-oldest, from %g fps to %g", N_CAMERAS,
                   cameras.slowest, cameras.fastest);
  bench_group_run(group);
  g_print("  the longest latency was %.1f ms\n", cameras.latency_ms);
  bench_expect_at_most(group, "a stream's largest distance from its share, in percent",
                       cameras.error, MAX_SHARE_ERROR);
  bench_expect_at_most(group, "loaded copies of the model", cameras.n_copies, 1);
}

typedef struct {
  guint n_streams;
  NpuPlan *plan;
  BenchCase *timed;
  gdouble processor_ms, resident_mib; /* the least of the rounds, and the most */
} Files;

static gdouble time_files(gpointer data, guint turn) {
  Files *self = data;
  FileFigures figures = crowd_run_files(self->plan, self->n_streams, FRAMES_OF_A_FILE);
  guint n_frames = self->n_streams * FRAMES_OF_A_FILE;

  self->processor_ms = MIN(self->processor_ms, figures.processor_ms / n_frames);
  self->resident_mib = MAX(self->resident_mib, figures.resident_kib / 1024);
  return figures.wall_ms / n_frames;
}

static void expect_linear(BenchGroup *group, const Files *many, const Files *few) {
  g_autofree gchar *time = g_strdup_printf("%u streams: processor time for a frame over that of %u",
                                           many->n_streams, few->n_streams);
  g_autofree gchar *memory = g_strdup_printf("%u streams: memory for a stream over that of %u",
                                             many->n_streams, few->n_streams);

  bench_expect_within(group, many->timed, few->timed, MAX_GROWTH);
  bench_expect_at_most(group, time, many->processor_ms / few->processor_ms, MAX_GROWTH);
  bench_expect_at_most(group, memory,
                       many->resident_mib / many->n_streams / (few->resident_mib / few->n_streams),
                       MAX_GROWTH);
}

static void bench_growth(const gchar *dump_path) {
  BenchGroup *group = bench_group_new("streams/growth");
  Files sizes[] = {{4}, {10}, {20}, {CROWD_MAX_STREAMS}};
  const Files *first = sizes, *last = &sizes[G_N_ELEMENTS(sizes) - 1];

  if (!group)
    return;

  g_autoptr(NpuPlan) plan = emulated_load(dump_path, 1);
  crowd_run_files(plan, 1, 1); /* loads the plugins */
  for (Files *files = sizes; files <= last; files++) {
    g_autofree gchar *name = g_strdup_printf("%u streams", files->n_streams);

    files->plan = plan;
    files->processor_ms = INFINITY;
    files->timed = bench_add_timed(group, BENCH_OURS, name, time_files, files, NULL);
  }
  bench_group_note(group, "%d frames of 1080p from each stream, with the start and the stop",
                   FRAMES_OF_A_FILE);
  bench_group_run(group);
  for (const Files *files = first; files <= last; files++)
    g_print("  %2u streams: %.3f ms of processor time for a frame, %.1f MiB\n", files->n_streams,
            files->processor_ms, files->resident_mib);
  g_print("  each added stream: %.2f MiB\n",
          (last->resident_mib - first->resident_mib) / (last->n_streams - first->n_streams));
  for (const Files *files = first + 1; files <= last; files++)
    expect_linear(group, files, first);
}

void bench_streams(void) {
  g_autofree gchar *dump_path = bench_new_scratch_file();

  bench_cameras("30-fps", (Cameras){NULL, dump_path, 30, 30, .share = 30});
  bench_cameras("saturated", (Cameras){NULL, dump_path, 90, 240});
  bench_growth(dump_path);
  g_unlink(dump_path);
}
