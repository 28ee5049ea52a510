#include "tools/media/interrupt.h"

#include <signal.h>
#include <time.h>

static _Atomic gboolean interrupted;

/* A second Ctrl-C ends the process, but not the echo that comes through a process group. */
static void on_signal(int number) {
  static _Atomic gint64 first_ms;
  struct timespec now;

  clock_gettime(CLOCK_MONOTONIC, &now);
  gint64 now_ms = (gint64)now.tv_sec * 1000 + now.tv_nsec / 1000000;
  if (!interrupted) {
    first_ms = now_ms;
  } else if (now_ms - first_ms > 1000 && number != SIGHUP) {
    signal(number, SIG_DFL);
    raise(number);
  }
  interrupted = TRUE;
}

void interrupt_catch(void) {
  const struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
  struct sigaction old;

  sigaction(SIGINT, &action, NULL);
  sigaction(SIGTERM, &action, NULL);
  if (sigaction(SIGHUP, NULL, &old) == 0 && old.sa_handler != SIG_IGN) /* as under nohup */
    sigaction(SIGHUP, &action, NULL);
}

gboolean interrupt_has_come(void) {
  return interrupted;
}
