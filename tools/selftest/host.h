/* The self-test's parts that need no engine. */
#pragma once

#include "tools/selftest/report.h"

void selftest_describe_machine(SelftestReport *report);
/* Compares the SIMD kernels with their C twins, and times both. */
void selftest_check_kernels(SelftestReport *report, gint64 deadline);
void selftest_check_memory(SelftestReport *report);
