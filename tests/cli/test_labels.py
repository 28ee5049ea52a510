"""A label file names each class rightly, or is refused: names never move by a row."""

import json
from pathlib import Path

import pytest
import yaml

NAMES = ["fig", "plum", "pear"]
MAP = """# fruit
item {
  name: "/m/01"
  id: 1
  display_name: "f\\151g"
  keypoints { id: 0 label: "stalk" }
}
item: { id: 3, name: 'pear' }
item { name: 'plum' id: 2 }
"""
HEADS = {
    "counted": ("yolov8", {"output0": [1, 7, 84]}),
    "yolo": ("yolov10", {"output0": [1, 300, 6]}),
    "list": ("postprocessed", {"dets": [1, 100, 5], "labels": [1, 100]}),
}
FROM_ZERO = [
    ("l.csv", "name\nfig\nplum\npear\n"),
    ("l.csv", "Class Name,\nfig,\nplum,\npear,\n"),
    ("l.csv", "Fruit 2024;\n\nid;name\n0;fig\n1;plum\n2;pear\n"),
    ("l.csv", "2024 harvest\nlabel\nfig\nplum\npear\n"),
    ("l.txt", "Our fruit\nby Monday\n0 fig\n1 plum\n2 pear\n"),
    ("l.txt", "```text\nfig\nplum\npear\n```\n"),
    ("l.tsv", "#id\tlabel\n2\tpear\n0\tfig\n1\tplum\n"),
    ("l.txt", "\ufeff\ufefffig\n\ufeffplum\npear\n\x1a"),
]
FROM_ONE = [
    ("l.txt", "1 fig\n2 plum\n3 pear\n"),
    ("l.csv", "id,name\n1,fig\n2,plum\n3,pear\n"),
    ("l.json", '{"1": "fig", "2": "plum", "3": "pear"}'),
    ("l.pbtxt", MAP),
    ("l.txt", MAP),
]
TITLED = ["name\n", "Fruit:\n", "Fruit\n\n", "The fruit model's classes\n", "Fruit classes\nname\n"]


@pytest.fixture
def read(npu):
    """The names that a file gives, or with status 1 the message."""

    def run(head, name, text, status=0, **keys):
        kind, outputs = HEADS[head]
        inputs = [{"name": n, "dtype": "float32", "shape": shape} for n, shape in outputs.items()]
        stage = {"kernel": "boxdecode", "type": kind, "inputs": inputs, "labels": name, **keys}
        stage |= {"canvas-width": 64, "canvas-height": 64}
        Path("m.yaml").write_text(json.dumps({"stages": [stage]}))
        Path(name).write_text(text)
        done = npu("expand", "m.yaml", status=status)
        return done.stderr if status else yaml.safe_load(done.stdout)["stages"][0]["labels"]

    return run


@pytest.mark.parametrize("head", HEADS)
def test_a_heading_is_no_class(read, head):
    for name, text in FROM_ZERO:
        assert read(head, name, text) == NAMES, text


@pytest.mark.parametrize("name, text", FROM_ONE)
def test_ids_from_one(read, name, text):
    assert read("counted", name, text) == NAMES
    assert read("yolo", name, text) == NAMES
    assert "has ids that start from 1" in read("list", name, text, status=1)
    assert read("list", name, text, **{"class-offset": 1})[1:] == NAMES


@pytest.mark.parametrize("title", TITLED)
def test_a_title_that_may_be_a_class(read, title):
    text = title + "\n".join(NAMES)
    assert read("counted", "l.txt", text) == NAMES
    assert "may be a title or a class" in read("yolo", "l.txt", text, status=1)


def test_a_class_may_be_called_label(read):
    text = "label\ncap\nbottle\n"
    assert read("counted", "l.txt", text) == text.split()
    assert read("yolo", "l.txt", text, **{"num-classes": 3}) == text.split()


@pytest.mark.parametrize(
    "name, text, message",
    [
        ("l.csv", "0,fig\n1,plum\n1,pear\n", '"1,pear" has the id of an earlier row'),
        ("l.csv", "id,name\n0,fig\n1,plum\n2,pear\nTotal\n", '"Total" lacks an id or a name'),
        ("l.csv", "id,name\n0,\n1,\n", '"0" lacks an id or a name'),
        ("l.csv", '"fig\ntree"\nplum\n', "do not close"),
        ("l.txt", "name,id\nplum,1\nfig,0\n", '"plum,1" is not a name, or an id and then a name'),
        ("l.pbtxt", "item { id: 1 }", "l.pbtxt:1: the item that ends here needs an id and a name"),
        ("l.pbtxt", "item {\n id: -1 name: 'a' }", "l.pbtxt:2: an id must be a whole number"),
        ("l.pbtxt", MAP + "item { id: 4 name: 'a'", 'a field or "}" should be here'),
        ("l.pbtxt", MAP + MAP, "gives one id to two items"),
        ("l.pbtxt", "item { a {" * 99, "nested too deeply"),
    ],
)
def test_what_cannot_be_read_is_named(read, name, text, message):
    assert message in read("yolo", name, text, status=1)
