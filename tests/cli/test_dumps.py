"""Files of tensors, replayed with gst-launch-1.0."""

import os
from pathlib import Path

import pytest

LINE = "filesrc location=dump ! npuquant manifest=m.yaml ! fakesink"


@pytest.fixture(autouse=True)
def manifest(private_folders):
    Path("m.yaml").write_text(
        "stages: [{kernel: quant, inputs: [{name: x, shape: [6]}], outputs: [{scale: 1}]}]"
    )


@pytest.mark.parametrize("size", [0, 1, 23, 25, 49])
def test_a_file_of_the_wrong_size_is_an_error_with_both_sizes(launch, size):
    Path("dump").write_bytes(bytes(size))
    assert f"got {size} bytes, but one frame is 24 bytes" in launch(LINE, status=1).stderr


def test_an_error_before_the_main_loop_runs_still_ends_gst_launch(program):
    """On one core, the streaming thread often gets to the error first."""
    Path("dump").write_bytes(bytes(5))
    core = min(os.sched_getaffinity(0))
    for _ in range(20):
        program("timeout", 60, "taskset", "-c", core, "gst-launch-1.0", *LINE.split(), status=1)
