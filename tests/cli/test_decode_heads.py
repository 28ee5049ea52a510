"""Every form of head, encoded from known boxes as a model's constant outputs."""

import json
import math
from pathlib import Path

import numpy as np
import onnx
import pytest
import yaml
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

WIDTH, HEIGHT, CLASSES = 256, 128, 5
STRIDES = (8, 16, 32)
# Class, score, and the box's centre and size on the canvas; one is found at each stride.
OBJECTS = [(3, 0.9, (45, 38, 30, 22)), (1, 0.8, (150, 70, 60, 44)), (4, 0.7, (190, 60, 100, 90))]
V5_ANCHORS = [(33, 23), (62, 45), (373, 326)]
ANGLE = 0.4


def logit(p):
    return np.log(p) - np.log1p(-np.asarray(p))


def corners(box):
    x, y, w, h = box
    return np.array([x - w / 2, y - h / 2, x + w / 2, y + h / 2])


def keypoints(box):
    return np.array([(box[0] + i - 8, box[1] + 4 - i / 2, 0.6) for i in range(17)])


def one_hot(class_id, score, count=CLASSES):
    return np.where(np.arange(count) == class_id, score, 0.001)


def distribution(sides, bins):
    """Logits that put each side's weight on the two bins around it."""
    return np.log(np.maximum(1 - np.abs(np.arange(bins) - sides[:, None]), 1e-9)).ravel()


def levels(encode, backgrounds, strides=STRIDES):
    """For each stride, a [1,H,W,C] map of each part. encode() gives an object's parts."""
    maps = []
    for level, stride in enumerate(strides):
        shape = (1, -(-HEIGHT // stride), -(-WIDTH // stride), 1)
        parts = [np.tile(np.array(part, float), shape) for part in backgrounds]
        for class_id, score, box in OBJECTS[level : level + 1]:
            cell = np.array(box[:2]) // stride
            values = encode(class_id, score, np.array(box), cell, stride)
            for part, value in zip(parts, values, strict=True):
                part[0, int(cell[1]), int(cell[0])] = value
        maps.append(parts)
    return maps


def distances(box, cell, stride, bins, centre=0.5):
    sides = (corners(box) / stride - np.tile(cell + centre, 2)) * [-1, -1, 1, 1]
    return distribution(sides, bins) if bins > 1 else sides


def sided(bins, extra=None, size=0, centre=0.5, strides=STRIDES):
    def encode(class_id, score, box, cell, stride):
        parts = [distances(box, cell, stride, bins, centre), logit(one_hot(class_id, score))]
        return parts + ([extra(box, cell, stride)] if extra else [])

    return levels(
        encode, [[0] * 4 * bins, [-9] * CLASSES] + ([[0] * size] if extra else []), strides
    )


def yolox():
    def encode(class_id, score, box, cell, stride):
        offsets = [*(box[:2] / stride - cell), *np.log(box[2:] / stride)]
        return offsets, logit(0.95), logit(one_hot(class_id, score / 0.95))

    return levels(encode, [[0] * 4, [-9], [-9] * CLASSES])


def yolov5(anchors=V5_ANCHORS):
    """Each object is on the third anchor of the first and last strides, and the second between."""

    def encode(class_id, score, box, cell, stride):
        level = STRIDES.index(stride)
        values = np.full((3, 5 + CLASSES), 0.001)
        centre, size = (box[:2] / stride - cell + 0.5) / 2, np.sqrt(box[2:] / anchors[level]) / 2
        values[2 - level % 2] = [*centre, *size, 0.95, *one_hot(class_id, score / 0.95)]
        return [logit(values).ravel()]

    return [part for (part,) in levels(encode, [[-9] * 3 * (5 + CLASSES)])]


def by_role(maps):
    return [part for role in zip(*maps, strict=True) for part in role]


def by_level(maps):
    return [part for level in maps for part in level]


def joined(maps):
    return [np.concatenate(level, -1) for level in maps]


def flat(outputs):
    return [np.concatenate([one.reshape(1, -1, one.shape[-1]) for one in outputs], 1)]


def channels_first(outputs):
    return [np.moveaxis(one, -1, 1) for one in outputs]


def listed(count, encode, background=0.0):
    rows = np.array([encode(class_id, score, np.array(box)) for class_id, score, box in OBJECTS])
    table = np.zeros((1, count, rows.shape[1])) + background
    table[0, [7, 2, 5]] = rows
    return table


def normalised(box):
    return box / np.array([WIDTH, HEIGHT] * 2)


def decoded(count=672, units=lambda box: box, objectness=(), extra=lambda box: ()):
    return listed(count, lambda c, s, box: [*units(box), *objectness, *one_hot(c, s), *extra(box)])


def finished(shape=corners, extra=lambda box: ()):
    return listed(300, lambda c, s, box: [*shape(box), s, c, *extra(box)])


def lists(order):
    return np.split(listed(10, lambda c, s, box: [*corners(box)[order], c, s]), [4, 5], -1)


def detr():
    def encode(class_id, score, box):
        return np.log([*np.where(np.arange(CLASSES) == class_id, score, 1e-9), 1 - score]) + 3

    return [
        listed(100, encode, np.eye(CLASSES + 1)[-1] * 9),
        listed(100, lambda c, s, box: normalised(box)),
    ]


def against_priors(strides, sizes, variances, y_first, scores, background):
    """Each object is on the prior numbered as its class."""

    def encode(class_id, score, box, cell, stride):
        prior = np.array(sizes(strides.index(stride), class_id))
        shift = (box[:2] - (cell + 0.5) * stride) / prior / variances[0]
        scale = np.log(box[2:] / prior) / variances[1]
        boxes, classes = np.zeros((count, 4)), np.tile(np.array(background, float), (count, 1))
        boxes[class_id] = [*shift[::-1], *scale[::-1]] if y_first else [*shift, *scale]
        classes[class_id] = scores(class_id, score)
        return boxes.ravel(), classes.ravel()

    count = 6 if len(strides) == 6 else 9
    return levels(encode, [[0] * 4 * count, background * count], strides)


def ssdlite():
    def sizes(level, anchor):
        scale = 0.2 + 0.15 * level
        scale, aspect = {1: (math.sqrt(scale * (scale + 0.15)), 1), 3: (scale, 0.5), 4: (scale, 3)}[
            anchor
        ]
        return scale * math.sqrt(aspect) * WIDTH, scale / math.sqrt(aspect) * HEIGHT

    def scores(class_id, score):
        return np.log([1 - score, *np.where(np.arange(1, CLASSES) == class_id, score, 1e-9)])

    maps = against_priors(
        (16, 32, 64, 128, 256, 512), sizes, (0.1, 0.2), False, scores, [8, -2, -2, -2, -2]
    )
    return maps[:5]


def efficientdet():
    def sizes(level, anchor):
        side, aspect = 4 * (8 << level) * 2 ** (anchor // 3 / 3), (1, 2, 0.5)[anchor % 3]
        return side * math.sqrt(aspect), side / math.sqrt(aspect)

    return against_priors(
        (8, 16, 32, 64, 128), sizes, (1, 1), True, lambda c, s: logit(one_hot(c, s)), [-9] * CLASSES
    )


def centernet():
    maps = {
        name: np.zeros((1, count, 32, 64))
        for name, count in (("reg", 2), ("hm", CLASSES), ("wh", 2))
    }
    for class_id, score, box in OBJECTS:
        x, y = box[0] // 4, box[1] // 4
        maps["hm"][0, class_id, y - 1 : y + 2, x - 1 : x + 2] = 0.6
        maps["hm"][0, class_id, y, x] = score
        maps["wh"][0, :, y - 1 : y + 2, x - 1 : x + 2] = 1
        maps["wh"][0, :, y, x] = np.array(box[2:]) / 4
        maps["reg"][0, :, y, x] = np.array(box[:2]) / 4 % 1
    return maps


def raw_keypoints(gain, shift):
    def encode(box, cell, stride):
        points = keypoints(box)
        return np.c_[(points[:, :2] / stride - cell - shift) / gain, logit(points[:, 2])].ravel()

    return encode


def oriented(bins, angle):
    def encode(class_id, score, box, cell, stride):
        centre = (cell + 0.5) * stride
        turn = np.array([[math.cos(ANGLE), math.sin(ANGLE)], [-math.sin(ANGLE), math.cos(ANGLE)]])
        unturned = [*(centre + turn @ (box[:2] - centre)), *box[2:]]
        return distances(unturned, cell, stride, bins), logit(one_hot(class_id, score)), angle

    return levels(encode, [[0] * 4 * bins, [-9] * CLASSES, [0]])


def coefficients(box, *_):
    return np.eye(8)[0] - np.eye(8)[1] * box[0]


def prototypes():
    """With coefficients(), a mask is the part of its box right of the centre."""
    maps = np.zeros((1, 32, 64, 8))
    maps[..., 0], maps[..., 1] = np.arange(64) * 4 + 2, 1
    return maps


def pose(box):
    return keypoints(box).ravel()


def sigmoid(values):
    return 1 / (1 + np.exp(-values))


def rockchip(maps):
    """After each stride's box come its probabilities, and their sum clipped to 1."""
    outputs = []
    for box, logits, *rest in maps:
        classes = sigmoid(logits)
        outputs += [box, classes, classes.sum(-1, keepdims=True).clip(0, 1), *rest]
    return outputs


def rockchip_pose():
    maps = sided(16, lambda box, *_: pose(box), 51)
    (points,) = channels_first(flat([level[2] for level in maps]))
    return [*channels_first(joined([level[:2] for level in maps])), points.reshape(1, 17, 3, -1)]


def best_class_masks():
    rows = listed(672, lambda c, s, box: [*corners(box), s, *coefficients(box), c])
    rows[0, 300] = rows[0, 7] * np.r_[[1] * 4, 0.5, [1] * 9]
    boxes, scores, weights, ids = np.split(rows, [4, 5, 13], -1)
    return [boxes, scores[..., 0], weights, ids[..., 0], prototypes()]


def detection_output():
    rows = listed(100, lambda c, s, box: [0, c, s, *normalised(corners(box))])
    rows[0, 8:] = [0, 2, 0.99, 0.1, 0.1, 0.2, 0.2]
    rows[0, 8, 0] = -1
    return rows[None]


def paddle():
    rows = listed(100, lambda c, s, box: [c, s, *corners(box)])[0]
    rows[8:] = [2, 0.99, 1, 1, 9, 9]
    return [rows, np.array([8])]


FOUR = (8, 16, 32, 64)
CASES = {
    "yolov8 by role": by_role(sided(16)),
    "yolov8 by level, NCHW": channels_first(by_level(sided(16))),
    "yolov8 reversed": by_role(sided(16))[::-1],
    "yolov8 probabilities": by_level([(box, sigmoid(classes)) for box, classes in sided(16)]),
    "yolov9 joined": channels_first(joined(sided(16))),
    "yolo11 decoded": channels_first([decoded()]),
    "yolov8 normalised": [decoded(units=normalised)],
    "yolov8 split": channels_first(np.split(decoded(), [4], -1)),
    "yolov8 four strides": by_role(sided(16, strides=FOUR)),
    "yolov6 raw": by_role(sided(1)),
    "yolov6 distributions": by_role(sided(17)),
    "yolov6 decoded": [decoded(objectness=[1])],
    "yolov8 nms=True": [finished()],
    "yolo11-pose nms=True": [finished(extra=pose)],
    "yolov10 raw": joined(sided(16)),
    "yolov10 finished": [finished()],
    "yolo26 raw": channels_first(joined(sided(1))),
    "yolo26 finished, channels first": channels_first([finished()]),
    "yolox split": channels_first(by_level(yolox()))[::-1],
    "yolox joined": joined(yolox()),
    "yolox flat": flat(joined(yolox())),
    "yolox decoded": [decoded(objectness=[1])],
    "yolov5 raw": channels_first(yolov5()),
    "yolov5 probabilities": [sigmoid(one) for one in yolov5()],
    "yolov5 five axes": [np.moveaxis(one.reshape(*one.shape[:3], 3, -1), 3, 1) for one in yolov5()],
    "yolov7 raw": yolov5([(40, 28), (76, 55), (459, 401)]),
    "yolov7 decoded": [decoded(2016, objectness=[1])],
    "nanodet maps": channels_first(by_role(sided(8))),
    "nanodet-plus flat": flat(joined([level[::-1] for level in sided(8, centre=0, strides=FOUR)])),
    "picodet raw": [flat([one])[0] for one in by_role(sided(8, strides=FOUR))],
    "picodet decoded": [decoded(680, corners)[..., :4], channels_first([decoded(680)])[0][:, 4:]],
    "efficientdet maps": by_role(efficientdet()),
    "efficientdet lists": [
        flat([one.reshape(1, -1, one.shape[-1] // 9) for one in role])[0]
        for role in zip(*efficientdet(), strict=True)
    ],
    "ssd-postprocessed lists": [*lists([1, 0, 3, 2]), np.array([8.0])],
    "ssd-postprocessed scores first": [lists([1, 0, 3, 2])[i] for i in (2, 0, 1)],
    "postprocessed lists": lists([0, 1, 2, 3]),
    "detr logits": detr(),
    "rt-detr one output": [decoded(300, normalised)],
    "rf-detr logits": [logit(decoded(300)[..., 4:].clip(1e-4)), decoded(300, normalised)[..., :4]],
    "centernet maps": centernet(),
    "yolov8-pose raw": by_role(sided(16, raw_keypoints(2, 0), 51)),
    "yolov8-pose decoded": channels_first([decoded(extra=pose)]),
    "yolo26-pose raw": by_level(sided(1, raw_keypoints(1, 0.5), 51)),
    "yolo26-pose finished": [finished(extra=pose)],
    "yolov8-seg raw": [*by_role(sided(16, coefficients, 8)), prototypes()],
    "yolov8-seg decoded": channels_first([prototypes(), decoded(extra=coefficients)]),
    "yolo26-seg finished": [finished(extra=coefficients), *channels_first([prototypes()])],
    "yolov5-seg decoded": [decoded(2016, objectness=[1], extra=coefficients), prototypes()],
    "yolov8-obb raw": by_role(oriented(16, logit(ANGLE / math.pi + 0.25))),
    "yolov8-obb decoded": channels_first([decoded(extra=lambda box: [ANGLE])]),
    "yolov8 Rockchip": channels_first(rockchip(sided(16))),
    "yolov6 Rockchip": channels_first(rockchip(sided(1))),
    "yolov8-seg Rockchip": channels_first([*rockchip(sided(16, coefficients, 8)), prototypes()]),
    "yolov8-pose Rockchip": rockchip_pose(),
    "yolov8-seg Qualcomm": best_class_masks(),
    "yolov8 YOLO-NAS": np.split(decoded(units=corners), [4], -1),
    "yolov7 end to end": [listed(100, lambda c, s, box: [0, *corners(box), c, s])[0]],
    "rt-detr best class": [finished(normalised)],
    "detection-output list": [detection_output()],
    "paddle counted": paddle(),
    "yolo26-obb raw": by_role(oriented(1, ANGLE)),
    "yolo26-obb finished": [finished(lambda box: box, lambda box: [ANGLE])],
}


def write_model(outputs, decode):
    if not isinstance(outputs, dict):
        outputs = {f"out{i}": one for i, one in enumerate(outputs)}
    values = {name: numpy_helper.from_array(np.float32(one), name) for name, one in outputs.items()}
    graph = helper.make_graph(
        [helper.make_node("Constant", [], [name], value=one) for name, one in values.items()],
        "heads",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, HEIGHT, WIDTH])],
        [
            helper.make_tensor_value_info(n, TensorProto.FLOAT, one.dims)
            for n, one in values.items()
        ],
    )
    onnx.save(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]),
        "heads.onnx",
    )
    manifest = {"version": 1, "name": "heads", "model": {"path": "heads.onnx"}, "decode": decode}
    Path("heads.yaml").write_text(json.dumps(manifest))
    Image.new("RGB", (2 * WIDTH, 2 * HEIGHT)).save("black.png")


@pytest.fixture
def run(npu, onnxruntime):
    """Decodes the outputs for a frame of twice the canvas's size."""

    def run_heads(outputs, decode, *arguments):
        write_model(outputs, decode)
        return json.loads(
            npu("run", "heads.yaml", "-i", "black.png", "--json", "-", *arguments).stdout
        )

    return run_heads


def assert_objects(frame, family=""):
    assert len(frame["detections"]) == len(OBJECTS)
    for found, (class_id, score, box) in zip(frame["detections"], OBJECTS, strict=True):
        assert (found["class"], found["score"]) == (class_id, pytest.approx(score, abs=1e-4))
        assert found["box"] == pytest.approx(2 * np.r_[corners(box)[:2], box[2:]], abs=0.03)
        if family.endswith("pose"):
            assert np.array(found["keypoints"]) == pytest.approx(
                keypoints(box) * [2, 2, 1], abs=0.02
            )
        if family.endswith("obb"):
            assert found["angle"] == pytest.approx(ANGLE, abs=1e-4)
        if family.endswith("seg"):
            assert found["mask"]["box"] == pytest.approx(found["box"], abs=0.03)
            assert found["mask"]["runs"] == [[0, box[2] // 2], [1, box[2] // 2]] * box[3]


def printed_description(npu):
    text = npu("check", "heads.yaml").stdout
    return yaml.safe_load(text.split("as a description:\n")[1].split("\n\n")[0])


# Three boxes cannot prove that they are offsets, and a description would have to say so.
UNPROVED = {"yolox flat"}


@pytest.mark.parametrize("name", CASES)
def test_known_boxes_come_back(name, run, npu):
    """Each family's reading gives the same boxes when it is written out as a description."""
    family = name.split()[0]
    assert_objects(run(CASES[name], {"type": family}), family)
    if name not in UNPROVED:
        assert_objects(run(CASES[name], printed_description(npu)), family)


def test_ssd_generates_priors_and_takes_a_softmax(run):
    # At this size the last two maps would both be one cell, so they are given as one list.
    boxes, scores = zip(*ssdlite(), ssdlite()[-1], strict=True)
    outputs = [
        flat([one.reshape(1, -1, one.shape[-1] // 6) for one in role])[0]
        for role in (boxes, scores)
    ]
    assert_objects(run(outputs, {"type": "ssd"}))


def test_stated_anchors(run):
    anchors = [9, 9, 9, 9, 20, 30, 9, 9, 50, 40, 9, 9, 9, 9, 9, 9, 80, 70]
    assert_objects(
        run(yolov5([(20, 30), (50, 40), (80, 70)]), {"type": "yolov5", "anchors": anchors})
    )


def test_options_by_label(run):
    decode = {
        "type": "yolov8",
        "labels": list("abcde"),
        "keep": ["b", "e"],
        "thresholds": {"b": 0.85},
    }
    assert [one["label"] for one in run([decoded()], decode)["detections"]] == ["e"]


@pytest.mark.parametrize(("iou", "kept"), [(0.70, 1), (0.71, 2)])
def test_turned_boxes_overlap_as_polygons(iou, kept, run):
    """A square and the same turned by 45 degrees share an octagon: their IoU is 0.7071."""
    head = np.zeros((1, 672, 6))
    head[0, :2] = [(99, 60, 40, 40, 0.9, 0), (99, 60, 40, 40, 0.8, math.pi / 4)]
    assert len(run([head], {"type": "yolov8-obb", "iou": iou})["detections"]) == kept


def test_several_people_from_movenet(run):
    head = np.zeros((1, 6, 56))
    head[0, 4] = [0.5, 0.25, 0.7] * 17 + [0.25, 0.125, 0.75, 0.5, 0.8]
    (person,) = run([head], {"type": "movenet"})["detections"]
    assert (person["label"], person["box"]) == ("person", [64, 64, 192, 128])
    assert person["keypoints"] == [[128, 128, 0.7]] * 17


@pytest.mark.parametrize(
    ("options", "classes", "scores"),
    [
        ({}, [1, 2, 0], [4 / 6, 1.5 / 6, 0.5 / 6]),
        ({"multi-label": True, "threshold": 0.5}, [1, 2], [0.8, 0.6]),
    ],
)
def test_classifier_logits(options, classes, scores, run):
    found = run([np.log([[0.5, 4, 1.5]])], {"type": "classification", **options})["classes"]
    assert [one["class"] for one in found] == classes
    assert [one["score"] for one in found] == pytest.approx(scores, abs=1e-5)


def test_embedding(run):
    found = run([np.array([[0.1, -2e-9, math.nan, 300]])], {"type": "embedding"})["embedding"]
    assert np.float32(found).tolist() == np.float32([0.1, -2e-9, 0, 300]).tolist()


def test_semantic_scores_are_drawn(run):
    scores = np.zeros((1, 3, 32, 64))
    scores[0, 2, 24:] = 1
    frame = run([scores], {"type": "semantic"}, "-o", "drawn.png")
    assert frame["mask"] == {
        "box": [0, 0, 512, 256],
        "columns": 64,
        "rows": 32,
        "runs": [[0, 1536], [2, 512]],
    }
    assert [(one["class"], one["score"]) for one in frame["classes"]] == [(0, 0.75), (2, 0.25)]
    drawn = np.array(Image.open("drawn.png").convert("RGB")).any(axis=2)
    assert drawn[200:].all()
    assert drawn[:10, :10].any()
    assert not drawn[40:184].any()


@pytest.mark.parametrize(
    ("name", "inked", "clean"),
    [
        ("yolov8-seg decoded", (105, 80), (75, 80)),
        ("yolov8-pose decoded", (90, 76), (110, 90)),
        ("yolov8-obb decoded", (109, 108), (119, 97)),
    ],
)
def test_each_kind_of_detection_is_drawn(name, inked, clean, run):
    run(CASES[name], {"type": name.split()[0]}, "-o", "drawn.png")
    drawn = Image.open("drawn.png").convert("RGB")
    assert any(drawn.getpixel(inked))
    assert not any(drawn.getpixel(clean))


def test_example_registers_a_decoder(program, onnxruntime, build_dir):
    write_model([np.array([[[50, 40, 10, 0.9], [0, 0, 5, 0.1]]])], {"type": "circles"})
    found = program(build_dir / "examples/own-decoder", "heads.yaml", "black.png").stdout
    assert found == "0 0.90 at 80,60 40x40\n"


@pytest.mark.parametrize("wrong", ["yolov8", "yolov5", "yolo26"])
def test_labels_do_not_excuse_a_wrong_decoder(npu, onnxruntime, wrong):
    """COCO has a numbering of 81 too, which is how many classes YOLOv8 would see here."""
    heads = [np.zeros((1, sum(HEIGHT * WIDTH // stride**2 for stride in (8, 16, 32)), 85))]
    write_model(heads, {"type": wrong, "labels": "coco"})
    assert '"type: yolox"' in npu("check", "heads.yaml", status=1).stderr

    write_model(heads, {"type": wrong, "num-classes": 80 if wrong == "yolov5" else 81})
    npu("check", "heads.yaml")


def test_a_count_of_labels_that_only_the_stated_decoder_has(npu, onnxruntime):
    heads = [np.zeros((1, sum(HEIGHT * WIDTH // stride**2 for stride in (8, 16, 32)), 85))]
    write_model(heads, {"type": "yolov8", "labels": [f"part {i}" for i in range(81)]})
    assert "yolov8, 81 classes" in npu("check", "heads.yaml").stdout


def test_labels_of_boxes_that_coincide_are_both_drawn(run):
    heads = np.zeros((1, 4 + CLASSES, sum(HEIGHT * WIDTH // stride**2 for stride in STRIDES)))
    heads[0, :4, :2] = np.array([[100], [70], [120], [80]])
    heads[0, 4, 0], heads[0, 5, 1] = 0.9, 0.8
    run([heads], {"type": "yolov8"}, "-o", "drawn.png")
    drawn = Image.open("drawn.png").convert("RGB")
    # The box's corner is at 80, 60. These points are on the plates, clear of their letters.
    above, inside = drawn.getpixel((90, 58)), drawn.getpixel((90, 62))
    assert any(above)
    assert any(inside)
    assert above != inside
