/* LiteRT's log, which often has the only reason for a failure. It can go only to standard error. */
#pragma once

#include <glib.h>

/* Between these two calls, what the process writes to standard error is held back. The second takes
 * LiteRT's lines out, adds its warnings and errors to @error if that is set, and passes the rest
 * on. Threads take turns. */
void npu_litert_start_listening(void);
void npu_litert_stop_listening(GError **error);
