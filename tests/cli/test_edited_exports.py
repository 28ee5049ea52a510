"""Public models whose outputs are rearranged as other exporters do must find what they did."""

import numpy as np
import onnx
import pytest
import scene
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

TO_CORNERS = np.float32([[1, 0, 1, 0], [0, 1, 0, 1], [-0.5, 0, 0.5, 0], [0, -0.5, 0, 0.5]])


class Edit:
    """Adds operators after a model's output. An array among their inputs becomes a constant."""

    def __init__(self, path):
        self.model = onnx.load(path)
        self.graph = self.model.graph
        self.output = self.graph.output[0].name
        del self.model.metadata_props[:]

    def __call__(self, operator, *inputs, **attributes):
        name = f"edit{len(self.graph.node)}"
        names = [v if isinstance(v, str) else f"{name}_{i}" for i, v in enumerate(inputs)]
        for value, constant in zip(inputs, names, strict=True):
            if not isinstance(value, str):
                self.graph.initializer.append(numpy_helper.from_array(value, constant))
        self.graph.node.append(helper.make_node(operator, names, [name], **attributes))
        return name

    def take(self, rows, start, end):
        return self("Gather", rows, np.arange(start, end), axis=2)

    def save(self, cells, outputs):
        del self.graph.output[:]
        for name, channels in outputs.items():
            info = helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, cells, channels])
            self.graph.output.append(info)
        onnx.save(self.model, "edited.onnx")


def assert_same_boxes(npu, data, original):
    """The picture is square, so that every resize mode gives the model the same pixels."""
    Image.open(data / "images/photos/dog.jpg").resize((416, 416)).save("a.png")
    (before,), (after,) = (
        scene.parse_lines(npu("run", model, "-i", "a.png").stdout)
        for model in (original, "edited.onnx")
    )
    assert len(before["detections"]) >= 2
    for old, new in zip(before["detections"], after["detections"], strict=True):
        assert new["class"] == old["class"]
        assert new["box"] == pytest.approx(old["box"], abs=0.2)


@pytest.mark.parametrize("form", ["all scores", "best class apart", "best class joined"])
@pytest.mark.slow
def test_yolov8_with_corners(npu, onnxruntime, data, form):
    original = data / "models/copyleft/yolov8n_int8.onnx"
    edit = Edit(original)
    rows = edit("Transpose", edit.output, perm=[0, 2, 1])
    boxes, scores = edit("MatMul", edit.take(rows, 0, 4), TO_CORNERS), edit.take(rows, 4, 84)
    best = edit("ArgMax", scores, axis=2)
    parts = [boxes, edit("GatherElements", scores, best, axis=2)]
    parts.append(edit("Cast", best, to=TensorProto.FLOAT))
    forms = {
        "all scores": {boxes: 4, scores: 80},
        "best class apart": dict(zip(parts, (4, 1, 1), strict=True)),
        "best class joined": {edit("Concat", *parts, axis=2): 6},
    }
    edit.save(2100, forms[form])
    assert_same_boxes(npu, data, original)


@pytest.mark.parametrize("unit", [1, 416])
def test_yolox_decoded_in_the_graph(npu, onnxruntime, data, unit):
    original = data / "models/yolox_nano.onnx"
    edit = Edit(original)
    grid = np.float32(
        [(x, y, s / unit) for s in (8, 16, 32) for y, x in np.ndindex(416 // s, 416 // s)]
    )
    centres = edit("Add", edit.take(edit.output, 0, 2), grid[:, :2])
    sizes = edit("Exp", edit.take(edit.output, 2, 4))
    boxes = edit("Mul", edit("Concat", centres, sizes, axis=2), grid[:, 2:])
    edit.save(3549, {edit("Concat", boxes, edit.take(edit.output, 4, 85), axis=2): 85})
    assert_same_boxes(npu, data, original)
