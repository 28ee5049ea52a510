/* gst-npu check: validates a manifest, and prints its plan. */
#include "manifest/emit/emit.h"
#include "tools/cli.h"

static CliStatus run_command(gchar **arguments) {
  g_autoptr(GError) error = NULL;
  g_autoptr(NpuPlan) plan = npu_plan_load(arguments[0], &error);

  if (!plan)
    return cli_fail(error);

  g_autofree gchar *text = npu_plan_describe(plan);
  return cli_print(text);
}

const CliCommand cli_check = {
    .name = "check",
    .summary = "Check a manifest against its model, and print the plan",
    .arguments = "MANIFEST",
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run_command,
};
