"""Rotated videos and photos in launch lines. The picture is stored with its top on the left."""

import json
import struct
from pathlib import Path

import pytest
import scene
from PIL import Image, ImageOps

FLIP = "videoflip video-direction=auto"
SOURCES = {
    "video": "filesrc location=phone.mov ! decodebin",
    "photo": "filesrc location=phone.jpg ! jpegparse ! jpegdec",
}


@pytest.fixture(autouse=True)
def sideways(private_folders, launch):
    upright = Image.new("RGB", (64, 128))
    upright.paste("red", (0, 0, 16, 32))
    stored = upright.transpose(Image.Transpose.ROTATE_90)
    exif = Image.Exif()
    exif[0x0112] = 6
    stored.save("phone.jpg", quality=95, exif=exif)
    Path("frame.rgb").write_bytes(stored.tobytes())
    launch(
        "filesrc location=frame.rgb ! rawvideoparse format=rgb width=128 height=64 ! jpegenc ! "
        "qtmux ! filesink location=phone.mov"
    )
    # A phone writes the turn in the track header's matrix.
    movie = bytearray(Path("phone.mov").read_bytes())
    quarter_turn = (0, 1 << 16, 0, -1 << 16, 0, 0, 0, 0, 1 << 30)
    struct.pack_into(">9i", movie, movie.rindex(b"tkhd") + 44, *quarter_turn)
    Path("phone.mov").write_bytes(movie)


def run(program, source, manifest):
    line = f"{source} ! npuinfer manifest={manifest} ! npujson ! filesink location=out.jsonl"
    done = program("gst-launch-1.0", *line.split())
    return json.loads(Path("out.jsonl").read_text()), done.stdout + done.stderr


@pytest.mark.parametrize("kind", SOURCES)
def test_videoflip_makes_the_results_upright(program, cells, kind):
    frame, messages = run(program, f"{SOURCES[kind]} ! {FLIP}", cells)
    assert (frame["width"], frame["height"]) == (64, 128)
    assert [found["box"] for found in frame["detections"]] == [[0, 0, 16, 32]]
    assert "WARNING" not in messages


@pytest.mark.parametrize("kind", SOURCES)
def test_without_it_boxes_are_in_the_stored_frame(program, cells, kind):
    frame, messages = run(program, SOURCES[kind], cells)
    assert (frame["width"], frame["height"]) == (128, 64)
    assert [found["box"] for found in frame["detections"]] == [[0, 48, 32, 16]]
    assert "WARNING" not in messages


@pytest.mark.parametrize("name", ["phone.mov", "phone.jpg"])
def test_a_printed_line_turns_its_input(npu, launch, cells, name):
    frame = json.loads(launch(npu("pipeline", cells, "-i", name).stdout).stdout)
    scene.assert_finds(frame, 0, 0, size=(64, 128))


def test_a_printed_line_undoes_each_exif_orientation(npu, launch, cells):
    stored = scene.picture(1, 0)
    for orientation in range(1, 9):
        stored.getexif()[0x0112] = orientation
        name = f"{orientation}.{'jpg' if orientation % 2 else 'png'}"
        stored.save(name, exif=stored.getexif())
        frame = json.loads(launch(npu("pipeline", cells, "-i", name).stdout).stdout)
        upright = ImageOps.exif_transpose(stored)
        left, top, _, _ = upright.getbbox()
        cell = 4 * left // upright.width, 4 * top // upright.height
        scene.assert_finds(frame, *cell, size=upright.size)
