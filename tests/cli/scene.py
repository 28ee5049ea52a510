"""Pictures and clips whose right answers are known, for the fixture detector.

The model divides its input into 4 x 4 cells, and scores each as red, green or blue by how far that
channel exceeds the other two. A picture is black but for such cells.
"""

import json
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

GRID = 4
COLOURS = {"red": (255, 0, 0), "green": (0, 255, 0), "blue": (0, 0, 255)}

MANIFEST = """\
version: 1
name: cells
model:
  path: cells.onnx
preprocess:
  resize: stretch
"""
DECODE = """\
decode:
  type: yolov8
  labels: [red, green, blue]
  threshold: 0.5
"""


def write_detector(build_dir, folder):
    shutil.copyfile(build_dir / "tests/fixtures/detector.onnx", folder / "cells.onnx")
    (folder / "cells.yaml").write_text(MANIFEST + DECODE)
    return folder / "cells.yaml"


def cell_box(column, row, size):
    width, height = size[0] / GRID, size[1] / GRID
    return [column * width, row * height, width, height]


def picture(column=1, row=2, colour="red", size=(320, 240)):
    image = Image.new("RGB", size)
    x, y, width, height = cell_box(column, row, size)
    image.paste(COLOURS.get(colour, colour), [round(v) for v in (x, y, x + width, y + height)])
    return image


def assert_finds(line, column=1, row=2, colour="red", size=(320, 240)):
    assert (line["width"], line["height"]) == size
    (found,) = line["detections"]
    assert found["label"] == colour
    assert found["class"] == list(COLOURS).index(colour)
    assert found["box"] == pytest.approx(cell_box(column, row, size), abs=0.11)


def parse_lines(text):
    assert text == "" or text.endswith("\n")
    return [json.loads(line) for line in text.split("\n")[:-1]]


def read_lines(path):
    return parse_lines(Path(path).read_text())


def write_clip(launch, path, frames=8, size=(320, 240), sound=False):
    """H.264 at 10 frames a second. In frame i, cell i is red."""
    pictures = [picture(i % GRID, i // GRID % GRID, size=size) for i in range(frames)]
    Path("clip.rgba").write_bytes(b"".join(image.convert("RGBA").tobytes() for image in pictures))
    muxer = {".mp4": "mp4mux", ".mkv": "matroskamux"}[Path(path).suffix]
    launch(
        f"filesrc location=clip.rgba ! rawvideoparse format=rgba width={size[0]} height={size[1]}"
        " framerate=10/1 ! videoconvert ! video/x-raw,format=I420 ! x264enc speed-preset=superfast"
        f" ! {muxer} name=mux ! filesink location={path}"
        + (" audiotestsrc num-buffers=40 ! audioconvert ! avenc_aac ! mux." if sound else "")
    )
    Path("clip.rgba").unlink()


def mark_turned(path, degrees=90):
    """Set an MP4's track matrix as a phone does: show it turned that far clockwise."""
    cos, sin = {0: (1, 0), 90: (0, 1), 180: (-1, 0), 270: (0, -1)}[degrees]
    matrix = [value << 16 for value in (cos, sin, 0, -sin, cos, 0, 0, 0, 1 << 14)]
    data = bytearray(Path(path).read_bytes())
    start = data.rindex(b"tkhd") - 4
    end = start + struct.unpack_from(">I", data, start)[0]
    struct.pack_into(">9i", data, end - 44, *matrix)
    Path(path).write_bytes(data)


def read_clip(launch, path):
    """The frames of a video, as arrays of RGB."""
    folder = Path(f"frames of {Path(path).name}")
    folder.mkdir()
    launch(
        f"filesrc location={path} ! decodebin ! videoconvert ! video/x-raw,format=RGB"
        f" ! pngenc compression-level=1 ! multifilesink location='{folder}/%05d.png'"
    )
    return [np.asarray(Image.open(frame)) for frame in sorted(folder.iterdir())]


def assert_annotated(drawn, original):
    """Something was drawn, and most of the picture is as it was."""
    changed = np.abs(np.asarray(drawn, int) - np.asarray(original, int)).max(axis=2) > 60
    assert 0.003 < changed.mean() < 0.15
