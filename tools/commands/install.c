/* gst-npu install: gets the libraries that engines open. */
#include "tools/installation.h"

static gboolean for_system;

static const GOptionEntry options[] = {
    {"system", 0, 0, G_OPTION_ARG_NONE, &for_system,
     "Install for all users, beside gst-npu's own libraries"},
    {NULL},
};

static CliStatus run_command(gchar **arguments) {
  g_autofree gchar *folder = installation_find_in_libdir("gst-npu/lib");
  g_autoptr(GPtrArray) words = g_ptr_array_new();

  if (for_system) {
    g_ptr_array_add(words, "--folder");
    g_ptr_array_add(words, folder);
  }
  g_ptr_array_add(words, "--");
  for (gchar **engine = arguments; *engine; engine++)
    g_ptr_array_add(words, *engine);
  g_ptr_array_add(words, NULL);
  return installation_run_script("install.py", (gchar **)words->pdata);
}

const CliCommand cli_install = {
    .name = "install",
    .summary = "Download an engine's library from its maker: onnxruntime, openvino, litert or qnn",
    .arguments = "ENGINE...",
    .min_arguments = 1,
    .max_arguments = G_MAXUINT,
    .options = options,
    .run = run_command,
};
