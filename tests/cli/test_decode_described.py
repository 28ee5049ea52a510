"""Heads that a manifest describes, the face detectors, and settling what numbers mean."""

import json
import re
from pathlib import Path

import numpy as np
import onnxruntime as ort
import pytest
import yaml
from PIL import Image
from test_decode_heads import (
    CASES,
    CLASSES,
    HEIGHT,
    OBJECTS,
    STRIDES,
    WIDTH,
    assert_objects,
    by_role,
    channels_first,
    corners,
    decoded,
    distances,
    levels,
    listed,
    logit,
    normalised,
    one_hot,
    printed_description,
    run,
    sigmoid,
    write_model,
)
from test_real_models import iou

__all__ = ["run"]


@pytest.fixture
def fastest_det(root):
    """The manual's example."""
    blocks = re.findall(r"```yaml\n(.*?)```", (root / "docs/decoders.md").read_text(), re.S)
    (text,) = [block for block in blocks if "FastestDet" in block]
    assert text.count("\n") < 25
    return yaml.safe_load(text)


def described(*holds, **keys):
    return {"type": "described", "heads": [{"holds": list(holds)}], **keys}


def test_the_manuals_description_inverts_its_formulas(fastest_det, run):
    head = np.zeros((1, 5 + CLASSES, HEIGHT // 16, WIDTH // 16))
    for class_id, score, box in OBJECTS:
        cell = np.array(box[:2]) // 16
        head[0, :, cell[1], cell[0]] = [
            0.95,
            *np.arctanh(np.array(box[:2]) / 16 - cell),
            *logit(np.array(box[2:]) / [WIDTH, HEIGHT]),
            *one_hot(class_id, (score / 0.95**0.6) ** 2.5),
        ]
    assert_objects(run([head], {**fastest_det["decode"], "labels": "none"}))


def test_fastest_det_agrees_with_its_formulas_in_numpy(fastest_det, npu, onnxruntime, data):
    model = data / "models/FastestDet.onnx"
    picture = Image.open(data / "images/photos/dog.jpg").resize((352, 352))
    picture.save("dog.png")
    session = ort.InferenceSession(model)
    pixels = np.float32(picture)[None, ..., ::-1].transpose(0, 3, 1, 2) / 255
    head = session.run(None, {session.get_inputs()[0].name: pixels})[0][0]
    scores = head[0] ** 0.6 * head[5:].max(0) ** 0.4
    centres = (np.tanh(head[1:3]) + np.mgrid[:22, :22][::-1]) * 16
    sizes = sigmoid(head[3:5]) * 352
    edges = np.r_[centres - sizes / 2, centres + sizes / 2].clip(0, 352)
    cells = sorted(np.argwhere(scores > 0.65).tolist(), key=lambda at: -scores[tuple(at)])

    fastest_det["model"]["path"], fastest_det["decode"]["iou"] = str(model), 1
    Path("m.yaml").write_text(json.dumps(fastest_det))
    found = json.loads(npu("run", "m.yaml", "-i", "dog.png").stdout)["detections"]

    assert "dog" in [one["label"] for one in found]
    for one, (y, x) in zip(found, cells, strict=True):
        left, top, right, bottom = edges[:, y, x]
        assert one["class"] == head[5:, y, x].argmax()
        assert one["score"] == pytest.approx(scores[y, x], abs=1e-3)
        assert one["box"] == pytest.approx([left, top, right - left, bottom - top], abs=0.1)


def test_anchors_may_have_their_own_boxes_and_share_their_classes(run):
    """YOLO-FastestV2's row: each anchor's box, then each one's objectness, then the classes."""
    anchors = np.array([[10, 20], [30, 25], [50, 70]])
    head = np.zeros((HEIGHT // 16, WIDTH // 16, 15 + CLASSES))
    for anchor, (class_id, score, box) in enumerate(OBJECTS):
        anchor %= 3
        cell = np.array(box[:2]) // 16
        row = head[cell[1], cell[0]]
        row[4 * anchor : 4 * anchor + 2] = (np.array(box[:2]) / 16 - cell + 0.5) / 2
        row[4 * anchor + 2 : 4 * anchor + 4] = np.sqrt(box[2:] / anchors[anchor]) / 2
        row[12 + anchor], row[15:] = 0.95, one_hot(class_id, score / 0.95)
    box = [
        {"center": {"scale": 2, "shift": -0.5, "units": "cells"}},
        {"size": {"scale": 2, "power": 2, "units": "anchors"}},
    ]
    keys = {"strides": [16], "anchors": anchors.ravel().tolist(), "scores": "probabilities"}
    decode = described(*box * 3, *["objectness"] * 3, "classes", **keys)
    assert_objects(run([head.reshape(1, -1, 15 + CLASSES)], decode))


def columns(encode):
    return listed(100, encode)[0]


def test_a_class_past_the_last_label_is_not_lost(run):
    head = columns(lambda c, s, box: [*corners(box), s, c])
    decode = described("corners", "score", "class-id", labels=["first"])
    wanted = [str(class_id) if class_id else "first" for class_id, _, _ in OBJECTS]
    assert wanted != ["first"] * len(OBJECTS)
    assert [one["label"] for one in run([head], decode)["detections"]] == wanted


LISTS = {
    "PINTO": (
        ["batch-index", "class-id", "score", "corners"],
        columns(lambda c, s, box: [0, c, s, *corners(box)]),
    ),
    "YOLO-NAS": (
        ["batch-index", "corners", "score", "class-id"],
        columns(lambda c, s, box: [0, *corners(box), s, c]),
    ),
    "top left, y first": (
        [{"top-left": {"order": "yx"}}, "size", {"unused": 2}, "class-id", "score"],
        columns(lambda c, s, box: [*corners(box)[1::-1], *box[:1:-1], 7, 7, c, s]),
    ),
    "thousandths": (
        [{"corners": {"scale": 0.001, "units": "normalized"}}, "classes"],
        columns(lambda c, s, box: [*normalised(corners(box)) * 1000, *one_hot(c, s)]),
    ),
}


@pytest.mark.parametrize("name", LISTS)
def test_a_list_in_any_order(name, run):
    holds, rows = LISTS[name]
    assert_objects(run([rows], described(*holds)))


def test_mmdeploys_two_lists(run):
    rows = listed(20, lambda c, s, box: [*corners(box), s, c])
    assert_objects(run({"dets": rows[..., :5], "labels": rows[..., 5]}, {"type": "postprocessed"}))


def test_yolov7_of_one_class_scores_by_objectness(run):
    head = listed(2016, lambda c, s, box: [*box, s, 0.5])
    found = run([head], {"type": "yolov7"})["detections"]
    assert [one["score"] for one in found] == pytest.approx([0.9, 0.8, 0.7])


def test_ignored_outputs_are_left_unread(run, npu):
    outputs = {"features": np.full((1, 7, 9), np.nan), "boxes": channels_first([decoded()])[0]}
    assert_objects(run(outputs, {"type": "yolov8", "ignore": ["features"]}))
    write_model(outputs, {"type": "yolov8", "ignore": ["feature"]})
    assert '"feature" is to be ignored' in npu("check", "heads.yaml", status=1).stderr


def face_points(box, count):
    return np.array([(box[0] + 3 * i - 6, box[1] + 5 - 2 * i) for i in range(count)])


def rows_of(maps, anchors=2):
    """Each map of several anchors in a cell, as a list with a row for each anchor."""
    return [one.reshape(1, -1, one.shape[-1] // anchors) for one in maps]


def scrfd():
    def encode(class_id, score, box, cell, stride):
        points = face_points(box, 5) / stride - cell
        return [0, score], np.tile(distances(box, cell, stride, 1, 0), 2), [*[0] * 10, *points.flat]

    return [one[0] for one in rows_of(by_role(levels(encode, [[0.01] * 2, [0] * 8, [0] * 20])))]


def retinaface():
    def encode(class_id, score, box, cell, stride):
        side, centre = (32, 128, 512)[STRIDES.index(stride)], (cell + 0.5) * stride
        return (
            [*[0] * 4, *(box[:2] - centre) / side / 0.1, *np.log(box[2:] / side) / 0.2],
            [1, 0, 1 - score, score],
            [*[0] * 10, *((face_points(box, 5) - centre) / side / 0.1).flat],
        )

    maps = levels(encode, [[0] * 8, [0.99, 0.01] * 2, [0] * 20])
    return [np.concatenate(rows_of(role), 1) for role in zip(*maps, strict=True)]


def blazeface(count):
    cells = HEIGHT * WIDTH // 64
    boxes = np.zeros((1, cells * 2 + cells // 4 * 6, 4 + 2 * count))
    scores = np.full((1, boxes.shape[1], 1), -9.0)
    for (_, score, box), stride in zip(OBJECTS, (8, 16, 16), strict=True):
        cell = np.array(box[:2]) // stride
        number, centre = cell[1] * WIDTH // stride + cell[0], (cell + 0.5) * stride
        row = 2 * number + 1 if stride == 8 else 2 * cells + 6 * number + 4
        boxes[0, row] = [*(box[:2] - centre), *box[2:], *(face_points(box, count) - centre).flat]
        scores[0, row] = logit(score)
    return [boxes, scores]


@pytest.mark.parametrize(
    ("family", "outputs", "count", "label"),
    [
        ("scrfd", scrfd(), 5, "face"),
        ("retinaface", retinaface(), 5, "face"),
        ("blazeface", blazeface(6), 6, "face"),
        ("blazeface", blazeface(7), 7, "palm"),
    ],
    ids=["scrfd", "retinaface", "blazeface", "palm"],
)
def test_faces_come_back_with_their_keypoints(family, outputs, count, label, run, npu):
    own = run(outputs, {"type": family})["detections"]
    assert {one["label"] for one in own} == {label}
    for detections in own, run(outputs, printed_description(npu))["detections"]:
        for found, (_, score, box) in zip(detections, OBJECTS, strict=True):
            points = np.array(found["keypoints"])[:, :2]
            assert found["score"] == pytest.approx(score, abs=1e-4)
            assert found["box"] == pytest.approx(2 * np.r_[corners(box)[:2], box[2:]], abs=0.03)
            assert points == pytest.approx(2 * face_points(box, count), abs=0.03)


def test_overlapping_boxes_can_be_averaged(run):
    rows = np.zeros((9, 7))
    rows[:3] = [
        [-4, 10, 50, 50, 20, 20, 0.9],
        [20, 18, 54, 50, 28, 24, 0.3],
        [100, 10, 140, 50, 120, 20, 0.5],
    ]
    keys = {"overlaps": "average", "threshold": 0.2, "iou": 0.3, "max-detections": 1}
    (found,) = run([rows], described("corners", "keypoints", "score", **keys))["detections"]
    assert (found["score"], found["box"]) == (0.9, [4, 24, 98, 76])
    assert found["keypoints"] == [[44, 42, 1]]


def test_rockchips_form_gives_the_boxes_of_the_whole_model(npu, onnxruntime, data):
    def detect(name):
        model = {"path": str(data / f"models/copyleft/{name}.onnx")}
        manifest = {"version": 1, "model": model, "decode": {"type": "yolov8"}}
        Path("m.yaml").write_text(json.dumps(manifest))
        line = npu("run", "m.yaml", "-i", data / "images/photos/dog.jpg").stdout
        return json.loads(line)["detections"]

    whole, cut = detect("yolov8n_int8"), detect("yolov8n_rknn9")
    assert whole
    for wanted in (one for one in whole if one["score"] > 0.4):
        assert any(
            one["class"] == wanted["class"] and iou(one["box"], wanted["box"]) > 0.9 for one in cut
        )


def test_blazeface_finds_mediapipes_faces(npu, data):
    expected = json.loads((data / "expected/mediapipe.json").read_text())["faces"]
    manifest = {
        "version": 1,
        "model": {"path": str(data / "models/mediapipe/face_detection_short_range.tflite")},
        "preprocess": {"pad": 0, "range": [-1, 1]},
        "decode": {"type": "blazeface"},
    }
    Path("m.yaml").write_text(json.dumps(manifest))
    for name, faces in expected.items():
        found = json.loads(npu("run", "m.yaml", "-i", data / "images" / name).stdout)["detections"]
        assert len(found) == len(faces)
        for face in faces:
            assert max(iou(one["box"], face["box"]) for one in found) >= 0.8


def test_a_description_survives_expanding(run, npu):
    run(CASES["yolov5 raw"], {"type": "yolov5"})
    write_model(CASES["yolov5 raw"], printed_description(npu))
    Path("long.yaml").write_text(npu("expand", "heads.yaml").stdout)
    assert_objects(json.loads(npu("run", "long.yaml", "-i", "black.png").stdout))


@pytest.mark.parametrize(
    ("decode", "complaint"),
    [
        ({"type": "described"}, "it has no heads"),
        (described("corners", "score"), "has 9 channels, but its parts take 5"),
        (described("center", {"unused": 2}, "classes"), "do not make one box"),
        (described("corners", {"unused": 5}), "no part is a score"),
        (described("corners", "keypoints", "classes"), "could have any number of channels"),
        (described({"corners": {"activation": "exp"}}, "classes"), "needs units"),
        (described("corners", {"classes": {"units": "cells"}}), 'takes no "units"'),
        (described({"corners": {"scale": 0}}, "classes"), "must not be 0"),
        (described({"center": {"units": "anchors"}}, "size", "classes"), "but 0 are stated"),
        (described("corner", "classes"), '"corners"'),
        ({**described("corners", "classes"), "type": "yolov8"}, '"type: described"'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_description_is_refused(decode, complaint, npu, onnxruntime):
    write_model([decoded()], decode)
    message = npu("check", "heads.yaml", status=1).stderr
    assert complaint in message
    assert "heads.yaml:1:" in message
    assert "hint: " in message


DUMPS = """\
version: 1
stages:
  - kernel: boxdecode
    type: yolov8
    canvas-width: 256
    canvas-height: 128
    inputs: [{name: head, dtype: float32, shape: [1, 9, 672]}]
"""


@pytest.mark.parametrize(
    ("later", "key"),
    [(decoded(), "box-units"), (logit(decoded().clip(1e-3, 0.9)), "scores")],
    ids=["box-units", "scores"],
)
def test_a_dump_that_contradicts_its_first_frame_is_an_error(later, key, launch):
    frames = [decoded(units=normalised), later]
    Path("m.yaml").write_text(DUMPS)
    Path("heads.bin").write_bytes(np.float32(channels_first(frames)).tobytes())
    line = "filesrc location=heads.bin ! npuboxdecode manifest=m.yaml ! fakesink"
    assert f'state "{key}"' in launch(line, status=1).stderr


def test_a_trial_run_settles_what_the_graph_does_not(cells, npu):
    assert re.search(r"settled .*box-units: pixels", npu("check", cells).stdout)
