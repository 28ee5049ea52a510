/* gst-npu selftest: checks this machine's kernels, memory and devices, for a bug report. */
#include "config.h"

#include <npu/engine.h>

#include "tools/cli.h"
#include "tools/selftest/devices.h"
#include "tools/selftest/host.h"

#define SECONDS 55

static gchar *engine, *device, **engine_options;

static const GOptionEntry options[] = {
    {"engine", 0, 0, G_OPTION_ARG_STRING, &engine, "Test only this engine", "NAME"},
    {"device", 0, 0, G_OPTION_ARG_STRING, &device, "Test only the devices of this name", "NAME"},
    {"option", 0, 0, G_OPTION_ARG_STRING_ARRAY, &engine_options,
     "Give that engine an option; may be repeated", "KEY=VALUE"},
    {NULL},
};

static CliStatus check_arguments(gchar **models) {
  g_autoptr(GError) error = NULL;

  if (engine && !npu_engine_find(engine, NULL, &error))
    return cli_fail(error);
  if (engine_options && !engine)
    return cli_usage_error("--option needs --engine");
  for (gchar **option = engine_options; option && *option; option++) {
    if (!strchr(*option, '='))
      return cli_usage_error("--option takes KEY=VALUE, not \"%s\"", *option);
  }
  for (gchar **model = models; *model; model++) {
    if (!g_file_test(*model, G_FILE_TEST_IS_REGULAR))
      return cli_usage_error("there is no file %s", *model);
    if (!npu_engine_recognise(*model))
      return cli_usage_error("%s is not a model that any engine reads", *model);
  }
  return CLI_OK;
}

static CliStatus run_command(gchar **arguments) {
  gint64 deadline = g_get_monotonic_time() + SECONDS * G_TIME_SPAN_SECOND;
  CliStatus status = check_arguments(arguments);
  g_auto(SelftestReport) report = {0};

  if (status != CLI_OK)
    return status;
  g_auto(GStrv) models = g_new0(gchar *, g_strv_length(arguments) + 1);
  for (guint i = 0; arguments[i]; i++)
    models[i] = g_canonicalize_filename(arguments[i], NULL);

  selftest_report_init(&report, models);
  selftest_report_print(&report, 0, "gst-npu " PACKAGE_VERSION " self-test");
  selftest_describe_machine(&report);
  if (!engine) {
    selftest_report_print(&report, 0, "\nKernels");
    selftest_check_kernels(&report, deadline);
  }
  selftest_report_print(&report, 0, "\nMemory");
  selftest_check_memory(&report);
  selftest_report_print(&report, 0, "\nDevices");
  selftest_check_devices(&report, &(SelftestChoice){engine, device, models, engine_options},
                         deadline);

  g_autofree gchar *total =
      g_strdup_printf("\n%u passed, %u skipped, %u failed", report.counts[SELFTEST_PASSED],
                      report.counts[SELFTEST_SKIPPED], report.counts[SELFTEST_FAILED]);
  selftest_report_print(&report, 0, total);
  return report.counts[SELFTEST_FAILED] > 0 || report.unwritable ? CLI_FAILED : CLI_OK;
}

const CliCommand cli_selftest = {
    .name = "selftest",
    .summary = "Check this machine's kernels, memory and devices, and print a report",
    .arguments = "[MODEL...]",
    .max_arguments = G_MAXUINT,
    .options = options,
    .run = run_command,
};
