/* The time that frames spent in each stage of some plans, as an array of StageTime. */
#pragma once

#include <gst/gst.h>
#include <npu/plan.h>

typedef struct {
  guint plan; /* its place in the cascade */
  const NpuStageTable *table;
  const SimaPluginStageSpec *spec;
  guint64 frames, time;
} StageTime;

/* The plans must outlive every use of the result. */
GArray *stage_times_new(NpuPlan *const *plans, guint n_plans);

/* Takes the times of plan number @plan from the npuinfer that ran it. */
void stage_times_read(GArray *times, guint plan, GstElement *infer);

/* @other is for the same plans. */
void stage_times_add(GArray *times, const GArray *other);

/* For a run of @n_frames: a stage's mean time in seconds, and a line with that for each stage. */
gdouble stage_time_get_mean(const StageTime *stage, guint64 n_frames);
gchar *stage_times_describe(const GArray *times, guint64 n_frames);
