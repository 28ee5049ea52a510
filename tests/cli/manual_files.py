"""Small models, manifests and media under the names that the manual uses."""

import json
import re
import shutil
import tarfile
from pathlib import Path

import mpk
import numpy as np
import onnx
import scene
from onnx import helper, numpy_helper

STRIDES = (8, 16, 32)
CLASSES = 80
YOLOX = """\
version: 1
name: {name}
model:
  path: yolox_nano.onnx
preprocess: {{color: bgr, align: top-left, range: [0, 255]}}
decode: {{type: yolox, labels: coco}}
"""
CLASSIFIER = """\
version: 1
name: classifier
model: {path: classifier.onnx}
preprocess: {resize: stretch}
decode: {type: classification, labels: [red, green, blue]}
"""


class Graph:
    def __init__(self, **inputs):
        self.nodes, self.constants, self.inputs = [], [], inputs

    def op(self, kind, *inputs, name=None, **attributes):
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        name = name or f"{kind}{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [name], **attributes))
        return name

    def constant(self, array):
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def head(self, stride, weights, bias, name=None):
        """Each cell's values are a linear function of its mean colour."""
        means = self.op("AveragePool", "images", kernel_shape=[stride] * 2, strides=[stride] * 2)
        weights = np.asarray(weights, np.float32)[:, :, None, None]
        return self.op("Conv", means, weights, np.asarray(bias, np.float32), name=name)

    def save(self, path, **outputs):
        def ports(shapes):
            kind = onnx.TensorProto.FLOAT
            return [helper.make_tensor_value_info(name, kind, shapes[name]) for name in shapes]

        graph = helper.make_graph(
            self.nodes, path, ports(self.inputs), ports(outputs), self.constants
        )
        opsets = [helper.make_opsetid("", 13)]
        onnx.save(helper.make_model(graph, ir_version=8, opset_imports=opsets), path)


def write_yolox(path):
    """Finds a car in each cell of stride 16 that is red."""
    g, levels = Graph(images=[1, 3, 64, 64]), []
    for stride in STRIDES:
        box = g.head(stride, np.zeros((4, 3)), [0.5, 0.5, 0, 0])
        found = g.head(stride, [[-0.1, -0.1, 0.1 * (stride == 16)]], [-10])
        kind = g.head(stride, np.zeros((CLASSES, 3)), np.where(np.arange(CLASSES) == 2, 5, -5))
        level = g.op("Concat", box, g.op("Sigmoid", found), g.op("Sigmoid", kind), axis=1)
        levels.append(g.op("Reshape", level, np.array([1, 5 + CLASSES, -1])))
    g.op("Transpose", g.op("Concat", *levels, axis=2), perm=[0, 2, 1], name="output")
    g.save(path, output=[1, 84, 5 + CLASSES])


def write_yolov8(path, **more_inputs):
    """Has the shapes of the real one, and finds nothing."""
    g, levels = Graph(images=[1, 3, 640, 640], **more_inputs), []
    for stride in STRIDES:
        bins = g.head(stride, np.zeros((64, 3)), np.zeros(64), f"box{stride}")
        kind = g.head(stride, np.zeros((CLASSES, 3)), np.zeros(CLASSES), f"class{stride}")
        box = g.op("Gather", bins, np.arange(4), axis=1)
        levels.append(g.op("Reshape", g.op("Concat", box, kind, axis=1), np.array([1, 84, -1])))
    g.op("Concat", *levels, axis=2, name="output0")
    g.save(path, output0=[1, 84, 8400])


def write_imagenet_classifier(path):
    g = Graph(images=[1, 3, 224, 224])
    g.op("Flatten", g.head(224, np.ones((1000, 3)), np.zeros(1000)), name="scores")
    g.save(path, scores=[1, 1000])


def write_blank(path, picture, **outputs):
    """Has the shapes of a real model, and gives zeros."""
    g = Graph(images=picture)
    for name, shape in outputs.items():
        g.op("ConstantOfShape", np.array(shape), name=name)
    g.save(path, **outputs)


def write_silero():
    """Has the real one's tensors."""
    g = Graph(input=[1, 576], state=[2, 1, 128], sr=[])
    g.op("Sigmoid", g.op("ReduceMean", "input", axes=[1]), name="output")
    g.op("Identity", "state", name="stateN")
    g.save("silero_vad_16k_op15.onnx", output=[1, 1], stateN=[2, 1, 128])
    page = (Path(__file__).parents[2] / "docs/sound.md").read_text()
    Path("silero.yaml").write_text(re.search(r"```yaml\n(.*?)```", page, re.S)[1])


def write_models(fixtures):
    write_silero()
    write_blank("FastestDet.onnx", [1, 3, 352, 352], output=[1, 85, 22, 22])
    write_yolox("yolox_nano.onnx")
    write_yolov8("yolov8n.onnx")
    write_yolov8("rtdetr.onnx", orig_target_sizes=[1, 2])
    write_imagenet_classifier("net.onnx")
    shutil.copyfile("yolox_nano.onnx", "model.onnx")
    shutil.copyfile(fixtures / "classifier.onnx", "classifier.onnx")
    shutil.copyfile(fixtures / "llm.onnx", "llama.onnx")
    Path("vocab.json").write_text("[]")
    Path("classifier.yaml").write_text(CLASSIFIER)
    Path("yolox.yaml").write_text(YOLOX.format(name="yolox-nano"))
    for name in ("detector", "faces", "float", "int8", "model"):
        Path(f"{name}.yaml").write_text(YOLOX.format(name=name))


def write_board(npu):
    """A SiMa pack of a YOLOv8, and a frame of each of its dumps."""
    pack = mpk.Pack()
    image = pack.quantize(pack.input("images", [1, 64, 64, 3]), [[255.0, -128]])
    frames = [([1, n, n, c], "int8", [3, 8, 48]) for c in (64, CLASSES) for n in (8, 4, 2)]
    sizes = [mpk.tiled_size(*frame) for frame in frames]
    (whole,) = pack.device([pack.tessellate(image, [16, 48, 3])], [sum(sizes)])
    for part, frame in zip(pack.unpack(whole, sizes), frames, strict=True):
        pack.dequantize(pack.detessellate(part, *frame), [[255.0, -128]])
    with tarfile.open("yolov8n_mpk.tar.gz", "w:gz") as archive:
        archive.add(pack.write("yolov8n_mpk.json"))
    Path("board.yaml").write_text(npu("import", "yolov8n_mpk.json").stdout)
    Path("inputs.f32").write_bytes(bytes(4 * 64 * 64 * 3))
    for name in ("device.out", "heads.bin"):
        Path(name).write_bytes(b"\x80" * sum(sizes))


def write_media(launch):
    size = (128, 128)
    scene.picture().save("a.png")
    scene.write_clip(launch, "street.mp4", frames=3)
    shutil.copyfile("street.mp4", "video.mp4")
    launch("audiotestsrc num-buffers=3 ! wavenc ! filesink location=talk.wav")
    labels = {"images": [], "annotations": [], "categories": [{"id": 3, "name": "car"}]}
    Path("photos").mkdir()
    for i in range(3):
        scene.picture(i, 1, size=size).save(f"photos/{i}.png")
        labels["images"].append({"id": i, "file_name": f"{i}.png"})
        box = scene.cell_box(i, 1, size)
        labels["annotations"].append({"id": i + 1, "image_id": i, "category_id": 3, "bbox": box})
    for name in ("samples", "val"):
        shutil.copytree("photos", name)
    for name in ("labels.json", "instances.json"):
        Path(name).write_text(json.dumps(labels))


def write_checkout(root, build_dir):
    """The examples, with a small model in place of each that they would download."""
    shutil.copytree(root / "examples", "examples")
    for manifest in Path("examples").glob("*.yaml"):
        text = re.sub(r"url: .*\n +sha256: .*", "path: ../yolox_nano.onnx", manifest.read_text())
        manifest.write_text(text)
    Path("build").mkdir()
    for name in ("examples", "tests"):
        Path("build", name).symlink_to(build_dir / name)
    Path("dev").write_text('#!/bin/sh\n[ "$1" = exec ] && shift && exec "$@"\n')
    Path("dev").chmod(0o755)


def write_files(npu, launch, root, build_dir):
    write_models(build_dir / "tests/fixtures")
    write_board(npu)
    write_media(launch)
    write_checkout(root, build_dir)
