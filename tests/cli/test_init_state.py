"""gst-npu init finds the state of a recurrent model."""

import numpy as np
import onnx
import pytest
import scene
import yaml
from onnx import TensorProto, helper
from test_engines import need as need
from test_sound import scores, speak
from test_sound import silero as silero


def write_counter(pairs):
    """Each output of @pairs is its input plus the picture's maximum; "o" is the first of them."""
    nodes = [helper.make_node("ReduceMax", ["x"], ["top"], keepdims=0)]
    nodes += [helper.make_node("Add", [old, "top"], [new]) for old, new in pairs.items()]
    nodes.append(helper.make_node("Identity", [next(iter(pairs.values()))], ["o"]))
    ports = {"x": (1, 3, 32, 32)} | dict.fromkeys(pairs, (1, 128))
    inputs = [helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in ports.items()]
    names = ["o", *reversed(pairs.values())]
    outputs = [helper.make_tensor_value_info(n, TensorProto.FLOAT, (1, 128)) for n in names]
    graph = helper.make_graph(nodes, "counter", inputs, outputs)
    opsets = [helper.make_opsetid("", 13)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), "m.onnx")


def find_state(npu, model="m.onnx"):
    section = yaml.safe_load(npu("init", model).stdout)["model"]
    return {link["input"]: link["output"] for link in section.get("state", [])}


@pytest.mark.parametrize(
    "pairs",
    [
        {"h": "hn", "c": "cn"},
        {"h0": "hn", "c0": "cn"},
        {"h_in": "h_out", "c_in": "c_out"},
        {"r1i": "r1o", "r2i": "r2o"},
        {"in/init_lstm_c": "out/lstm_c", "in/init_lstm_h": "out/lstm_h"},
        {"state": "stateN"},
        {"cache": "new_cache"},
    ],
    ids=" ".join,
)
def test_state_is_paired_by_name(npu, onnxruntime, pairs):
    write_counter(pairs)
    assert find_state(npu) == pairs


@pytest.mark.parametrize("pairs", [{"style": "mixed"}, {"mask_input": "mask_output"}], ids=" ".join)
def test_an_equal_shape_alone_is_no_state(npu, onnxruntime, pairs):
    write_counter(pairs)
    assert find_state(npu) == {}


def test_a_cache_that_grows_is_no_state(npu, onnxruntime, data):
    assert find_state(npu, data / "models/llm/stories260K.onnx") == {}


def test_the_trial_leaves_the_state_untouched(npu, launch, onnxruntime):
    write_counter({"h": "hn"})
    scene.write_clip(launch, "a.mkv", frames=3)
    lines = scene.parse_lines(npu("run", "m.onnx", "-i", "a.mkv").stdout)
    step = (1 - 0.485) / 0.229  # pure red, with ImageNet's mean and deviation
    assert [line["embedding"][0] / step for line in lines] == pytest.approx([1, 2, 3], rel=0.1)


def test_a_detector_with_state_is_still_recognised(npu, need, data):
    need("litert")
    text = npu("init", data / "models/tflite/traffic_model.tflite").stdout
    manifest = yaml.safe_load(text)
    assert manifest["decode"]["type"] == "ssd-postprocessed"
    assert [link["output"][-6:] for link in manifest["model"]["state"]] == ["lstm_c", "lstm_h"]


def test_silero_runs_with_no_manifest(npu, launch, silero):
    expected = speak(launch, "a.wav", 100)
    text = npu("run", "silero_vad_16k_op15.onnx", "-i", "a.wav").stdout
    np.testing.assert_allclose(scores(text), expected, atol=1e-4)
