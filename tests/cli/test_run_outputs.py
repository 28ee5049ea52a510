"""What gst-npu run writes, and how it stops."""

import contextlib
import fcntl
import os
import pty
import resource
import select
import signal
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image
from scene import (
    assert_annotated,
    assert_finds,
    parse_lines,
    picture,
    read_clip,
    read_lines,
    write_clip,
)
from servers import wait_until
from watch import watch

CAMERA = "testbin://video,is-live=true,pattern=snow"


def listing(folder="."):
    return sorted(path.name for path in Path(folder).iterdir() if path.name != ".cache")


@pytest.mark.parametrize("extension", ["mp4", "MKV", "mov", "webm", "avi", "ts"])
def test_video(npu, cells, launch, extension):
    write_clip(launch, "a.mp4", sound=True)
    done = npu("run", cells, "-i", "a.mp4", "-o", f"out.{extension}", "--json", "out.jsonl")
    assert done.stdout == ""
    assert len(read_lines("out.jsonl")) == 8
    frames = read_clip(launch, f"out.{extension}")
    assert len(frames) == 8
    for i, frame in enumerate(frames):
        assert_annotated(frame, picture(i % 4, i // 4))


def test_one_video_from_unlike_inputs(npu, cells, launch):
    picture(size=(333, 251)).save("odd.png")
    picture(size=(31, 200)).save("tall.jpg")
    write_clip(launch, "a.mp4", frames=3)
    npu("run", cells, "-i", "odd.png", "-i", "a.mp4", "-i", "tall.jpg", "-o", "out.mp4")
    lines = parse_lines(npu("run", cells, "-i", "out.mp4").stdout)
    assert [line["time"] for line in lines] == pytest.approx([0, 1, 1.1, 1.2, 1.3], abs=0.002)
    assert {(line["width"], line["height"]) for line in lines} == {(334, 252)}


@pytest.mark.parametrize(
    ("name", "kind"), [("o.png", "PNG"), ("o.jpg", "JPEG"), ("o.bmp", "BMP"), ("o.tif", "TIFF")]
)
def test_image(npu, cells, name, kind):
    original = picture(size=(333, 251))
    original.save("a.png")
    npu("run", cells, "-i", "a.png", "-o", name)
    assert Image.open(name).format == kind
    assert_annotated(Image.open(name), original)


def test_folder(npu, cells, launch):
    for folder in ("one", "two"):
        Path(folder).mkdir()
        picture().save(f"{folder}/a.png")
    for name in ("a.ppm", "a-2.png", "b%d.jpg"):
        picture().save(f"two/{name}")
    write_clip(launch, "c.mkv")
    npu("run", cells, "-i", "one", "-i", "c.mkv", "-i", "two", "-o", "new/out")
    assert listing("new/out") == ["a-2.png", "a-3.png", "a-4.png", "a.png", "b%d.jpg", "c.mkv"]
    for path in Path("new/out").glob("*.*g"):
        assert_annotated(Image.open(path), picture())
    assert len(read_clip(launch, "new/out/c.mkv")) == 8


@pytest.mark.parametrize(
    "arguments",
    [
        ["-o", "a.png"],
        ["-o", "./link.png"],
        ["-o", "."],
        ["--json", "a.png"],
        ["--json", "cells.yaml"],
        ["--json", "cells.onnx"],
        ["-o", "new.png", "--json", "./new.png"],
    ],
)
def test_nothing_in_use_is_overwritten(npu, cells, arguments):
    picture().save("a.png")
    Path("link.png").symlink_to("a.png")
    before = {name: Path(name).read_bytes() for name in listing()}
    assert "it is also" in npu("run", cells, "-i", "a.png", *arguments, status=1).stderr
    assert {name: Path(name).read_bytes() for name in listing()} == before


@pytest.mark.parametrize("victim", ["names.txt", "weights.bin"])
def test_labels_and_weights_are_not_overwritten(npu, victim):
    shape = [1, 3, 8, 8]
    ports = [
        [onnx.helper.make_tensor_value_info(n, 1, s)] for n, s in (("x", shape), ("y", [1, 3]))
    ]
    nodes = [
        onnx.helper.make_node("Mul", ["x", "w"], ["m"]),
        onnx.helper.make_node("ReduceMean", ["m"], ["y"], axes=[2, 3], keepdims=0),
    ]
    weights = [onnx.numpy_helper.from_array(np.ones(shape, np.float32), "w")]
    graph = onnx.helper.make_graph(nodes, "g", *ports, weights)
    model = onnx.helper.make_model(
        graph, ir_version=8, opset_imports=[onnx.helper.make_opsetid("", 13)]
    )
    onnx.save(model, "m.onnx", save_as_external_data=True, location="weights.bin", size_threshold=0)
    Path("names.txt").write_text("red\ngreen\nblue\n")
    Path("m.yaml").write_text(
        "model: {path: m.onnx}\npreprocess: {resize: stretch}\n"
        "decode: {type: classification, labels: names.txt}\n"
    )
    picture().save("a.png")
    Path("link.png").symlink_to(victim)
    before = Path(victim).read_bytes()
    for output in (["--json", victim], ["-o", "link.png"]):
        said = npu("run", "m.yaml", "-i", "a.png", *output, status=1).stderr
        assert "it is also a file of the model" in said
    assert Path(victim).read_bytes() == before


def test_an_old_file_is_replaced_through_its_link(npu, cells):
    picture().save("a.png")
    Path("old").write_text("old\n" * 999)
    Path("old").chmod(0o600)
    Path("link").symlink_to("old")
    npu("run", cells, "-i", "a.png", "--json", "link")
    assert_finds(*read_lines("old"))
    assert Path("link").is_symlink()
    assert Path("old").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("option", "path", "cause"),
    [
        ("--json", "absent/out.jsonl", "No such file"),
        ("--json", ".", "Is a directory"),
        ("--json", "/dev/full", "No space left"),
        ("-o", "absent/out.mp4", "No such file"),
        ("-o", "a.png/out", "Not a directory"),
        ("-o", "full.mp4", "No space left"),
        ("-o", "full.png", "No space left"),
    ],
)
def test_unwritable_output(npu, cells, option, path, cause):
    picture().save("a.png")
    for name in ("full.mp4", "full.png"):
        Path(name).symlink_to("/dev/full")
    (message,) = npu("run", cells, "-i", "a.png", option, path, status=1).stderr.splitlines()
    assert path in message
    assert cause in message


def limit_files(size=1000):
    """As a disk that fills."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.mark.parametrize(
    ("option", "name"),
    [("--json", "old.mp4"), ("--json", "new"), ("-o", "old.mp4"), ("-o", "new.mkv"), ("-o", ".")],
)
def test_a_failure_midway_leaves_the_files_as_they_were(npu, cells, launch, option, name):
    Path("in").mkdir()
    write_clip(launch, "in/old.mp4")
    Path("old.mp4").write_text("old")
    before = listing()
    twice = ["-i", "in/old.mp4"] * 2
    done = npu("run", cells, *twice, option, name, status=1, preexec_fn=limit_files)
    (message,) = done.stderr.splitlines()
    assert f"cannot write {name}" in message
    assert "File too large" in message
    assert Path("old.mp4").read_text() == "old"
    assert listing() == before


def test_a_cameras_lines_outlast_a_full_disk(npu, cells):
    Path("out").write_text("old")
    done = npu("run", cells, "-i", CAMERA, "--json", "out", status=1, preexec_fn=limit_files)
    assert done.stderr == "cannot write out: File too large\n"
    assert [line["frame"] for line in read_lines("out")][:3] == [0, 1, 2]


def count_frames(cells, path):
    """The end of the file may be cut short, which is a failure."""
    return subprocess.run(["gst-npu", "run", cells, "-i", path], capture_output=True).stdout.count(
        b"\n"
    )


def test_a_recording_outlasts_a_full_disk(npu, cells):
    arguments = ["-i", "testbin://video,pattern=ball", "-o", "out.mp4", "--json", "-"]
    done = npu("run", cells, *arguments, status=1, preexec_fn=lambda: limit_files(100_000))
    assert "cannot write out.mp4" in done.stderr
    assert count_frames(cells, "out.mp4") >= max(len(parse_lines(done.stdout)) - 30, 15)


@pytest.mark.parametrize("name", ["out.mp4", "out.mkv"])
def test_a_recording_outlasts_a_crash(cells, name):
    with watch(cells, "-i", "testbin://video,pattern=ball", "-o", name, "--json", "-") as run:
        run.wait(lambda: len(run.lines) >= 60)
    assert count_frames(cells, name) >= 30
    assert listing() == ["cells.onnx", "cells.yaml", name]


def test_the_preset_reaches_the_encoder(npu, cells, launch):
    """x264 notes its settings in the stream, and only its fastest preset goes without CABAC."""
    write_clip(launch, "a.mp4", frames=2)
    for arguments, cabac in [
        (["-i", "a.mp4"], 1),
        (["-i", "a.mp4", "--preset", "ultrafast"], 0),
        (["-i", CAMERA, "-n", 2], 0),
    ]:
        npu("run", cells, *arguments, "-o", "out.mkv")
        assert b"cabac=%d" % cabac in Path("out.mkv").read_bytes()


def test_a_cameras_lines_can_be_followed(cells):
    with watch(cells, "-i", CAMERA, "--json", "out") as run:
        wait_until(lambda: Path("out").exists() or run.child.poll() is not None)
        assert parse_lines(Path("out").read_text().splitlines(keepends=True)[0])[0]["frame"] == 0
        run.finish()


def test_a_reader_that_stops_holds_the_run_back_but_not_its_end(cells, launch):
    reading, writing = os.pipe()
    fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, 4096)
    endless = "testbin://video,pattern=blue"
    command = ["gst-npu", "run", cells, "-i", endless, "-o", "out.mp4", "--json", "-"]
    with subprocess.Popen(command, stdout=writing, stderr=subprocess.PIPE, text=True) as child:
        wait_until(lambda: not select.select([], [writing], [], 0)[1] or child.poll() is not None)
        child.terminate()
        assert "cannot write to standard output: " in child.stderr.read()
    os.close(writing)
    with os.fdopen(reading) as pipe:
        lines = parse_lines(pipe.read())
    assert child.returncode == 1
    assert 0 < len(lines) < len(read_clip(launch, "out.mp4")) < len(lines) + 32 + os.cpu_count()


def test_a_recording_outlasts_an_engine_that_fails(npu, cells, launch):
    emulator = "  engine: emulator\n  options: {fail-after: 3}\npreprocess:"
    cells.write_text(cells.read_text().replace("preprocess:", emulator))
    done = npu("run", cells, "-i", CAMERA, "-o", "out.mp4", "--json", "-", status=1)
    assert len(parse_lines(done.stdout)) == 3
    assert done.stderr.startswith(f"stopped at frame 3 of {CAMERA}: ")
    assert len(read_clip(launch, "out.mp4")) == 3


def test_closed_pipe(npu, cells):
    reading, writing = os.pipe()
    os.close(reading)
    done = npu("run", cells, "-i", CAMERA, stdout=writing, status=1)
    os.close(writing)
    assert done.stderr == "cannot write to standard output: Broken pipe\n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_interrupt_leaves_a_playable_file(cells, launch, number):
    command = ["gst-npu", "run", cells, "-i", CAMERA, "-o", "out.mp4", "--json", "-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        text = "".join(child.stdout.readline() for _ in range(5))
        child.send_signal(number)
        text += child.stdout.read()
    assert child.returncode == 0
    assert len(read_clip(launch, "out.mp4")) == len(parse_lines(text)) >= 5


def test_interrupt_that_also_ends_the_reader_of_the_lines(cells, launch):
    command = ["gst-npu", "run", cells, "-i", "testbin://video", "-o", "out.mp4", "--json", "-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        child.send_signal(signal.SIGINT)
        child.stdout.close()
    assert child.returncode == 0
    assert read_clip(launch, "out.mp4")


def test_progress_only_on_a_terminal(npu, cells):
    arguments = ["run", cells, "-i", CAMERA, "-n", 5, "--json", "out.jsonl"]
    assert "\x1b" not in npu(*arguments).stderr

    screen, terminal = pty.openpty()
    subprocess.run(["gst-npu", *map(str, arguments)], stderr=terminal, check=True)
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):
        while chunk := os.read(screen, 4096):
            shown += chunk
    os.close(screen)
    assert b"\rframe 1, " in shown
    assert b"20%" in shown


def test_a_manifest_without_a_decoder_is_refused(npu, cell_heads):
    picture().save("a.png")
    assert "ends in tensors" in npu("run", cell_heads, "-i", "a.png", status=1).stderr
