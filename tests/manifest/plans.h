/* What the manifest's tests share. */
#pragma once

#include "manifest/load.h"
#include "runtime/stage/row.h"
#include "tests/support/support.h"

/* Plans @text beside the fixture models, and checks that its long form plans to an equal table. */
NpuPlan *plan_text(const gchar *text);
/* The same for a manifest in samples/. */
NpuPlan *plan_sample(const gchar *name);

/* The message with which @text is refused. */
gchar *refuse_text(const gchar *text);

const SimaPluginStageSpec *get_stage(const NpuPlan *plan, const gchar *id);
