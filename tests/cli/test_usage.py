"""What all subcommands share: help, the version and exit statuses."""

import re
from pathlib import Path

import pytest


def test_version(npu):
    assert re.fullmatch(r"gst-npu \d+\.\d+\.\d+\n", npu("--version").stdout)


def test_every_listed_command_has_help(npu):
    commands = re.findall(r"^  (\w+)  ", npu("--help").stdout, re.M)
    assert "check" in commands
    for command in commands:
        assert f"gst-npu {command} " in npu(command, "--help").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Usage:"),
        (["frobnicate"], 'unknown command "frobnicate"'),
        (["check"], "MANIFEST"),
        (["check", "a.yaml", "b.yaml"], 'unexpected argument "b.yaml"'),
        (["check", "--fast", "a.yaml"], "--fast"),
    ],
)
def test_wrong_usage(npu, arguments, message):
    done = npu(*arguments, status=2)
    assert message in done.stderr
    assert done.stdout == ""


def test_full_standard_output(npu):
    with Path("/dev/full").open("w") as full:
        assert "No space left" in npu("--help", stdout=full, status=1).stderr
