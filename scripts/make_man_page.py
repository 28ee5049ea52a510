"""Usage: make_man_page.py TEMPLATE COMMAND... Prints the man page, made from the command's help."""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path


def ask(*arguments: str) -> str:
    return subprocess.check_output([*sys.argv[2:], *arguments], encoding="utf-8")


def escape(text: str) -> str:
    return text.replace("\\", r"\e").replace("-", r"\-")


def describe(command: str) -> Iterator[str]:
    usage, summary, options = ask(command, "--help").split("\n\n")
    yield f'.SS "{escape(usage.removeprefix("Usage: "))}"'
    yield r"\&" + escape(summary)
    for line in options.splitlines()[1:]:
        form, meaning = re.split(r"  +", line.strip(), maxsplit=1)
        if "--help" not in form:
            form = re.sub(r" ([^\\ ]\S*)$", r" \\fI\1", escape(form))
            yield from (".TP", rf"\fB{form}\fR", r"\&" + escape(meaning))


def main() -> None:
    commands = re.findall(r"^  ([a-z]+)  ", ask("--help"), re.M)
    page = Path(sys.argv[1]).read_text(encoding="utf-8")
    page = page.replace("@VERSION@", ask("--version").strip())
    lines = [line for command in commands for line in describe(command)]
    sys.stdout.write(page.replace("@COMMANDS@", "\n".join(lines)))


if __name__ == "__main__":
    main()
