#!/usr/bin/env bash
# Usage: test.sh BUILD_DIR CACHE. Runs the lints and all suites, and ends with the count of tests.
set -uo pipefail
build_dir=$1
cache=$2
cd "$(dirname "$0")/.." || exit
status=0
report=()

# With the test data at hand, nothing has a reason to skip.
if [ -d ../shared/data ]; then
  python3 scripts/demo.py --cache "$cache" --out "$build_dir/demo" --model-only || status=1
  [ -z "${CI:-}" ] || report+=(--forbid-skips)
fi

scripts/lint.sh "$build_dir" || {
  status=1
  report+=(--failed lint)
}

log=$build_dir/meson-logs/testlog.json
rm -f "$log"
meson test -C "$build_dir" --no-rebuild --print-errorlogs || status=1
python3 scripts/count_tests.py "${report[@]}" "$log" || status=1
exit "$status"
