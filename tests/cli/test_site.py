"""The site file: its faults, its schema and its launch lines."""

import json
import shutil
from pathlib import Path

import jsonschema
import pytest
import scene
import yaml
from serving import EVERYWHERE, HOSTILE, write_site

CAMERA = "cameras:\n  a:\n    source: a.mp4\n    models: cells.yaml\n"
LINE = "{points: [[0, 0], [1, 1]]}"

# What is added to CAMERA, what is said of it, and whether the schema can know.
FAULTS = [
    ("version: 2", "5:10: version is 2, but this gst-npu reads version 1", True),
    ("    treshold: 0.5", '5:5: unknown key "treshold" in cameras.a', True),
    ("    threshold: 50", "write a percentage as a fraction: 0.5", True),
    ("    track: {max-age: 2000}", "must be from 0 to 600", True),
    ("    track: {embedding: cells.yaml}", "gives no embeddings", False),
    (
        "  b: {source: b.mp4, track: false,"
        " models: [cells.yaml, {manifest: cells.yaml, track-interval: 2}]}",
        "runs after the tracker",
        False,
    ),
    ("    redact: smear", 'cannot be "smear"', True),
    ("    redact: {labels: [red]}", 'has no "style"', True),
    ("    redact: {style: fill, labels: [Red]}", '"Red", which the model does not give', False),
    ("    lines: {x: {points: [[0, 0], [1, 1]], labels: gren}}", 'did you mean "green"', False),
    ("    lines: {x: {points: [[0, 0], [640, 480]]}}", "fractions of the frame", True),
    (f"    track: false\n    lines: {{x: {LINE}}}", "lines and zones count tracks", False),
    ("    credentials: secret", "for a source that is a URI", False),
    ("  b: {models: cells.yaml}", 'cameras.b has no "source"', True),
    ("  b: {source: b.mp4}", 'cameras.b has no "models"', False),
    ("  b: {source: b.mp4, models: absent.yaml}", "absent.yaml: cannot be read", False),
    ("  b: {source: b.mp4, models: cells.yaml, machine: x}", 'a has no "machine"', False),
    ("  a: {source: b.mp4, models: cells.yaml}", "is also on line 2", False),
    ("defaults: {source: a.mp4}", 'unknown key "source" in defaults', True),
    ("mqtt: {topic: a}", 'mqtt has no "broker"', True),
    ("mqtt: {broker: 127.0.0.1, topic: a/#}", "no + or #", True),
    ("mqtt: {broker: 'mqtt://me:hunter2@127.0.0.1'}", "put USER:PASSWORD in a file", False),
    ("mqtt:\n  broker: 127.0.0.1\n  credentials: me:hunter2", "names no file", False),
    ("mqtt: {broker: 127.0.0.1, ca-file: cells.yaml}", "asks for no TLS", False),
    ("page: {listen: '0.0.0.0:8080'}", "so the page needs a token", False),
    ("page: {listen: '[::]:8080'}", "so the page needs a token", False),
    ("page: {listen: somewhere}", "is not an IP address and a port", False),
    ("page: {token: hunter2}", "names no text file", False),
    ("page: {token: /dev/null}", "at least 16 characters", False),
]


@pytest.fixture(scope="module")
def schema(root):
    text = json.loads((root / "tools/site/site.schema.json").read_text())
    jsonschema.Draft202012Validator.check_schema(text)
    return jsonschema.Draft202012Validator(text)


@pytest.mark.parametrize(("added", "said", "in_schema"), FAULTS)
def test_names_the_fault(npu, cells, schema, added, said, in_schema):
    Path("site.yaml").write_text(f"{CAMERA}{added}\n")
    message = npu("check", "site.yaml", status=1).stderr
    assert message.startswith("site.yaml:")
    assert said in message
    assert "hunter2" not in message
    assert schema.is_valid(yaml.safe_load(CAMERA + added)) != in_schema


def test_every_key_reaches_its_element(npu, cells, root, schema, tmp_path):
    shutil.copyfile(root / "tests/fuzz/seeds/site/every-key.yaml", "site.yaml")
    Path("secret").write_text("me:0123456789abcdef\n")
    schema.validate(yaml.safe_load(Path("site.yaml").read_text()))

    text = npu("pipeline", "site.yaml", "--machine=one").stdout.replace(f"{tmp_path}/", "")
    assert text.split(" ! ") == [
        "npusrc uri=rtsp://127.0.0.1:8554/front connect-timeout=0 frames=key credentials=secret",
        "npuinfer manifest=cells.yaml policy=drop-oldest threshold=0.4 iou=0.5 slice-size=320 "
        "batch-size=1 interval=2 motion=0.01",
        "nputrack strong-threshold=0.6 match-iou=0.3 similarity=0.8 max-age=1500 memory=9000",
        "npuinfer manifest=cells.yaml policy=drop-oldest threshold=0.6 filter-labels=red "
        "min-size=8 operate-on=detections track-interval=5",
        "npuzones 'config-text=\"{lines: {the door: {points: [[0.5, 0], [0.5, 1]], labels: [red], "
        "margin: 0.5, to: left}}, zones: {till: {points: [[0.1, 0.8], [0.3, 0.8], [0.3, 1]], "
        "dwell: 5}}}\"' max-age=1500",
        "queue max-size-buffers=4 max-size-bytes=0 max-size-time=0",
        "npuoverlay redact=blur redact-labels=green",
        "npusnapshot folder=snapshots max-bytes=10485760 source=front",
        "npumqttsink broker=mqtts://127.0.0.1:8883 topic=shop/cameras "
        "status-topic=shop/cameras/status/one send=all max-queued=100 credentials=secret "
        "ca-file=secret cert-file=secret key-file=secret source=front async=false\n",
    ]


def test_the_tracker_gets_embeddings_and_later_models_its_tracks(
    npu, cells, classifier, schema, tmp_path
):
    text = Path(classifier).read_text()
    Path("looks.yaml").write_text(text.replace("classification, labels: [r, g, b]", "embedding"))
    camera = {
        "source": "/dev/video0",
        "models": ["cells.yaml", {"manifest": classifier, "track-interval": "once"}],
        "track": {"embedding": "looks.yaml", "similarity": 0.8, "memory": 60},
    }
    write_site({"cameras": {"a": camera}})
    schema.validate(yaml.safe_load(Path("site.yaml").read_text()))

    text = npu("pipeline", "site.yaml").stdout.replace(f"{tmp_path}/", "")
    assert text.replace(" policy=drop-oldest", "").split(" ! ")[1:5] == [
        "npuinfer manifest=cells.yaml",
        "npuinfer manifest=looks.yaml",
        "nputrack similarity=0.8 memory=60000",
        "npuinfer manifest=colours.yaml track-interval=0",
    ]
    write_site({"cameras": {"a": {**camera, "zones": {"z": {**EVERYWHERE, "labels": "rde"}}}}})
    assert "which the model does not give" in npu("check", "site.yaml", status=1).stderr


def test_a_printed_line_runs(npu, launch, cells):
    scene.write_clip(launch, "clip.mp4", frames=1)
    Path("clip.mp4").rename("it's a clip.mp4")
    camera = {"source": "it's a clip.mp4", "models": "cells.yaml", "zones": {'a"\n': EVERYWHERE}}
    write_site({"cameras": {HOSTILE: camera}, "snapshots": {"folder": "kept"}})

    launch(npu("pipeline", "site.yaml").stdout)
    (picture,) = Path("kept").iterdir()
    assert "_%3Cimg%20src" in picture.name
    assert "_a%22%0A_enter_red_" in picture.name


def test_a_printed_line_has_no_password(npu, cells):
    Path("site.yaml").write_text(CAMERA.replace("a.mp4", "rtsp://me:hunter2@127.0.0.1/a"))
    done = npu("pipeline", "site.yaml")
    assert "uri=rtsp://127.0.0.1/a " in done.stdout
    assert "hunter2" not in done.stderr


def test_a_machine_reads_only_its_own_models(npu, cells):
    cameras = {
        "a": {"source": "a.mp4", "models": "cells.yaml", "machine": "one"},
        "b": {"source": "b.mp4", "models": "elsewhere.yaml", "machine": "two"},
    }
    write_site({"cameras": cameras})
    for option in ("--machine=one", "--camera=a"):
        assert npu("check", "site.yaml", option).stdout.count(": npusrc") == 1
    assert "elsewhere.yaml" in npu("check", "site.yaml", status=1).stderr
    assert "has none for the machine" in npu("serve", "site.yaml", status=1).stderr
    assert 'has no "c"' in npu("serve", "site.yaml", "--camera=c", status=1).stderr
