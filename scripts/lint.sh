#!/usr/bin/env bash
# Usage: lint.sh BUILD_DIR. Runs every formatter and linter, and fails if any does.
set -uo pipefail
build_dir=$(realpath "$1")
cd "$(dirname "$0")/.." || exit
export GLIBC_TUNABLES=glibc.malloc.hugetlb=1 # The analyser makes many page faults.
failed=()

# sources PATTERN...: the project's files of those names, NUL-separated.
sources() {
  local pattern
  for pattern; do
    find . \( -path './build*' -o -name '.*cache' -o -name .git \) -prune -o \
      -type f -name "$pattern" -printf '%P\0'
  done
}

# tidy BUILD_DIR FILE: checks the file with the flags of the build that compiles it.
tidy() {
  local options=(-p "$1") output
  if ! grep -qF "/$2\"" "$1/compile_commands.json"; then
    case $2 in
    */arm/*) options=(-p "$1/aarch64" --extra-arg=--target=aarch64-linux-gnu) ;;
    *analytics.c) return ;; # The step for GStreamer 1.28 has them.
    */x86/* | */tensordec-worker.c | */ort-header.c) return ;;
    esac
  fi
  output=$(clang-tidy --quiet "${options[@]}" "$2" 2>&1) || {
    grep -E -A 2 '(error|warning): ' <<<"$output" || echo "$2: $output"
    return 1
  }
}
export -f tidy

step() {
  echo "lint: $1" >&2
  "${@:2}" || failed+=("$1")
}

step clang-format xargs -0 clang-format --dry-run --Werror < <(sources '*.[ch]' '*.cc' '*.cpp')
step 'ruff check' ruff check --quiet .
step 'ruff format' ruff format --quiet --diff .
step mypy xargs -0 mypy --no-error-summary < <(sources '*.py' | grep -zv '^tests/')
step shellcheck xargs -0 shellcheck -x dev .ci/run < <(sources '*.sh' '*.bash')
# shellcheck disable=SC2016 # the inner shell expands it
step clang-tidy xargs -0 -n 1 -P "$(nproc)" bash -c 'tidy "$@"' - "$build_dir" < <(sources '*.c')
if [ -d "$build_dir/new-gstreamer" ]; then
  # shellcheck disable=SC2016 # the inner shell expands it
  step 'clang-tidy with GStreamer 1.28' xargs -0 -n 1 -P "$(nproc)" bash -c 'tidy "$@"' - \
    "$build_dir/new-gstreamer" < <(sources '*.c' | xargs -0 grep -lZE '^#if GST_CHECK|analytics')
fi

if [ ${#failed[@]} -gt 0 ]; then
  printf 'lint: %s failed\n' "${failed[@]}" >&2
  exit 1
fi
