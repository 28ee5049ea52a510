/* gst-npu init: prints a manifest for a model. */
#include "tools/cli.h"
#include "tools/guess/guess.h"

static gchar *engine;

static const GOptionEntry entries[] = {
    {"engine", 0, 0, G_OPTION_ARG_STRING, &engine,
     "The engine to name in it (default: by the file's type)", "ENGINE"},
    {NULL},
};

static CliStatus run_command(gchar **arguments) {
  g_autoptr(GError) error = NULL;
  g_autofree gchar *text = npu_guess_manifest(arguments[0], engine, &error);

  return text ? cli_print(text) : cli_fail(error);
}

const CliCommand cli_init = {
    .name = "init",
    .summary = "Print a manifest for a model, with its guesses marked",
    .arguments = "MODEL",
    .min_arguments = 1,
    .max_arguments = 1,
    .options = entries,
    .run = run_command,
};
