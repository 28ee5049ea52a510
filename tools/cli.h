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

extern const CliCommand cli_bench;
extern const CliCommand cli_calibrate;
extern const CliCommand cli_check;
extern const CliCommand cli_codegen;
extern const CliCommand cli_demo;
extern const CliCommand cli_expand;
extern const CliCommand cli_devices;
extern const CliCommand cli_import;
extern const CliCommand cli_pack;
extern const CliCommand cli_eval;
extern const CliCommand cli_init;
extern const CliCommand cli_install;
extern const CliCommand cli_pipeline;
extern const CliCommand cli_run;
extern const CliCommand cli_selftest;
extern const CliCommand cli_serve;
extern const CliCommand cli_tune;

/* Prints a message, with the program's name in front. */
void cli_message(const gchar *format, ...) G_GNUC_PRINTF(1, 2);

/* Print a message and give the status that goes with it. */
CliStatus cli_fail(const GError *error);
CliStatus cli_usage_error(const gchar *format, ...) G_GNUC_PRINTF(1, 2);

/* Writes @text to standard output as it is, and reports a failure to. */
CliStatus cli_print(const gchar *text);

/* On a terminal, shows a line that the next one, or any message, replaces. */
void cli_progress(const gchar *format, ...) G_GNUC_PRINTF(1, 2);
void cli_progress_end(void);

/* Read the value of @option, or report wrong usage. A NULL @text leaves @value alone. */
gboolean cli_parse_count(const gchar *option, const gchar *text, guint64 *value);
gboolean cli_parse_number(const gchar *option, const gchar *text, gdouble min, gdouble max,
                          gdouble *value);

/* Prints the guesses in the @manifest that was written for the model at @path, if it has any. */
void cli_report_guesses(const gchar *path, const gchar *manifest);

/* Plans a manifest, or a model's file with the manifest that "init" would print, and says so. */
NpuPlan *cli_load_plan(const gchar *path, GError **error);
/* The same for a command that needs results. A guess is tried on @pictures too, which may be empty,
 * and one that leaves the decoder in doubt is an error. */
NpuPlan *cli_load_plan_for(const gchar *path, const GPtrArray *pictures, GError **error);

/* The decoder at the end of @plan, or NULL. */
const SimaPluginBoxDecodeStagePayload *plan_get_decode(const NpuPlan *plan);
