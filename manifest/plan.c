#include "manifest/plan-private.h"

#include "manifest/load.h"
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

gboolean npu_plan_is_for_dumps(const NpuPlan *plan, const SimaPluginStageSpec *stage) {
  for (guint i = 0; plan->notes && i < plan->notes->len; i += 2) {
    if (g_str_equal(plan->notes->pdata[i], stage->logical_stage_id) &&
        g_str_equal(plan->notes->pdata[i + 1], NPU_NOTE_FOR_DUMPS))
      return TRUE;
  }
  return FALSE;
}

const gchar **npu_plan_list_warnings(const NpuPlan *plan) {
  GPtrArray *warnings = g_ptr_array_new();

  for (guint i = 1; plan->notes && i < plan->notes->len; i += 2) {
    if (g_str_has_prefix(plan->notes->pdata[i], "warning: "))
      g_ptr_array_add(warnings, plan->notes->pdata[i]);
  }
  g_ptr_array_add(warnings, NULL);
  return (const gchar **)g_ptr_array_free(warnings, FALSE);
}

const gchar *const *npu_plan_get_files(const NpuPlan *plan) {
  static const gchar *const none[] = {NULL};

  return plan->files ? (const gchar *const *)plan->files : none;
}
