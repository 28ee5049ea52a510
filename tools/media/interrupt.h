/* Ctrl-C, SIGTERM and SIGHUP, as a request to finish what has been begun. */
#pragma once

#include <glib.h>

/* From now on the first signal is only noted, and a second ends the process. */
void interrupt_catch(void);
gboolean interrupt_has_come(void);

/* Whether @give_up is true or a signal has come. If @give_up is NULL, a wait never ends. */
gboolean interrupt_ends_wait(const _Atomic gboolean *give_up);
