#include "litert/log.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/makers.h"
#include "litert/library.h"

/* A line of LiteRT's own log, of Abseil's or of Dawn's. The group is what a warning or error says.
 */
#define LOG_LINE                                                                                   \
  "^(?:(?:WARNING:|ERROR:|[WE]\\d{4} [^]]*\\]) (?:\\[[^]]*\\] )?(.*)|VERBOSE: |INFO: |I\\d{4} "    \
  "|Warning: max)"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static gint real_stderr, held; /* file descriptors, or -1 */

/* The level is the process's, and is set only by making an environment. */
static void set_level(gint level) {
  const LiteRtSetting settings[] = {
      {LITERT_SETTING_LOG_SEVERITY, {LITERT_ANY_INTEGER, .integer = level}},
      {LITERT_SETTING_ACCELERATORS, {LITERT_ANY_INTEGER, .integer = 0}},
  };
  LiteRtEnvironment *environment;
  if (npu_litert.CreateEnvironment(G_N_ELEMENTS(settings), settings, &environment) == 0)
    npu_litert.DestroyEnvironment(environment);
}

void npu_litert_start_listening(void) {
  pthread_mutex_lock(&lock);
  fflush(stderr);
  real_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  held = real_stderr < 0 ? -1 : memfd_create("litert-log", MFD_CLOEXEC);
  if (held >= 0 && fcntl(held, F_SETFL, O_APPEND) == 0)
    dup2(held, STDERR_FILENO);
  set_level(LITERT_LOG_WARNING);
}

static gchar *take_held(void) {
  g_autoptr(GMappedFile) file = NULL;
  fflush(stderr);
  if (held >= 0) {
    dup2(real_stderr, STDERR_FILENO);
    file = g_mapped_file_new_from_fd(held, FALSE, NULL);
    close(held);
  }
  if (real_stderr >= 0)
    close(real_stderr);
  if (!file || g_mapped_file_get_length(file) == 0)
    return g_strdup("");
  return g_strndup(g_mapped_file_get_contents(file), g_mapped_file_get_length(file));
}

void npu_litert_stop_listening(GError **error) {
  set_level(LITERT_LOG_SILENT);
  g_autoptr(GRegex) pattern = g_regex_new(LOG_LINE, G_REGEX_RAW, 0, NULL);
  g_autoptr(GString) log = g_string_new("");
  g_autofree gchar *text = take_held();
  g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
  for (gchar **line = lines; *line; line++) {
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(pattern, *line, 0, &match)) {
      fprintf(stderr, "%s%s", *line, line[1] ? "\n" : "");
      continue;
    }
    g_autofree gchar *warning = g_match_info_fetch(match, 1);
    if (warning && *warning && !strstr(warning, "absl::InitializeLog"))
      g_string_append_printf(log, "%s\n", warning);
  }
  pthread_mutex_unlock(&lock);
  if (log->len)
    g_log("npu", G_LOG_LEVEL_DEBUG, "LiteRT: %s", log->str);
  npu_maker_add_log(error, log->str);
}
