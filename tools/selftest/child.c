#include "tools/selftest/child.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define SKIP_STATUS 77
#define SKIP_MARK "SKIP: "
/* One hang leaves time for the rest, and with too little time a sound device would seem hung. */
#define MOST_SECONDS 25
#define LEAST_SECONDS 10
#define MAX_LINES 8

/* An alarm outlives exec(). A failed assertion aborts, and is to leave no core file. */
static void limit_child(gpointer seconds) {
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  signal(SIGALRM, SIG_DFL);
  alarm(GPOINTER_TO_UINT(seconds));
}

static gchar *explain_failure(gint status, guint seconds, const gchar *out, const gchar *errors) {
  g_autofree gchar *text = g_strdup(*errors ? errors : out);
  g_auto(GStrv) lines = g_strsplit(g_strstrip(text), "\n", -1);
  guint count = g_strv_length(lines);
  g_autofree gchar *last = g_strjoinv("\n", lines + count - MIN(count, MAX_LINES));

  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
    return g_strdup_printf("%s\nit did not finish in %u s", last, seconds);
  if (WIFSIGNALED(status) && WTERMSIG(status) != SIGABRT)
    return g_strdup_printf("%s\n%s", last, g_strsignal(WTERMSIG(status)));
  return g_steal_pointer(&last);
}

SelftestChild selftest_child_run(const gchar *const *command, gint64 deadline) {
  gint64 seconds = MIN((deadline - g_get_monotonic_time()) / G_USEC_PER_SEC, MOST_SECONDS);
  g_autofree gchar *out = NULL, *errors = NULL;
  g_autoptr(GError) error = NULL;
  gint status;

  if (seconds < LEAST_SECONDS)
    return (SelftestChild){SELFTEST_SKIPPED,
                           g_strdup("the minute is over; --engine tests one engine alone")};
  if (!g_spawn_sync(NULL, (gchar **)command, NULL, G_SPAWN_DEFAULT, limit_child,
                    GUINT_TO_POINTER(seconds), &out, &errors, &status, &error))
    return (SelftestChild){SELFTEST_FAILED, g_strdup(error->message)};
  if (status == 0)
    return (SelftestChild){SELFTEST_PASSED, g_steal_pointer(&out)};

  const gchar *mark = strstr(out, SKIP_MARK);
  if (WIFEXITED(status) && WEXITSTATUS(status) == SKIP_STATUS && mark)
    return (SelftestChild){SELFTEST_SKIPPED, g_strdup(mark + strlen(SKIP_MARK))};
  return (SelftestChild){SELFTEST_FAILED, explain_failure(status, (guint)seconds, out, errors)};
}

void selftest_child_clear(SelftestChild *child) {
  g_clear_pointer(&child->output, g_free);
}
