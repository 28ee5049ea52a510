"""npusrc, and what gst-npu run gains from it."""

import itertools
import os
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps
from scene import assert_finds, mark_turned, parse_lines, picture, write_clip

ENCODE = "x264enc speed-preset=superfast key-int-max=10 option-string=scenecut=0"
MUXERS = {"mp4": "mp4mux faststart=true", "mkv": "matroskamux", "avi": "avimux"}
MUXERS |= {"flv": "h264parse ! flvmux", "ts": "mpegtsmux"}


@pytest.fixture(scope="module")
def clips(launch, tmp_path_factory):
    """Two seconds at 25 frames a second, in each container."""
    folder = tmp_path_factory.mktemp("clips")
    source = (
        "videotestsrc num-buffers=50 ! video/x-raw,format=I420,width=72,height=40,framerate=25/1"
    )
    launch(
        " ".join(
            f"{source} ! {ENCODE} ! {muxer} ! filesink location={folder}/a.{kind}"
            for kind, muxer in MUXERS.items()
        )
        + f" {source} ! jpegenc ! multipartmux ! filesink location={folder}/a.mjpg"
    )
    return folder


def by_source(text):
    lines = sorted(parse_lines(text), key=lambda line: line["source"])
    groups = itertools.groupby(lines, lambda line: Path(line["source"]).name)
    return {name: [line["time"] for line in group] for name, group in groups}


def run(npu, cells, paths, *options, status=0):
    done = npu("run", cells, "-q", *[f"--input={path}" for path in paths], *options, status=status)
    faults = dict(re.findall(r"cannot read (.*?): (.*)", done.stderr))
    return by_source(done.stdout), faults


def test_time_counts_from_zero_in_every_container(npu, cells, clips):
    times, _ = run(npu, cells, clips.iterdir())
    assert len(times) == 6
    for name, found in times.items():
        assert found == pytest.approx([i / 25 for i in range(50)], abs=0.002), name


def test_cut_and_damaged_videos_keep_their_frames_and_fail(npu, cells, clips):
    names = []
    for kind in MUXERS:
        data = (clips / f"a.{kind}").read_bytes()
        middle, hole = len(data) // 2 | 1, len(data) // 8
        Path(f"cut.{kind}").write_bytes(data[:middle])
        Path(f"hole.{kind}").write_bytes(data[:middle] + bytes(hole) + data[middle + hole :])
        names += [f"cut.{kind}", f"hole.{kind}"]
    times, faults = run(npu, cells, names, status=1)
    for name in names:
        assert 10 < len(times[name]) < 50, name
        assert ("cut short" if name.startswith("cut") else "damaged") in faults.get(name, ""), name


def test_longer_sound_and_uneven_times_are_no_loss(npu, cells, launch):
    for name in ("a.mp4", "a.mkv"):
        launch(
            f"videotestsrc num-buffers=20 ! identity drop-probability=0.5 ! {ENCODE} ! queue"
            f" ! {MUXERS[name[2:]]} name=mux ! filesink location={name}"
            " audiotestsrc num-buffers=60 ! audioconvert ! avenc_aac ! mux."
        )
    assert len(run(npu, cells, ["a.mp4", "a.mkv"])[0]) == 2


def test_key_frames(npu, cells, clips):
    times, _ = run(npu, cells, [clips / "a.mp4", clips / "a.ts"], "--frames", "key")
    assert list(times.values()) == [pytest.approx([0, 0.4, 0.8, 1.2, 1.6], abs=0.002)] * 2


def test_gif(npu, cells):
    first, *rest = [picture(i, 0, size=(64, 48)) for i in range(4)]
    first.save("a.gif", save_all=True, append_images=rest, duration=[100, 250, 50, 100], loop=0)
    lines = parse_lines(npu("run", cells, "-i", "a.gif").stdout)
    assert [line["time"] for line in lines] == pytest.approx([0, 0.1, 0.35, 0.4])
    for i, line in enumerate(lines):
        assert_finds(line, i, 0, size=(64, 48))


def test_each_picture_in_a_folder_is_read_or_named(npu, cells):
    Path("in").mkdir()
    for name in ("a.jfif", "cut.ppm", "torn.jpg"):
        Image.effect_noise((64, 48), 50).convert("RGB").save(f"in/{name}")
    picture().save("in/b.gif")
    picture().save("in/raw.dng", format="TIFF")
    Path("in/phone.heic").write_bytes(b"\0\0\0\x10ftypheic\0\0\0\0")
    os.truncate("in/cut.ppm", 5000)
    data = Path("in/torn.jpg").read_bytes()
    Path("in/torn.jpg").write_bytes(data[: len(data) // 2] + data[-2:])
    times, faults = run(npu, cells, ["in"], status=1)
    assert list(times) == ["a.jfif", "b.gif"]
    assert list(faults) == ["in/cut.ppm", "in/phone.heic", "in/raw.dng", "in/torn.jpg"]


def test_fields_of_interlaced_hevc_become_frames(npu, cells, launch):
    launch(
        "videotestsrc pattern=blue num-buffers=4 ! video/x-raw,format=I420,width=128,height=64"
        " ! x265enc speed-preset=ultrafast option-string=interlace=tff ! h265parse ! matroskamux"
        " ! filesink location=a.mkv"
    )
    lines = parse_lines(npu("run", cells, "-i", "a.mkv").stdout)
    assert [(line["height"], len(line["detections"])) for line in lines] == [(128, 16)] * 4


def test_frames_are_the_decoders_own_pixels(launch, clips):
    """libav pads its rows, which misleads no sink, whether it reads strides or not."""
    launch(f"filesrc location={clips}/a.mp4 ! decodebin ! filesink location=expected")
    launch(f"npusrc uri={clips}/a.mp4 ! filesink location=packed")
    launch(
        f"npusrc uri={clips}/a.mp4 ! videoconvert ! video/x-raw,format=YV12 ! videoconvert"
        " ! video/x-raw,format=I420 ! filesink location=strided"
    )
    for name in ("packed", "strided"):
        assert Path(name).read_bytes() == Path("expected").read_bytes()


def test_no_frame_is_copied_on_its_way_to_the_model(npu, cells, clips, monkeypatch):
    """The decoder copies the few frames that it began before it had our pool."""
    monkeypatch.setenv("GST_DEBUG", "GST_PERFORMANCE:5")
    log = npu("run", cells, "-i", clips / "a.mp4").stderr
    assert len(re.findall(r"_sysmem_copy|copy plane 0", log)) < 25


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_turned_video_has_the_pixels_that_videoflip_gives(launch, clips, degrees):
    Path("a.mp4").write_bytes((clips / "a.mp4").read_bytes())
    mark_turned("a.mp4", degrees)
    launch(
        "filesrc location=a.mp4 ! decodebin ! videoflip video-direction=auto"
        " ! filesink location=expected npusrc uri=a.mp4 ! filesink location=found"
    )
    assert Path("found").read_bytes() == Path("expected").read_bytes()


def test_a_photo_has_the_pixels_that_pillow_gives(launch):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (44, 76, 3), np.uint8))
    for orientation in range(1, 9):
        noise.getexif()[0x0112] = orientation
        noise.save(f"{orientation}.jpg", exif=noise.getexif())
    launch(" ".join(f"npusrc uri={i}.jpg ! filesink location={i}.rgb" for i in range(1, 9)))
    for i in range(1, 9):
        expected = np.asarray(ImageOps.exif_transpose(Image.open(f"{i}.jpg")), int).ravel()
        assert np.abs(np.fromfile(f"{i}.rgb", np.uint8) - expected).max() <= 2


def test_it_converts_for_the_next_element(launch):
    write_clip(launch, "a.mp4", frames=1, size=(64, 48))
    launch("npusrc uri=a.mp4 ! video/x-raw,format=BGR ! filesink location=a.bgr")
    frame = np.fromfile("a.bgr", np.uint8).reshape(48, 64, 3)
    assert frame[4, 4] == pytest.approx([0, 0, 255], abs=12)


SEEK = """
import sys, gi
gi.require_version("Gst", "1.0")
from gi.repository import Gst
Gst.init([])
pipeline = Gst.parse_launch(f"npusrc uri={sys.argv[1]} ! appsink name=sink sync=false")
pipeline.set_state(Gst.State.PAUSED)
pipeline.get_state(Gst.CLOCK_TIME_NONE)
assert pipeline.seek_simple(Gst.Format.TIME, Gst.SeekFlags.FLUSH, Gst.SECOND)
pipeline.set_state(Gst.State.PLAYING)
while sample := pipeline.get_by_name("sink").emit("pull-sample"):
    print(sample.get_buffer().pts / Gst.SECOND)
print(pipeline.query_duration(Gst.Format.TIME)[1] / Gst.SECOND)
pipeline.set_state(Gst.State.NULL)
"""


def test_seeking(program, clips):
    done = program("/usr/bin/python3", "-c", SEEK, clips / "a.mp4")
    assert list(map(float, done.stdout.split())) == pytest.approx([i / 25 for i in range(25, 51)])
