#!/usr/bin/env python3
"""Models our NEON code's cycles beside its peers'. Nothing here is timed.

Usage: model.py ROOT PROGRAM [FILTER]

qemu-user runs PROGRAM in the arm64 root ROOT, and lists the instructions that each case executes.
llvm-mca then passes that list through its model of a core's pipelines, which has no caches and
never mispredicts a branch.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

LLVM = Path("/usr/lib/llvm-19/bin")
CORES = {"Cortex-A55": "cortex-a55", "Neoverse N1": "neoverse-n1"}
TRIPLE = "aarch64-linux-gnu"


def read_marked_runs(log: Iterable[str]) -> Iterator[list[str]]:
    """The instructions between each pair of marks, as hexadecimal words."""
    blocks: dict[int, list[str]] = {}
    block: list[str] = []
    run: list[str] | None = None
    for line in log:
        if line.startswith("IN:"):
            block = []
        elif line.startswith("0x"):
            address, word = line.split()[:2]
            if not block:
                blocks[int(address[:-1], 16)] = block
            block.append(word)
        elif line.endswith(" mark_begin\n"):
            run = []
        elif run is not None and line.endswith(" mark_end\n"):
            yield run
            run = None
        elif run is not None and line.startswith("Trace"):
            run += blocks[int(line.split("/")[1], 16)]


def call(*command: str | Path, text: str = "") -> str:
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stderr[-2000:]}")
    return done.stdout


def disassemble(words: list[str]) -> list[str]:
    """llvm-mca charges 100 cycles for a call, whose work is in the list, so calls become jumps."""
    distinct = sorted(set(words))
    text = "\n".join(" ".join(hex(byte) for byte in bytes.fromhex(word)[::-1]) for word in distinct)
    listing = call(LLVM / "llvm-mc", "--disassemble", f"-triple={TRIPLE}", text=text)
    lines = [line.strip() for line in listing.splitlines() if line.strip() != ".text"]
    jumps = (re.sub(r"^bl(r?)\b", r"b\1", line) for line in lines)
    by_word = dict(zip(distinct, jumps, strict=True))
    return [by_word[word] for word in words]


def count_cycles(instructions: list[str], core: str) -> int:
    options = f"-mtriple={TRIPLE} -mcpu={core} -iterations=1 -all-views=false -summary-view"
    report = call(LLVM / "llvm-mca", *options.split(), text="\n".join(instructions))
    cycles = int(report.split("Total Cycles:")[1].split()[0])
    if core == "cortex-a55":
        # LLVM gives each table look-up one cycle here, but the core takes one for each register.
        tables = (re.search(r"\{.*\}", line) for line in instructions if line[:3] in ("tbl", "tbx"))
        cycles += sum(table[0].count(",") for table in tables if table)
    return cycles


def trace(root: str, program: str, wanted: str) -> tuple[list[list[str]], list[list[str]]]:
    """Each case's fields, and two runs for each case."""
    qemu = ["qemu-aarch64", "-cpu", "cortex-a53", "-L", root]
    cases = [line.split("\t") for line in call(*qemu, program, "errors", wanted).splitlines()]
    with tempfile.NamedTemporaryFile("r") as log:
        call(*qemu, "-d", "in_asm,exec,nochain", "-D", log.name, program, "trace", wanted)
        return cases, list(read_marked_runs(log))


def main(root: str, program: str, wanted: str = "") -> None:
    os.environ.pop("NPU_CPU", None)
    cases, runs = trace(root, program, wanted)
    if not cases:
        sys.exit(f'no case\'s name contains "{wanted}"')
    print("Modelled cycles, ours / the peer's, and our speed over the peer's. Nothing is timed.\n")
    print(f"| work | for a | peer | instructions | {' | '.join(CORES)} | our error | the peer's |")
    print("|---|---|---|--:|--:|--:|--:|--:|")
    for case, pair in zip(cases, zip(runs[::2], runs[1::2], strict=True), strict=True):
        name, unit, peer, count, *targets, our_error, peer_error = case
        listings = [disassemble(run) for run in pair]
        cells = [" / ".join(f"{len(listing) / int(count):.2f}" for listing in listings)]
        for core, target in zip(CORES.values(), map(float, targets), strict=True):
            ours, theirs = (count_cycles(listing, core) / int(count) for listing in listings)
            verdict = "met" if theirs / ours >= target else "MISSED"
            cells.append(f"{ours:.2f} / {theirs:.2f} = {theirs / ours:.2f}")
            cells[-1] += f", {verdict} {target:g}" if target else ""
        print(f"| {' | '.join([name, unit, peer, *cells, our_error, peer_error])} |", flush=True)


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    main(*sys.argv[1:])
