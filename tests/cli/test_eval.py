"""gst-npu eval, against pycocotools."""

import json
import random
import re
from pathlib import Path

import numpy as np
import pytest
import scene
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

SIZE = (128, 96)
ARGUMENTS = ("--coco", "set.json", "--images", "images")


def write_set(images=6, names=tuple(scene.COLOURS), ids=(7, 3, 5)):
    """Cells of a few strengths, so that scores tie, with labels that are moved, doubled, missing,
    false or crowds. Moves by eighths put overlaps right on COCO's thresholds."""
    rng = random.Random(1)
    Path("images").mkdir()
    labelled = {"images": [], "annotations": []}
    labelled["categories"] = [{"id": i, "name": n} for i, n in zip(ids, names, strict=True)]

    def label(image, colour, box, crowd=0):
        entry = {"image_id": image, "category_id": ids[colour], "bbox": box, "iscrowd": crowd}
        number = len(labelled["annotations"]) + 1
        labelled["annotations"].append({**entry, "id": number, "area": box[2] * box[3]})

    for image in rng.sample(range(1, 200), images):
        cells = np.zeros((scene.GRID, scene.GRID, 3), np.uint8)
        for row, column in np.ndindex(scene.GRID, scene.GRID):
            colour = rng.randrange(3)
            cells[row, column, colour] = rng.choice([0, 160, 200, 255])
            x, y, width, height = scene.cell_box(column, row, SIZE)
            for _ in range(rng.choice([0, 1, 1, 1, 2])):
                label(
                    image,
                    colour,
                    [x + rng.choice([0, 0, 1.3]), y, width * rng.randint(4, 9) / 8, height],
                )
        label(image, rng.randrange(3), [0, 0, rng.uniform(40, 128), 50], crowd=1)
        Image.fromarray(cells).resize(SIZE, Image.NEAREST).save(f"images/{image}.png")
        labelled["images"].append(
            {"id": image, "file_name": f"{image}.png", "width": SIZE[0], "height": SIZE[1]}
        )
    save(labelled)
    return labelled


def save(labelled):
    Path("set.json").write_text(json.dumps(labelled))


def read_table(text):
    rows = re.findall(r"^(\S.*?) +(?:\d+ +)?(\d\.\d{4}.*)$", text, re.M)
    return {name: [float(word) for word in rest.split()] for name, rest in rows}


def assert_agrees(text, labels):
    truth = COCO(labels)
    truth.dataset.setdefault("info", {})
    judge = COCOeval(truth, truth.loadRes("found.json"), "bbox")
    judge.evaluate()
    judge.accumulate()
    judge.summarize()
    expected = {name: [judge.stats[i]] for i, name in enumerate(["AP", "AP50", "AP75"])}
    for index, category in enumerate(judge.params.catIds):
        precision = judge.eval["precision"][:, :, index, 0, -1]
        if precision.max() >= 0:
            expected[truth.cats[category]["name"]] = [precision.mean(), precision[0].mean()]
    assert read_table(text) == {k: pytest.approx(v, abs=6e-5) for k, v in expected.items()}
    assert 0.05 < judge.stats[0] < 0.95


def test_agrees_with_pycocotools(npu, cells):
    write_set(images=30)
    assert_agrees(npu("eval", cells, *ARGUMENTS, "--output", "found.json").stdout, "set.json")


def test_yolox_on_coco(npu, onnxruntime, data):
    labels = data / "images/coco_instances.json"
    arguments = (
        "eval",
        data / "models/yolox_nano.onnx",
        "--coco",
        labels,
        "-i",
        data / "images/coco",
    )
    expected = json.loads((data / "expected/coco/ap.json").read_text())["yolox_nano"]
    assert read_table(npu(*arguments).stdout)["AP"] == pytest.approx([expected["ap"]], abs=0.01)
    # Low enough for more than 100 boxes of one class in an image.
    Path("m.yaml").write_text(npu("init", arguments[1]).stdout + "  max-detections: 1000\n")
    done = npu("eval", "m.yaml", *arguments[2:], "--threshold=0.001", "-o", "found.json")
    assert_agrees(done.stdout, labels)


@pytest.mark.parametrize(
    "names, ids, said",
    [
        ((" RED", "Green", "b_lue"), (9, 1, 4), None),
        (("rot", "grün", "blau"), (1, 2, 3), "0 by name, and 3 by id"),
        (("red", "vert", "blue"), (0, 1, 2), "2 by name, and 1 by id"),
    ],
)
def test_classes_match_by_name_then_id(npu, cells, names, ids, said):
    write_set()
    expected = read_table(npu("eval", cells, *ARGUMENTS).stdout)["AP"]
    Path("images").rename("old")
    write_set(names=names, ids=ids)
    done = npu("eval", cells, *ARGUMENTS)
    assert read_table(done.stdout)["AP"] == expected
    assert said in done.stderr if said else "by id" not in done.stderr


@pytest.mark.parametrize("supercategory", ["colours", None])
def test_an_empty_parent_category_is_no_class(npu, cells, supercategory):
    labelled = write_set(names=("rot", "grün", "blau"), ids=(1, 2, 3))
    expected = read_table(npu("eval", cells, *ARGUMENTS).stdout)["AP"]
    for category in labelled["categories"]:
        category["supercategory"] = supercategory
    labelled["categories"].insert(0, {"id": 0, "name": "colours", "supercategory": "none"})
    save(labelled)
    done = npu("eval", cells, *ARGUMENTS)
    assert read_table(done.stdout)["AP"] == expected
    assert "no class for" not in done.stderr


def test_ids_that_contradict_names_are_not_used(npu, cells):
    write_set(names=("red", "vert", "blue"), ids=(3, 2, 1))
    done = npu("eval", cells, *ARGUMENTS)
    assert read_table(done.stdout)["vert"] == [0, 0]
    assert 'no class for 1 of the categories, such as "vert"' in done.stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_labels_as_other_tools_write_them(npu, cells, encoding):
    labelled = write_set()
    expected = npu("eval", cells, *ARGUMENTS).stdout
    for image in labelled["images"]:
        image.update(file_name="C:\\set\\" + image["file_name"], width=None)
    for label in labelled["annotations"]:
        label.update(bbox=[str(v) for v in label["bbox"]], iscrowd=bool(label["iscrowd"]))
        label.update(category_id=float(label["category_id"]), image_id=str(label["image_id"]))
        label.update(area=float("nan"), id=-float("inf"))
        label.update(segmentation=[[1, 2], ["]", {"a": "😀"}]])
    labelled["categories"][0]["name"] = " red "
    text = json.dumps(labelled, indent=1)
    for key, spelled in {"images": "Images", "image_id": "imageId", "iscrowd": "IS_CROWD"}.items():
        text = text.replace(f'"{key}"', f'"{spelled}"')
    Path("set.json").write_text(text, encoding, newline="\r\n")
    assert npu("eval", cells, *ARGUMENTS).stdout == expected


@pytest.mark.parametrize(
    "part, change, message",
    [
        ("annotations", {"bbox": [1, 2, 3]}, "set.json: annotations[0].bbox is [1,2,3]"),
        ("annotations", {"bbox": [1, 2, "3,5", 4]}, "annotations[0].bbox"),
        ("annotations", {"bbox": [1, 2, float("nan"), 4]}, "annotations[0].bbox"),
        ("annotations", {"image_id": 999}, "annotations[0].image_id is 999"),
        ("annotations", {"category_id": 1}, "annotations[0].category_id is 1"),
        ("images", {"file_name": "gone.png"}, '"gone.png", which is not in images'),
        ("categories", {"id": 3}, "both have the id 3"),
    ],
)
def test_faulty_labels_are_placed(npu, cells, part, change, message):
    labelled = write_set()
    labelled[part][0].update(change)
    save(labelled)
    assert message in npu("eval", cells, *ARGUMENTS, status=1).stderr


@pytest.mark.parametrize(
    "text, message",
    [
        ("", "no JSON"),
        ("1{}", "set.json:1: parse error: trailing garbage"),
        ("[]", 'no "images"'),
        ('{"images": [', "ends"),
        ('{"images": [{"id": 1,\n"\\u0069d": 2}]}', 'set.json:2: duplicate key "id"'),
        ('{"Images": [], "IMAGES": []}', "duplicate key"),
        ('{"segmentation": [\n],\n"a": 1 // one\n}', "set.json:3: lexical error"),
        ('{"images": "\\ud83d \\ude00\\ud800\\u0041"}', 'no "images"'),
    ],
)
def test_what_is_no_annotation_file(npu, cells, text, message):
    Path("set.json").write_text(text)
    assert message in npu("eval", cells, *ARGUMENTS, status=1).stderr


def test_unreadable_image_gives_no_score_and_labels_are_not_overwritten(npu, cells):
    labelled = write_set()
    assert "labels" in npu("eval", cells, *ARGUMENTS, "-o", "set.json", status=1).stderr
    Path("images", labelled["images"][0]["file_name"]).write_bytes(b"\x89PNG\r\n\x1a\n")
    done = npu("eval", cells, *ARGUMENTS, "-o", "found.json", status=1)
    assert (done.stdout, Path("found.json").exists()) == ("", False)
    assert "only 5 of 6" in done.stderr


@pytest.mark.parametrize(
    "old, new, verdict",
    [
        ("cells\n", "same\n", "they agree in all that was compared"),
        ("  resize", "  color: bgr\n  resize", "they part at preprocess"),
        (
            "onnx\n",
            "onnx\n  engine: emulator\n"
            "  inputs: [{dtype: int8, axes: NHWC, scale: 0.003921569, zero-point: -128}]\n"
            "  outputs: [{dtype: int8, scale: 0.1}]\n",
            "they part at infer",
        ),
        ("0.5", "0.9", "they part at decode"),
    ],
    ids=["same", "colour", "int8", "threshold"],
)
def test_two_manifests_part_where_they_differ(npu, cells, old, new, verdict):
    write_set()
    Path("other.yaml").write_text(cells.read_text().replace(old, new))
    text = npu("eval", cells, "other.yaml", *ARGUMENTS).stdout
    assert text.splitlines()[-1] == verdict
    alone = [read_table(npu("eval", m, *ARGUMENTS).stdout)["AP"][0] for m in (cells, "other.yaml")]
    assert read_table(text)["AP"][:2] == alone
