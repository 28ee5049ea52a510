"""gst-npu calibrate: a float detector, cut and quantised, still finds its objects."""

import json
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
import scene
from onnx import helper, numpy_helper
from PIL import Image

YOLOX = """\
model: {{path: {data}/models/yolox_nano.onnx}}
preprocess: {{color: bgr, align: top-left, range: [0, 255]}}
decode: {{type: yolox, labels: coco}}
"""
YOLOV8 = """\
model: {{path: {data}/models/copyleft/{name}.onnx}}
decode: {{type: {kind}}}
"""


def write_yolox(sigmoid="Sigmoid"):
    """A YOLOX of strides 16 and 32 that boxes each pure red, green or blue cell of 16 pixels."""
    contrast = 2 * np.eye(3) - 1
    nodes, constants = [], {"flat": np.array([1, 8, -1])}
    for stride, lift in ((16, -7), (32, -9)):
        pool = {"kernel_shape": [stride] * 2, "strides": [stride] * 2}
        nodes.append(helper.make_node("AveragePool", ["images"], [f"mean{stride}"], **pool))
        for part, weights, bias in (
            ("box", np.zeros((4, 3)), [0.5, 0.5, 0, 0]),
            ("obj", np.zeros((1, 3)), [6]),
            ("cls", 10 * contrast, [lift] * 3),
        ):
            name = f"{part}{stride}"
            constants[f"{name}.w"] = np.float32(weights).reshape(-1, 3, 1, 1)
            constants[f"{name}.b"] = np.float32(bias)
            raw = name if part == "box" else f"{name}.raw"
            nodes.append(
                helper.make_node("Conv", [f"mean{stride}", f"{name}.w", f"{name}.b"], [raw])
            )
            if part != "box":
                nodes.append(helper.make_node(sigmoid, [raw], [name]))
        parts = [f"{part}{stride}" for part in ("box", "obj", "cls")]
        nodes.append(helper.make_node("Concat", parts, [f"level{stride}"], axis=1))
        nodes.append(helper.make_node("Reshape", [f"level{stride}", "flat"], [f"flat{stride}"]))
    nodes.append(helper.make_node("Concat", ["flat16", "flat32"], ["joined"], axis=2))
    nodes.append(helper.make_node("Transpose", ["joined"], ["output"], perm=[0, 2, 1]))
    graph = helper.make_graph(
        nodes,
        "small",
        [helper.make_tensor_value_info("images", onnx.TensorProto.FLOAT, [1, 3, 64, 64])],
        [helper.make_tensor_value_info("output", onnx.TensorProto.FLOAT, [1, 20, 8])],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", 13)]
    Path("in put").mkdir()
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=opsets), "in put/small.onnx")
    Path("in put/names.txt").write_text("red\ngreen\nblue\n")
    Path("in put/float.yaml").write_text(
        "model: {path: small.onnx, engine: onnxruntime}\npreprocess: {resize: stretch}\n"
        "decode: {type: yolox, labels: names.txt, head-order: boxes-first}\n"
    )
    scene.picture(0, 0, "blue").save("sample.png")
    return "in put/float.yaml"


def read_scales(text):
    entries = re.findall(r"name: ([\w.]+),[^}]*scale: (\S+), zero-point: (\S+)}", text)
    return {name: (float(scale), int(zero_point)) for name, scale, zero_point in entries}


@pytest.fixture
def run_both_routes(npu):
    """Runs a calibrated manifest fused and through the conversion elements, which must agree."""

    def run(text, images):
        Path("fused.yaml").write_text(text)
        Path("apart.yaml").write_text(text + "fuse: none\n")
        elements = [
            re.findall(r"\bnpu(?:process|quant|detess|box)\w+", npu("pipeline", name).stdout)
            for name in ("fused.yaml", "apart.yaml")
        ]
        assert elements[0] == ["npuprocesscvu", "npuprocessmla", "npuboxdecode"]
        assert elements[1][1::2] == ["npuquanttess", "npudetessdequant"]
        lines = npu("run", "fused.yaml", "-i", images).stdout
        assert lines == npu("run", "apart.yaml", "-i", images).stdout
        return scene.parse_lines(lines)

    return run


def test_a_small_yolox(npu, onnxruntime, run_both_routes):
    text = npu("calibrate", write_yolox(), "-i", "sample.png").stdout
    scales = read_scales(text)
    assert list(scales) == ["images", "box16", "obj16", "cls16", "box32", "obj32", "cls32"]
    assert scales["images"] == scales["cls32"] == (pytest.approx(1 / 255), -128)
    assert scales["box16"] == (pytest.approx(0.5 / 255), -128)
    scene.picture().save("a.png")
    scene.assert_finds(*run_both_routes(text, "a.png"))


def test_named_heads_take_the_range_of_all_samples(npu, onnxruntime, run_both_routes):
    manifest = write_yolox()
    Image.new("RGB", (64, 64), "white").save("white.png")
    heads = [f"--head={name}" for name in ("box16", "obj16.raw", "cls16.raw")]
    text = npu("calibrate", manifest, "-i", "sample.png", "-i", "white.png", *heads).stdout
    # The class logits run from -10 - 7, for a wrong colour, to 10 - 7.
    assert read_scales(text)["cls16.raw"] == (pytest.approx(20 / 255), round(17 / 20 * 255) - 128)
    scene.assert_finds(*run_both_routes(text, "sample.png"), 0, 0, "blue")


def test_refusals(npu, cells):
    def refusal(*arguments, status=1):
        done = npu("calibrate", *arguments, status=status)
        assert done.stdout == ""
        return done.stderr

    manifest = write_yolox(sigmoid="Log")
    Path("bad.png").write_text("not a picture")
    Path("long.yaml").write_text(npu("expand", cells).stdout)
    assert "-i" in refusal(manifest, status=2)
    assert '"cls16" holds a value that is not finite' in refusal(manifest, "-i", "sample.png")
    assert "not every sample" in refusal(manifest, "-i", "bad.png")
    assert "nowhere" in refusal(manifest, "-i", "sample.png", "--head", "nowhere")
    assert "will not do" in refusal(manifest, "-i", "sample.png", "--head", "box16")
    assert "no place to cut" in refusal(cells, "-i", "sample.png")
    assert "short form" in refusal("long.yaml", "-i", "sample.png")


def overlap(a, b):
    sides = [min(a[i] + a[i + 2], b[i] + b[i + 2]) - max(a[i], b[i]) for i in (0, 1)]
    shared = max(sides[0], 0) * max(sides[1], 0)
    return shared / (a[2] * a[3] + b[2] * b[3] - shared)


@pytest.mark.parametrize(
    ("manifest", "name", "kind", "count"),
    [
        (YOLOX, "yolox_nano", "yolox", 9),
        (YOLOV8, "yolov8n_int8", "yolov8", 6),
        (YOLOV8, "yolov8n_seg_int8", "yolov8-seg", 10),
    ],
    ids=["yolox", "yolov8", "yolov8-seg"],
)
@pytest.mark.slow
def test_a_real_detector(npu, data, onnxruntime, run_both_routes, manifest, name, kind, count):
    """Calibrated on one set of pictures, it finds on another what a separate program found with the
    uncut model."""
    Path("float.yaml").write_text(manifest.format(data=data, name=name, kind=kind))
    text = npu("calibrate", "float.yaml", "-i", data / "images/photos").stdout
    assert text.count("layout: blocked") == count
    assert text.count("dtype: int8") == count + 1

    coco = json.loads((data / "images/coco_instances.json").read_text())
    categories = sorted(category["id"] for category in coco["categories"])
    files = {image["id"]: image["file_name"] for image in coco["images"]}
    lines = run_both_routes(text, data / "images/coco")
    found = {Path(line["source"]).name: line["detections"] for line in lines}
    expected = json.loads((data / f"expected/coco/{name}.json").read_text())
    sure = [box for box in expected if box["score"] > 0.5]
    overlaps = [
        max(
            (
                overlap(box["bbox"], ours["box"])
                for ours in found[files[box["image_id"]]]
                if categories[ours["class"]] == box["category_id"]
            ),
            default=0,
        )
        for box in sure
    ]
    total = sum(map(len, found.values()))
    matched = sum(value > 0.8 for value in overlaps)
    print(f"{name}: {matched}/{len(sure)}, IoU {np.mean(overlaps):.3f}, {total}/{len(expected)}")
    assert matched >= 0.95 * len(sure) > 50
    assert np.mean(overlaps) > 0.93
    assert total == pytest.approx(len(expected), rel=0.1)
