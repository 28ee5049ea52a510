#include "tests/manifest/plans.h"

#include "manifest/table/schema.h"
#include "tools/emit/emit.h"

static NpuPlan *load(const gchar *text, GError **error) {
  g_autofree gchar *folder = test_fixture_path(".");

  return npu_plan_load_text(text, -1, "m.yaml", folder, error);
}

NpuPlan *plan_text(const gchar *text) {
  g_autoptr(GError) error = NULL;
  NpuPlan *plan = load(text, &error);
  g_autoptr(NpuPlan) again = NULL;
  g_autofree gchar *expanded = NULL;

  assert_no_error(error);
  if (npu_plan_depends_on_frame(plan))
    return plan;
  expanded = npu_plan_expand(plan, NULL, &error);
  assert_no_error(error);
  again = load(expanded, &error);
  assert_no_error(error);
  npu_table_equal(npu_plan_get_table(plan), npu_plan_get_table(again), &error);
  assert_no_error(error);
  return plan;
}

NpuPlan *plan_sample(const gchar *name) {
  g_autofree gchar *relative = g_strdup_printf("tests/manifest/samples/%s.yaml", name);
  g_autofree gchar *path = test_source_path(relative);
  g_autofree gchar *text = NULL;

  ck_assert(g_file_get_contents(path, &text, NULL, NULL));
  return plan_text(text);
}

gchar *refuse_text(const gchar *text) {
  g_autoptr(GError) error = NULL;

  ck_assert_msg(!load(text, &error), "accepted:\n%s", text);
  return g_strdup(error->message);
}

const SimaPluginStageSpec *get_stage(const NpuPlan *plan, const gchar *id) {
  const SimaPluginStageSpec *stage = npu_stage_find(npu_plan_get_table(plan), id);

  ck_assert_msg(stage, "there is no stage %s", id);
  return stage;
}
