/* Opens a pack's model for a program that runs it without a pipeline. */
#include <npu/plan.h>

#include "manifest/pack/pack.h"

static NpuModel *new_planned_model(const gchar *manifest, GError **error) {
  g_autoptr(NpuPlan) plan = npu_plan_load(manifest, error);
  const NpuStageTable *table = plan ? npu_plan_get_table(plan) : NULL;

  for (guint i = 0; table && i < table->stages_len; i++) {
    if (table->stages[i].payload_kind == SIMA_PLUGIN_STAGE_PAYLOAD_PROCESSMLA)
      return npu_model_new_for_stage(&table->stages[i], error);
  }
  if (table)
    g_set_error(error, NPU_ERROR, NPU_ERROR_NOT_FOUND, "\"%s\" runs no model", table->name);
  return NULL;
}

NpuModel *npu_pack_new_model(const NpuPack *pack, const NpuPackModel *model, GError **error) {
  gboolean planned = model->sections[0] && model->sections[0]->type == NPU_SECTION_MANIFEST;
  g_autofree gchar *path = npu_pack_cache_section(
      pack, model, planned ? NPU_SECTION_MANIFEST : NPU_SECTION_MODEL, error);
  NpuOption mode = {"core-mode", npu_core_mode_names[model->core_mode]};

  if (!path)
    return NULL;
  return planned ? new_planned_model(path, error)
                 : npu_model_new(path, model->engine, model->devices[0], &mode, 1, error);
}
