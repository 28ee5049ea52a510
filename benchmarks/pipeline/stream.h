/* Runs raw 1080p NV12 frames, rotated past the cache, through a launch line. */
#pragma once

#include <gst/gst.h>
#include <npu/plan.h>

#define STREAM_N_FRAMES 16
#define STREAM_SOURCE                                                                              \
  "appsrc format=time max-bytes=0 caps=video/x-raw,format=NV12,width=1920,"                        \
  "height=1080,framerate=30/1,colorimetry=bt709,chroma-site=mpeg2,pixel-aspect-ratio=1/1"

/* Each of the STREAM_N_FRAMES pictures is made when it is first asked for, with no lock. */
GstBuffer *stream_get_frame(guint index);
void stream_make_frames(void);

/* Plays @pipeline to its end, and leaves it there. An error ends the program. */
void stream_play(GstElement *pipeline);

gdouble stream_get_resident_kib(void);

typedef struct {
  gdouble ms_per_frame;
  gdouble page_faults_per_frame;
  gdouble resident_growth_kib;
} StreamFigures;

/* @line starts with a sink pad and ends with a source pad; an element named "npu" is given @plan.
 * The figures are of @n_frames frames, after @n_warm others. */
StreamFigures stream_run(const gchar *line, NpuPlan *plan, guint n_warm, guint n_frames);
