"""gst-npu run with many inputs at once."""

import os
import re
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scene import assert_finds, parse_lines, picture, read_clip, read_lines, write_clip
from watch import camera, inputs, watch

SIZES = {"a.mp4": (320, 240), "b.mkv": (64, 96), "c.mp4": (160, 80)}
LENGTHS = {"a.mp4": 8, "b.mkv": 3, "c.mp4": 5}


@pytest.fixture(scope="module")
def clip_folder(launch, tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for name, size in SIZES.items():
            write_clip(launch, name, LENGTHS[name], size)
    return folder


@pytest.fixture
def clips(clip_folder):
    shutil.copytree(clip_folder, ".", dirs_exist_ok=True)
    return inputs(*SIZES)


def emulate(manifest, options):
    emulator = f"  engine: emulator\n  options: {{{options}}}\npreprocess:"
    manifest.write_text(manifest.read_text().replace("preprocess:", emulator))


def order(lines):
    return [(line["source"], line["frame"]) for line in lines]


def test_files_take_turns_even_on_one_core(npu, program, cells, clips):
    text = npu("run", cells, *clips).stdout
    lines = parse_lines(text)
    assert order(lines) == [(name, i) for i in range(8) for name in SIZES if i < LENGTHS[name]]
    for line in lines:
        assert_finds(line, line["frame"] % 4, line["frame"] // 4, size=SIZES[line["source"]])

    core = min(os.sched_getaffinity(0))
    program("taskset", "-c", core, "gst-npu", "run", cells, *clips, "--json", "one", "-o", "out/")
    assert Path("one").read_text() == text
    assert sorted(path.name for path in Path("out").iterdir()) == list(SIZES)


def test_sixteen_files_are_open_at_once(npu, cells, clips):
    names = [f"{i}.mkv" for i in range(20)]
    for name in names:
        Path(name).hardlink_to("b.mkv")
    lines = parse_lines(npu("run", cells, *inputs(*names)).stdout)
    waves = (names[:16], names[16:])
    assert order(lines) == [(name, i) for wave in waves for i in range(3) for name in wave]


def test_the_model_is_loaded_once(npu, cells, clips):
    """The emulated device counts its requests, and would start again if it were loaded again."""
    emulate(cells, "vanish-after: 10")
    done = npu("run", cells, *clips, "-o", "joined.mp4", "--json", "-", status=1)
    assert order(parse_lines(done.stdout))[7:] == [("a.mp4", 7), ("b.mkv", 0), ("b.mkv", 1)]
    assert "stopped at frame 0 of c.mp4: " in done.stderr
    assert len(parse_lines(npu("run", cells, *clips, status=1).stdout)) == 10


def test_a_failed_request_ends_only_its_own_input(npu, cells, clips):
    emulate(cells, "fail-after: 0")
    done = npu("run", cells, *clips, "--json", "out", status=1)
    (failed,) = re.findall(r"stopped at frame \d of (.*?): ", done.stderr)
    counts = Counter(line["source"] for line in read_lines("out"))
    assert {name for name in SIZES if counts[name] < LENGTHS[name]} == {failed}


def test_a_failed_request_can_be_skipped(npu, cells, clips):
    emulate(cells, "fail-after: 0")
    done = npu("run", cells, *clips, "--on-error", "skip")
    lines = parse_lines(done.stdout)
    assert Counter(line["source"] for line in lines) == LENGTHS
    assert sum("detections" not in line for line in lines) == 1
    assert "failed request 1" in done.stderr
    assert "stop or skip" in npu("run", cells, *clips, "--on-error", "retry", status=2).stderr


def test_a_hung_engine_times_out(npu, cells, clips):
    emulate(cells, "stall-after: 0")
    assert "within 50 ms" in npu("run", cells, *clips, "--timeout", 50, status=1).stderr


def test_batches_change_no_line(npu, cells, clips, build_dir):
    shutil.copy(build_dir / "tests/fixtures/detector-batch.onnx", "cells.onnx")
    batched = npu("run", cells, *clips, "--batch-size", 4)
    assert "warning" not in batched.stderr
    assert batched.stdout == npu("run", cells, *clips).stdout

    shutil.copy(build_dir / "tests/fixtures/detector.onnx", "cells.onnx")
    assert npu("run", cells, *clips, "--batch-size", 4).stderr.count("batch-size is 4") == 1


def test_inputs_join_stall_end_and_fail_alone(cells, clips, launch):
    Path("text.mp4").write_text("not a video\n" * 50)
    os.mkfifo("late")
    os.mkfifo("silent")
    live = camera("blue")
    arguments = inputs("silent", "late", "text.mp4", live, "a.mp4")
    with watch(cells, *arguments, "--json", "-", "-o", "out/") as run:
        run.wait(lambda: len(run.of("a.mp4")) == 8)
        run.wait_for_message("cannot read text.mp4")
        run.wait_for_lines(live)
        Path("late").write_bytes(Path("b.mkv").read_bytes())
        run.wait(lambda: len(run.of("late")) == 3)
        run.wait_for_lines(live)
        assert run.finish(status=1).count("cannot read") == 1

    assert [line["frame"] for line in run.of(live)] == list(range(len(run.of(live))))
    assert len(read_clip(launch, Path("out/a.mp4").rename("1.mp4"))) == 8
    assert len(read_clip(launch, Path("out/late.mp4").rename("2.mp4"))) == 3
    (last,) = Path("out").iterdir()
    assert len(read_clip(launch, last.rename("3.mp4"))) == len(run.of(live))


def test_one_video_of_cameras_is_a_grid(cells, launch):
    Image.new("RGB", (48, 48), "white").save("white.png")
    cameras = [camera("red"), camera("blue")]
    arguments = inputs(cameras[0], "white.png", cameras[1])
    with watch(cells, *arguments, "--threshold=1", "-o", "grid.mkv", "--json", "-") as run:
        run.wait(lambda: all(map(run.of, ["white.png", *cameras])))
        for name in cameras:
            run.wait_for_lines(name)
        run.finish()
    launch(
        "filesrc location=grid.mkv ! decodebin ! videoscale method=0 ! videoconvert"
        " ! video/x-raw,format=RGB,width=64,height=36 ! filesink location=small"
    )
    last = np.fromfile("small", np.uint8).reshape(-1, 36, 64, 3)[-1].astype(int)
    expected = {
        (11, 7): (255, 0, 0),
        (11, 34): (0, 0, 0),  # Beside the square picture.
        (11, 50): (255, 255, 255),
        (29, 7): (0, 0, 255),
        (29, 50): (0, 0, 0),
    }
    for place, colour in expected.items():
        assert np.abs(last[place] - colour).max() < 50, place


def test_each_input_has_its_own_tracks_and_interval(npu, cells, launch):
    launch("videotestsrc pattern=red num-buffers=5 ! jpegenc ! avimux ! filesink location=a.avi")
    shutil.copy("a.avi", "b.avi")
    both = inputs("a.avi", "b.avi")
    lines = parse_lines(npu("run", cells, *both, "--interval", 2).stdout)
    assert [line["frame"] for line in lines if "detections" in line] == [0, 0, 2, 2, 4, 4]

    lines = parse_lines(npu("run", cells, *both, "--interval", 2, "--track").stdout)
    assert len(lines) == 10
    for line in lines:
        assert sorted(found["track"] for found in line["detections"]) == list(range(1, 17))


def test_a_folder_of_frames_is_tracked(npu, cells):
    Path("in").mkdir()
    for i in range(3):
        picture().save(f"in/{i}.png")
    lines = parse_lines(npu("run", cells, "-i", "in", "--track").stdout)
    assert [line["detections"][0]["track"] for line in lines] == [1, 1, 1]


def test_policies(npu, cells, clips):
    """The engine takes four frames' time for one."""
    emulate(cells, "latency-ms: 133, queue-depth: 1")
    fast = camera("blue")

    def run(*arguments):
        done = npu("run", cells, *arguments)
        return parse_lines(done.stdout), done.stderr

    lines, summary = run("-i", fast, "-n", 10)
    assert lines[-1]["time"] - lines[0]["time"] > 10 / 30
    assert all(line["detections"] for line in lines)
    assert "frames dropped" in summary

    lines, summary = run("-i", fast, "-n", 8, "--policy", "block")
    assert lines[-1]["time"] - lines[0]["time"] == pytest.approx(7 / 30, abs=0.002)
    assert "dropped" not in summary

    with watch(cells, *inputs(fast, "b.mkv"), "--policy", "pass") as passing:
        passing.wait(lambda: any("detections" not in line for line in passing.of(fast)))
        passing.wait(lambda: len(passing.of("b.mkv")) == 3)
        passing.finish()
    assert all("detections" in line for line in passing.of("b.mkv"))


def test_a_busy_second_model_passes_frames_on_too(cells, build_dir):
    shutil.copy(build_dir / "tests/fixtures/classifier.onnx", ".")
    Path("second.yaml").write_text(
        "model: {path: classifier.onnx, engine: emulator, options: {latency-ms: 10}}\n"
        "decode: {type: classification, labels: [r, g, b]}\n"
    )

    def seen(classified):
        found = [line["detections"][0] for line in run.lines if line.get("detections")]
        return any(("classes" in best) == classified for best in found)

    with watch(cells, "second.yaml", "-i", camera("blue"), "--track", "--policy", "pass") as run:
        run.wait(lambda: seen(True) and seen(False))
        run.finish()


@pytest.mark.parametrize("track", [False, True])
def test_a_second_model_sees_a_skipped_frame_only_through_tracks(npu, cells, build_dir, track):
    shutil.copy(build_dir / "tests/fixtures/classifier.onnx", ".")
    Path("second.yaml").write_text(
        "version: 1\nmodel: {path: classifier.onnx}\n"
        "decode: {type: classification, labels: [r, g, b]}\n"
    )
    picture().save("a.png")
    flags = ["--interval=2", *["--track"] * track]
    seen, skipped = parse_lines(
        npu("run", cells, "second.yaml", *inputs("a.png", "a.png"), *flags).stdout
    )
    assert seen["detections"][0]["classes"][0]["label"] == "r"
    assert "classes" not in skipped
    labels = [found["classes"][0]["label"] for found in skipped.get("detections", [])]
    assert labels == ["r"] * track
