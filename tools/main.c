/* The gst-npu command: finds the subcommand and parses its options. */
#include "config.h"

#include <locale.h>
#include <signal.h>
#include <stdio.h>

#include "manifest/yaml/words.h"
#include "tools/cli.h"

/* Each is declared in cli.h. */
static const CliCommand *const commands[] = {
    &cli_run,      &cli_serve,   &cli_check,    &cli_init,    &cli_tune,      &cli_eval,
    &cli_pipeline, &cli_expand,  &cli_codegen,  &cli_import,  &cli_calibrate, &cli_pack,
    &cli_bench,    &cli_devices, &cli_selftest, &cli_install, &cli_demo,      NULL,
};

static gchar *describe_commands(void) {
  GString *text = g_string_new("Usage: gst-npu COMMAND [OPTION...]\n\nCommands:\n");

  for (gsize i = 0; commands[i]; i++)
    g_string_append_printf(text, "  %-10s  %s\n", commands[i]->name, commands[i]->summary);
  g_string_append(text, "\n\"gst-npu COMMAND --help\" lists a command's options, and "
                        "\"gst-npu --version\" prints the version.\n");
  return g_string_free(text, FALSE);
}

static void describe_options(GString *text, const GOptionEntry *options) {
  for (const GOptionEntry *option = options; option && option->long_name; option++) {
    const gchar letter[] = {'-', option->short_name, ',', '\0'};
    g_autofree gchar *form = g_strjoin(" ", option->long_name, option->arg_description, NULL);

    g_string_append_printf(text, "  %-3s --%-21s  %s\n", option->short_name ? letter : "", form,
                           option->description);
  }
}

/* The man page and the shell's completion are made from this text. */
static CliStatus print_help(const CliCommand *command, const GOptionEntry *common) {
  g_autoptr(GString) text = g_string_new("");

  g_string_printf(text, "Usage: gst-npu %s %s%s[OPTION...]\n\n%s.\n\nOptions:\n", command->name,
                  command->arguments, *command->arguments ? " " : "", command->summary);
  describe_options(text, command->options);
  describe_options(text, common);
  return cli_print(text->str);
}

static CliStatus run_command(const CliCommand *command, gchar **argv) {
  g_autofree gchar *name = g_strconcat("gst-npu ", command->name, NULL);
  g_autoptr(GOptionContext) context = g_option_context_new(NULL);
  g_auto(GStrv) words = g_strdupv(argv);
  g_auto(GStrv) arguments = NULL;
  g_autoptr(GError) error = NULL;
  gboolean help = FALSE;
  const GOptionEntry common[] = {{"help", 'h', 0, G_OPTION_ARG_NONE, &help, "Print this help"},
                                 {NULL}};
  const GOptionEntry rest[] = {{G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &arguments},
                               {NULL}};

  g_set_prgname(name);
  g_option_context_set_help_enabled(context, FALSE);
  g_option_context_add_main_entries(context, common, NULL);
  g_option_context_add_main_entries(context, rest, NULL);
  if (command->options)
    g_option_context_add_main_entries(context, command->options, NULL);
  if (!g_option_context_parse_strv(context, &words, &error))
    return cli_usage_error("%s", error->message);
  if (help)
    return print_help(command, common);

  guint count = arguments ? g_strv_length(arguments) : 0;
  if (count < command->min_arguments)
    return cli_usage_error("%s needs %s", command->name, command->arguments);
  if (arguments && count > command->max_arguments)
    return cli_usage_error("unexpected argument \"%s\"", arguments[command->max_arguments]);
  return command->run(arguments ? arguments : (gchar *[]){NULL});
}

static CliStatus find_and_run(gchar **argv) {
  const gchar *names[G_N_ELEMENTS(commands)] = {NULL};

  for (gsize i = 0; commands[i]; i++) {
    names[i] = commands[i]->name;
    if (g_str_equal(argv[0], names[i]))
      return run_command(commands[i], argv);
  }
  const gchar *nearest = npu_text_nearest(argv[0], names);
  return nearest ? cli_usage_error("unknown command \"%s\"; did you mean \"%s\"?", argv[0], nearest)
                 : cli_usage_error("unknown command \"%s\"", argv[0]);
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
    return argc > 2 ? find_and_run((gchar *[]){argv[2], "--help", NULL}) : cli_print(help);
  if (g_str_equal(argv[1], "--version"))
    return argc > 2 ? cli_usage_error("unexpected argument \"%s\"", argv[2])
                    : cli_print("gst-npu " PACKAGE_VERSION "\n");
  return find_and_run(argv + 1);
}
