/* Runs raw 1080p NV12 frames, rotated past the cache, through a launch line. */
#pragma once

#include <gst/gst.h>
#include <npu/plan.h>

typedef struct {
  gdouble ms_per_frame;
  gdouble page_faults_per_frame;
  gdouble resident_growth_kib;
} StreamFigures;

/* @line starts with a sink pad and ends with a source pad; an element named "npu" is given @plan.
 * The figures are of @n_frames frames, after @n_warm others. */
StreamFigures stream_run(const gchar *line, NpuPlan *plan, guint n_warm, guint n_frames);
