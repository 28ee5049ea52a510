/* gst-npu run, for a manifest that starts from sound. */
#pragma once

#include <gst/gst.h>
#include <npu/plan.h>

#include "tools/cli.h"
#include "tools/media/claims.h"

typedef struct {
  NpuPlan *plan;
  const GstStructure *first, *all; /* properties of npuinfer, as text */
  GPtrArray *inputs;
  const gchar *json;   /* the output */
  guint64 max_windows; /* 0: all */
  gboolean quiet;
} SoundRun;

gboolean plan_takes_sound(const NpuPlan *plan);

/* Reads the files one after another. One that fails is reported, and the rest go on. */
CliStatus sound_run(const SoundRun *run, FileClaims *claims);
