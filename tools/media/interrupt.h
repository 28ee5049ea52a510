/* Ctrl-C, SIGTERM and SIGHUP, as a request to finish what has been begun. */
#pragma once

#include <glib.h>

/* From now on the first signal is only noted, and a second ends the process. */
void interrupt_catch(void);
gboolean interrupt_has_come(void);
