#!/bin/bash
# Prints the instructions that each NEON kernel and its C twin execute under qemu-user, as a
# Markdown table. These are counts, not timings.
# Usage: count-instructions.sh PROGRAM...   (aarch64 programs that use tests/kernels/count.h)
set -euo pipefail

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# With one instruction in each translated block and no chaining, the trace has a line for each.
one_at_a_time=-singlestep
if [[ $(qemu-aarch64 -h) == *-one-insn-per-tb* ]]; then one_at_a_time=-one-insn-per-tb; fi

echo '| kernel | C | NEON | C / NEON |'
echo '|---|--:|--:|--:|'
for program in "$@"; do
  qemu-aarch64 -cpu cortex-a53 -L /usr/aarch64-linux-gnu -E LD_BIND_NOW=1 "$one_at_a_time" \
    -d exec,nochain "$program" 2>&1 >"$work/names" |
    awk '$NF ~ /^count_begin/ { count = 0; counting = 1; next }
         $NF ~ /^count_end/ && counting { print count; counting = 0 }
         { count++ }' >"$work/counts"
  paste - - <"$work/counts" | paste "$work/names" - |
    awk -F '\t' '!$3 { print "the trace has no count for " $1 >"/dev/stderr"; exit 1 }
                 { printf "| %s | %d | %d | %.1f |\n", $1, $2, $3, $2 / $3 }'
done
