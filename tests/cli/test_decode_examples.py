"""The manifests of docs/beyond-boxes.md on their trained models, against their makers' results."""

import json
import re
from pathlib import Path

import numpy as np
import onnxruntime as ort
import pytest
from PIL import Image, ImageDraw, ImageFont


@pytest.fixture(autouse=True)
def examples(private_folders, root, data, onnxruntime):
    page = (root / "docs/beyond-boxes.md").read_text()
    for name, text in re.findall(r"```yaml\n# (\S+)\n(.*?)```", page, re.S):
        Path(name).write_text(text)
        for model in data.glob("models/**/" + re.search(r"path: ([^\s}]+)", text)[1]):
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


def test_a_face_has_the_five_points_to_fit(npu, data):
    (face,) = detect(npu, "yunet.yaml", "-i", data / "images/photos/grace_hopper.bmp")
    assert len(face["keypoints"]) == 5


def test_a_dark_video_comes_out_as_the_model_makes_it(npu, launch, data):
    dark = np.asarray(Image.open(data / "images/photos/dog.jpg").resize((512, 384))) // 6
    Path("dark.rgb").write_bytes(dark.tobytes() * 2)
    launch(
        "filesrc location=dark.rgb ! rawvideoparse format=rgb width=512 height=384"
        " ! npuinfer manifest=low-light.yaml ! video/x-raw,format=RGB ! filesink location=out.rgb"
    )

    session = ort.InferenceSession("sci_medium_512x512.onnx")
    boxed = np.pad(dark, ((64, 64), (0, 0), (0, 0)), constant_values=114)
    given = {session.get_inputs()[0].name: boxed.transpose(2, 0, 1)[None].astype(np.float32) / 255}
    expected = session.run(None, given)[1][0, :, 64:-64].transpose(1, 2, 0) * 255
    frames = np.fromfile("out.rgb", np.uint8).reshape(2, *dark.shape)
    assert np.abs(frames - expected).max() < 1
    assert frames.mean() > 3 * dark.mean()
