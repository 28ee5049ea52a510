#include "manifest/plan-private.h"

#include "manifest/table/check.h"

G_DEFINE_BOXED_TYPE(NpuPlan, npu_plan, npu_plan_ref, npu_plan_unref)

static void append_fault(const SimaPluginStageSpec *stage, NpuPart part, guint index,
                         const gchar *message, gpointer data) {
  GString *text = data;

  g_string_append_printf(text, "%s%s", text->len > 0 ? "\n" : "", message);
}

NpuPlan *npu_plan_new_static(const NpuStageTable *table, GError **error) {
  g_autoptr(GString) faults = g_string_new(NULL);
  NpuPlan *plan;

  g_return_val_if_fail(table, NULL);
  if (!npu_table_check(table, append_fault, faults)) {
    g_set_error_literal(error, NPU_ERROR, NPU_ERROR_INVALID, faults->str);
    return NULL;
  }
  plan = g_atomic_rc_box_new0(NpuPlan);
  plan->table = table;
  return plan;
}

NpuPlan *npu_plan_ref(NpuPlan *plan) {
  return g_atomic_rc_box_acquire(plan);
}

static void clear(gpointer data) {
  NpuPlan *plan = data;

  g_strfreev(plan->files);
  g_clear_pointer(&plan->source.snapshot, npu_snapshot_unref);
  g_clear_pointer(&plan->source.named_files, g_hash_table_unref);
  g_clear_pointer(&plan->notes, g_ptr_array_unref);
  g_clear_pointer(&plan->arena, g_ptr_array_unref);
}

void npu_plan_unref(NpuPlan *plan) {
  g_atomic_rc_box_release_full(plan, clear);
}

const NpuStageTable *npu_plan_get_table(const NpuPlan *plan) {
  return plan->table;
}
