#!/usr/bin/env bash
# Usage: one-core.sh PROGRAM. Runs a share of its repeats on the last core that this process may use.
set -euo pipefail
cores=$(taskset --cpu-list --pid $$)
CK_FORK=no NPU_TEST_PERCENT=${NPU_TEST_PERCENT:-5} exec taskset --cpu-list "${cores##*[ ,-]}" "$@"
