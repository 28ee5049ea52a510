"""What all subcommands share: help, the version and exit statuses."""

import re
from pathlib import Path

import pytest


def test_version(npu):
    assert re.fullmatch(r"gst-npu \d+\.\d+\.\d+\n", npu("--version").stdout)


def test_every_listed_command_has_regular_help(npu, root):
    manual = (root / "docs/command.md").read_text()
    pages = "".join(page.read_text() for page in root.glob("docs/*.md"))
    letters = {"h": "help", "i": "input", "n": "frames", "o": "output", "q": "quiet"}
    commands = re.findall(r"^  (\w+)  ", npu("--help").stdout, re.M)
    assert "check" in commands
    for command in commands:
        text = npu(command, "--help").stdout
        assert text.startswith(f"Usage: gst-npu {command} ")
        assert text == npu("help", command).stdout
        assert re.search(rf"^\| \[`{command}\b", manual, re.M)
        for letter, name in re.findall(r"^ +(?:-(\w), )?--(\S+)", text, re.M):
            assert re.fullmatch(r"[a-z]+(-[a-z]+)*", name)
            assert letters.get(letter) == name if letter else name not in letters.values()
            assert letter or f"--{name}" in pages, f"the manual lacks {command} --{name}"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Usage:"),
        (["frobnicate"], 'unknown command "frobnicate"'),
        (["chekc"], 'did you mean "check"'),
        (["help", "frobnicate"], 'unknown command "frobnicate"'),
        (["--version", "check"], 'unexpected argument "check"'),
        (["install", "tensorrt"], "known: onnxruntime, openvino, litert, qnn"),
        (["demo", "-n", "0"], "--frames takes a whole number"),
        (["bench", "a.yaml", "--seconds", "1", "-n", "9"], "choose one of"),
        (["pipeline", "a.yaml", "--bare", "--dot"], "choose one of"),
        (["pack", "a.yaml", "-o", "-"], "standard output"),
        (["check"], "MANIFEST"),
        (["check", "a.yaml", "b.yaml"], 'unexpected argument "b.yaml"'),
        (["check", "--fast", "a.yaml"], "--fast"),
    ],
)
def test_wrong_usage(npu, arguments, message):
    done = npu(*arguments, status=2)
    assert message in done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize("arguments", [["--help"], ["run", "--help"]])
def test_full_standard_output(npu, arguments):
    with Path("/dev/full").open("w") as full:
        assert "No space left" in npu(*arguments, stdout=full, status=1).stderr
