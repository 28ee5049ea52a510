/* The time that frames spent in each stage of some plans. */
#pragma once

#include <gst/gst.h>
#include <npu/plan.h>

typedef struct StageTimes StageTimes;

StageTimes *stage_times_new(NpuPlan *const *plans, guint n_plans);
void stage_times_free(StageTimes *self);

/* Takes the times of plan number @plan from the npuinfer that ran it. */
void stage_times_read(StageTimes *self, guint plan, GstElement *infer);

/* @other has the same plans. */
void stage_times_add(StageTimes *self, const StageTimes *other);

/* For a run of @n_frames: the mean seconds in the first stage named @id, and a line for each. */
gdouble stage_times_get_mean(const StageTimes *self, const gchar *id, guint64 n_frames);
gchar *stage_times_describe(const StageTimes *self, guint64 n_frames);
