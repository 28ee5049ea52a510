/* A plan: a checked stage table, shared by reference. Immutable and thread-safe. */
#pragma once

#include <glib-object.h>
#include <npu/stage-abi.h>

G_BEGIN_DECLS

typedef struct NpuPlan NpuPlan;

#define NPU_TYPE_PLAN (npu_plan_get_type())
NPU_API GType npu_plan_get_type(void);

/* Reads the manifest at @path, checks it against its model, which it downloads if need be, and
 * plans its stages. The error's message holds every fault found, each with its place.
 * Returns: (transfer full) (nullable) */
NPU_API NpuPlan *npu_plan_load(const gchar *path, GError **error);

/* Checks @table, such as one from "gst-npu codegen". It must outlive the plan.
 * Returns: (transfer full) (nullable) */
NPU_API NpuPlan *npu_plan_new_static(const NpuStageTable *table, GError **error);

NPU_API NpuPlan *npu_plan_ref(NpuPlan *plan);
NPU_API void npu_plan_unref(NpuPlan *plan);

/* Returns: (transfer none) */
NPU_API const NpuStageTable *npu_plan_get_table(const NpuPlan *plan);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(NpuPlan, npu_plan_unref)

G_END_DECLS
