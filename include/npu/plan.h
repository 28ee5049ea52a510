/* A plan: a checked stage table, shared by reference. Immutable and thread-safe. */
#pragma once

#include <glib-object.h>
#include <npu/stage-abi.h>

G_BEGIN_DECLS

typedef struct NpuPlan NpuPlan;

#define NPU_TYPE_PLAN (npu_plan_get_type())
NPU_API GType npu_plan_get_type(void);

/**
 * npu_plan_load:
 * @path: (type filename): a manifest or a pack
 * @error: its message holds every fault found, each with its place
 *
 * Checks the manifest against its model, which it downloads if need be, and plans its stages.
 *
 * Returns: (transfer full): the plan, or %NULL with @error set
 */
NPU_API NpuPlan *npu_plan_load(const gchar *path, GError **error);

/**
 * npu_plan_new_static: (skip)
 * @table: such as one from "gst-npu codegen"; it must outlive the plan
 * @error: its message holds every fault found in @table
 *
 * Returns: (transfer full): the plan, or %NULL with @error set
 */
NPU_API NpuPlan *npu_plan_new_static(const NpuStageTable *table, GError **error);

NPU_API NpuPlan *npu_plan_ref(NpuPlan *plan);
NPU_API void npu_plan_unref(NpuPlan *plan);

/**
 * npu_plan_get_table: (skip)
 * @plan: a plan
 *
 * Returns: (transfer none): the table, which lasts as long as @plan
 */
NPU_API const NpuStageTable *npu_plan_get_table(const NpuPlan *plan);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(NpuPlan, npu_plan_unref)

G_END_DECLS
