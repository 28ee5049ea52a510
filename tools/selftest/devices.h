/* The self-test's run of the conformance suite on each device. */
#pragma once

#include "tools/selftest/report.h"

/* Both lists end with NULL. */
typedef struct {
  const gchar *engine, *device; /* each NULL for all */
  gchar **models;               /* absolute paths; empty for the installed models */
  gchar **options;              /* KEY=VALUE; nullable */
} SelftestChoice;

void selftest_check_devices(SelftestReport *report, const SelftestChoice *choice, gint64 deadline);
