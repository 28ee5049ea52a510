"""The rules of docs/architecture.md, read from the sources and from what they compile to."""

import graphlib
import json
import re
from collections import defaultdict
from pathlib import Path

import pytest

LAYERS = ["include", "runtime", "manifest", "gst", "tools"]
MAX_PRIVATE_EXPORTS = 74


def test_each_layer_includes_only_those_before_it(root):
    wrong = [
        f"{path.relative_to(root)} includes {name}"
        for place, layer in enumerate(LAYERS)
        for path in (root / layer).rglob("*.[ch]")
        for name in re.findall(r'#include "(.*)"', path.read_text())
        if name.split("/")[0] in LAYERS[place + 1 :]
    ]
    assert wrong == []


def test_no_files_call_each_other_in_a_circle(root, build_dir, program):
    sources = {
        entry["output"]: (build_dir / entry["file"]).resolve()
        for entry in json.loads((build_dir / "compile_commands.json").read_text())
        if Path(entry["file"]).parts[1] in LAYERS and (build_dir / entry["output"]).exists()
    }
    homes, needs = defaultdict(set), defaultdict(set)
    for line in program("nm", "-APg", *sources, cwd=build_dir).stdout.splitlines():
        output, name, kind = line.split()[:3]
        source = sources[output.removesuffix(":")]
        needs[source].add(name) if kind == "U" else homes[name].add(source)
    assert len(needs) > 200
    calls = {
        source: {home for name in names if len(homes[name]) == 1 for home in homes[name]}
        for source, names in needs.items()
    }
    try:
        graphlib.TopologicalSorter(calls).prepare()
    except graphlib.CycleError as circle:
        pytest.fail(" <- ".join(str(path.relative_to(root)) for path in circle.args[1]))


def test_the_libraries_export_little_that_is_private(build_dir, program):
    libraries = [build_dir / "libnpu.so", build_dir / "gst/libnpu-gst.so"]
    symbols = program("nm", "-D", "--defined-only", *libraries).stdout
    assert 0 < symbols.count("@NPU_PRIVATE") <= MAX_PRIVATE_EXPORTS
