/* gst-npu check: validates a manifest, and prints its plan. */
#include "runtime/model/model.h"
#include "tools/cli.h"
#include "tools/commands/sites.h"
#include "tools/emit/emit.h"

static const GOptionEntry entries[] = {SITES_OPTIONS, {NULL}};

/* Only compiling a model shows what an accelerator makes of it. */
static gboolean try_on_device(const SimaPluginStageSpec *stage, GError **error) {
  if (stage->payload_kind != SIMA_PLUGIN_STAGE_PAYLOAD_PROCESSMLA)
    return TRUE;
  /* A valid plan may name a program that only its board can open. */
  g_autoptr(NpuModel) model = npu_model_new_for_stage(stage, NULL);
  if (!model || !npu_model_can_fall_back(model))
    return TRUE;
  if (!npu_model_launch(model, error))
    return FALSE;
  if (npu_model_get_fallback(model))
    cli_message("warning: %s", npu_model_get_fallback(model));
  return TRUE;
}

static CliStatus run_command(gchar **arguments) {
  if (sites_is_meant(arguments[0]))
    return sites_check(arguments[0]);

  g_autoptr(GError) error = NULL;
  g_autoptr(NpuPlan) plan = cli_load_plan(arguments[0], &error);

  if (!plan)
    return cli_fail(error);
  const NpuStageTable *table = npu_plan_get_table(plan);
  for (guint i = 0; i < table->stages_len; i++)
    if (!try_on_device(&table->stages[i], &error))
      return cli_fail(error);

  g_autofree gchar *text = npu_plan_describe(plan);
  return cli_print(text);
}

const CliCommand cli_check = {
    .name = "check",
    .summary = "Check a manifest against its model, or a site, and print the plan",
    .arguments = "MANIFEST",
    .min_arguments = 1,
    .max_arguments = 1,
    .options = entries,
    .run = run_command,
};
