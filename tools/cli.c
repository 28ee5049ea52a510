#include "tools/cli.h"

#include <errno.h>
#include <stdio.h>

/* g_printerr() is avoided, since it would turn a path's bytes into question marks. */
G_GNUC_PRINTF(1, 0) static void print_message(const gchar *format, va_list arguments) {
  g_autofree gchar *text = g_strchomp(g_strdup_vprintf(format, arguments));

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
  g_autofree gchar *text = g_strchomp(g_strdup(error->message));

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
