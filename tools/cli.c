#include "tools/cli.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "manifest/load.h"
#include "runtime/secrets/secrets.h"
#include "tools/guess/guess.h"

static atomic_bool progress_shown;

void cli_progress(const gchar *format, ...) {
  va_list arguments;

  if (!isatty(STDERR_FILENO))
    return;
  va_start(arguments, format);
  g_autofree gchar *text = g_strdup_vprintf(format, arguments);
  va_end(arguments);
  fprintf(stderr, "\r%s\033[K", text);
  progress_shown = TRUE;
}

void cli_progress_end(void) {
  if (atomic_exchange(&progress_shown, FALSE))
    fputs("\r\033[K", stderr);
}

/* g_printerr() is avoided, since it would turn a path's bytes into question marks. */
G_GNUC_PRINTF(1, 0) static void print_message(const gchar *format, va_list arguments) {
  g_autofree gchar *message = g_strdup_vprintf(format, arguments);
  g_autofree gchar *text = g_strchomp(npu_text_hide_secrets(message));

  cli_progress_end();
  fprintf(stderr, "gst-npu: %s\n", text);
}

void cli_message(const gchar *format, ...) {
  va_list arguments;

  va_start(arguments, format);
  print_message(format, arguments);
  va_end(arguments);
}

/* No name in front: a manifest's errors start with file, line and column, which editors follow. */
CliStatus cli_fail(const GError *error) {
  g_autofree gchar *text = g_strchomp(npu_text_hide_secrets(error->message));

  cli_progress_end();
  fprintf(stderr, "%s\n", text);
  return CLI_FAILED;
}

CliStatus cli_usage_error(const gchar *format, ...) {
  va_list arguments;

  va_start(arguments, format);
  print_message(format, arguments);
  va_end(arguments);
  fprintf(stderr, "hint: see \"%s --help\"\n", g_get_prgname());
  return CLI_USAGE;
}

CliStatus cli_print(const gchar *text) {
  if (fputs(text, stdout) >= 0 && fflush(stdout) == 0)
    return CLI_OK;
  cli_message("cannot write to standard output: %s", g_strerror(errno));
  return CLI_FAILED;
}

gboolean cli_parse_count(const gchar *option, const gchar *text, guint64 *value) {
  if (!text || g_ascii_string_to_unsigned(text, 10, 1, G_MAXUINT64, value, NULL))
    return TRUE;
  cli_usage_error("%s takes a whole number from 1, not \"%s\"", option, text);
  return FALSE;
}

gboolean cli_parse_number(const gchar *option, const gchar *text, gdouble min, gdouble max,
                          gdouble *value) {
  gchar *end;

  if (!text)
    return TRUE;
  *value = g_ascii_strtod(text, &end);
  if (end > text && !*end && *value >= min && *value <= max)
    return TRUE;
  cli_usage_error("%s takes a number from %g to %g, not \"%s\"", option, min, max, text);
  return FALSE;
}

void cli_report_guesses(const gchar *path, const gchar *manifest) {
  g_autofree gchar *guesses = npu_guess_list_guesses(manifest);

  if (*guesses)
    cli_message(
        "%s is a model, so its manifest is guessed; \"gst-npu init\" prints it. To check:\n%s",
        path, guesses);
}

/* With @pictures, a decoder is needed, so a doubt about it is an error. */
static NpuPlan *load_or_guess(const gchar *path, const GPtrArray *pictures, GError **error) {
  if (!npu_guess_is_model(path))
    return npu_plan_load(path, error);

  g_autofree gchar *doubt = NULL;
  g_autofree gchar *text = npu_guess_manifest(
      path, &(NpuGuessOptions){.pictures = pictures, .strict = pictures != NULL}, &doubt, error);
  if (!text)
    return NULL;
  cli_report_guesses(path, text);
  if (doubt)
    cli_message("warning: %s", doubt);
  return npu_plan_load_text(text, -1, "(guessed manifest)", ".", error);
}

NpuPlan *cli_load_plan_for(const gchar *path, const GPtrArray *pictures, GError **error) {
  NpuPlan *plan = load_or_guess(path, pictures, error);
  g_autofree const gchar **warnings = plan ? npu_plan_list_warnings(plan) : NULL;

  for (guint i = 0; warnings && warnings[i]; i++)
    cli_message("warning: %s: %s", path, warnings[i]);
  return plan;
}

NpuPlan *cli_load_plan(const gchar *path, GError **error) {
  return cli_load_plan_for(path, NULL, error);
}

const SimaPluginBoxDecodeStagePayload *plan_get_decode(const NpuPlan *plan) {
  const NpuStageTable *table = npu_plan_get_table(plan);
  const SimaPluginStageSpec *last = &table->stages[table->stages_len - 1];

  return last->payload_kind == SIMA_PLUGIN_STAGE_PAYLOAD_BOXDECODE ? &last->payload.boxdecode
                                                                   : NULL;
}
