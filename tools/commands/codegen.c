/* gst-npu codegen: prints a manifest's stage table as C. */
#include "tools/cli.h"
#include "tools/emit/emit.h"

static gchar *symbol;
static gchar *model_path;

static const GOptionEntry options[] = {
    {"symbol", 0, 0, G_OPTION_ARG_STRING, &symbol,
     "The table's name in C (default: the manifest's name, then _table)", "NAME"},
    {"model-path", 0, 0, G_OPTION_ARG_FILENAME, &model_path,
     "Where the model will be when the program runs", "PATH"},
    {NULL},
};

static CliStatus run_command(gchar **arguments) {
  g_autoptr(GError) error = NULL;
  g_autoptr(NpuPlan) plan = cli_load_plan(arguments[0], &error);
  g_autofree gchar *text = plan ? npu_plan_generate_c(plan, symbol, model_path, &error) : NULL;

  return text ? cli_print(text) : cli_fail(error);
}

const CliCommand cli_codegen = {
    .name = "codegen",
    .summary = "Print a manifest's stage table as C source",
    .arguments = "MANIFEST",
    .min_arguments = 1,
    .max_arguments = 1,
    .options = options,
    .run = run_command,
};
