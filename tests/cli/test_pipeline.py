"""gst-npu check and pipeline. Each printed line is run."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scene import (
    assert_finds,
    parse_lines,
    picture,
    read_lines,
    write_clip,
    write_detector,
)


def test_check_prints_the_plan(npu, cells):
    done = npu("check", cells)
    assert re.search("npuprocesscvu.*npuprocessmla.*npuboxdecode", done.stdout, re.S)
    assert done.stderr == ""


@pytest.mark.parametrize("command", ["check", "pipeline", "bench"])
def test_an_invalid_manifest(npu, cells, command):
    cells.write_text(cells.read_text().replace("threshold", "treshold"))
    done = npu(command, "cells.yaml", status=1)
    assert done.stderr.startswith("cells.yaml:10:3: ")
    assert "threshold" in done.stderr
    assert done.stdout == ""
    assert "absent.yaml" in npu(command, "absent.yaml", status=1).stderr


def test_the_line_runs_as_it_stands_from_any_folder(npu, launch, cells):
    line = npu("pipeline", "cells.yaml").stdout
    assert len(parse_lines(launch(line, cwd="/").stdout)) == 10


@pytest.mark.parametrize(
    "name", ["a b", "it's ! $(x) `y`;,=%s#?", 'say "hi" \\', "two\nlines\t", "é ü 猫"]
)
def test_paths_stay_text(npu, launch, onnxruntime, build_dir, name):
    folder = Path(name)
    folder.mkdir()
    manifest = write_detector(build_dir, folder).rename(folder / name)
    picture().save(folder / f"{name}.png")
    line = npu("pipeline", manifest, "-i", folder / f"{name}.png", "-o", folder / "out").stdout
    assert line.count("\n") == 1
    launch(line)
    assert_finds(*read_lines(folder / "out"))


def test_a_path_that_gstreamer_cannot_take(npu, cells):
    done = npu("pipeline", cells.rename(os.fsdecode(b"\xff.yaml")), status=1)
    assert "UTF-8" in done.stderr


def test_three_elements_npuinfer_and_run_agree(npu, launch, cells):
    write_clip(launch, "a.mp4")
    clip = Path("a.mp4").resolve()
    expected = parse_lines(npu("run", cells, "-i", clip).stdout)
    assert_finds(expected[5], 1, 1)
    for chain in (
        npu("pipeline", cells, "--bare").stdout.strip(),
        "npuprocesscvu manifest=cells.yaml ! npuprocessmla ! npuboxdecode",
        "npuinfer manifest=cells.yaml",
    ):
        done = launch(f"uridecodebin uri={clip.as_uri()} ! {chain} ! npujson ! fdsink")
        assert parse_lines(done.stdout) == expected


def test_a_manifest_that_ends_in_tensors(npu, launch, cell_heads):
    picture(column=1, row=2).save("a.png")
    launch(npu("pipeline", cell_heads, "-i", "a.png", "-o", "heads.f32").stdout)
    expected = np.zeros((3, 16))
    expected[0, 2 * 4 + 1] = 1
    assert np.fromfile("heads.f32", np.float32).reshape(7, -1)[4:] == pytest.approx(
        expected, abs=0.01
    )


def test_ends_are_counted(npu, cells):
    assert "gives 1 output" in npu("pipeline", cells, "-o", "a", "-o", "b", status=2).stderr
    assert "takes 1 input" in npu("pipeline", cells, "-i", cells, "-i", cells, status=2).stderr


def test_dot(npu, cells):
    graph = npu("pipeline", cells, "--dot").stdout
    assert graph.startswith("digraph")
    assert graph.count("->") >= 2


BRANCHES = """\
version: 1
stages:
  - id: split
    kernel: quant
    inputs:
      - {name: a, shape: [4], dtype: float32}
      - {name: b, shape: [2], dtype: float32, sink-pad: 1}
    outputs:
      - {name: qa, dtype: int8, scale: 0.5}
      - {name: qb, dtype: int8, scale: 1}
  - id: the "left" one!
    kernel: dequant
    inputs: [split.qa]
    outputs: [{name: left, dtype: float32}]
  - id: spare
    kernel: dequant
    inputs: [split.qb]
    outputs: [{name: spare, dtype: float32}]
  - id: right
    kernel: dequant
    inputs: [split.qb]
    outputs: [{name: right, dtype: float32}]
  - id: join
    kernel: cast
    inputs: ['the "left" one!.left', right.right]
    outputs: [{name: x, dtype: float16}, {name: y, dtype: float16}]
"""


def test_a_graph_that_starts_from_bytes(npu, launch):
    Path("graph.yaml").write_text(BRANCHES)
    np.arange(8, dtype=np.float32).tofile("a.f32")
    np.array([10, 20, 30, 40], np.float32).tofile("b.f32")
    launch(npu("pipeline", "graph.yaml").stdout)

    ends = ["-i", "a.f32", "-i", "b.f32", "-o", "spare.f32", "-o", "join.f16"]
    launch(npu("pipeline", "graph.yaml", *ends).stdout)
    assert np.fromfile("spare.f32", np.float32).tolist() == [10, 20, 30, 40]
    assert np.fromfile("join.f16", np.float16).tolist() == [0, 1, 2, 3, 10, 20, 4, 5, 6, 7, 30, 40]


def test_two_stages_share_the_video(npu, launch):
    Path("two.yaml").write_text(
        "version: 1\nstages:\n"
        + "".join(
            f"  - {{id: {color}, kernel: preproc, color: {color}, resize: stretch,"
            " outputs: [{shape: [1, 2, 2, 3], dtype: uint8}]}\n"
            for color in ("rgb", "bgr")
        )
    )
    Image.new("RGB", (8, 8), (10, 20, 30)).save("a.png")
    line = npu("pipeline", "two.yaml", "-i", "a.png", "-o", "rgb", "-o", "bgr").stdout
    assert line.count("! queue !") == 2
    launch(line)
    assert list(Path("rgb").read_bytes()) == [10, 20, 30] * 4
    assert list(Path("bgr").read_bytes()) == [30, 20, 10] * 4


def test_an_unknown_instruction_set_is_not_blamed_on_the_decoder(npu, cells, monkeypatch):
    monkeypatch.setenv("NPU_CPU", "sse")
    message = npu("check", cells, status=1).stderr
    assert "NPU_CPU" in message
    assert "does not fit" not in message
