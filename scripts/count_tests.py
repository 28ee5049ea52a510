"""Count the test functions in meson's logs, where a whole Check or pytest program is one entry."""

import argparse
import json
import re
import sys
from collections import Counter
from pathlib import Path

# From tests/support/support.c and tests/cli/conftest.py. A function counts once, however many
# rounds or parameters it has.
FUNCTIONS = re.compile(r"^test functions: (\d+) right, (\d+) wrong$", re.M)
TAP_PASS = re.compile(r"^ok \d+ /", re.M)
SKIP = re.compile(r"^SKIP(?:PED \[(\d+)\]|:) (.*)$", re.M)


def count_program(result: str, output: str) -> tuple[Counter[str], list[str]]:
    """Return the outcomes of one program's cases, and its reasons for skipping."""
    counts: Counter[str] = Counter()
    for passes, failures in FUNCTIONS.findall(output):
        counts.update(passed=int(passes), failed=int(failures))
    counts.update(passed=len(TAP_PASS.findall(output)))

    skips = SKIP.findall(output)
    if result == "SKIP" and not skips:
        skips = [("1", "no reason given")]
    counts["skipped"] = sum(int(number or 1) for number, _ in skips)

    if result not in ("OK", "SKIP", "EXPECTEDFAIL"):
        counts["failed"] = max(counts["failed"], 1)
    elif counts.total() == 0:
        counts["passed"] = 1
    return counts, [reason for _, reason in skips]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path, nargs="+", help="meson's testlog.json")
    parser.add_argument("--forbid-skips", action="store_true", help="fail if a test skipped")
    parser.add_argument("--failed", action="append", default=[], help="a step that failed")
    args = parser.parse_args()

    totals: Counter[str] = Counter()
    failed_steps = args.failed + [f"{log} is missing" for log in args.logs if not log.exists()]
    for log in filter(Path.exists, args.logs):
        for line in log.read_text(errors="replace").split("\n")[:-1]:
            entry = json.loads(line)
            counts, reasons = count_program(entry["result"], entry.get("stdout") or "")
            totals.update(counts)
            for reason in reasons:
                print(f"skipped in {entry['name']}: {reason}")
            if counts["failed"]:
                print(f"failed: {entry['name']}")
    if args.forbid_skips and totals["skipped"]:
        failed_steps.append("no test may skip where the test data is at hand")
    for step in failed_steps:
        print(f"failed: {step}")
    totals["failed"] += len(failed_steps)

    print(f"{totals['passed']} passed, {totals['failed']} failed, {totals['skipped']} skipped")
    return 1 if totals["failed"] or not totals["passed"] else 0


if __name__ == "__main__":
    sys.exit(main())
