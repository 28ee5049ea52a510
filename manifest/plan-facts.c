/* What a plan knows besides its table. */
#include "manifest/load.h"
#include "manifest/plan-private.h"

gboolean npu_plan_depends_on_frame(const NpuPlan *plan) {
  return plan->canvas_multiple > 0;
}

gboolean npu_plan_check_fixed(const NpuPlan *plan, GError **error) {
  return !npu_plan_depends_on_frame(plan) ||
         npu_fail(error, NPU_ERROR_UNSUPPORTED,
                  "%s: with \"resize: none\" this model has a table for each size of frame\n"
                  "hint: choose one, with a \"shape\" in model.inputs",
                  plan->source.name);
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
