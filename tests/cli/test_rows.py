"""Outputs whose number of rows depends on the picture, as after suppression in the graph."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from PIL import Image
from scene import parse_lines
from test_engines import need  # noqa: F401

ROWS = np.float32([[2, 2, 6, 6, 0.9, 0], [8, 8, 24, 24, 0.8, 1], [30, 30, 50, 60, 0.7, 2]])
FOUND = [(0, [2, 2, 4, 4]), (1, [8, 8, 16, 16]), (2, [30, 30, 20, 30])]
LEVELS, COUNTS = [128, 0, 255, 200, 0], [1, 0, 3, 2, 0]


@pytest.fixture(autouse=True)
def pictures(private_folders, onnxruntime):
    Path("pictures").mkdir()
    for index, level in enumerate(LEVELS):
        Image.new("RGB", (64, 64), (level,) * 3).save(f"pictures/{index}.png")


def write_model(tables, limits=(0.3, 0.7, 0.9), batch=1):
    """Each output keeps those of its table's rows whose limit the picture's mean passes."""
    nodes = [
        helper.make_node("ReduceMean", ["images"], ["mean"], keepdims=0),
        helper.make_node("Greater", ["mean", "limits"], ["keep"]),
    ]
    constants, outputs = [numpy_helper.from_array(np.float32(limits), "limits")], []
    for name, table in tables.items():
        nodes.append(helper.make_node("Compress", [f"all_{name}", "keep"], [name], axis=1))
        constants.append(numpy_helper.from_array(table[None], f"all_{name}"))
        dtype = helper.np_dtype_to_tensor_dtype(table.dtype)
        outputs.append(helper.make_tensor_value_info(name, dtype, [batch, "n", *table.shape[1:]]))
    images = helper.make_tensor_value_info("images", onnx.TensorProto.FLOAT, [batch, 3, 64, 64])
    graph = helper.make_graph(nodes, "g", [images], outputs, constants)
    opsets = [helper.make_opsetid("", 13)]
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=opsets), "m.onnx")


def write_manifest(kind="yolov10", path="m.onnx", **model):
    model["path"] = str(path)
    Path("m.yaml").write_text(json.dumps({"model": model, "decode": {"type": kind}}))


def find(npu, manifest="m.yaml", *arguments):
    frames = parse_lines(npu("run", "-q", manifest, "-i", "pictures", *arguments).stdout)
    return [[(found["class"], found["box"]) for found in frame["detections"]] for frame in frames]


@pytest.mark.parametrize("engine", ["onnxruntime", "openvino", "litert", "emulator"])
def test_every_engine_gives_each_pictures_own_rows(npu, need, build_dir, engine):  # noqa: F811
    if engine != "emulator":
        need(engine)
    write_model({"output0": ROWS})
    path = build_dir / "tests/fixtures/rows.tflite" if engine == "litert" else "m.onnx"
    write_manifest(path=path, engine=engine)
    assert find(npu) == [FOUND[:count] for count in COUNTS]


def test_lists_that_a_blank_picture_does_not_leave_empty(npu):
    tables = {"dets": ROWS[:, :5], "labels": np.int64([0, 1, 2])}
    write_model(tables, limits=(-1, -1, 0.7), batch="batch")
    write_manifest("postprocessed")
    expected = [FOUND[:count] for count in (2, 2, 3, 3, 2)]
    assert find(npu) == expected
    assert find(npu, "m.yaml", "-i", "pictures", "--batch-size", "2").count(FOUND) == 4
    Path("long.yaml").write_text(npu("expand", "m.yaml").stdout)
    assert find(npu, "long.yaml") == expected
    assert npu("codegen", "m.yaml").stdout.count(".varies = TRUE") == 2


def test_quantised_rows_are_filled_with_their_zero(npu):
    write_model({"output0": ROWS * np.float32([1, 1, 1, 1, 0, 1]) + np.float32([0, 0, 0, 0, 1, 0])})
    output = {"name": "output0", "dtype": "int8", "scale": 0.5, "zero-point": -100}
    write_manifest(engine="emulator", outputs=[output])
    assert find(npu) == [FOUND[:count] for count in COUNTS]


def test_more_rows_than_the_stage_holds_is_an_error(npu):
    write_model({"output0": ROWS})
    write_manifest(outputs=[{"name": "output0", "shape": [1, 2, 6]}])
    said = npu("run", "-q", "m.yaml", "-i", "pictures/2.png", status=1).stderr
    assert "came out as float32 [1,3,6], which does not fit in float32 [1,2,6]" in said
