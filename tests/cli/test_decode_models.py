"""Trained models through `gst-npu run`, against the results of a separate program."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from test_real_models import COCO_IDS, iou

BYTES = {"resize": "stretch", "range": [-1, 0.9921875]}
YOLOX = {"color": "bgr", "align": "top-left", "range": [0, 255]}
YUNET = {**YOLOX, "pad": 0}
NANODET = {
    "color": "bgr",
    "pad": 0,
    "range": [0, 255],
    "mean": [103.53, 116.28, 123.675],
    "std": [57.375, 57.12, 58.395],
}
ULTRAFACE = {"resize": "stretch", "range": [-127 / 128, 1]}
FACES = {"type": "yunet", "threshold": 0.6, "iou": 0.3}
SMALL_FACES = {"type": "ultraface", "threshold": 0.7, "iou": 0.3}
MODELS = {
    "yolox_nano": (YOLOX, {"type": "yolox", "labels": "coco"}),
    "nanodet_m_320": (NANODET, {"type": "nanodet"}),
    "ssd_mobilenet_v1_u8": (BYTES, {"type": "ssd", "priors": "anchors.txt"}),
    "yunet_n_320_320": (YUNET, FACES),
    "yunet_n_320_s8": (YUNET, FACES),
    "yunet_n_dynamic": ({**YUNET, "resize": "none"}, FACES),
    "ultraface_rfb_320": (ULTRAFACE, SMALL_FACES),
    "ultraface_rfb_320_raw": (ULTRAFACE, SMALL_FACES),
    "yolov5n_fp16w": ({}, {"type": "yolov5"}),
    "yolov5n_u8": ({}, {"type": "yolov5"}),
    "yolov8n_int8": ({}, {"type": "yolov8"}),
    "yolov8n_seg_int8": ({}, {"type": "yolov8-seg"}),
    "yolo26n_int8": ({}, {"type": "yolo26"}),
    "yolo26n_pose_256_qdq": ({}, {"type": "yolo26-pose"}),
}


@pytest.fixture(scope="session")
def pictures(data, tmp_path_factory):
    """Lossless copies, by the id that the expected results use."""
    folder = tmp_path_factory.mktemp("pictures")
    paths = {}
    for source in sorted(data.glob("images/*/*.[jb][pm][gp]")):
        key = int(source.stem) if source.stem.isdigit() else source.name
        paths[key] = folder / f"{source.stem}.png"
        Image.open(source).convert("RGB").save(paths[key], compress_level=0)
    return paths


@pytest.fixture
def run(npu, onnxruntime, data, pictures):
    def run_model(name, preprocess, decode, keys):
        (model,) = data.glob(f"models/**/{name}.onnx")
        manifest = {"version": 1, "name": "model", "model": {"path": str(model)}, "decode": decode}
        if preprocess:
            manifest["preprocess"] = preprocess
        Path("model.yaml").write_text(json.dumps(manifest))
        inputs = [word for key in keys for word in ("-i", pictures[key])]
        lines = npu("run", "model.yaml", *inputs, "--json", "-").stdout.splitlines()
        return dict(zip(keys, map(json.loads, lines), strict=True))

    return run_model


def expand_mask(mask, width, height):
    values, lengths = zip(*mask["runs"], strict=True)
    cells = np.repeat(values, lengths).reshape(mask["rows"], mask["columns"])
    x, y, across, down = mask["box"]
    columns = np.floor((np.arange(width) + 0.5 - x) / across * mask["columns"])
    rows = np.floor((np.arange(height) + 0.5 - y) / down * mask["rows"])
    rows, columns = np.clip(rows, -1, mask["rows"]), np.clip(columns, -1, mask["columns"])
    return np.pad(cells, 1)[np.ix_(rows.astype(int) + 1, columns.astype(int) + 1)]


def expand_coco_mask(segmentation):
    """COCO packs run lengths five bits to a letter, each less the one two before it."""
    runs, value, shift = [], 0, 0
    for letter in segmentation["counts"]:
        bits = ord(letter) - 48
        value |= (bits & 31) << shift
        shift += 5
        if not bits & 32:
            value -= (1 << shift) if bits & 16 else 0
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return np.repeat(np.arange(len(runs)) % 2, runs).reshape(segmentation["size"], order="F")


def extras_agree(wanted, found, frame):
    if "segmentation" in wanted:
        ours = expand_mask(found["mask"], frame["width"], frame["height"])
        theirs = expand_coco_mask(wanted["segmentation"])
        return (ours & theirs).sum() >= 0.8 * (ours | theirs).sum()
    if "keypoints" in wanted:
        ours = np.array(found["keypoints"])[:, :2]
        theirs = np.reshape(wanted["keypoints"], (len(ours), -1))[:, :2]
        # The pose model's output is quantised in steps of 0.6% of the frame.
        return np.median(np.abs(ours - theirs)) < 0.007 * max(frame["width"], frame["height"])
    return True


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.slow
def test_detector_reproduces_expected_boxes(name, run, data):
    preprocess, decode = MODELS[name]
    Path("anchors.txt").symlink_to(data / "models/ssd_mobilenet_v1_u8.anchors.txt")
    expected = json.loads((data / "expected/photos.json").read_text())[name]
    for path in data.glob(f"expected/coco/{name}.json"):
        expected += json.loads(path.read_text())
    expected = [box for box in expected if box["score"] > decode.get("threshold", 0.3) + 0.1]
    frames = run(name, preprocess, decode, list(dict.fromkeys(box["image_id"] for box in expected)))
    quantised = any(word in name for word in ("u8", "s8", "int8", "qdq"))
    share, least_overlap = (0.9, 0.8) if quantised else (0.95, 0.9)
    ids = range(91) if decode["type"] in ("ssd", "ultraface") else COCO_IDS

    matched = agreed = 0
    for wanted in expected:
        frame = frames[wanted["image_id"]]
        matches = [
            found
            for found in frame["detections"]
            if ids[found["class"]] == wanted["category_id"]
            and iou(found["box"], wanted["bbox"]) >= least_overlap
            and (quantised or abs(found["score"] - wanted["score"]) <= 0.05)
        ]
        matched += bool(matches)
        agreed += any(extras_agree(wanted, found, frame) for found in matches)
    print(f"{name}: {matched} of {len(expected)} boxes, {agreed} with their keypoints or mask")
    assert matched >= share * len(expected) > 0
    assert agreed >= 0.9 * matched
    passed = decode.get("threshold", 0.3) + 0.1
    confident = sum(
        one["score"] > passed for frame in frames.values() for one in frame["detections"]
    )
    assert confident <= 1.15 * len(expected) + 1


def test_classifier(run, data):
    name = "mobilenet_v1_050_160_u8"
    expected = json.loads((data / "expected/classify.json").read_text())[name]
    decode = {"type": "classification", "labels": str(data / "models/labels/imagenet1001.txt")}
    for key, frame in run(name, BYTES, decode, list(expected)).items():
        found = {entry["class"]: entry for entry in frame["classes"]}
        class_id, label, score = expected[key][0]
        assert len(found) == 5
        assert found[class_id]["label"] == label
        assert found[class_id]["score"] == pytest.approx(score, abs=0.1)


def test_movenet(run, data):
    expected = np.array(
        json.loads((data / "expected/movenet_squat.json").read_text())["onnxruntime"]
    )
    preprocess = {"resize": "stretch", "range": [0, 255]}
    frame = run("movenet_lightning_u8", preprocess, {"type": "movenet"}, ["squat.bmp"])["squat.bmp"]
    (person,) = frame["detections"]
    found = np.array(person["keypoints"])[:, 1::-1] / [frame["height"], frame["width"]]
    assert np.abs(found - expected[:, :2]).max() < 0.03


def test_class_map(run, data):
    key = "bird_segmentation.bmp"
    frame = run("deeplabv3_mnv2_dm05_u8", BYTES, {"type": "semantic"}, [key])[key]
    ours = expand_mask(frame["mask"], frame["width"], frame["height"]) > 0
    reference = Image.open(data / "images/photos/bird_segmentation_mask.bmp")
    theirs = np.array(reference.resize(ours.shape[::-1], Image.NEAREST).convert("RGB")).any(axis=2)
    assert (ours & theirs).sum() > 0.85 * (ours | theirs).sum()
    assert [entry["class"] for entry in frame["classes"][:2]] == [0, 3]


def test_foreground_map(run):
    key = "grace_hopper.bmp"
    frame = run("selfie_segmentation", {"resize": "stretch"}, {"type": "semantic"}, [key])[key]
    person = expand_mask(frame["mask"], 517, 606)
    assert person[150:550, 200:320].mean() > 0.98
    assert person[:250, 440:].mean() < 0.02
