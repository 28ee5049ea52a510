#!/usr/bin/env bash
# Usage: sanitize.sh BUILD_DIR [MESON TEST ARGUMENTS...]. Runs a sanitizer build's C tests.
set -euo pipefail
scripts=$(cd "$(dirname "$0")" && pwd)

# GLib's slice allocator hides frees, and hands memory between threads behind locks that
# ThreadSanitizer cannot see.
export G_SLICE=always-malloc
# GStreamer's plugin scanner has no sanitizer, so it cannot load our plugin.
export GST_REGISTRY_FORK=no
# GLib has no frame pointers, so a leak could not be told from the suppressed ones.
export ASAN_OPTIONS=fast_unwind_on_malloc=0
export LSAN_OPTIONS=suppressions=$scripts/leaks.supp:print_suppressions=0
export UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1
export TSAN_OPTIONS=suppressions=$scripts/races.supp
exec meson test -C "$1" --no-rebuild --print-errorlogs --timeout-multiplier 4 "${@:2}"
