/* gst-npu init: prints a manifest for a model. */
#include "tools/accuracy/samples.h"
#include "tools/cli.h"
#include "tools/guess/guess.h"
#include "tools/media/feed.h"

static gchar *engine;
static gchar **input_names;
static gboolean strict;

static const GOptionEntry entries[] = {
    {"engine", 0, 0, G_OPTION_ARG_STRING, &engine,
     "The engine to name in it (default: by the file's type)", "ENGINE"},
    {"input", 'i', 0, G_OPTION_ARG_FILENAME_ARRAY, &input_names,
     "An image, a folder or a video that shows what the model finds, to test the guess on; may be "
     "repeated",
     "IMAGES"},
    {"strict", 0, 0, G_OPTION_ARG_NONE, &strict,
     "Fail where \"run MODEL\" would, and list the guesses on standard error", NULL},
    {NULL},
};

static CliStatus run_command(gchar **arguments) {
  g_autoptr(GError) error = NULL;
  g_autoptr(GPtrArray) inputs =
      input_names && feed_init(&error) ? inputs_expand(input_names, &error) : NULL;
  g_autoptr(GPtrArray) pictures = inputs ? samples_peek(inputs) : NULL;
  g_autofree gchar *doubt = NULL;

  if (error)
    return cli_fail(error);
  if (pictures && pictures->len == 0)
    cli_message("warning: no picture could be read from those inputs, which must be files");

  const NpuGuessOptions options = {engine, pictures, .assume_anchors = TRUE, .strict = strict};
  g_autofree gchar *text = npu_guess_manifest(arguments[0], &options, &doubt, &error);
  if (doubt)
    cli_message("warning: %s", doubt);
  if (text && strict)
    cli_report_guesses(arguments[0], text);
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
