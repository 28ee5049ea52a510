"""The manifests of docs/beyond-boxes.md on their trained models, against their makers' results."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont


@pytest.fixture(autouse=True)
def examples(private_folders, root, data, onnxruntime):
    page = (root / "docs/beyond-boxes.md").read_text()
    for name, text in re.findall(r"```yaml\n# (\S+)\n(.*?)```", page, re.S):
        Path(name).write_text(text)
        (model,) = data.glob("models/**/" + re.search(r"path: ([^\s}]+)", text)[1])
        Path(model.name).symlink_to(model)


def detect(npu, *arguments):
    return json.loads(npu("run", *arguments).stdout)["detections"]


def get_corners(found):
    x, y, width, height = found["box"]
    ends = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j])
    turned = (ends.real * width + 1j * ends.imag * height) / 2 * np.exp(1j * found["angle"])
    return np.c_[turned.real + x + width / 2, turned.imag + y + height / 2]


def test_a_sign_is_read(npu, data):
    expected = json.loads((data / "expected/text.json").read_text())["sign.png"]
    found = detect(npu, "lines.yaml", "letters.yaml", "-i", data / "images/sign.png")
    lines = {one["text"]: one for one in found}
    assert sorted(lines) == sorted(one["text"] for one in expected)
    for one in expected:
        assert get_corners(lines[one["text"]]) == pytest.approx(np.array(one["corners"]), abs=7)


@pytest.mark.parametrize("start", [4, 9, 15])
def test_a_line_many_times_the_inputs_width_is_read(start, npu):
    text = "Deliveries arrive at gate 1100 between Monday and Saturday, serial 7788990055"
    font = ImageFont.load_default(32)
    picture = Image.new("RGB", (round(font.getlength(text)) + 2 * start, 48), "white")
    ImageDraw.Draw(picture).text((start, 4), text, "black", font)
    picture.save("line.png")
    read = json.loads(npu("run", "letters.yaml", "-i", "line.png").stdout)["text"]
    # The model leaves out a space now and then, in a short line too.
    assert read.replace(" ", "") == text.replace(" ", "")


@pytest.mark.parametrize(
    ("kind", "manifests"),
    [("hands", ["palm.yaml", "hand.yaml"]), ("face_mesh", ["blazeface.yaml", "mesh.yaml"])],
)
def test_landmarks_are_mediapipes(kind, manifests, npu, data):
    for name, objects in json.loads((data / "expected/mediapipe.json").read_text())[kind].items():
        parents = detect(npu, *manifests, "-i", data / "images" / name)
        found = [np.array(one["keypoints"])[:, :2] for p in parents for one in p["detections"]]
        for points in map(np.array, objects):
            error = min(np.linalg.norm(one - points, axis=1).mean() for one in found)
            print(f"{name}: {error / np.ptp(points, axis=0).max():.1%} of its size")
            assert error < 0.03 * np.ptp(points, axis=0).max()
