#!/usr/bin/env python3
"""Usage: yolox.py RUNNER GST_NPU. YOLOX-nano on arm64 finds what a separate program found."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

DATA = Path(__file__).resolve().parents[3] / "shared/data"
# COCO's ids for a bicycle, a car and a dog, and their places among the model's classes.
CLASSES = {2: 1, 3: 2, 18: 16}

if not DATA.is_dir():
    print("SKIP: needs ../shared/data, which is absent")
    sys.exit(77)

with tempfile.NamedTemporaryFile("w", suffix=".yaml") as manifest:
    values = {
        "model": {"path": str(DATA / "models/yolox_nano.onnx"), "engine": "onnxruntime"},
        "preprocess": {"color": "bgr", "align": "top-left", "range": [0, 255]},
        "decode": {"type": "yolox", "labels": "coco"},
    }
    json.dump(values, manifest)
    manifest.flush()
    command = [*sys.argv[1:], "run", manifest.name, "-i", DATA / "images/photos/dog.jpg"]
    found = json.loads(subprocess.check_output(command))["detections"]

reference = json.loads((DATA / "expected/photos.json").read_text())["yolox_nano"]
expected = [box for box in reference if box["image_id"] == "dog.jpg" and box["score"] > 0.6]
assert {box["category_id"] for box in expected} == set(CLASSES)
for box in expected:
    assert any(
        ours["class"] == CLASSES[box["category_id"]]
        and abs(ours["score"] - box["score"]) <= 0.05
        and all(abs(a - b) <= 5 for a, b in zip(ours["box"], box["bbox"], strict=True))
        for ours in found
    ), (box, found)
