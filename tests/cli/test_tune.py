"""gst-npu tune, and run's warning that points to it."""

import json
from pathlib import Path

import pytest
import scene
from PIL import Image
from test_eval import write_set
from test_init import settings

# As their makers' training configurations have it.
YOLOX = {"color": "bgr", "range": "[0, 255]", "align": "top-left"}
NANODET = {
    "color": "bgr",
    "range": "[0, 255]",
    "mean": "[103.53, 116.28, 123.675]",
    "std": "[57.375, 57.12, 58.395]",
    "pad": "0",
}


@pytest.mark.parametrize(
    "model, family, right, wrong",
    [
        ("yolox_nano", "yolox", YOLOX, {"range": "[0, 1]"}),
        ("nanodet_m_320", "nanodet", NANODET, {"mean": "[0, 0, 0]", "std": "[1, 1, 1]"}),
    ],
    ids=["yolox", "nanodet"],
)
@pytest.mark.slow
def test_recovers_the_makers_levels(npu, onnxruntime, data, model, family, right, wrong):
    keys = "".join(f"  {key}: {value}\n" for key, value in {**right, **wrong}.items())
    path = json.dumps(str(data / f"models/{model}.onnx"))
    Path("m.yaml").write_text(
        f"model:\n  path: {path}\npreprocess:\n{keys}decode:\n  type: {family}\n"
    )
    values, _ = settings(npu("tune", "m.yaml", "-i", data / "images/coco", "-n", 4).stdout)
    assert values == {"path": path, "type": family, **right}


def test_a_tie_leaves_the_manifest_as_it_is(npu, cells):
    Image.new("RGB", (64, 64)).save("black.png")
    cells.write_text(cells.read_text() + "  keep: [red]\n  thresholds: {red: 1}\n")
    done = npu("tune", cells, "-i", "black.png")
    assert done.stdout == cells.read_text()
    assert "cannot be told apart" in done.stderr
    assert "no setting finds anything" in done.stderr


# The range leaves every score below the threshold.
FORMS = {
    "block": "# mine\nmodel: {path: cells.onnx}\npreprocess:\n    range:\n    - 0\n    - 0.1\n"
    "    # kept\n    resize: stretch\n    scaling: nearest\n\n"
    "decode:\n  type: yolov8\n  keep: [red]",
    "flow": "model: {path: cells.onnx}\npreprocess: {Range: [0, 0.1], resize: stretch,\n"
    "  scaling: nearest}\n# kept\ndecode: {type: yolov8, keep: [red]}\n",
    "json": '{"model": {"path": "cells.onnx"}, "decode": {"type": "yolov8", "keep": ["red"]},\n'
    '"preprocess": {"range": [0, 0.1], "resize": "stretch", "scaling": "nearest"}}',
    "merged": "model: {path: cells.onnx}\npreprocess:\n  <<: {range: [0, 0.1], scaling: nearest}\n"
    "  resize: stretch\n# kept\ndecode: {type: yolov8, keep: [red]}\n",
}


@pytest.mark.parametrize("form", [*FORMS, "long"])
def test_other_keys_are_kept(npu, cells, form):
    cells.write_text(FORMS.get(form, FORMS["block"]))
    if form == "long":
        cells.write_text(npu("expand", cells).stdout)
    scene.picture().save("a.png")
    text = npu("tune", cells, "-i", "a.png").stdout
    assert "# kept" in text or form in ("json", "long")
    before = npu("expand", cells).stdout.splitlines()
    cells.write_text(text)
    changed = set(before) ^ set(npu("expand", cells).stdout.splitlines())
    assert {line.split()[0] for line in changed} - {"mean:", "std:", "color:"} == {"range:"}


def test_a_missing_section_is_added(npu, onnxruntime, data):
    text = f"model:\n  path: {json.dumps(str(data / 'models/yolox_nano.onnx'))}\n"
    Path("m.yaml").write_text(text + "decode: {type: yolox}\n")
    tuned = npu("tune", "m.yaml", "-i", data / "images/photos/dog.jpg").stdout
    assert tuned.startswith(text + "preprocess:\n")
    assert YOLOX.items() <= settings(tuned)[0].items()


def test_labels_tell_the_channel_order(npu, cells):
    write_set()
    cells.write_text(cells.read_text().replace("  resize", "  color: bgr\n  resize"))
    done = npu("tune", cells, "-i", "images", "--coco", "set.json")
    assert "by mAP" in done.stderr
    assert settings(done.stdout)[0]["color"] == "rgb"


def test_frames_come_from_a_clip_and_a_model_needs_no_manifest(npu, launch, cells):
    scene.write_clip(launch, "clip.mp4", frames=11)
    done = npu("tune", "cells.onnx", "-i", "clip.mp4", "-n", 3)
    assert "on 3 pictures" in done.stderr
    Path("m.yaml").write_text(done.stdout)
    npu("check", "m.yaml")


def test_tensors_give_no_evidence(npu, cell_heads):
    scene.picture().save("a.png")
    assert "decode" in npu("tune", cell_heads, "-i", "a.png", status=1).stderr


def test_run_warns_of_a_clip_that_gives_nothing(npu, launch, cells):
    scene.write_clip(launch, "clip.mp4")
    assert "tune" not in npu("run", cells, "-i", "clip.mp4").stderr
    cells.write_text(cells.read_text() + "  keep: [blue]\n")
    scene.picture(colour="blue").save("a.png")
    said = npu("run", cells, "-i", "clip.mp4", "-i", "a.png", "-q").stderr
    assert "nothing was found in the 8 frames of clip.mp4" in said
    assert said.count("gst-npu tune") == 1


@pytest.mark.parametrize(
    "keys, fix",
    [
        ("mean: 120, std: 58", "range: [0, 255]"),
        ("range: [0, 255], mean: 0.45, std: 0.22", "range: [0, 1]"),
        ("range: [0, 255], mean: 120, std: 58", None),
        ("mean: 0.45, std: 0.22", None),
    ],
)
def test_run_warns_of_a_mean_in_other_units_than_the_range(npu, cells, keys, fix):
    cells.write_text(f"model: {{path: cells.onnx}}\npreprocess: {{{keys}}}\n{scene.DECODE}")
    scene.picture().save("a.png")
    said = npu("run", cells, "-i", "a.png").stderr
    assert fix in said if fix else "the mean" not in said
