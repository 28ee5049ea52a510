"""A pack from a stranger cannot write a file, load a library, or read outside itself."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest
import scene
from test_pack import MODEL, move_weights_out, read_members, sign, write_members

DECODE = "decode: {type: yolov8}\n"


@pytest.fixture
def forge(npu, cells):
    """forge(text) gives a pack with that manifest, and checksums that agree with it."""
    npu("pack", cells, "-o", "honest")
    scene.picture().save("a.png")
    Path("private.txt").write_text("S3CRET\nb\nc\n")

    def with_manifest(text, engine="onnxruntime"):
        members = read_members("honest")
        members["cells.yaml"] = data = text.encode()
        index = json.loads(members["pack.json"])
        index["models"][0]["engine"] = engine
        section = index["models"][0]["sections"][0]
        section |= {"size": len(data), "sha256": hashlib.sha256(data).hexdigest()}
        members["pack.json"] = json.dumps(index).encode()
        return write_members(sign(members))

    return with_manifest


def model(more=""):
    return f"model: {{path: {MODEL}{more}}}\n"


def labels(path):
    return model() + f"decode: {{type: yolov8, labels: {path}}}\n"


@pytest.mark.parametrize(
    ("text", "engine", "message"),
    [
        (labels("HERE/private.txt"), "onnxruntime", "leads out of the pack"),
        (labels("../../../../private.txt"), "onnxruntime", "leads out of the pack"),
        (labels("~/private.txt"), "onnxruntime", "leads out of the pack"),
        ("model: {path: HERE/cells.onnx}\n", "onnxruntime", "leads out of the pack"),
        (model(", engine: emulator, options: {replay: HERE/a.png}"), "emulator", "leads out"),
        (
            model(", options: {config.session.optimized_model_filepath: HERE/private.txt}"),
            "onnxruntime",
            "optimized_model_filepath",
        ),
        (
            model(", engine: litert, options: {delegate: HERE/libmine.so}"),
            "litert",
            "a pack",
        ),
        (
            f"model: {{url: 'http://127.0.0.1:1/m.onnx', sha256: {'ab' * 32}}}\n",
            "onnxruntime",
            "asks for a download",
        ),
        (
            "model: {engine: remote, options: {endpoints: 'http://127.0.0.1:1', model: m}}\n",
            "onnxruntime",
            'is "remote", but the pack\'s index says "onnxruntime"',
        ),
    ],
    ids=["absolute", "above", "home", "model", "replay", "write", "library", "url", "engine"],
)
def test_a_pack_that_reaches_outside_is_refused(npu, forge, tmp_path, text, engine, message):
    pack = forge(text.replace("HERE", str(tmp_path)), engine)
    for command in (["run", "-i", "a.png"], ["pack", "--verify"], ["pack", "-o", "o", "--unpack"]):
        done = npu(*command, pack, status=1)
        assert message in done.stderr
        assert "S3CRET" not in done.stdout + done.stderr
    assert Path("private.txt").read_text().startswith("S3CRET")
    assert not Path("o").exists()


def test_a_forged_pack_that_stays_inside_runs(npu, forge):
    pack = forge(model(", options: {core-mode: global}") + scene.DECODE)
    assert '"label": "red"' in npu("run", pack, "-i", "a.png").stdout


def test_the_list_shows_options_and_endpoints(npu, forge):
    options = "{endpoints: ['http://127.0.0.1:1', 'http://127.0.0.1:2'], model: m}"
    pack = forge(f"model: {{engine: remote, options: {options}}}\n", "remote")
    listing = npu("pack", "--list", pack).stdout
    assert "its manifest runs a model with engine remote" in listing
    assert "option endpoints: http://127.0.0.1:1, http://127.0.0.1:2\n" in listing
    assert "option model: m\n" in listing


def test_no_pack_is_made_that_would_be_refused(npu, cells):
    options = "engine: litert, options: {delegate: /opt/libmine.so}"
    cells.write_text(f"model: {{path: cells.onnx, {options}}}\n" + DECODE)
    assert "a pack" in npu("pack", cells, "-o", "p", "--any-device", status=1).stderr
    assert not Path("p").exists()


def test_a_model_cannot_take_weights_from_outside_its_folder(npu, cells):
    folder = Path("inner")
    folder.mkdir()
    shutil.move("cells.onnx", folder)
    move_weights_out(folder / "cells.onnx", "../private.bin")
    Path("m.yaml").write_text("model: {path: inner/cells.onnx}\n" + DECODE)
    assert "must stay in the model's folder" in npu("check", "m.yaml", status=1).stderr


def test_an_exporters_metadata_goes_with_the_model(npu, build_dir):
    for name in ("detector.xml", "detector.bin"):
        shutil.copy(build_dir / "tests/fixtures" / name, ".")
    Path("metadata.yaml").write_text("task: detect\n")
    npu("pack", "detector.xml", "-o", "p")
    assert "files-1/metadata.yaml" in read_members("p")


@pytest.mark.parametrize("before, status", [("", 1), ("--inptu=", 2)])
def test_an_address_in_the_wrong_place_keeps_its_secrets(npu, cells, before, status):
    scene.picture().save("a.png")
    address = f"{before}rtsp://me:S3CRET@127.0.0.1:1/a?token=S3CRET"
    message = npu("run", cells, address, "-i", "a.png", status=status).stderr
    assert ("127.0.0.1:1/a" in message, "S3CRET" in message) == (True, False)


@pytest.mark.parametrize(
    "line",
    [
        "model: {url: 'http://me:S3CRET@127.0.0.1:1/m.onnx?sig=S3CRET', sha256: 12}",
        "model: {path: 'https://S3CRET@127.0.0.1:1/m.onnx'}",
        "model: {engine: remote, options: {token: S3CRET}}",
        "model: {url: 'http://127.0.0.1:1/m.onnx?token=S3CRET' oops",
    ],
)
def test_a_quoted_line_keeps_its_secrets(npu, line):
    Path("m.yaml").write_text(line + "\n")
    message = npu("check", "m.yaml", status=1).stderr
    assert "model: {" in message
    assert "S3CRET" not in message
