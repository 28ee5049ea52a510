/* Runs many branches of raw 1080p NV12 frames in one pipeline, each through its own npuinfer. */
#pragma once

#include <npu/plan.h>

#define CROWD_MAX_STREAMS 40

typedef struct {
  gdouble rates[CROWD_MAX_STREAMS]; /* results a second */
  gdouble worst_latency_ms;
  guint n_copies; /* of the model, each of which holds the emulator's recording open */
} LiveFigures;

/* Cameras under drop-oldest, for @seconds after a warm-up. Their frame rates are spread evenly from
 * @slowest to @fastest. */
LiveFigures crowd_run_live(NpuPlan *plan, const gchar *dump_path, guint n_streams, gdouble slowest,
                           gdouble fastest, gdouble seconds);

typedef struct {
  gdouble wall_ms, processor_ms; /* from building the pipeline to freeing it */
  gdouble resident_kib;          /* what it has added by its last frame */
} FileFigures;

/* Each stream gives @n_frames, as fast as they are taken. */
FileFigures crowd_run_files(NpuPlan *plan, guint n_streams, guint n_frames);
