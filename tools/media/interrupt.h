/* Ctrl-C and SIGTERM, as a request to finish what has been begun. */
#pragma once

#include <glib.h>

/* From now on the first signal is only noted, and a second ends the process. */
void interrupt_catch(void);
gboolean interrupt_has_come(void);

/* Whether a wait should end, because @give_up is true or a signal has come. Never, if it is NULL.
 */
gboolean interrupt_ends_wait(const _Atomic gboolean *give_up);

/* Sleeps until @time on GLib's monotonic clock. FALSE if the wait was ended. */
gboolean interrupt_sleep_until(gint64 time, const _Atomic gboolean *give_up);
