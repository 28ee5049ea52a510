#!/usr/bin/env bash
# Usage: sanitize.sh BUILD_DIR [MESON TEST ARGUMENTS...]. Runs a sanitizer build's C tests.
set -euo pipefail
scripts=$(cd "$(dirname "$0")" && pwd)

# GLib's slice allocator hides frees, and hands memory between threads behind locks that
# ThreadSanitizer cannot see.
export G_SLICE=always-malloc
# These may lead to the plain build.
unset LD_LIBRARY_PATH GST_PLUGIN_PATH NPU_MODULE_PATH
# GStreamer's plugin scanner has no sanitizer, so it cannot load our plugin. The tests do that
# themselves, once the system's plugins have been scanned for them.
GST_REGISTRY=$1/registry.bin gst-inspect-1.0 --exists fakesink
export GST_REGISTRY_FORK=no
# GLib has no frame pointers, so a leak's stack ends there. To see it whole, at many times the
# cost, set ASAN_OPTIONS=fast_unwind_on_malloc=0.
export LSAN_OPTIONS=suppressions=$scripts/leaks.supp:print_suppressions=0
export UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1
export TSAN_OPTIONS=suppressions=$scripts/races.supp:atexit_sleep_ms=0
exec meson test -C "$1" --no-rebuild --print-errorlogs --timeout-multiplier 4 "${@:2}"
