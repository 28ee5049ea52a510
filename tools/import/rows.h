/* Turns a pack's graph into three stages: the host's work ahead of the accelerator, the
 * accelerator, and the host's work after it. */
#pragma once

#include <npu/plan.h>

#include "tools/import/graph.h"

/* Faults are recorded in the graph's document.
 * Returns: (transfer full) (nullable) */
NpuPlan *npu_mpk_plan(const NpuMpkGraph *graph, const gchar *name);
