"""What all subcommands share: help, the version and exit statuses."""

import re
from pathlib import Path

import pytest


def test_version(npu):
    assert re.fullmatch(r"gst-npu \d+\.\d+\.\d+\n", npu("--version").stdout)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Usage:"),
        (["frobnicate"], 'unknown command "frobnicate"'),
    ],
)
def test_wrong_usage(npu, arguments, message):
    done = npu(*arguments, status=2)
    assert message in done.stderr
    assert done.stdout == ""


def test_full_standard_output(npu):
    with Path("/dev/full").open("w") as full:
        assert "No space left" in npu("--help", stdout=full, status=1).stderr
