#!/usr/bin/env bash
# Usage: analyse.sh BUILD_DIR. Runs clang-tidy on all C, with the flags of the build that compiles it.
set -uo pipefail
build_dir=$(realpath "$1")
cd "$(dirname "$0")/.." || exit
export GLIBC_TUNABLES=glibc.malloc.hugetlb=1 # The analyser makes many page faults.

sources() {
  find . \( -path './build*' -o -name '.*cache' -o -name .git \) -prune -o \
    -type f -name '*.c' -printf '%P\0'
}

# tidy BUILD_DIR FILE
# shellcheck disable=SC2317 # xargs calls it
tidy() {
  local options=(-p "$1/analysed") output
  if ! grep -qF "/$2\"" "$1/compile_commands.json"; then
    case $2 in
    */arm/*) options=(-p "$1/arm64-bookworm/analysed" --extra-arg=--target=aarch64-linux-gnu) ;;
    *analytics.c) return ;; # The pass for GStreamer 1.28 has them.
    */x86/* | */tensordec-worker.c | */ort-header.c) return ;;
    esac
  fi
  output=$(clang-tidy --quiet "${options[@]}" "$2" 2>&1) || {
    grep -E -A 2 '(error|warning): ' <<<"$output" || echo "$2: $output"
    return 1
  }
}
export -f tidy

tidy_each() {
  # shellcheck disable=SC2016 # the inner shell expands it
  xargs -0 -n 1 -P "$(nproc)" bash -c 'tidy "$@"' - "$1"
}

# clang-tidy would analyse a file again for each target that compiles it.
for folder in "$build_dir"{,/arm64-bookworm,/new-gstreamer}; do
  [ -d "$folder" ] || continue
  mkdir -p "$folder/analysed"
  python3 -c 'import json, sys
json.dump(list({entry["file"]: entry for entry in reversed(json.load(sys.stdin))}.values()), sys.stdout)
' <"$folder/compile_commands.json" >"$folder/analysed/compile_commands.json"
done

status=0
sources | tidy_each "$build_dir" || status=1
if [ -d "$build_dir/new-gstreamer" ]; then
  sources | xargs -0 grep -lZE '^#if GST_CHECK|analytics' | tidy_each "$build_dir/new-gstreamer" ||
    status=1
fi
exit "$status"
