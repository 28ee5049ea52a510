#!/usr/bin/env bash
# Runs every formatter and quick linter, and fails if any does.
set -uo pipefail
cd "$(dirname "$0")/.." || exit
failed=()

# sources PATTERN...: the project's files of those names, NUL-separated.
sources() {
  local pattern
  for pattern; do
    find . \( -path './build*' -o -name '.*cache' -o -name .git \) -prune -o \
      -type f -name "$pattern" -printf '%P\0'
  done
}

step() {
  echo "lint: $1" >&2
  "${@:2}" || failed+=("$1")
}

step clang-format xargs -0 clang-format --dry-run --Werror < <(sources '*.[ch]' '*.cc' '*.cpp')
step 'ruff check' ruff check --quiet .
step 'ruff format' ruff format --quiet --diff .
step mypy xargs -0 mypy --no-error-summary < <(sources '*.py' | grep -zv '^tests/')
step shellcheck xargs -0 shellcheck -x dev .ci/run < <(sources '*.sh' '*.bash')

if [ ${#failed[@]} -gt 0 ]; then
  printf 'lint: %s failed\n' "${failed[@]}" >&2
  exit 1
fi
