#!/usr/bin/env bash
# Usage: fuzz.sh BUILD_DIR [TARGET] [SECONDS]. Fuzzes one target, or each in turn.
set -uo pipefail
build_dir=$(realpath "$1")
fuzzer=$build_dir/tests/fuzz/npu-fuzz
shift
mapfile -t targets < <("$fuzzer")
if [[ ${1:-0} == *[!0-9]* ]]; then
  if ! printf '%s\n' "${targets[@]}" | grep -qxF -- "$1"; then
    echo "fuzz: there is no target \"$1\"; choose from: ${targets[*]}" >&2
    exit 2
  fi
  targets=("$1")
  shift
fi
seconds=${1:-60}
if [ $# -gt 1 ] || [[ ! $seconds =~ ^[1-9][0-9]*$ ]]; then
  echo "Usage: ./dev fuzz [TARGET] [SECONDS]" >&2
  exit 2
fi

# A fuzzer that crashes cannot remove its own scratch folder.
TMPDIR=$(mktemp -d) || exit
trap 'rm -rf "$TMPDIR"' EXIT
export TMPDIR G_SLICE=always-malloc UBSAN_OPTIONS=print_stacktrace=1
export ASAN_OPTIONS=handle_abort=1:handle_sigtrap=1:quarantine_size_mb=32

status=0
for target in "${targets[@]}"; do
  log=$build_dir/logs/$target.log
  mkdir -p "$build_dir"/{corpus/"$target",findings/"$target",logs}
  outcome="no finding"
  "$fuzzer" --target="$target" "$build_dir/corpus/$target" -max_total_time="$seconds" -timeout=60 \
    -malloc_limit_mb=256 -print_funcs=0 -print_final_stats=1 \
    -artifact_prefix="$build_dir/findings/$target/" >"$log" 2>&1 ||
    outcome="FAILED: see $log" status=1
  printf '%-12s %10s runs, %s\n' "$target" \
    "$(sed -n 's/^stat::number_of_executed_units: *//p' "$log")" "$outcome"
done
exit "$status"
