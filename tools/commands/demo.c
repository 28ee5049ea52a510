/* gst-npu demo: gets a detector and a street clip, and runs one on the other. */
#include "tools/installation.h"

static struct {
  gchar *input;
  gchar *output;
  gchar *frames;
} options;

static const GOptionEntry entries[] = {
    {"input", 'i', 0, G_OPTION_ARG_FILENAME, &options.input,
     "A video, an image, a folder of images, a URI or a camera, in place of the clip", "INPUT"},
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &options.output,
     "The folder for the results (default: gst-npu-demo)", "DIR"},
    {"frames", 'n', 0, G_OPTION_ARG_STRING, &options.frames,
     "Stop after N frames (default: 50 of the clip, or all of an input)", "N"},
    {NULL},
};

static void add_option(GPtrArray *words, const gchar *name, const gchar *value) {
  if (value)
    g_ptr_array_add(words, g_strconcat(name, "=", value, NULL));
}

static CliStatus run_command(gchar **arguments) {
  g_autofree gchar *program = installation_get_program();
  g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
  guint64 frames;

  if (!cli_parse_count("--frames", options.frames, &frames))
    return CLI_USAGE;
  add_option(words, "--program", program ? program : "gst-npu");
  add_option(words, "--output", options.output ? options.output : "gst-npu-demo");
  add_option(words, "--input", options.input);
  add_option(words, "--frames", options.frames);
  g_ptr_array_add(words, NULL);
  return installation_run_script("demo.py", (gchar **)words->pdata);
}

const CliCommand cli_demo = {
    .name = "demo",
    .summary = "Download a detector and a street clip, and find the objects in it",
    .arguments = "",
    .options = entries,
    .run = run_command,
};
