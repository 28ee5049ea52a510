/* The time that frames spent in each stage of some plans, as an array of StageTime. */
#pragma once

#include <gst/gst.h>
#include <npu/plan.h>

typedef struct {
  guint plan; /* its place in the cascade */
  const NpuStageTable *table;
  const SimaPluginStageSpec *spec;
  _Atomic guint64 frames, time;
} StageTime;

/* The plans must outlive every use of the result. */
GArray *stage_times_new(NpuPlan *const *plans, guint n_plans);

/* Adds the times of plan number @plan from an npuinfer that ran it. Any thread may call it. */
void stage_times_add(GArray *times, guint plan, GstElement *infer);

/* For a run of @n_frames: a stage's mean time in seconds, and a line with that for each stage. */
gdouble stage_time_get_mean(const StageTime *stage, guint64 n_frames);
gchar *stage_times_describe(const GArray *times, guint64 n_frames);
