"""gst-npu init: on public models against a separate program's results, and on made-up exports."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
import scene
from onnx import TensorProto, helper, numpy_helper
from PIL import Image
from test_real_models import COCO_IDS, iou

PHOTOS = ["grace_hopper.bmp", "face.jpg"]
# Each model's family, and the name of the photographs' first finding.
MODELS = {
    "yolox_nano": ("yolox", "person"),
    "nanodet_m_320": ("nanodet", "person"),
    "ssd_mobilenet_v1_u8": ("ssd", "person"),
    "yunet_n_320_320": ("yunet", "face"),
    "yunet_n_320_s8": ("yunet", "face"),
    "yunet_n_dynamic": ("yunet", "face"),
    "ultraface_rfb_320": ("ultraface", "face"),
    "ultraface_rfb_320_raw": ("ultraface", "face"),
    "copyleft/yolov5n_fp16w": ("yolov5", "person"),
    "copyleft/yolov5n_u8": ("yolov5", "person"),
    "copyleft/yolov8n_int8": ("yolov8", "person"),
    "copyleft/yolov8n_seg_int8": ("yolov8-seg", "person"),
    "copyleft/yolo26n_int8": ("yolo26", "person"),
    "copyleft/yolo26n_pose_256_qdq": ("yolo26-pose", "person"),
}


def settings(text):
    """Each key's value, and the keys that are marked as guesses."""
    rows = re.findall(r"^ +(?:- )?(\{name: \w+|[\w-]+)[:,] (.*?) *(?:  # (.*))?$", text, re.M)
    return {key: value for key, value, _ in rows}, {k for k, _, why in rows if why[:6] == "guess:"}


def init_and_run(npu, model, *images):
    """The model has another name, and its manifest is saved in another folder."""
    Path("elsewhere").mkdir()
    Path("unnamed.onnx").symlink_to(model)
    text = npu("init", "unnamed.onnx").stdout
    Path("elsewhere/m.yaml").write_text(text)
    for image in images:
        Image.open(image).convert("RGB").save(f"{image.stem}.png", compress_level=1)
    inputs = [word for image in images for word in ("-i", f"{image.stem}.png")]
    return settings(text)[0], scene.parse_lines(npu("run", "elsewhere/m.yaml", *inputs).stdout)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.slow
def test_detectors_find_the_expected_boxes(npu, onnxruntime, data, name):
    family, subject = MODELS[name]
    stem = Path(name).name
    if subject == "face":
        expected = json.loads((data / "expected/photos.json").read_text())[stem]
        images = {photo: data / "images/photos" / photo for photo in PHOTOS}
    else:
        expected = json.loads((data / f"expected/coco/{stem}.json").read_text())
        best = sorted(expected, key=lambda box: (box["category_id"], -box["score"]))[:2]
        images = {b["image_id"]: data / f"images/coco/{b['image_id']:012}.jpg" for b in best}
    values, lines = init_and_run(npu, data / f"models/{name}.onnx", *images.values())
    threshold = 0.6 if subject == "face" else 0.3
    assert (values["type"], float(values["threshold"])) == (family, threshold)

    found = {key: line["detections"] for key, line in zip(images, lines, strict=True)}
    wanted = [
        box
        for box in expected
        if box["image_id"] in images and box["category_id"] == 1 and box["score"] > threshold + 0.2
    ]
    assert wanted
    for box in wanted:
        overlaps = [
            iou(d["box"], box["bbox"]) for d in found[box["image_id"]] if d["label"] == subject
        ]
        assert max(overlaps) >= (0.8 if re.search("[us]8|int8|qdq", name) else 0.9)


def test_classifier(npu, onnxruntime, data):
    model = data / "models/mobilenet_v1_050_160_u8.onnx"
    _, (line,) = init_and_run(npu, model, data / "images/photos/parrot.jpg")
    expected = json.loads((data / "expected/classify.json").read_text())[model.stem]["parrot.jpg"]
    assert line["classes"][0]["class"] == expected[0][0]
    assert line["classes"][0]["score"] == pytest.approx(expected[0][2], abs=0.03)
    assert settings(npu("init", model).stdout)[0]["labels"].endswith("imagenet1001.txt")


@pytest.mark.parametrize(
    "name, photo, label",
    [
        ("deeplabv3_mnv2_dm05_u8", "bird_segmentation.bmp", "bird"),
        ("selfie_segmentation", "grace_hopper.bmp", "foreground"),
    ],
)
def test_masks(npu, onnxruntime, data, name, photo, label):
    _, (line,) = init_and_run(npu, data / f"models/{name}.onnx", data / "images/photos" / photo)
    shares = {entry["label"]: entry["score"] for entry in line["classes"]}
    assert min(shares["background"], shares[label]) > 0.05
    assert shares["background"] + shares[label] > 0.98


def test_movenet(npu, onnxruntime, data):
    model = data / "models/movenet_lightning_u8.onnx"
    values, (line,) = init_and_run(npu, model, data / "images/photos/squat.bmp")
    (person,) = line["detections"]
    assert (values["type"], person["label"], len(person["keypoints"])) == ("movenet", "person", 17)


@pytest.mark.slow
def test_detr(npu, onnxruntime, data, build_dir):
    model = build_dir / "demo/detr-resnet-50.onnx"
    if not model.exists():
        pytest.skip("needs the model that ./dev demo gets")
    expected = json.loads((data / "expected/coco/detr_resnet50.json").read_text())
    box = max(expected, key=lambda box: box["score"])
    _, (line,) = init_and_run(npu, model, data / f"images/coco/{box['image_id']:012}.jpg")
    same = [found for found in line["detections"] if found["class"] == box["category_id"]]
    assert box["category_id"] in COCO_IDS
    assert max(iou(found["box"], box["bbox"]) for found in same) >= 0.9


def export(outputs, shape=(1, 3, 640, 640), first=(), extra=(), metadata=None, path="m.onnx"):
    """A model with outputs of those shapes that finds nothing. @first is its first operators."""
    nodes, constants, edge = [], [], "pixel_values"
    for index, (operator, *values) in enumerate(first):
        names = [f"c{index}_{i}" for i in range(len(values))]
        constants += map(numpy_helper.from_array, values, names)
        nodes.append(helper.make_node(operator, [edge, *names], [edge := f"e{index}"]))
    nodes.append(helper.make_node("ReduceMean", [edge], ["mean"], keepdims=0))
    nodes.append(helper.make_node("Sub", ["mean", "mean"], ["zero"]))
    constants.append(numpy_helper.from_array(np.float32(9), "nine"))
    nodes.append(helper.make_node("Sub", ["zero", "nine"], ["unlikely"]))
    for name, sizes in outputs.items():
        fill = "unlikely" if name == "logits" and len(sizes) == 3 else "zero"
        constants.append(numpy_helper.from_array(np.array(sizes), f"{name}_shape"))
        nodes.append(helper.make_node("Expand", [fill, f"{name}_shape"], [name]))
    inputs = [("pixel_values", TensorProto.FLOAT, shape), *extra]
    graph = helper.make_graph(
        nodes,
        "export",
        [helper.make_tensor_value_info(*entry) for entry in inputs],
        [helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in outputs.items()],
        constants,
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    helper.set_model_props(model, metadata or {})
    Path(path).parent.mkdir(exist_ok=True)
    onnx.save(model, path)
    return path


def init(npu, model):
    Path("m.yaml").write_text(npu("init", model).stdout)
    scene.picture().save("a.png")
    npu("run", "m.yaml", "-i", "a.png")
    return settings(Path("m.yaml").read_text())


@pytest.mark.parametrize(
    "family, side, outputs",
    [
        ("yolov8", 640, {"o": (1, 7, 8400)}),
        ("yolov5", 640, {"o": (1, 25200, 8)}),
        ("yolov5-seg", 640, {"o": (1, 25200, 117), "p": (1, 32, 160, 160)}),
        ("yolov8-pose", 640, {"o": (1, 56, 8400)}),
        ("yolox", 640, {"o": (1, 8400, 9)}),
        ("nanodet-plus", 416, {"o": (1, 3598, 112)}),
        ("rt-detr", 640, {"logits": (1, 300, 80), "boxes": (1, 300, 4)}),
        ("classification", 224, {"o": (1, 1000)}),
        ("embedding", 224, {"o": (1, 512)}),
        ("semantic", 512, {"o": (1, 19, 128, 128)}),
    ],
)
def test_family_by_shapes_is_a_guess(npu, onnxruntime, family, side, outputs):
    values, guesses = init(npu, export(outputs, (1, 3, side, side)))
    assert values["type"] == family
    assert {"type", "color", "resize", "range"} <= guesses


def export_yolo(scores, turned=False, shape=(1, 3, 320, 320)):
    """A head that joins its box to sigmoids of that many channels. It runs only at 320 x 320."""
    parts = {"box": (1, 4, 2100)} | {f"p{i}": (1, count, 2100) for i, count in enumerate(scores)}
    model = onnx.load(export(parts, shape))
    graph, sizes = model.graph, [1, 4 + sum(scores), 2100]
    graph.initializer.append(numpy_helper.from_array(np.array([3, 320, 320]), "size"))
    graph.node[0].input[0] = "sized"
    graph.node.insert(0, helper.make_node("Reshape", ["pixel_values", "size"], ["sized"]))
    joined = ["box", *(f"s{i}" for i in range(len(scores)))]
    graph.initializer.append(numpy_helper.from_array(np.float32(-9), "low"))
    for name in joined[1:]:
        graph.node.append(helper.make_node("Add", [f"p{name[1:]}", "low"], [f"{name}_logit"]))
        graph.node.append(helper.make_node("Sigmoid", [f"{name}_logit"], [name]))
    order = [0, 2, 1] if turned else [0, 1, 2]
    graph.node.append(helper.make_node("Concat", joined, ["joined"], axis=1))
    graph.node.append(helper.make_node("Transpose", ["joined"], ["o"], perm=order))
    del graph.output[:]
    graph.output.append(
        helper.make_tensor_value_info("o", TensorProto.FLOAT, [sizes[i] for i in order])
    )
    if isinstance(shape[2], str):
        graph.output[0].type.tensor_type.shape.dim[order[2]].dim_param = "cells"
    onnx.save(model, "m.onnx")
    return "m.onnx"


@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize(
    "family, scores", [("yolov8", [3]), ("yolov8", [80]), ("yolox", [1, 2]), ("yolox", [1, 80])]
)
def test_the_graph_tells_an_objectness_from_a_class(npu, onnxruntime, family, scores, turned):
    values, _ = settings(npu("init", export_yolo(scores, turned)).stdout)
    assert values["type"] == family


def test_a_free_size_that_the_graph_fixes(npu, onnxruntime):
    values, _ = init(npu, export_yolo([3], shape=(1, 3, "h", "w")))
    assert "[1, 3, 320, 320]" in values["{name: pixel_values"]


@pytest.mark.parametrize(
    "keys, fix",
    [
        ("labels: [face]", "class 0 is the background"),
        ("anchors: anchors.txt", 'under "priors"'),
    ],
)
def test_likely_mistakes_lead_to_their_fix(npu, onnxruntime, keys, fix):
    export({"scores": (1, 4420, 2), "boxes": (1, 4420, 4)}, (1, 3, 240, 320))
    Path("m.yaml").write_text(f"model: {{path: m.onnx}}\ndecode: {{type: ultraface, {keys}}}\n")
    assert fix in npu("check", "m.yaml", status=1).stderr


@pytest.mark.parametrize("widths", [[6], [4, 1, 1]])
def test_a_yolo_that_picks_its_best_class_gets_a_hint(npu, onnxruntime, widths):
    export({f"o{i}": (1, 8400, width) for i, width in enumerate(widths)})
    Path("m.yaml").write_text("model: {path: m.onnx}\ndecode: {type: yolov8, labels: coco}\n")
    assert '"type: postprocessed"' in npu("check", "m.yaml", status=1).stderr


def test_ultralytics_metadata_settles_what_shapes_cannot(npu, onnxruntime):
    metadata = {"task": "obb", "stride": "32", "imgsz": "[320, 320]", "names": "{0: 'a', 1: 'b'}"}
    values, guesses = init(npu, export({"o": (1, 7, 2100)}, ("n", 3, "h", "w"), metadata=metadata))
    assert values["type"] == "yolov8-obb"
    assert "[1, 3, 320, 320]" in values["{name: pixel_values"]
    assert not guesses


def test_hugging_face_files_above_the_model(npu, onnxruntime):
    mask = ("pixel_mask", TensorProto.INT64, ("n", "h", "w"))
    outputs = {"logits": (1, 100, 3), "pred_boxes": (1, 100, 4)}
    model = export(outputs, ("n", "c", "h", "w"), extra=[mask], path="onnx/model.onnx")
    config = {"architectures": ["YolosForObjectDetection"], "id2label": {"0": "tĭp", "1": "nib"}}
    Path("config.json").write_text(json.dumps(config, indent="\t"))
    preprocessor = {
        "do_normalize": True,
        "image_mean": [0.1, 0.2, 0.3],
        "image_std": 0.5,
        "rescale_factor": 1 / 255,
        "resample": 3,
        "size": {"height": 96, "width": 128},
    }
    Path("preprocessor_config.json").write_text(json.dumps(preprocessor))
    values, guesses = init(npu, model)
    assert "[1, 3, 96, 128]" in values["{name: pixel_values"]
    assert values["{name: pixel_mask"] == "shape: [1, 96, 128], value: 1}"
    assert (values["type"], values["range"]) == ("detr", "[0, 1]")
    assert values["scaling"] == "antialiased-bicubic"
    assert (values["mean"], values["std"]) == ("[0.1, 0.2, 0.3]", "[0.5, 0.5, 0.5]")
    assert not guesses & {"type", "labels", "mean", "std", "resize"}
    assert "nib" in npu("expand", "m.yaml").stdout


def test_broken_configuration_is_mentioned(npu, onnxruntime):
    Path("preprocessor_config.json").write_text('{"image_mean": [')
    text = npu("init", export({"o": (1, 10)})).stdout
    assert text.count("# preprocessor_config.json is left out") == 1


@pytest.mark.parametrize(
    "first, expected",
    [
        ([("Div", np.float32(255))], "[0, 255]"),
        ([("Mul", np.float32(1 / 127.5))], "[0, 255]"),
        ([("Sub", np.full((1, 3, 1, 1), 0.45, np.float32))], "[0, 1]"),
        (
            [(op, np.float32(1), np.int8(-128)) for op in ("QuantizeLinear", "DequantizeLinear")],
            "[0, 255]",
        ),
    ],
)
def test_first_operators_tell_the_range(npu, onnxruntime, first, expected):
    values, _ = init(npu, export({"o": (1, 10)}, (1, 3, 32, 32), first))
    assert values["range"] == expected
    assert "mean" not in values


def test_outputs_that_fit_no_decoder_end_in_tensors(npu, onnxruntime):
    Path("m.yaml").write_text(npu("init", export({"a": (1, 7), "b": (1, 9), "c": (1, 2)})).stdout)
    assert "No decoder fits" in Path("m.yaml").read_text()
    assert "npuboxdecode" not in npu("check", "m.yaml").stdout


def test_commands_take_a_model_with_an_awkward_name(npu, onnxruntime, build_dir):
    model = 'a: "b" #c é.onnx'
    shutil.copyfile(build_dir / "tests/fixtures/detector.onnx", model)
    scene.picture(size=(64, 64)).save("a.png")
    done = npu("run", model, "-i", "a.png")
    scene.assert_finds(*scene.parse_lines(done.stdout), size=(64, 64))
    assert "guessed" in done.stderr
    assert "yolov8" in npu("check", model).stdout
    npu("bench", model, "-n", 8, "--size", "64x64")


@pytest.mark.parametrize("content", [None, b"", b"\x08\x07not a model"])
def test_what_is_not_a_model_is_refused(npu, content):
    if content is not None:
        Path("m.onnx").write_bytes(content)
    done = npu("init", "m.onnx", status=1)
    assert (done.stdout, "m.onnx" in done.stderr) == ("", True)
