"""A guess from shapes is tried before it is used: it is right, or it is refused."""

import json
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
import scene
from onnx import TensorProto, helper, numpy_helper
from PIL import Image
from test_engines import need as need
from test_init import export, settings
from test_real_models import iou

SIDE = 128
BOX = [20, 50, 40, 30]
GREEN, MAGENTA = (0, 255, 0), (255, 0, 255)  # our own pictures have only the first
TERMS = ["x1", "y1", "x2", "y2", "score", "one"]


class Graph:
    """Builds a model whose input is "x", one operator at a time."""

    def __init__(self):
        self.nodes, self.constants = [], []

    def __call__(self, operator, *inputs, **attributes):
        names = [self.name(value) for value in inputs]
        output = f"n{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def name(self, value):
        if isinstance(value, str):
            return value
        array = value if isinstance(value, np.ndarray) else np.array(value, np.float32)
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def save(self, outputs, shape=(1, 3, SIDE, SIDE)):
        """@outputs maps a name to its edge and its shape."""
        ends = [helper.make_node("Identity", [edge], [name]) for name, (edge, _) in outputs.items()]
        graph = helper.make_graph(
            self.nodes + ends,
            "trial",
            [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)],
            [helper.make_tensor_value_info(n, 1, sizes) for n, (_, sizes) in outputs.items()],
            self.constants,
        )
        opsets = [helper.make_opsetid("", 13)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), "m.onnx")


def write_spotter(outputs, colour=GREEN):
    """A detector of one patch of @colour, in any range. @outputs maps a name to its shape and its
    first row, whose columns are numbers or sums of TERMS, such as {"x2": 1, "x1": -1}."""
    g = Graph()
    lit = np.array(colour) > 0
    low = g("ReduceMin", g("Gather", "x", np.flatnonzero(lit), axis=1), axes=[1])
    high = g("ReduceMax", g("Gather", "x", np.flatnonzero(~lit), axis=1), axes=[1])
    span = g("Add", g("Sub", g("ReduceMax", "x"), g("ReduceMin", "x")), 0.1)
    mask = g("Cast", g("Greater", g("Sub", low, high), g("Mul", span, 0.7)), to=TensorProto.FLOAT)
    ramp = np.arange(1, SIDE + 1, dtype=np.float32)

    def reach(weights):
        return g("Reshape", g("ReduceMax", g("Mul", mask, weights)), np.array([1]))

    seen = reach(1.0)
    near = [g("Sub", SIDE, reach(w)) for w in (ramp[::-1].copy(), ramp[::-1, None].copy())]
    terms = g("Concat", *near, reach(ramp), reach(ramp[:, None]), [0.9], [1], axis=0)
    ends = {}
    for name, (shape, row) in outputs.items():
        weights = np.zeros((len(TERMS), np.prod(shape)), np.float32)
        for place, column in enumerate(row):
            column = {column: 1} if isinstance(column, str) else column
            for term, weight in (column if isinstance(column, dict) else {"one": column}).items():
                weights[TERMS.index(term), place] = weight
        values = g("MatMul", g("Mul", terms, seen), weights)
        ends[name] = (g("Reshape", values, np.array(shape)), shape)
    g.save(ends)
    picture = Image.new("RGB", (SIDE, SIDE))
    picture.paste(colour, [BOX[0], BOX[1], BOX[0] + BOX[2], BOX[1] + BOX[3]])
    picture.save("a.png")


def assert_finds_the_patch(npu, class_id):
    (line,) = scene.parse_lines(npu("run", "m.onnx", "-i", "a.png").stdout)
    (found,) = line["detections"]
    assert (found["class"], found["label"]) == (class_id, str(class_id))
    assert found["box"] + [found["score"]] == pytest.approx([*BOX, 0.9], abs=0.01)


def assert_refused(npu):
    """Gives the message of "run", which "init" repeats."""
    if not Path("a.png").exists():
        scene.picture().save("a.png")
    done = npu("run", "m.onnx", "-i", "a.png", status=1)
    assert (done.stdout, "decode.type" in done.stderr) == ("", True)
    drafted = npu("init", "m.onnx", "-i", "a.png")
    assert "type" not in settings(drafted.stdout)[0]
    assert done.stderr.strip() in drafted.stderr
    strict = npu("init", "--strict", "m.onnx", "-i", "a.png", status=1)
    assert (strict.stdout, strict.stderr) == ("", done.stderr)
    return done.stderr


CORNERS = ["x1", "y1", "x2", "y2"]
FRACTIONS = [{corner: 1 / SIDE} for corner in CORNERS]
CENTRE = [{f"{a}1": 0.5 / SIDE, f"{a}2": 0.5 / SIDE} for a in "xy"]
SIZE = [{f"{a}1": -1 / SIDE, f"{a}2": 1 / SIDE} for a in "xy"]


@pytest.mark.parametrize(
    "family, shape, row",
    [
        ("yolo26", (1, 300, 6), [*CORNERS, "score", 3]),
        ("rt-detr", (1, 300, 6), [*CENTRE, *SIZE, "score", 3]),
        ("paddle", (100, 6), [3, "score", *CORNERS]),
        ("yolov7", (100, 7), [0, *CORNERS, 3, "score"]),
        ("detection-output", (1, 1, 100, 7), [0, 3, "score", *FRACTIONS]),
    ],
)
def test_lists_of_one_width_are_told_apart(npu, onnxruntime, family, shape, row):
    write_spotter({"o": (shape, row)})
    assert settings(npu("init", "m.onnx").stdout)[0]["type"] == family
    assert_finds_the_patch(npu, 3)


@pytest.mark.parametrize(
    "shape, row",
    [
        ((100, 7), [0, *CORNERS, "score", 3]),
        ((1, 300, 6), ["y1", "x1", "y2", "x2", "score", 3]),
        ((1, 300, 6), ["x1", "y1", {"x2": 1, "x1": -1}, {"y2": 1, "y1": -1}, "score", 3]),
        ((1, 300, 6), [*FRACTIONS[:2], *SIZE, "score", 3]),
        ((1, 300, 6), [20, 50, 60, 80, "score", 3]),
    ],
)
def test_a_list_of_no_known_order_is_refused(npu, onnxruntime, shape, row):
    write_spotter({"o": (shape, row)})
    assert '"yolo26"' not in assert_refused(npu)


def test_the_users_pictures_prove_what_ours_cannot(npu, onnxruntime):
    write_spotter({"o": ((1, 300, 6), [*CORNERS, "score", 3])}, MAGENTA)
    unproved = npu("init", "m.onnx")
    assert "type" not in settings(unproved.stdout)[0]
    assert all('"yolo26"' in text for text in (unproved.stdout, unproved.stderr))
    assert settings(npu("init", "m.onnx", "-i", "a.png").stdout)[0]["type"] == "yolo26"
    assert_finds_the_patch(npu, 3)


def test_a_strict_init_lists_the_guesses_as_run_does(npu, onnxruntime):
    write_spotter({"o": ((1, 300, 6), [*CORNERS, "score", 3])})
    done = npu("init", "--strict", "m.onnx")
    assert done.stdout == npu("init", "m.onnx").stdout
    assert set(settings(done.stderr)[0]) == settings(done.stdout)[1] >= {"range", "type"}
    assert done.stderr in npu("run", "m.onnx", "-i", "a.png").stderr


def test_a_strict_init_refuses_a_model_that_takes_no_picture(npu, onnxruntime):
    g = Graph()
    g.save({"o": (g("Abs", "x"), (1, 8))}, (1, 8))
    assert "preprocess: none" in npu("init", "m.onnx").stdout
    assert "picture" in npu("init", "--strict", "m.onnx", status=1).stderr


def test_an_unknown_first_class_id_leaves_numbers(npu, onnxruntime):
    boxes = [FRACTIONS[i] for i in (1, 0, 3, 2)]
    write_spotter(
        {
            "detection_boxes": ((1, 10, 4), boxes),
            "detection_classes": ((1, 10), [1]),
            "detection_scores": ((1, 10), ["score"]),
            "num_detections": ((1,), [1]),
        }
    )
    Path("labels.txt").write_text("cat\ndog\n")
    text = npu("init", "m.onnx").stdout
    assert settings(text)[0]["type"] == "ssd-postprocessed"
    assert_finds_the_patch(npu, 1)


def write_constant(shape, values):
    g = Graph()
    zero = g("Mul", g("ReduceMax", "x", keepdims=0), 0)
    g.save({"o": (g("Add", zero, np.broadcast_to(np.float32(values), shape).copy()), shape)})


def test_a_stated_type_is_not_tried(npu, onnxruntime):
    rows = np.zeros((1, 300, 6))
    rows[0, 0] = [20, 50, 60, 80, 0.9, 3]
    write_constant(rows.shape, rows)
    assert_refused(npu)
    Path("m.yaml").write_text("model: {path: m.onnx}\ndecode: {type: yolo26}\n")
    Image.new("RGB", (SIDE, SIDE)).save("a.png")
    (line,) = scene.parse_lines(npu("run", "m.yaml", "-i", "a.png").stdout)
    assert line["detections"][0]["box"] == BOX
    assert "stay put" in npu("tune", "m.yaml", "-i", "a.png", status=1).stderr


def test_a_crowd_on_a_blank_picture(npu, onnxruntime):
    """The grid is that of a YOLO, so its shape alone would do."""
    rows = np.random.default_rng(1).uniform(0.5, 1, (1, 84, 336))
    rows[0, :4] = np.random.default_rng(2).uniform(10, 100, (4, 336))
    write_constant(rows.shape, rows)
    message = assert_refused(npu)
    assert '"yolov8"' not in message


@pytest.mark.parametrize(
    "what, shape, low, high",
    [
        ("heat maps", (1, 17, 32, 32), 0, 0.1),
        ("a picture", (1, 3, SIDE, SIDE), 0, 255),
        ("a picture of fractions", (1, 3, SIDE, SIDE), 0, 1),
        ("depth", (1, 1, SIDE, SIDE), 2, 900),
        ("landmarks", (1, 136), 0.2, 0.8),
        ("landmarks in pixels", (1, 136), 20, 110),
        ("landmarks up to the picture's edge", (1, 136), 0, 110),
        ("landmarks from the centre", (1, 212), -0.9, 0.9),
    ],
)
def test_other_numbers_are_not_taken_for_classes(npu, onnxruntime, what, shape, low, high):
    write_constant(shape, np.random.default_rng(1).uniform(low, high, shape))
    message = assert_refused(npu)
    assert "semantic" not in message
    assert "classification" not in message


@pytest.mark.parametrize("mix, picture", [(np.eye(3), True), (np.eye(3) - 1 / 3, False)])
def test_three_channels_are_classes_only_if_they_compete(npu, onnxruntime, mix, picture):
    g = Graph()
    g.save({"o": (g("Conv", "x", np.float32(30 * mix).reshape(3, 3, 1, 1)), (1, 3, SIDE, SIDE))})
    if picture:
        assert "semantic" not in assert_refused(npu)
    else:
        assert settings(npu("init", "m.onnx").stdout)[0]["type"] == "semantic"


def test_orders_that_found_nothing_are_each_listed(npu, onnxruntime):
    write_constant((100, 7), 0)
    message = assert_refused(npu)
    assert all(f'"{family}"' in message for family in ("yolov7", "detection-output"))


def test_a_name_that_spells_its_columns(npu, onnxruntime):
    write_spotter({"batchno_classid_score_x1y1x2y2": ((100, 7), [0, 3, "score", *CORNERS])})
    assert_finds_the_patch(npu, 3)


@pytest.mark.parametrize("folded", [True, False])
@pytest.mark.parametrize(
    "mean, deviation, expected",
    [
        (115, 60, ("bgr", "[0, 255]", None)),
        (0, 60, ("bgr", "[0, 255]", "[103.53, 116.28, 123.675]")),
        (0, 1, ("rgb", "[0, 1]", "[0.485, 0.456, 0.406]")),
    ],
)
def test_the_first_weights_show_the_range(npu, onnxruntime, folded, mean, deviation, expected):
    """The normalisation has the statistics of training on pixels of that mean and deviation."""
    random = np.random.default_rng(1)
    weights = np.float32(random.normal(size=(16, 3, 3, 3)))
    results = random.normal(mean, deviation, (1000, 27)) @ weights.reshape(16, -1).T
    centre, spread = np.float32(results.mean(0)), np.float32(results.std(0))
    shift = np.float32(random.normal(0, 0.3, 16))
    g = Graph()
    if folded:
        edge = g("Conv", "x", weights / spread.reshape(-1, 1, 1, 1), shift - centre / spread)
    else:
        edge = g("BatchNormalization", g("Conv", "x", weights), [1] * 16, shift, centre, spread**2)
    scores = g("Softmax", g("ReduceMean", g("Relu", edge), axes=[2, 3], keepdims=0))
    g.save({"o": (scores, (1, 16))})
    values, guesses = settings(npu("init", "m.onnx").stdout)
    assert (values["color"], values["range"], values.get("mean")) == expected
    assert "range" in guesses


@pytest.mark.parametrize(
    "first, scale, mean, expected",
    [
        (None, 1, 0, "[-1, 1]"),
        (None, 1, 0.45, "[0, 1]"),
        (None, 1 / 255, 115, "[0, 255]"),
        (1 / 255, 1, 0.45, "[0, 255]"),
    ],
)
def test_a_tflite_graph_shows_its_range_too(npu, need, root, first, scale, mean, expected):
    """@first is the factor of a layer that rescales, as Keras's applications have."""
    need("litert")
    twins = SimpleNamespace(**runpy.run_path(root / "tests/fixtures/make_twins.py"))
    random = np.random.default_rng(1)
    weights = random.normal(0, scale, (16, 3))
    biases = random.normal(0, 0.1, 16) - mean * weights.sum(1)
    g = twins.Graph()
    edge = picture = g.tensor("x", [1, 32, 32, 3])
    if first:
        factor = g.tensor("factor", [1], values=[first])
        edge = g.apply(18, [edge, factor], g.tensor("scaled", [1, 32, 32, 3]))  # MUL
    constants = [
        g.tensor("weights", [16, 1, 1, 3], values=weights.ravel().tolist()),
        g.tensor("biases", [16], values=biases.tolist()),
    ]
    options = (twins.CONV_OPTIONS, twins.VALID, 1, 1, twins.RELU)
    edge = g.apply(twins.CONV, [edge, *constants], g.tensor("map", [1, 32, 32, 16]), options)
    edge = g.apply(twins.MEAN, [edge, g.ints(1, 2)], g.tensor("logits", [1, 16]))
    Path("m.tflite").write_bytes(g.save([picture], [edge]))
    values, _ = settings(npu("init", "m.tflite").stdout)
    assert (values["color"], values["range"]) == ("rgb", expected)


def test_a_softmax_makes_a_classifier_of_any_width(npu, onnxruntime):
    write_constant((1, 128), np.random.default_rng(1).dirichlet(np.ones(128)))
    assert settings(npu("init", "m.onnx").stdout)[0]["type"] == "classification"


def test_unknown_anchors_stop_run_and_are_a_guess_for_init(npu, onnxruntime):
    g = Graph()
    low = g("Sub", g("Mul", g("ReduceMax", "x", keepdims=0), 0), 9)
    shapes = {f"o{s}": (1, 255, SIDE // s, SIDE // s) for s in (8, 16, 32)}
    g.save({name: (g("Expand", low, np.array(shape)), shape) for name, shape in shapes.items()})
    scene.picture().save("a.png")
    assert "decode.anchors" in npu("run", "m.onnx", "-i", "a.png", status=1).stderr
    assert "decode.anchors" in npu("init", "--strict", "m.onnx", status=1).stderr
    Path("m.yaml").write_text(npu("init", "m.onnx").stdout)
    values, guesses = settings(Path("m.yaml").read_text())
    assert values["anchors"].startswith("[10, 13, 16, 30,")
    assert "anchors" in guesses
    npu("run", "m.yaml", "-i", "a.png")


def test_sizes_that_cannot_be_guessed_name_their_key(npu, onnxruntime):
    g = Graph()
    g.save({"o": (g("Reshape", "x", np.array([1, 3 * 7 * 11])), (1, 231))}, (1, 3, "h", "w"))
    message = npu("init", "m.onnx", status=1).stderr
    assert "inputs: [{name: x, shape: [1, 3, SIZE, SIZE]}]" in message
    assert "ONNX Runtime" not in message


@pytest.mark.parametrize(
    "family, side, outputs",
    [
        ("scrfd", 640, [(2 * (640 // s) ** 2, n) for n in (1, 4, 10) for s in (8, 16, 32)]),
        ("retinaface", 640, [(1, 16800, n) for n in (4, 2, 10)]),
    ],
)
def test_face_detectors_are_known_by_their_shapes(npu, onnxruntime, family, side, outputs):
    export({f"o{i}": shape for i, shape in enumerate(outputs)}, (1, 3, side, side))
    assert settings(npu("init", "m.onnx").stdout)[0]["type"] == family


@pytest.mark.parametrize(
    "outputs", [[(1, 5456, 4), (1, 5456, 2)], [(1, 5376, 4), (1, 5376, 2)], [(1, 5456, 9)]]
)
def test_a_count_of_cells_that_fits_by_chance_is_not_enough(npu, onnxruntime, outputs):
    """FaceBoxes has as many priors as five strides have cells."""
    export({f"o{i}": shape for i, shape in enumerate(outputs)}, (1, 3, 512, 512))
    assert_refused(npu)


@pytest.mark.parametrize("height, doubted", [(95, False), (190, True), (50, True)])
def test_a_face_of_the_wrong_size_shows_other_priors(npu, onnxruntime, height, doubted):
    """Our drawing's face is 95 pixels tall here, and near the 64-pixel prior of that row."""
    row = 3200 + 2 * (10 * 20 + 7)
    boxes, scores = np.zeros((1, 4200, 4), np.float32), np.tile(np.float32([1, 0]), (1, 4200, 1))
    boxes[0, row, 2:], scores[0, row] = np.log(height / 64) / 0.2, [0.1, 0.9]
    g = Graph()
    zero = g("Mul", g("ReduceMax", "x", keepdims=0), 0)
    values = [boxes, scores, np.zeros((1, 4200, 10), np.float32)]
    g.save({f"o{i}": (g("Add", zero, v), v.shape) for i, v in enumerate(values)}, (1, 3, 320, 320))
    assert ("decode.priors" in assert_refused(npu)) == doubted


@pytest.mark.parametrize("ending", ["Mul", "name", "Gemm"])
def test_a_few_measures_are_not_taken_for_classes(npu, onnxruntime, ending):
    """FSA-Net's three angles end with a factor of 99."""
    g = Graph()
    edge = g(
        "Gemm", g("ReduceMean", "x", axes=[2, 3], keepdims=0), np.eye(3, dtype="f"), [-3, 1, 4]
    )
    edge = g("Mul", edge, 3) if ending == "Mul" else edge
    g.save({"head_pose" if ending == "name" else "o": (edge, (1, 3))})
    if ending == "Gemm":
        assert settings(npu("init", "m.onnx").stdout)[0]["type"] == "classification"
    else:
        assert '"tensors"' in assert_refused(npu)


def write_segmenter(classes, found):
    """It gives the class @found to all that is not grey."""
    g = Graph()
    colour = g("Sub", g("ReduceMax", "x", axes=[1]), g("ReduceMin", "x", axes=[1]))
    lit = g("Cast", g("Greater", colour, 0.5), to=TensorProto.FLOAT)
    background, other = np.float32(20 * np.eye(classes)[[0, found], :, None, None])
    scores = g("Add", g("Mul", lit, other - background), background)
    g.save({"o": (scores, (1, classes, SIDE, SIDE))})


@pytest.mark.parametrize(
    "classes, found, labels", [(21, 15, "voc21"), (21, 11, None), (20, 13, None), (91, 13, "coco")]
)
def test_a_count_of_classes_does_not_name_them(npu, onnxruntime, classes, found, labels):
    """Cityscapes and LIP have as many as VOC, whose class 15 is a person."""
    write_segmenter(classes, found)
    values, _ = settings(npu("init", "m.onnx").stdout)
    assert (values["type"], values.get("labels")) == ("semantic", labels)


def test_cocos_classes_in_another_order_are_numbers(npu, onnxruntime, data):
    model = onnx.load(data / "models/yolox_nano.onnx")
    order = np.array([*range(5), *range(84, 4, -1)])
    model.graph.initializer.append(numpy_helper.from_array(order, "order"))
    model.graph.node.append(helper.make_node("Gather", ["output", "order"], ["o"], axis=2))
    model.graph.output[0].name = "o"
    onnx.save(model, "m.onnx")
    assert find(npu, "m.onnx", data / "images/photos/dog.jpg")[0]["label"] == str(79 - 16)


@pytest.mark.parametrize("counts, chosen", [([3, 7, 9], "7.txt"), ([7, 7], None)])
def test_a_labels_folder_serves_only_if_one_file_fits(npu, onnxruntime, counts, chosen):
    """A map of class ids would take a file of any length."""
    g = Graph()
    scores = g("Conv", "x", np.ones((7, 3, 1, 1), np.float32), [0] * 7)
    g.save({"o": (g("ArgMax", scores, axis=1, keepdims=0), (1, SIDE, SIDE))})
    model = onnx.load("m.onnx")
    model.graph.output[0].type.tensor_type.elem_type = TensorProto.INT64
    onnx.save(model, "m.onnx")
    Path("labels").mkdir()
    for set_name, count in zip("abc", counts, strict=False):
        Path(f"labels/{set_name}{count}.txt").write_text("\n".join("tuvwxyzab"[:count]))
    values, _ = settings(npu("init", "m.onnx").stdout)
    assert (values["type"], values.get("labels", "")[-5:] or None) == ("semantic", chosen)


def find(npu, model, picture):
    (line,) = scene.parse_lines(npu("run", model, "-i", picture).stdout)
    return line["detections"]


def test_rockchips_form_gives_the_boxes_of_the_whole_model(npu, onnxruntime, data):
    photo = data / "images/photos/dog.jpg"
    cut = find(npu, data / "models/copyleft/yolov8n_rknn9.onnx", photo)
    whole = find(npu, data / "models/copyleft/yolov8n_int8.onnx", photo)
    assert [box["label"] for box in cut] == [box["label"] for box in whole] != []
    assert all(iou(a["box"], b["box"]) > 0.95 for a, b in zip(cut, whole, strict=True))


def test_blazeface_finds_mediapipes_faces(npu, need, data):
    need("litert")
    model = data / "models/mediapipe/face_detection_short_range.tflite"
    faces = json.loads((data / "expected/mediapipe.json").read_text())["faces"]
    for photo, expected in faces.items():
        found = find(npu, model, data / "images" / photo)
        assert [box["label"] for box in found] == ["face"] * len(expected)
        assert all(max(iou(box["box"], face["box"]) for box in found) >= 0.8 for face in expected)


def test_a_head_of_no_known_family_is_refused_and_not_tuned(npu, onnxruntime, data):
    Path("m.onnx").symlink_to(data / "models/FastestDet.onnx")
    assert "semantic" not in assert_refused(npu)
    Path("m.yaml").write_text("model: {path: m.onnx}\ndecode: {type: semantic}\n")
    done = npu("tune", "m.yaml", "-i", data / "images/photos/dog.jpg", status=1)
    assert (done.stdout, "every setting gives nonsense" in done.stderr) == ("", True)


def test_a_model_that_knows_our_stop_sign_gets_cocos_names(npu, need, data):
    need("litert")
    model = data / "models/tflite/ssd_mobilenet_v1_quant.tflite"
    assert find(npu, model, data / "images/photos/grace_hopper.bmp")[0]["label"] == "person"
