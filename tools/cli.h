/* What the subcommands share. Results go to standard output, all else to standard error. */
#pragma once

#include <npu/plan.h>

typedef enum {
  CLI_OK,
  CLI_FAILED,
  CLI_USAGE,
} CliStatus;

/* A subcommand: one file that defines this, and a line in main.c. */
typedef struct {
  const gchar *name;
  const gchar *summary;
  const gchar *arguments; /* for the usage line, such as "MANIFEST" */
  guint min_arguments;
  guint max_arguments;
  const GOptionEntry *options; /* or NULL. Paths are G_OPTION_ARG_FILENAME, which keeps any byte */
  /* @arguments are those left after the options, and end in NULL. */
  CliStatus (*run)(gchar **arguments);
} CliCommand;

/* Prints a message, with the program's name in front. */
void cli_message(const gchar *format, ...) G_GNUC_PRINTF(1, 2);

/* Print a message and give the status that goes with it. */
CliStatus cli_fail(const GError *error);
CliStatus cli_usage_error(const gchar *format, ...) G_GNUC_PRINTF(1, 2);

/* Writes @text to standard output as it is, and reports a failure to. */
CliStatus cli_print(const gchar *text);
