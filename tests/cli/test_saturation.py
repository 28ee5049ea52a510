"""Quantised models that an engine's kernels would get wrong, or its compiler crash on."""

import json
import os
import platform
import shutil
from pathlib import Path

import numpy as np
import pytest
from onnx import helper, numpy_helper
from PIL import Image
from test_engines import need  # noqa: F401
from test_onnx_files import port, save

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="is about x86 kernels")
NO_VNNI = {"ONEDNN_MAX_CPU_ISA": "AVX2"}


def requantise(source, target, scale="scale"):
    return [
        helper.make_node("QuantizeLinear", [source, scale, "zero"], [f"{target}.8"]),
        helper.make_node("DequantizeLinear", [f"{target}.8", scale, "zero"], [target]),
    ]


def write_model(nodes, size, **model):
    constants = {
        "scale": np.float32(1 / 255),
        "zero": np.uint8(0),
        "weights.8": np.full([16, 3, 4, 4], 127, np.int8),
        "weights.scale": np.float32(1 / 127 / 48),
        "weights.zero": np.int8(0),
    }
    nodes = [*nodes, helper.make_node("Flatten", ["last"], ["y"])]
    weights = [numpy_helper.from_array(value, name) for name, value in constants.items()]
    save("m.onnx", nodes, [port("x", 1, 3, 4, 4)], [port("y", 1, size)], weights)
    return write_manifest("m.onnx", **model)


def write_manifest(path, **model):
    text = {"model": {"path": str(path), **model}, "decode": {"type": "embedding"}}
    Path("m.yaml").write_text(json.dumps(text))
    Image.new("RGB", (4, 4), "white").save("a.png")
    return "m.yaml"


def write_mean(**model):
    """The mean of the picture, from the greatest weights that 8 bits hold."""
    weights = ["weights.8", "weights.scale", "weights.zero"]
    nodes = [
        *requantise("x", "pixels"),
        helper.make_node("DequantizeLinear", weights, ["weights"]),
        helper.make_node("Conv", ["pixels", "weights"], ["mean"]),
        *requantise("mean", "last"),
    ]
    return write_model(nodes, 16, **model)


@pytest.mark.slow
def test_onnx_runtime_is_exact_on_an_emulated_processor_with_no_vnni(program, need):
    need("onnxruntime")
    if not shutil.which("qemu-x86_64"):
        pytest.skip("needs qemu-user")
    command = ["qemu-x86_64", "-cpu", "Haswell", shutil.which("gst-npu")]
    done = program(*command, "run", write_mean(engine="onnxruntime"), "-i", "a.png")
    assert json.loads(done.stdout)["embedding"] == [1] * 16


def test_openvino_does_not_saturate_unless_allowed(npu, need):
    need("openvino")
    env = os.environ | NO_VNNI
    assert "no VNNI" in npu("check", write_mean(engine="openvino"), env=env, status=1).stderr
    allowed = write_mean(engine="openvino", options={"saturation": "allow"})
    assert json.loads(npu("run", allowed, "-i", "a.png", env=env).stdout)["embedding"][0] < 0.9


def test_a_quantised_tflite_file_is_sent_to_litert(npu, need, data):
    need("openvino")
    manifest = write_manifest(data / "models/copyleft/yolov5n-int8.tflite", engine="openvino")
    assert "engine: litert" in npu("check", manifest, env=os.environ | NO_VNNI, status=1).stderr


def test_what_would_crash_openvino_is_refused(npu, need):
    need("openvino")
    nodes = [
        helper.make_node("Tanh", ["x"], ["a"]),
        helper.make_node("Concat", ["x", "a"], ["both"], axis=1),
        *requantise("both", "once"),
        *requantise("once", "last", "weights.scale"),
    ]
    done = npu("run", write_model(nodes, 96, engine="openvino"), "-i", "a.png", status=1)
    assert '"both" is a Concat that is quantised twice' in done.stderr
