#!/usr/bin/python3
"""Usage: record.py BUILD_DIR [--add]

Compares the public interface with its record in interface/, a promise on each line. A recorded line
that no longer holds is a break. A new one must be recorded, which --add does; nothing removes one.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

sys.dont_write_bytecode = True
import c_api
import elements

ROOT = Path(__file__).resolve().parents[2]
# Whether a recorded line is kept by a present one that promises more.
WIDENED = {"c.txt": c_api.still_holds, "elements.txt": elements.still_holds}


def describe_command() -> Iterator[str]:
    for command in re.findall(r"^  (\w+)  ", c_api.output_of("gst-npu", "--help"), re.M):
        yield command
        text = c_api.output_of("gst-npu", command, "--help")
        for letter, name, value in re.findall(r"^ +(?:(-\w), )?(--[a-z-]+)([ =]\S)?", text, re.M):
            yield from (
                f"{command} {flag}{' VALUE' * bool(value)}" for flag in (letter, name) if flag
            )


def describe_keys(path: str, node: Any, schema: Any) -> Iterator[str]:
    """The keys, their named values and their defaults, in a part of the manifest's schema."""
    parts = node.get("anyOf", []) + node.get("allOf", [])
    if "$ref" in node:
        parts.append(reduce(getitem, node["$ref"].split("/")[1:], schema))
    for part in parts + [node[word] for word in ("items", "then", "else") if word in node]:
        yield from describe_keys(path, part, schema)
    yield from (f"{path} takes {value}" for value in node.get("enum", []))
    if "default" in node:
        yield f"{path} defaults to {json.dumps(node['default'])}"
    for key, part in node.get("properties", {}).items():
        yield f"{path}.{key}"
        if isinstance(part, dict):
            yield from describe_keys(f"{path}.{key}", part, schema)


def expand(model: str, rest: str = "") -> str:
    """What the command says of a manifest for the stored detector, be it a refusal."""
    path = json.dumps(str(ROOT / "interface/v1/detector.onnx"))
    with tempfile.NamedTemporaryFile("w") as file:
        print(f"model: {{path: {path}, {model}}}\n{rest}", file=file, flush=True)
        command = ["gst-npu", "expand", file.name]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    return done.stdout + done.stderr


def describe_beyond_schema() -> Iterator[str]:
    """Our own engines' options, and the defaults that depend on the decoder's family."""
    for engine in "emulator", "remote":
        (known,) = re.findall("it takes (.*)", expand(f"engine: {engine}, options: {{x: 0}}"))
        yield from (f".model.options.{key} of {engine}" for key in re.split(", | and ", known))
    text = expand("engine: emulator, options: {backend: none}", "decode: {type: yolov8}")
    for key, value in re.findall(r"^ +(threshold|max-detections): (.*)", text, re.M):
        yield f".decode.{key} of a detector defaults to {value}"


def describe_manifest() -> Iterator[str]:
    schema = json.loads((ROOT / "manifest/manifest.schema.json").read_text())
    yield from describe_keys("", schema, schema)
    yield from describe_beyond_schema()


def compare(name: str, lines: Iterable[str], add: bool) -> list[str]:
    path = ROOT / "interface" / name
    recorded, present = set(path.read_text().splitlines()), set(lines)
    new = present - recorded
    faults = [
        f"interface/{name}: this promise is broken: {line}"
        for line in sorted(recorded - present)
        if name not in WIDENED or not any(WIDENED[name](line, now) for now in present)
    ]
    if add:
        path.write_text("".join(f"{line}\n" for line in sorted(recorded | new)))
        return faults
    hint = 'if it is to be kept for ever, run "./dev record"'
    return faults + [f"interface/{name}: this is new; {hint}: {line}" for line in sorted(new)]


def main() -> int:
    build, add = Path(sys.argv[1]).resolve(), "--add" in sys.argv
    faults = [
        *compare("c.txt", c_api.describe(ROOT, build), add),
        *compare("command.txt", describe_command(), add),
        *compare("elements.txt", elements.describe(), add),
        *compare("manifest.txt", describe_manifest(), add),
    ]
    print("\n".join(faults) or "The interface is as recorded.")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
