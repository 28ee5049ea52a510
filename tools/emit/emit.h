/* A plan as text, for people and for tools. */
#pragma once

#include <npu/plan.h>

#include "runtime/base/private.h"

/* The stages and their tensors, what was detected or inserted, and the memory that they take. */
gchar *npu_plan_describe(const NpuPlan *plan);

/* The manifest's long form, which plans to an equal table. A model inside @folder is named relative
 * to it; with NULL, every path is absolute. Fails for a table that no manifest can state. */
gchar *npu_plan_expand(const NpuPlan *plan, const gchar *folder, GError **error);

/* C source that defines "static const NpuStageTable @symbol". With NULL, the symbol is made from
 * the table's name. @model_path, unless NULL, replaces the path of the table's one model. */
gchar *npu_plan_generate_c(const NpuPlan *plan, const gchar *symbol, const gchar *model_path,
                           GError **error);

/* A graph for Graphviz. */
gchar *npu_plan_draw(const NpuPlan *plan);
