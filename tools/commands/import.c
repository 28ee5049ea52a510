/* gst-npu import: prints a manifest for a SiMa model pack. */
#include "tools/import/import.h"

#include "tools/cli.h"

static CliStatus run_command(gchar **arguments) {
  g_autoptr(GError) error = NULL;
  g_autofree gchar *text = npu_mpk_import(arguments[0], &error);

  return text ? cli_print(text) : cli_fail(error);
}

const CliCommand cli_import = {
    .name = "import",
    .summary = "Print a manifest for a SiMa model pack (.tar.gz) or its JSON",
    .arguments = "MPK",
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run_command,
};
