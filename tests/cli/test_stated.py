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
