#include <npu/plan.h>

#include "runtime/private.h"

struct NpuPlan {
  const NpuStageTable *table;
};

G_DEFINE_BOXED_TYPE(NpuPlan, npu_plan, npu_plan_ref, npu_plan_unref)

NpuPlan *npu_plan_new_static(const NpuStageTable *table, GError **error) {
  NpuPlan *plan;

  g_return_val_if_fail(table, NULL);
  plan = g_atomic_rc_box_new0(NpuPlan);
  plan->table = table;
  return plan;
}

NpuPlan *npu_plan_load(const gchar *path, GError **error) {
  g_set_error(error, NPU_ERROR, NPU_ERROR_UNSUPPORTED, "%s: manifests cannot be read yet", path);
  return NULL;
}

NpuPlan *npu_plan_ref(NpuPlan *plan) {
  return g_atomic_rc_box_acquire(plan);
}

void npu_plan_unref(NpuPlan *plan) {
  g_atomic_rc_box_release(plan);
}

const NpuStageTable *npu_plan_get_table(const NpuPlan *plan) {
  return plan->table;
}
