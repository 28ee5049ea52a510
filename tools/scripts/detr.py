"""Write DETR ResNet-50 as an ONNX graph, from its makers' weights and without PyTorch.

The graph has one fixed input size, so position embeddings are constants, and batch
normalisation is folded into the convolutions.
"""

import math
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx
from onnx import helper, numpy_helper
from safetensors.numpy import load_file

Array = npt.NDArray[Any]
Value = str  # the name of a tensor in the graph

HEIGHT, WIDTH = 480, 640
BACKBONE = "model.backbone.conv_encoder.model"
BACKBONE_BLOCKS = (3, 4, 6, 3)
BACKBONE_STRIDE = 32
LAYERS, HEADS, FEATURES = 6, 8, 256
QUERIES, CLASSES = 100, 92
EPSILON = 1e-5


class Graph:
    """Collects nodes, and builds the common layers from the weights of a given name."""

    def __init__(self, weights: dict[str, Array]) -> None:
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def constant(self, array: Array) -> Value:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.ascontiguousarray(array), name))
        return name

    def op(self, kind: str, *inputs: Value | Array, output: str = "", **attributes: Any) -> Value:
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        output = output or f"{kind}{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def parameters(self, name: str) -> tuple[Array, Array]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def reshape(self, x: Value, *shape: int) -> Value:
        return self.op("Reshape", x, np.array(shape, np.int64))

    def linear(self, x: Value, name: str, scale: float = 1, output: str = "") -> Value:
        weight, bias = self.parameters(name)
        return self.op("Add", self.op("MatMul", x, weight.T * scale), bias * scale, output=output)

    def layer_norm(self, x: Value, name: str) -> Value:
        return self.op("LayerNormalization", x, *self.parameters(name), epsilon=EPSILON)

    def conv_norm(self, x: Value, conv: str, norm: str, stride: int = 1) -> Value:
        gain, shift = self.parameters(norm)
        gain = gain / np.sqrt(self.weights[f"{norm}.running_var"] + EPSILON)
        weight = self.weights[f"{conv}.weight"] * gain[:, None, None, None]
        bias = shift - self.weights[f"{norm}.running_mean"] * gain
        pads = [weight.shape[-1] // 2] * 4
        return self.op("Conv", x, weight, bias, strides=[stride] * 2, pads=pads)


def bottleneck(g: Graph, x: Value, name: str, stride: int) -> Value:
    y = g.op("Relu", g.conv_norm(x, f"{name}.conv1", f"{name}.bn1"))
    y = g.op("Relu", g.conv_norm(y, f"{name}.conv2", f"{name}.bn2", stride))
    y = g.conv_norm(y, f"{name}.conv3", f"{name}.bn3")
    if f"{name}.downsample.0.weight" in g.weights:
        x = g.conv_norm(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
    return g.op("Relu", g.op("Add", x, y))


def backbone(g: Graph, image: Value) -> Value:
    """ResNet-50, then a row of features for each cell of its last map."""
    x = g.op("Relu", g.conv_norm(image, f"{BACKBONE}.conv1", f"{BACKBONE}.bn1", stride=2))
    x = g.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, blocks in enumerate(BACKBONE_BLOCKS, 1):
        for block in range(blocks):
            stride = 2 if stage > 1 and block == 0 else 1
            x = bottleneck(g, x, f"{BACKBONE}.layer{stage}.{block}", stride)
    x = g.op("Conv", x, *g.parameters("model.input_projection"))
    return g.op("Transpose", g.reshape(x, 1, FEATURES, -1), perm=[0, 2, 1])


def axis_embedding(length: int) -> Array:
    """Alternating sines and cosines of each cell's place along one axis."""
    size = FEATURES // 2
    places = np.arange(1, length + 1) / (length + 1e-6) * 2 * math.pi
    angles = places[:, None] / 10000 ** (np.arange(0, size, 2) / size)
    return np.stack([np.sin(angles), np.cos(angles)], axis=-1).reshape(length, size)


def position_embedding(rows: int, columns: int) -> Array:
    down = np.repeat(axis_embedding(rows), columns, axis=0)
    across = np.tile(axis_embedding(columns), (rows, 1))
    return np.concatenate([down, across], axis=1)[None].astype(np.float32)


def attend(g: Graph, name: str, x: Value, x_places: Value, to: Value, to_places: Value) -> Value:
    """Attention from x to another sequence or itself, with its residual and normalisation."""
    size = FEATURES // HEADS

    def split_heads(rows: Value, order: list[int]) -> Value:
        return g.op("Transpose", g.reshape(rows, 1, -1, HEADS, size), perm=order)

    query = g.linear(g.op("Add", x, x_places), f"{name}.q_proj", scale=size**-0.5)
    key = g.linear(g.op("Add", to, to_places), f"{name}.k_proj")
    value = g.linear(to, f"{name}.v_proj")
    scores = g.op("MatMul", split_heads(query, [0, 2, 1, 3]), split_heads(key, [0, 2, 3, 1]))
    y = g.op("MatMul", g.op("Softmax", scores), split_heads(value, [0, 2, 1, 3]))
    y = g.reshape(g.op("Transpose", y, perm=[0, 2, 1, 3]), 1, -1, FEATURES)
    return g.layer_norm(g.op("Add", x, g.linear(y, f"{name}.out_proj")), f"{name}_layer_norm")


def feed_forward(g: Graph, name: str, x: Value) -> Value:
    y = g.linear(g.op("Relu", g.linear(x, f"{name}.fc1")), f"{name}.fc2")
    return g.layer_norm(g.op("Add", x, y), f"{name}.final_layer_norm")


def transformer(g: Graph, cells: Value) -> Value:
    places = g.constant(position_embedding(HEIGHT // BACKBONE_STRIDE, WIDTH // BACKBONE_STRIDE))
    for layer in range(LAYERS):
        name = f"model.encoder.layers.{layer}"
        cells = feed_forward(g, name, attend(g, f"{name}.self_attn", cells, places, cells, places))

    queries = g.constant(g.weights["model.query_position_embeddings.weight"][None])
    x = g.constant(np.zeros((1, QUERIES, FEATURES), np.float32))
    for layer in range(LAYERS):
        name = f"model.decoder.layers.{layer}"
        x = attend(g, f"{name}.self_attn", x, queries, x, queries)
        x = attend(g, f"{name}.encoder_attn", x, queries, cells, places)
        x = feed_forward(g, name, x)
    return g.layer_norm(x, "model.decoder.layernorm")


def convert(safetensors: Path) -> bytes:
    """Return the ONNX file for the weights at that path."""
    g = Graph(load_file(safetensors))
    x = transformer(g, backbone(g, "pixel_values"))
    g.linear(x, "class_labels_classifier", output="logits")
    for layer in range(2):
        x = g.op("Relu", g.linear(x, f"bbox_predictor.layers.{layer}"))
    g.op("Sigmoid", g.linear(x, "bbox_predictor.layers.2"), output="pred_boxes")

    def port(name: str, *shape: int) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)

    inputs = [port("pixel_values", 1, 3, HEIGHT, WIDTH)]
    outputs = [port("logits", 1, QUERIES, CLASSES), port("pred_boxes", 1, QUERIES, 4)]
    graph = helper.make_graph(g.nodes, "detr-resnet-50", inputs, outputs, g.constants)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    return bytes(model.SerializeToString())
