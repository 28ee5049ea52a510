"""Public detectors against results that a separate program computed."""

import json
import re
from pathlib import Path

import pytest
from PIL import Image
from scene import parse_lines, read_clip, read_lines

# The ids that COCO's annotations use, in the order of a YOLO model's classes.
COCO_IDS = [i for i in range(1, 91) if i not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]


@pytest.fixture
def yolox(onnxruntime, data, root):
    """The example manifest, with the test data's copy of the model."""
    text = (root / "examples/yolox-nano.yaml").read_text()
    model = json.dumps(str(data / "models/yolox_nano.onnx"))
    Path("yolox.yaml").write_text(re.sub(r"url: .*\n.*sha256: .*", f"path: {model}", text))
    return "yolox.yaml"


@pytest.fixture(scope="module")
def lossless(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lossless")
    for path in (data / "images/coco").iterdir():
        Image.open(path).convert("RGB").save(folder / f"{path.stem}.png", compress_level=1)
    return folder


def iou(a, b):
    width = min(a[0] + a[2], b[0] + b[2]) - max(a[0], b[0])
    height = min(a[1] + a[3], b[1] + b[3]) - max(a[1], b[1])
    shared = max(width, 0) * max(height, 0)
    return shared / (a[2] * a[3] + b[2] * b[3] - shared)


def share_found(lines, expected_path, threshold, coco_id):
    found = {int(Path(line["source"]).stem): line["detections"] for line in lines}
    expected = [
        box for box in json.loads(expected_path.read_text()) if box["score"] >= threshold + 0.1
    ]
    hits = [
        any(
            coco_id(ours["class"]) == box["category_id"]
            and iou(ours["box"], box["bbox"]) >= 0.9
            and abs(ours["score"] - box["score"]) <= 0.05
            for ours in found[box["image_id"]]
        )
        for box in expected
    ]
    print(f"found {sum(hits)} of {len(hits)} boxes")
    return sum(hits) / len(hits)


@pytest.mark.parametrize("kind", ["png", "jpeg"])
def test_yolox_finds_the_expected_boxes(npu, yolox, data, lossless, kind):
    images = lossless if kind == "png" else data / "images/coco"
    lines = parse_lines(npu("run", yolox, "-i", images).stdout)
    expected = data / "expected/coco/yolox_nano.json"
    assert share_found(lines, expected, 0.3, COCO_IDS.__getitem__) >= 0.95


@pytest.mark.slow
def test_detr_finds_the_expected_boxes(npu, onnxruntime, data, lossless, build_dir):
    manifest = build_dir / "demo/detr-resnet-50.yaml"
    if not manifest.exists():
        pytest.skip("needs the model that ./dev demo gets")
    lines = parse_lines(npu("run", manifest, "-i", lossless, "--threshold=0.5", "--iou=1").stdout)
    assert share_found(lines, data / "expected/coco/detr_resnet50.json", 0.5, int) >= 0.95
    labels = {found["class"]: found["label"] for line in lines for found in line["detections"]}
    assert (labels[1], labels[17], labels[70]) == ("person", "cat", "toilet")


def test_h264_clip_through_the_command_and_gst_launch(npu, launch, yolox, data):
    clip = data / "video/asl_book.mkv"
    npu("run", yolox, "-i", clip, "--json", "run.jsonl", "-o", "out.mp4", "-n", 20)
    lines = read_lines("run.jsonl")
    assert len(lines) == len(read_clip(launch, "out.mp4")) == 20
    assert all(line["detections"][0]["label"] == "person" for line in lines)

    source = f"uridecodebin uri={clip.as_uri()} ! video/x-raw ! identity eos-after=21"
    for chain in (
        f"npuinfer manifest={yolox}",
        f"npuprocesscvu manifest={yolox} ! npuprocessmla ! npuboxdecode",
    ):
        launch(f"{source} ! {chain} ! npujson ! filesink location=launch.jsonl")
        launched = read_lines("launch.jsonl")[:20]
        assert [{**line, "source": str(clip)} for line in launched] == lines
