/* gst-npu devices: lists what can run models, and says why the rest cannot. */
#include <npu/model.h>

#include "tools/cli.h"

static void append_row(GString *text, gint width, const gchar *engine, const gchar *device,
                       const gchar *description) {
  g_auto(GStrv) lines = g_strsplit(description, "\n", -1);
  for (gchar **line = lines; *line; line++, engine = device = "")
    g_string_append_printf(text, "%-*s  %-*s  %s\n", width, engine, width, device, *line);
}

static CliStatus run_command(gchar **arguments) {
  g_autoptr(GPtrArray) devices = npu_list_devices();
  g_autoptr(GString) text = g_string_new("");
  gint width = strlen("ENGINE");

  if (devices->len == 0) {
    cli_message("no engine is installed\nhint: NPU_MODULE_PATH adds folders to look in");
    return CLI_FAILED;
  }
  for (guint i = 0; i < devices->len; i++) {
    const NpuDevice *device = devices->pdata[i];
    width = MAX(width, (gint)MAX(strlen(device->engine), device->name ? strlen(device->name) : 0));
  }
  append_row(text, width, "ENGINE", "DEVICE", "DESCRIPTION");
  for (guint i = 0; i < devices->len; i++) {
    const NpuDevice *device = devices->pdata[i];
    g_autofree gchar *description =
        g_strconcat(device->name ? "" : "not loaded: ", device->description, NULL);
    append_row(text, width, device->engine, device->name ? device->name : "-", description);
  }
  return cli_print(text->str);
}

const CliCommand cli_devices = {
    .name = "devices",
    .summary = "List the engines and their devices, and say why any did not load",
    .arguments = "",
    .run = run_command,
};
