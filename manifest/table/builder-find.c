/* Finds by name what the builder has made, or suggests the nearest. */
#include "manifest/table/builder-private.h"

#include "manifest/yaml/words.h"
#include "runtime/stage/row.h"

/* Takes @known. */
static gboolean fail_unknown(GError **error, const gchar *stage, const gchar *what,
                             const gchar *name, GPtrArray *known) {
  g_autofree gchar *hint = NULL;

  g_ptr_array_add(known, NULL);
  hint = npu_text_suggest(name, (const gchar *const *)known->pdata);
  g_ptr_array_unref(known);
  if (!stage)
    return npu_fail(error, NPU_ERROR_INVALID, "there is no %s \"%s\"%s", what, name, hint);
  return npu_fail(error, NPU_ERROR_INVALID, "stage \"%s\" has no %s \"%s\"%s", stage, what, name,
                  hint);
}

const SimaPluginStageSpec *npu_builder_find_stage(const NpuBuilder *self, const gchar *id,
                                                  GError **error) {
  const SimaPluginStageSpec *stage = npu_stage_find(&self->table, id);
  GPtrArray *known;

  if (stage)
    return stage;
  known = g_ptr_array_new();
  for (guint i = 0; i < self->table.stages_len; i++)
    g_ptr_array_add(known, (gpointer)self->stages[i].logical_stage_id);
  fail_unknown(error, NULL, "stage", id, known);
  return NULL;
}

const SimaPluginLogicalTensor *npu_stage_find_output(const SimaPluginStageSpec *stage,
                                                     const gchar *name, GError **error) {
  g_autoptr(GPtrArray) known = g_ptr_array_new();

  for (guint i = 0; i < stage->logical_outputs_len; i++) {
    g_ptr_array_add(known, (gpointer)npu_stage_name(stage, stage->logical_outputs[i].name));
    if (g_str_equal(known->pdata[i], name))
      return &stage->logical_outputs[i];
  }
  fail_unknown(error, stage->logical_stage_id, "output", name, g_steal_pointer(&known));
  return NULL;
}

const SimaPluginLogicalTensor *npu_builder_find_output(const NpuBuilder *self, const gchar *stage,
                                                       const gchar *tensor,
                                                       const SimaPluginStageSpec **source,
                                                       GError **error) {
  *source = npu_builder_find_stage(self, stage, error);
  return *source ? npu_stage_find_output(*source, tensor, error) : NULL;
}

const SimaPluginPhysicalBuffer *npu_stage_find_segment(const SimaPluginStageSpec *stage,
                                                       const gchar *name, GError **error) {
  g_autoptr(GPtrArray) known = g_ptr_array_new();

  for (guint i = 0; i < stage->physical_outputs_len; i++) {
    g_ptr_array_add(known, (gpointer)npu_stage_name(stage, stage->physical_outputs[i].name));
    if (g_str_equal(known->pdata[i], name))
      return &stage->physical_outputs[i];
  }
  fail_unknown(error, stage->logical_stage_id, "segment", name, g_steal_pointer(&known));
  return NULL;
}
