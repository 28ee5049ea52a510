"""What a model's file states about itself is read, whatever the file's format."""

import json
import shutil
import zipfile
from pathlib import Path

import onnx
import pytest
import scene
import yaml
from onnx import TensorProto, helper
from test_engines import need as need
from test_init import export, settings

NAMES = ['men\'s "best"', "back\\slash\xa0", "\U0001f600 né: {x}"]
ULTRALYTICS = {
    "description": "Ultralytics YOLO11n model trained on data.yaml",
    "stride": 32,
    "task": "detect",
    "batch": 1,
    "imgsz": [64, 64],
    "names": dict(enumerate(NAMES)),
    "args": {"batch": 1, "dynamic": False, "opset": None, "nms": False},
    "end2end": False,
}


def zip_into(path, files):
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)


def write_export(fixtures, form):
    """The fixture detector, with its metadata where Ultralytics' exporter puts it."""
    if form == "onnx":
        model = onnx.load(fixtures / "detector.onnx")
        helper.set_model_props(model, {key: str(value) for key, value in ULTRALYTICS.items()})
        onnx.save(model, "detector.onnx")
        return "detector.onnx"
    if form == "openvino":
        shutil.copy(fixtures / "detector.bin", ".")
        text = yaml.safe_dump(ULTRALYTICS, sort_keys=False, allow_unicode=True)
        Path("metadata.yaml").write_text(text)
        return shutil.copy(fixtures / "detector.xml", ".")
    path = shutil.copy(fixtures / "detector.tflite", ".")
    if form == "tflite":
        zip_into(path, {"metadata.json": json.dumps(ULTRALYTICS, indent=2)})
    elif form == "older tflite":
        zip_into(path, {"temp_meta.txt": str(ULTRALYTICS)})
    else:
        zip_into(path, {"notes.txt": "a\nb\nc", "labels.txt": "\r\n".join([*NAMES, ""])})
    return path


def list_labels(npu, model):
    for index, colour in enumerate(scene.COLOURS):
        scene.picture(colour=colour, size=(64, 64)).save(f"{index}.png")
    lines = scene.parse_lines(
        npu("run", model, *["-i", "0.png", "-i", "1.png", "-i", "2.png"]).stdout
    )
    return [found["label"] for line in lines for found in line["detections"]]


@pytest.mark.parametrize("form", ["onnx", "tflite", "older tflite", "openvino", "label file"])
def test_names_and_task(npu, need, build_dir, form):
    model = write_export(build_dir / "tests/fixtures", form)
    need({"onnx": "onnxruntime", "openvino": "openvino"}.get(form, "litert"))
    assert list_labels(npu, model) == NAMES
    assert ("from the model's Ultralytics" in npu("init", model).stdout) == (form != "label file")


def test_paddle_lists_names_as_characters(npu, onnxruntime, build_dir):
    model = onnx.load(build_dir / "tests/fixtures/detector.onnx")
    helper.set_model_props(model, {"character": "0\n90\n180\n"})
    onnx.save(model, "m.onnx")
    assert list_labels(npu, "m.onnx") == ["0", "90", "180"]


def test_zipped_labels_of_a_public_model(npu, need, data):
    need("litert")
    model = data / "models/tflite/mobilenet_v2_1.0_224_inat_bird_quant.tflite"
    (line,) = scene.parse_lines(npu("run", model, "-i", data / "images/photos/parrot.jpg").stdout)
    assert line["classes"][0]["label"] == "Ara macao (Scarlet Macaw)"


@pytest.mark.parametrize("nms, limit, most", [(True, 1, 1), (True, 2, 1), (False, 1, 4)])
def test_an_export_with_nms_never_gets_more_than_its_batch(npu, onnxruntime, nms, limit, most):
    """The model's result is the shape of the batch that it was given."""
    nodes = [
        helper.make_node("Shape", ["x"], ["shape"]),
        helper.make_node("Cast", ["shape"], ["sizes"], to=TensorProto.FLOAT),
        helper.make_node("ReduceMax", ["x"], ["top"], axes=[1, 2, 3], keepdims=1),
        helper.make_node("Flatten", ["top"], ["column"]),
        helper.make_node("Max", ["column", "sizes"], ["y"]),
    ]
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["n", 3, 8, 8])
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, ["n", 4])
    graph = helper.make_graph(nodes, "batch", [x], [y])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    helper.set_model_props(model, {"batch": str(limit), "args": str({"dynamic": True, "nms": nms})})
    onnx.save(model, "m.onnx")
    Path("m.yaml").write_text(
        "model: {path: m.onnx, inputs: [{name: x, shape: [4, 3, 8, 8]}]}\n"
        "decode: {type: embedding}\n"
    )
    scene.picture().save("a.png")
    (line,) = scene.parse_lines(npu("run", "m.yaml", "-i", "a.png").stdout)
    assert line["embedding"] == [most, 3, 8, 8]


def init(npu, outputs, side=224, metadata=None, **files):
    for name, content in files.items():
        Path(f"{name}.json").write_text(json.dumps(content))
    text = npu("init", export(outputs, (1, 3, side, side), metadata=metadata)).stdout
    return settings(text)


@pytest.mark.parametrize(
    "keys, shape, family",
    [
        ({"args": {"nms": True}}, (1, 100, 6), "yolo26"),
        ({"end2end": True, "description": "Ultralytics best model"}, (1, 100, 6), "yolo26"),
        ({"args": {"nms": True}, "task": "obb"}, (1, 100, 7), "yolo26-obb"),
        ({"head": "RTDETRDecoder"}, (1, 300, 6), "rt-detr"),
        ({"task": "semantic"}, (1, 2, 8, 8), "semantic"),
        ({"task": "depth"}, (1, 1, 64, 64), "depth"),
        ({}, (1, 6, 84), "yolov8"),
    ],
)
def test_ultralytics_says_what_the_shape_does_not(npu, onnxruntime, keys, shape, family):
    stated = {**ULTRALYTICS, "names": {0: "a", 1: "b"}, **keys}
    values, guesses = init(npu, {"o": shape}, 64, {k: str(v) for k, v in stated.items()})
    assert (values["type"], "type" in guesses) == (family, False)
    assert values["resize"] == ("stretch" if family == "rt-detr" else "letterbox")


def test_ultralytics_crops_a_classifier_with_antialiasing(npu, onnxruntime):
    stated = {key: str(value) for key, value in {**ULTRALYTICS, "task": "classify"}.items()}
    values, guesses = init(npu, {"o": (1, 3)}, 64, stated)
    recipe = [values[key] for key in ("scaling", "resize", "crop-fraction", "range")]
    assert (recipe, guesses) == (["antialiased-bilinear", "crop", "1", "[0, 1]"], set())


@pytest.mark.parametrize("maker", ["Ultralytics", "config.json"])
def test_a_task_that_cannot_be_decoded_is_named(npu, onnxruntime, maker):
    """The map's shape would do for a segmenter."""
    stated = {key: str(value) for key, value in {**ULTRALYTICS, "task": "flow"}.items()}
    if maker == "config.json":
        Path("config.json").write_text('{"architectures": ["PerceiverForOpticalFlow"]}')
    export({"o": (1, 2, 64, 64)}, (1, 3, 64, 64), metadata=stated if maker == "Ultralytics" else {})
    scene.picture().save("a.png")
    message = npu("run", "m.onnx", "-i", "a.png", status=1).stderr
    assert maker in message
    assert 'flow", which gst-npu cannot decode' in message.lower()
    assert "type" not in settings(npu("init", "m.onnx").stdout)[0]


def test_paddle_ocr_reads_a_sign_with_no_manifests(npu, onnxruntime, data):
    models = [data / f"models/ocr/ch_PP-OCRv4_{part}_infer.onnx" for part in ("det", "rec")]
    (line,) = scene.parse_lines(npu("run", *models, "-i", data / "images/sign.png").stdout)
    drawn = json.loads((data / "expected/text.json").read_text())["sign.png"]
    assert sorted(box["text"] for box in line["detections"]) == sorted(box["text"] for box in drawn)


def test_an_alphabet_and_a_blank_make_a_recogniser(npu, onnxruntime):
    values, guesses = init(npu, {"o": (1, 40, 5)}, 48, {"character": "a\nb\nc"})
    assert (values["type"], values["resize"], "type" in guesses) == ("ctc", "fit-height", False)


TIMM = {
    "input_size": [3, 224, 224],
    "test_input_size": [3, 288, 288],
    "interpolation": "bicubic",
    "crop_pct": 0.95,
    "test_crop_pct": 1.0,
    "mean": [0.1, 0.2, 0.3],
    "std": [0.5, 0.5, 0.5],
}


@pytest.mark.parametrize(
    "side, mode, width, expected",
    [
        (224, "center", 128, ["classification", "crop", "0.95"]),
        (288, "center", 128, ["classification", "crop", "1"]),
        (224, "squash", 100, ["embedding", "stretch", "0.95"]),
    ],
)
def test_the_recipe_of_timm(npu, onnxruntime, side, mode, width, expected):
    recipe = {**TIMM, "crop_mode": mode}
    config = {"num_classes": 128, "num_features": 100, "pretrained_cfg": recipe}
    values, guesses = init(npu, {"o": (1, width)}, side, config=config)
    assert [values[key] for key in ("type", "resize", "crop-fraction")] == expected
    assert (values["scaling"], values["mean"]) == ("antialiased-bicubic", "[0.1, 0.2, 0.3]")
    assert not guesses


SQUARE = {"height": 224, "width": 224}


@pytest.mark.parametrize(
    "kind, keys, expected",
    [
        ("ViT", {"size": SQUARE}, ("stretch", None, "antialiased-bilinear")),
        ("ConvNext", {"size": 224, "crop_pct": 0.875}, ("crop", "0.875", "antialiased-bilinear")),
        ("ConvNext", {"size": 384, "crop_pct": 0.875}, ("stretch", None, "antialiased-bilinear")),
        (
            "Bit",
            {"size": {"shortest_edge": 256}, "crop_size": SQUARE},
            ("crop", "0.875", "antialiased-bicubic"),
        ),
        ("DeiT", {"size": 256, "crop_size": 224}, ("stretch", "0.875", "antialiased-bicubic")),
        ("EfficientNet", {"size": SQUARE}, ("stretch", None, "nearest")),
    ],
)
def test_the_recipes_of_transformers(npu, onnxruntime, kind, keys, expected):
    """Each class of preprocessor has its own defaults, and its own meaning for a size."""
    keys = {"image_processor_type": f"{kind}ImageProcessor", **keys}
    keys |= {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    values, _ = init(npu, {"logits": (1, 10)}, preprocessor_config=keys)
    assert tuple(values.get(key) for key in ("resize", "crop-fraction", "scaling")) == expected
    assert values["std"] == str([0.25 if kind == "EfficientNet" else 0.5] * 3)


def test_an_encoder_of_transformers_gives_its_pooled_vector(npu, onnxruntime):
    outputs = {"last_hidden_state": (1, 257, 384), "pooler_output": (1, 384)}
    values, _ = init(npu, outputs, config={"architectures": ["Dinov2Model"]})
    assert (values["type"], values["ignore"]) == ("embedding", "[last_hidden_state]")
