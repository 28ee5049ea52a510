/* Running a test program, so that a driver which crashes or hangs cannot take the report with it.
 */
#pragma once

#include "tools/selftest/report.h"

typedef struct {
  SelftestVerdict verdict;
  gchar *output; /* what it printed; unless it passed, only the reason */
} SelftestChild;

/* Runs @command until @deadline, as g_get_monotonic_time() counts. A program asks to be skipped
 * with the status 77, and the reason after "SKIP: ". */
SelftestChild selftest_child_run(const gchar *const *command, gint64 deadline);
void selftest_child_clear(SelftestChild *child);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SelftestChild, selftest_child_clear)
