"""ONNX files as people save and edit them, on both engines that read them."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from PIL import Image
from test_engines import need  # noqa: F401

pytestmark = pytest.mark.parametrize("engine", ["onnxruntime", "openvino"])


def port(name, *shape):
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


def save(path, nodes, inputs, outputs, weights=(), stated=(), **options):
    graph = helper.make_graph(nodes, "g", inputs, outputs, weights, value_info=stated)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    Path(path).parent.mkdir(exist_ok=True)
    onnx.save(model, path, **options)


@pytest.fixture
def infer(launch, need, engine):
    """Give the floats that come out of the model for those that go in."""
    need(engine)

    def run(values, **model):
        text = {"model": {"engine": engine, **model}, "preprocess": "none"}
        Path("m.yaml").write_text(json.dumps(text))
        np.float32(values).tofile("in.bin")
        launch("filesrc location=in.bin ! npuprocessmla manifest=m.yaml ! filesink location=out")
        return np.fromfile("out", np.float32).tolist()

    return run


def save_adder(folder, value):
    """Adds 16 weights of that value twice: as an initialiser, and as a Constant node's."""
    weights = numpy_helper.from_array(np.full([1, 16], value, np.float32), "w")
    nodes = [
        helper.make_node("Constant", [], ["c"], value=weights),
        helper.make_node("Add", ["x", "w"], ["once"]),
        helper.make_node("Add", ["once", "c"], ["twice"]),
        helper.make_node("Neg", ["twice"], ["y"]),
    ]
    external = {"location": "m.data", "size_threshold": 0, "convert_attribute": True}
    ports = [port("x", 1, 16)], [port("y", 1, 16)]
    save(f"{folder}/m.onnx", nodes, *ports, [weights], save_as_external_data=True, **external)


def test_a_cut_model_has_its_own_weights_and_not_the_current_folders(infer, engine):
    save_adder("ours", 1)
    save_adder(".", 100)
    cut = {"engine": "emulator", "options": {"backend": engine}, "outputs": [{"name": "twice"}]}
    assert infer(range(16), path="ours/m.onnx", **cut) == [*range(2, 18)]


def test_weights_may_be_overwritten_under_a_loaded_model(need, engine):
    need(engine)
    save_adder(".", 1)
    text = {"model": {"path": "m.onnx", "engine": engine}, "preprocess": "none"}
    Path("m.yaml").write_text(json.dumps(text))
    line = "gst-launch-1.0 -q fdsrc ! npuprocessmla manifest=m.yaml ! fdsink sync=false"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(["timeout", "120", *line.split()], **pipes) as process:
        for _ in range(2):
            process.stdin.write(bytes(64))
            assert np.frombuffer(process.stdout.read(64), np.float32).tolist() == [-2] * 16
            os.truncate("m.data", 0)
    assert process.returncode == 0


def test_an_output_may_be_an_input_or_a_weight(infer):
    weights = numpy_helper.from_array(np.full([1, 16], 5, np.float32), "w")
    outputs = [port(name, 1, 16) for name in "yxwz"]
    nodes = [helper.make_node("Neg", ["x"], ["y"]), helper.make_node("Identity", ["x"], ["z"])]
    save("m.onnx", nodes, [port("x", 1, 16)], outputs, [weights])
    assert infer([3] * 16, path="m.onnx") == [-3] * 16 + [3] * 16 + [5] * 16 + [3] * 16


@pytest.mark.parametrize(("batch", "stated_batch"), [(1, 1), ("n", "n"), ("n", 1)])
def test_sizes_left_from_the_export_are_ignored(npu, need, engine, batch, stated_batch):
    """The file was exported at 64 x 64, and gives the mean of each 16 x 16 cell of each colour."""
    need(engine)
    nodes = [
        helper.make_node("AveragePool", ["x"], ["cells"], kernel_shape=[16, 16], strides=[16, 16]),
        helper.make_node("Flatten", ["cells"], ["y"]),
    ]
    ports = [port("x", batch, 3, "h", "w")], [port("y", stated_batch, 48)]
    save("m.onnx", nodes, *ports, stated=[port("cells", 1, 3, 4, 4)])
    inputs = [{"name": "x", "shape": [2 if batch == "n" else 1, 3, 16, 32]}]
    model, preprocess = {"path": "m.onnx", "engine": engine, "inputs": inputs}, {"range": [0, 255]}
    text = {"model": model, "preprocess": preprocess, "decode": {"type": "embedding"}}
    Path("m.yaml").write_text(json.dumps(text))
    Image.new("RGB", (32, 16), (10, 20, 30)).save("a.png")
    line = json.loads(npu("run", "m.yaml", "-i", "a.png").stdout)
    assert line["embedding"] == pytest.approx([10, 10, 20, 20, 30, 30])
