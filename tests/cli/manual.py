"""Reads the manual's blocks, and says which cannot be run.

An indented or `sh` block is commands, and `yaml`, `c`, `python` and `json` are what they say.
Output and diagrams are `text`. manual_files.py writes the files that the blocks name.
"""

import re
import subprocess
import textwrap
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

# What is found in a command or a block, and why that is not run.
NOT_RUN = {
    r"\./dev (?!exec )": "installs packages and builds the checkout",
    r"/dev/video0|rtsp://(?!127\.0\.0\.1:8554/street\n)": "needs a camera",
    r"^gst-npu serve ": "runs until it is stopped; test_serve.py does this",
    r"^gst-npu (install|demo)\b": "downloads; test_install.py runs it on files that are at hand",
    r"^sudo |^micromamba ": "installs packages",
    r"^dpkg-buildpackage |^meson .*(--prefix|install -C)": "test_install.py does this",
    r"^meson setup build && ": "test_engines.py builds the example engine in this way",
    r"\bbuild-arm\b": "./dev check builds the kernels with the rest, and runs their tests",
    r"^(yolo|hailomz|vela) ": "is another maker's tool",
    r"\.(rknn|hef)\b|_quant\w*\.tflite|libcamerasrc": "needs a board; the tests have stand-ins",
    r"device: qnn": "needs Qualcomm's plugin; test_engines.py uses it",
    r"endpoints: \[http://(gpu|triton)-|_TOKEN_HOSTS=": "names a cluster's servers",
    r"sface\.yaml": "needs a trained model; test_python.py and test_region.py run its parts",
    r"ch_PP-OCR|^# (hand|mesh|yunet)\.yaml|(palm|blazeface|low-light)\.yaml": (
        "needs trained models; test_decode_examples.py runs it"
    ),
    r"^apiVersion: ": "is for Kubernetes",
}
OTHER_HOST = re.compile(r"\b(?!file:|testbin:)\w+://(?!127\.0\.0\.1\b)")
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$|(?<=\n\n)((?:    [^\n]*\n)+)", re.M | re.S)


class Block(NamedTuple):
    place: str
    kind: str
    text: str


def split_commands(text):
    """A command ends at the first line where the shell needs no more."""
    command = ""
    for line in text.splitlines(keepends=True):
        command += line
        parsed = subprocess.run(["bash", "-n"], input=command, capture_output=True, text=True)
        if not line.endswith("\\\n") and not parsed.stderr:
            yield command
            command = ""
    assert not command, f"this is no shell command:\n{command}"


def read_blocks(page):
    text = page.read_text()
    for found in BLOCK.finditer(text):
        line = text.count("\n", 0, found.start()) + 1
        kind = "sh" if found[4] else found[2]
        yield Block(f"{page.name}:{line}", kind, textwrap.dedent(found[4] or found[3]))


def parts(block):
    return list(split_commands(block.text)) if block.kind == "sh" else [block.text]


def excuses(part):
    return {pattern for pattern in NOT_RUN if re.search(pattern, part)}


def runnable_text(block):
    text = "".join(part for part in parts(block) if not excuses(part))
    assert not OTHER_HOST.search(text), f"{block.place} names another host; see NOT_RUN"
    return text
