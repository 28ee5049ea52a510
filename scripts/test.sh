#!/usr/bin/env bash
# Usage: test.sh BUILD_DIR. Runs the lints and all suites, and ends with the count of tests.
set -uo pipefail
build_dir=$1
cd "$(dirname "$0")/.." || exit
status=0
report=()

# With the test data at hand, nothing has a reason to skip.
if [ -d ../shared/data ]; then
  python3 -B "$build_dir/tools/scripts/demo.py" --output "$build_dir/demo" || status=1
  [ -z "${CI:-}" ] || report+=(--forbid-skips)
fi

scripts/lint.sh "$build_dir" || {
  status=1
  report+=(--failed lint)
}

logs=()
for folder in "$build_dir" "$build_dir/aarch64"; do
  [ -d "$folder" ] || continue
  logs+=("$folder/meson-logs/testlog.json")
  rm -f "${logs[-1]}"
  meson test -C "$folder" --no-rebuild --print-errorlogs || status=1
done
if [ -d "$build_dir/new-gstreamer" ]; then
  logs+=("$build_dir/new-gstreamer/meson-logs/testlog.json")
  rm -f "${logs[-1]}"
  env -u LD_LIBRARY_PATH -u GST_PLUGIN_PATH -u NPU_MODULE_PATH \
    meson test -C "$build_dir/new-gstreamer" --print-errorlogs \
    elements-{analytics,neighbours,nnstreamer,outputs,regions,track} || status=1
fi
for folder in "$build_dir"/{address,thread}; do
  logs+=("$folder/meson-logs/testlog.json")
  rm -f "${logs[-1]}"
  CK_FORK=no NPU_TEST_PERCENT=5 scripts/sanitize.sh "$folder" --suite streams || status=1
done
if [ -d "$build_dir/aarch64" ] && ! ninja -C "$build_dir/aarch64" count-instructions; then
  report+=(--failed "the count of Arm instructions")
fi
python3 scripts/count_tests.py "${report[@]}" "${logs[@]}" || status=1
exit "$status"
