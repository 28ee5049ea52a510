/* gst-npu expand: prints a manifest's long form. */
#include "tools/cli.h"
#include "tools/emit/emit.h"

static gboolean relative;

static const GOptionEntry options[] = {
    {"relative", 0, 0, G_OPTION_ARG_NONE, &relative,
     "Name the model relative to the manifest's folder, if it is inside that"},
    {NULL},
};

static CliStatus run_command(gchar **arguments) {
  g_autofree gchar *path = g_canonicalize_filename(arguments[0], NULL);
  g_autofree gchar *folder = relative ? g_path_get_dirname(path) : NULL;
  g_autoptr(GError) error = NULL;
  g_autoptr(NpuPlan) plan = cli_load_plan(arguments[0], &error);
  g_autofree gchar *text = plan ? npu_plan_expand(plan, folder, &error) : NULL;

  return text ? cli_print(text) : cli_fail(error);
}

const CliCommand cli_expand = {
    .name = "expand",
    .summary = "Print a manifest's long form, with every stage spelt out",
    .arguments = "MANIFEST",
    .min_arguments = 1,
    .max_arguments = 1,
    .options = options,
    .run = run_command,
};
