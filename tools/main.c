/* The gst-npu command: finds the subcommand and parses its options. */
#include "config.h"

#include <locale.h>
#include <signal.h>
#include <stdio.h>

#include "tools/cli.h"

/* Each is declared in cli.h. */
static const CliCommand *const commands[] = {
    &cli_run,     &cli_check,  &cli_init,      &cli_tune, &cli_eval,  &cli_pipeline, &cli_expand,
    &cli_codegen, &cli_import, &cli_calibrate, &cli_pack, &cli_bench, &cli_devices,  NULL,
};

static gchar *describe_commands(void) {
  GString *text = g_string_new("Usage: gst-npu COMMAND [OPTION...]\n\nCommands:\n");

  for (gsize i = 0; commands[i]; i++)
    g_string_append_printf(text, "  %-10s  %s\n", commands[i]->name, commands[i]->summary);
  g_string_append(text, "\n\"gst-npu COMMAND --help\" lists a command's options, and "
                        "\"gst-npu --version\" prints the version.\n");
  return g_string_free(text, FALSE);
}

static CliStatus run_command(const CliCommand *command, gchar **argv) {
  g_autofree gchar *name = g_strconcat("gst-npu ", command->name, NULL);
  g_autoptr(GOptionContext) context = g_option_context_new(command->arguments);
  g_auto(GStrv) words = g_strdupv(argv);
  g_auto(GStrv) arguments = NULL;
  g_autoptr(GError) error = NULL;
  const GOptionEntry rest[] = {{G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &arguments},
                               {NULL}};

  g_set_prgname(name);
  g_option_context_set_summary(context, command->summary);
  g_option_context_add_main_entries(context, rest, NULL);
  if (command->options)
    g_option_context_add_main_entries(context, command->options, NULL);
  if (!g_option_context_parse_strv(context, &words, &error))
    return cli_usage_error("%s", error->message);

  guint count = arguments ? g_strv_length(arguments) : 0;
  if (count < command->min_arguments)
    return cli_usage_error("%s needs %s", command->name, command->arguments);
  if (arguments && count > command->max_arguments)
    return cli_usage_error("unexpected argument \"%s\"", arguments[command->max_arguments]);
  return command->run(arguments ? arguments : (gchar *[]){NULL});
}

int main(int argc, char **argv) {
  g_autofree gchar *help = describe_commands();

  /* Only the character set: numbers keep their dots. */
  setlocale(LC_CTYPE, "");
  g_set_prgname("gst-npu");
  /* A closed pipe and a file size limit are write errors, reported like any other. */
  signal(SIGPIPE, SIG_IGN);
  signal(SIGXFSZ, SIG_IGN);

  if (argc < 2) {
    fputs(help, stderr);
    return CLI_USAGE;
  }
  if (g_strv_contains((const gchar *[]){"--help", "-h", "help", NULL}, argv[1]))
    return cli_print(help);
  if (g_str_equal(argv[1], "--version"))
    return cli_print("gst-npu " PACKAGE_VERSION "\n");
  for (gsize i = 0; commands[i]; i++)
    if (g_str_equal(argv[1], commands[i]->name))
      return run_command(commands[i], argv + 1);
  return cli_usage_error("unknown command \"%s\"", argv[1]);
}
