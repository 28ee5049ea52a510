"""The decoders that give no plain boxes, on outputs whose right reading is known."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw
from test_decode_heads import HEIGHT, WIDTH, logit, run, write_model

__all__ = ["run"]


def refusal(npu, outputs, decode):
    write_model(outputs, decode)
    message = npu("run", "heads.yaml", "-i", "black.png", status=1).stderr
    assert "hint: " in message
    return message


def test_tensors_come_as_they_are_with_the_way_back(run):
    outputs = {"state": np.arange(6).reshape(2, 1, 3), "gaze": np.array([[0.5, -2]])}
    arrays = run(outputs, {"type": "tensors"})["arrays"]
    assert arrays == {
        name: {"shape": [*one.shape], "transform": [2, 0, 0, 0, 2, 0], "values": [*one.flat]}
        for name, one in outputs.items()
    }


def letterboxed(npu, outputs, decode):
    """Decodes a frame that fills the middle half of the canvas's columns."""
    write_model(outputs, decode)
    Image.new("RGB", (4 * HEIGHT, 4 * HEIGHT)).save("square.png")
    return json.loads(npu("run", "heads.yaml", "-i", "square.png").stdout)


@pytest.mark.parametrize("shape", [(1, 32, 64), (1, 1, 32, 64), (1, 32, 64, 1)])
def test_depth_keeps_its_values_and_loses_the_letterbox(shape, npu, onnxruntime):
    depth = np.arange(32 * 64).reshape(32, 64) / 8 - 3
    found = letterboxed(npu, [depth.reshape(shape)], {"type": "depth"})["arrays"]["depth"]
    assert (found["shape"], found["transform"]) == ([32, 32], [16, 0, 0, 0, 16, 0])
    assert found["values"] == [*depth[:, 16:48].flat]


@pytest.mark.parametrize("encode", [np.asarray, logit], ids=["probabilities", "logits"])
def test_a_matte_is_opacity(encode, npu, onnxruntime):
    alpha = np.linspace(0.001, 0.999, 32 * 64).reshape(1, 1, 32, 64)
    found = letterboxed(npu, [encode(alpha)], {"type": "matte"})["arrays"]["matte"]
    assert found["values"] == pytest.approx([*alpha[..., 16:48].flat], abs=1e-6)


POINTS = np.array([(40 + 7 * i, 100 - 3 * i, i - 9) for i in range(21)], float)


@pytest.mark.parametrize(
    ("points", "keys"),
    [
        (POINTS.reshape(1, -1), {}),
        (POINTS[None, :, :2], {}),
        ((POINTS / [WIDTH, HEIGHT, 1]).reshape(1, 1, 1, -1), {}),
        (POINTS[:, :2].reshape(1, -1), {"num-keypoints": 21}),
        (POINTS[None, :, 1::-1], {"box-order": "yx"}),
        (POINTS[None, :, :2] / [WIDTH, HEIGHT] * 2 - 1, {"range": [-1, 1]}),
    ],
    ids=["flat", "rows", "normalised", "stated", "y first", "centred"],
)
def test_landmarks_are_keypoints(points, keys, run):
    (found,) = run([points], {"type": "landmarks", **keys})["detections"]
    assert np.array(found["keypoints"])[:, :2] == pytest.approx(2 * POINTS[:, :2], abs=0.01)
    assert found["box"] == pytest.approx([80, 80, 280, 120], abs=0.02)


@pytest.mark.parametrize(("presence", "scores"), [(0.9, [0.9]), (0.2, []), (3, [0.9526]), (-3, [])])
def test_presence_filters_landmarks(presence, scores, run):
    outputs = {
        "world": POINTS.reshape(1, -1) / 1000,
        "handedness": np.array([[0.25]]),
        "a": POINTS.reshape(1, -1),
        "b": np.array([[presence]]),
    }
    detections = run(outputs, {"type": "landmarks"})["detections"]
    assert [one["score"] for one in detections] == pytest.approx(scores, abs=1e-4)
    for found in detections:
        assert found["arrays"]["z"]["values"] == [*POINTS[:, 2]]
        assert found["arrays"]["handedness"]["values"] == [0.25]


def text_map(*lines, score=0.9):
    """Each line is a centre, a size and an angle."""
    picture = Image.new("L", (8 * WIDTH, 8 * HEIGHT))
    for x, y, width, height, angle in lines:
        ends = [complex(a * width, b * height) / 2 for a, b in ((-1, -1), (1, -1), (1, 1), (-1, 1))]
        points = [8 * (complex(x, y) + end * np.exp(1j * angle)) for end in ends]
        ImageDraw.Draw(picture).polygon([(p.real, p.imag) for p in points], fill=255)
    return np.where(np.asarray(picture)[4::8, 4::8], score, 0.01)[None, None]


@pytest.mark.parametrize("encode", [np.asarray, logit], ids=["probabilities", "logits"])
def test_text_regions_grow_into_turned_boxes(encode, run):
    lines = [(70, 20, 100, 10, 0), (80, 80, 120, 12, -0.3), (220, 64, 90, 8, math.pi / 2 + 0.1)]
    speck = (180, 110, 2, 2, 0)
    found = run([encode(text_map(*lines, speck))], {"type": "db-text"})["detections"]
    found.sort(key=lambda one: one["box"][0] + one["box"][2] / 2)
    for one, (x, y, width, height, angle) in zip(found, lines, strict=True):
        left, top, across, down = np.array(one["box"]) / 2
        margin = 1.6 * width * height / (2 * (width + height))
        assert (one["label"], one["score"]) == ("text", pytest.approx(0.9, abs=1e-4))
        assert [left + across / 2, top + down / 2] == pytest.approx([x, y], abs=0.5)
        # The outline of a slanted region is a staircase, up to 1.4 cells thicker, which grow too.
        slack = 3.5 if angle else 0.02
        assert [across, down] == pytest.approx([width + 2 * margin, height + 2 * margin], abs=slack)
        assert one["angle"] == pytest.approx(angle, abs=0.02)


def test_a_text_region_of_any_shape_is_one_box(run):
    """Its arms meet only at the bottom, and one of them only at a corner."""
    head = np.zeros((1, 1, HEIGHT, WIDTH))
    head[..., 10:30, 10:14] = head[..., 10:30, 50:54] = head[..., 10:30, 100:104] = 1
    head[..., 30:34, 10:100] = 1
    (found,) = run([head], {"type": "db-text", "grow": 0.01})["detections"]
    assert found["box"] == pytest.approx([20, 20, 188, 48], abs=0.5)


def test_faint_text_is_dropped(run):
    head = [text_map((70, 20, 100, 10, 0), score=0.4)]
    assert run(head, {"type": "db-text"})["detections"] == []
    assert len(run(head, {"type": "db-text", "threshold": 0.35})["detections"]) == 1
    assert (
        run(head, {"type": "db-text", "threshold": 0.35, "map-threshold": 0.5})["detections"] == []
    )


ALPHABET = '#,1"él猫'


def steps(path, classes):
    """Scores whose best classes spell @path, in which "_" is the blank."""
    best = np.array([classes.index(letter) for letter in path.ljust(32, "_")])
    return np.where(best[:, None] == np.arange(len(classes)), 0.8, 0.2 / (len(classes) - 1))[None]


@pytest.mark.parametrize(
    ("classes", "arrange"),
    [
        (f"_{ALPHABET} ", np.asarray),
        (f"{ALPHABET} _", np.asarray),
        (f"_{ALPHABET} ", lambda scores: np.log(scores) + 5),
        (f"_{ALPHABET} ", lambda scores: scores.transpose(0, 2, 1)),
        (f"_{ALPHABET} ", lambda scores: scores.transpose(1, 0, 2)),
    ],
    ids=["blank first", "blank last", "logits", "classes first", "steps first"],
)
def test_ctc_drops_repeats_and_blanks(classes, arrange, run):
    Path("alphabet.txt").write_text("\n".join(ALPHABET))
    head = arrange(steps(' ##_éll_l_ 1,"猫', classes))
    frame = run([head], {"type": "ctc", "labels": "alphabet.txt"})
    assert (frame["text"], frame["values"]) == ('#éll 1,"猫', {"text-score": 0.8})


@pytest.mark.parametrize(
    "saved",
    [
        b"a\nb\n \nc\n",
        b"\xef\xbb\xbfa\r\nb\r\n \r\nc\r\n\r\n",
        b"a\nb\n\nc",
        b"ab c\n",
        "a\nb\n \nc\n".encode("utf-16"),
    ],
)
def test_an_alphabet_as_people_save_it(saved, run, npu):
    Path("alphabet.txt").write_bytes(saved)
    assert (
        run([steps("a cb", "_ab c")], {"type": "ctc", "labels": "alphabet.txt"})["text"] == "a cb"
    )
    Path("long.yaml").write_text(npu("expand", "heads.yaml").stdout)
    assert json.loads(npu("run", "long.yaml", "-i", "black.png").stdout)["text"] == "a cb"


def test_no_text_is_no_key(run):
    assert "text" not in run([steps("", "_ab")], {"type": "ctc", "labels": ["a", "b"]})


PICTURE = np.zeros((1, 3, HEIGHT, WIDTH))


@pytest.mark.parametrize(
    ("outputs", "decode", "complaint"),
    [
        ([steps("a", "_ab")], {"type": "ctc"}, "needs the model's alphabet"),
        ([steps("a", "_abcde")], {"type": "ctc", "labels": ["a", "b"]}, "fits no axis"),
        ([np.ones((1, 60))], {"type": "landmarks"}, "num-keypoints"),
        ([POINTS[None] / 100 - 1], {"type": "landmarks"}, "range: [-1, 1]"),
        ([PICTURE, PICTURE], {"type": "image"}, '"ignore"'),
        ([PICTURE + 128], {"type": "image"}, 'state "range"'),
        ([PICTURE], {"type": "depth"}, "one map of one channel"),
        ([PICTURE], {"type": "semantic", "grow": 2}, 'takes no "grow"'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_in_doubt_is_refused(outputs, decode, complaint, npu, onnxruntime):
    assert complaint in refusal(npu, outputs, decode)


def test_the_example_module_loads_in_any_program(launch, npu, onnxruntime, build_dir, monkeypatch):
    write_model([np.array([[0.5, -0.25]])], {"type": "gaze"})
    assert 'cannot be "gaze"' in npu("check", "heads.yaml", status=1).stderr

    monkeypatch.setenv("NPU_MODULE_PATH", str(build_dir / "examples"), prepend=":")
    line = "filesrc location=black.png ! pngdec ! npuinfer manifest=heads.yaml ! npujson ! fdsink"
    assert json.loads(launch(line).stdout)["values"] == {"pitch": 0.5, "yaw": -0.25}


def test_a_file_that_is_no_decoder_is_named(npu, onnxruntime, monkeypatch):
    write_model([PICTURE], {"type": "mine"})
    Path("libnpu-decoder-mine.so").write_text("text")
    monkeypatch.setenv("NPU_MODULE_PATH", str(Path.cwd()), prepend=":")
    assert "libnpu-decoder-mine.so" in npu("check", "heads.yaml", status=1).stderr
