"""preprocess.region and turned boxes in a cascade, against OpenCV's warpAffine."""

import json
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

pytestmark = pytest.mark.usefixtures("onnxruntime")

SIDE = 256
PLACES = np.array([[38.29, 51.7], [73.53, 51.5], [56.03, 71.74], [41.55, 92.37], [70.73, 92.2]])
# Noise with a grain of a few pixels, in which a tenth of a pixel's error shows.
GRAIN = np.random.default_rng(1).integers(0, 256, (SIDE // 3, SIDE // 3, 3), np.uint8)
PICTURE = cv2.resize(GRAIN, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)


def write_finder(name, side, row, decode, **preprocess):
    """A model that always gives this one row."""
    head = np.zeros((1, len(row), 64), np.float32)
    head[0, :, 0] = row
    graph = helper.make_graph(
        [helper.make_node("Constant", [], ["y"], value=numpy_helper.from_array(head))],
        name,
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 3, side, side])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, head.shape)],
    )
    opsets = [helper.make_opsetid("", 13)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), f"{name}.onnx")
    decode = {"labels": [name], "head-order": "channels-first", "box-units": "pixels", **decode}
    manifest = {"model": {"path": f"{name}.onnx"}, "preprocess": preprocess, "decode": decode}
    Path(f"{name}.yaml").write_text(json.dumps(manifest))


def write_pose(name, side, box, points, **preprocess):
    row = [*box, 0.9, *np.column_stack([points, np.ones(len(points))]).ravel()]
    write_finder(
        name, side, row, {"type": "yolov8-pose", "num-keypoints": len(points)}, **preprocess
    )


def cut(launch, size, picture=PICTURE, before="", status=0, **keys):
    """What a second model is shown of the detection of first.yaml."""
    output = {"name": "picture", "dtype": "float32", "shape": [1, size[1], size[0], 3]}
    stage = {"id": "only", "kernel": "preproc", "range": [0, 255], "pad": 0, "outputs": [output]}
    Path("second.yaml").write_text(json.dumps({"stages": [{**stage, **keys}]}))
    Path("in.raw").write_bytes(picture.tobytes())
    done = launch(
        f"filesrc location=in.raw ! rawvideoparse format=rgb width={SIDE} height={SIDE} {before}"
        " ! npuinfer manifest=first.yaml ! npuprocesscvu manifest=second.yaml"
        " ! filesink location=out.raw",
        status=status,
    )
    return done.stderr if status else np.fromfile("out.raw", np.float32).reshape(*size[::-1], 3)


def rotation(angle):
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def warp_box(centre, sides, angle, size):
    """In OpenCV's terms, where whole numbers are the centres of pixels."""
    linear = rotation(angle) * np.divide(sides, size)
    matrix = np.column_stack([linear, centre + linear @ (0.5 - np.divide(size, 2)) - 0.5])
    return cv2.warpAffine(PICTURE, matrix, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)


def assert_same(ours, theirs):
    assert np.abs(ours - theirs).mean() < 0.5


@pytest.mark.parametrize("degrees", [-45, -20, 0, 7, 45])
def test_a_face_is_fitted_as_opencv_fits_it(launch, degrees):
    jitter = np.random.default_rng(2).normal(0, 1, (5, 2))
    points = (PLACES - 56) @ rotation(np.radians(degrees)).T * 1.3 + [120, 135] + jitter
    write_pose("first", SIDE, [120, 135, 90, 110], points)
    terms = [row for x, y in points for row in ([x, -y, 1, 0], [y, x, 0, 1])]
    a, b, x, y = np.linalg.lstsq(np.array(terms), PLACES.ravel())[0]

    ours = cut(launch, (112, 112), region={"fit-keypoints": PLACES.tolist()})

    assert_same(ours, cv2.warpAffine(PICTURE, np.array([[a, -b, x], [b, a, y]]), (112, 112)))


HAND = {"square": True, "scale": 2.6, "shift": [0, -0.5], "upright": [0, 2]}
PALM = [120, 140, 50, 40], [[100, 160], [0, 0], [130, 120]]
PALM_ANGLE = np.arctan2(3, 4)
PALM_CENTRE = np.array([132, 124])


@pytest.mark.parametrize(
    "tag, stored",
    [
        ("rotate-0", PICTURE),
        ("rotate-90", np.rot90(PICTURE)),
        ("flip-rotate-0", PICTURE[:, ::-1]),
    ],
)
def test_a_hand_is_cut_from_the_upright_picture(launch, tag, stored):
    write_pose("first", SIDE, *PALM)
    before = f"! taginject tags=image-orientation={tag}"
    ours = cut(launch, (96, 96), stored, before, region=HAND)
    assert_same(ours, warp_box(PALM_CENTRE, (130, 130), PALM_ANGLE, (96, 96)))


def test_a_turned_box_is_cut_upright(launch):
    write_finder("first", SIDE, [130, 120, 160, 40, 0.9, 0.5], {"type": "yolov8-obb"})
    ours = cut(launch, (200, 32), resize="fit-height")
    assert_same(ours[:, :128], warp_box([130, 120], (160, 40), 0.5, (128, 32)))
    assert not ours[:, 128:].any()


def test_results_come_back_through_the_turn(npu):
    write_pose("first", SIDE, *PALM)
    points = np.array([[48, 48], [48, 0], [90, 70]])
    write_pose("second", 96, [48, 48, 72, 24], points, region=HAND)
    Image.fromarray(PICTURE).save("a.png")

    (palm,) = json.loads(npu("run", "first.yaml", "second.yaml", "-i", "a.png").stdout)[
        "detections"
    ]

    (hand,) = palm["detections"]
    expected = PALM_CENTRE + (points - 48) @ rotation(PALM_ANGLE).T * 130 / 96
    assert np.array(hand["keypoints"])[:, :2] == pytest.approx(expected, abs=0.06)
    assert hand["angle"] == pytest.approx(PALM_ANGLE, abs=0.01)
    assert hand["box"][2:] == pytest.approx([97.5, 32.5], abs=0.06)


def test_missing_keypoints_are_an_error(launch):
    write_pose("first", SIDE, *PALM)
    said = cut(launch, (112, 112), status=1, region={"fit-keypoints": PLACES.tolist()})
    assert 'needs 5 keypoints, but the detection "first" has 3' in said


@pytest.mark.parametrize(
    "region, message",
    [
        ({"upright": [1, 1]}, "two different keypoints"),
        ({"level": 1}, "two different keypoints"),
        ({"level": [0, 1], "upright": [0, 2]}, "keep one of the two"),
        ({"scale": 0}, "from 0.0625 to 16"),
        ({"fit-keypoints": [[1, 2, 3], [4, 5, 6]]}, "an x and a y"),
        ({"fit-keypoints": [[5, 5], [5, 5]]}, "two places or more"),
        ({"fit-keypoints": [[0.3, 0.4], [0.7, 0.4]]}, "multiply fractions by 96 and 96"),
        ({"fit-keypoints": PLACES.tolist(), "scale": 2}, "has no effect"),
        ({"sqare": True}, "square"),
        (2.6, "region"),
    ],
)
def test_a_region_that_cannot_be_meant_is_refused(npu, region, message):
    write_pose("second", 96, [48, 48, 72, 24], PALM[1], region=region)
    assert message in npu("check", "second.yaml", status=1).stderr
