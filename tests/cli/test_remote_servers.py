"""The remote engine against the real Triton and KServe."""

import json
import subprocess
import threading
from pathlib import Path

import pytest
import scene
from servers import KServe, Triton, wait_until
from servers.mosquitto import Mosquitto
from serving import red_camera, serving, write_site
from test_engines import YOLOX

pytestmark = pytest.mark.slow

CELLS = {
    "preprocess": {"resize": "stretch"},
    "decode": {"type": "yolov8", "labels": list(scene.COLOURS), "threshold": 0.5},
}


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture(scope="module")
def fixtures(build_dir):
    return build_dir / "tests/fixtures"


@pytest.fixture(scope="module")
def triton(build_dir, fixtures, tmp_path_factory):
    models = [fixtures / f"{name}.onnx" for name in ("detector", "detector-batch", "quantised")]
    with Triton(build_dir, tmp_path_factory.mktemp("triton"), *models).running() as server:
        yield server


def remote(*servers, **options):
    return {"engine": "remote", "options": {"endpoints": [s.url for s in servers], **options}}


def write(model, sections=CELLS):
    Path("m.yaml").write_text(json.dumps({"version": 1, "model": model, **sections}))
    return "m.yaml"


def assert_detects(npu, manifest):
    scene.picture().save("a.png")
    scene.assert_finds(json.loads(npu("run", manifest, "-i", "a.png").stdout))


@pytest.mark.parametrize("form", ["binary", "json"])
def test_conformance(program, build_dir, fixtures, triton, form):
    options = ["--option", f"endpoints={triton.url}", "--option", f"format={form}"]
    suite = build_dir / "tests/npu-conformance"
    report = program(suite, "remote", "--models", fixtures, *options).stdout
    assert "ok 10 " in report
    assert "left out" not in report


@pytest.mark.parametrize("model", ["detector", "detector-batch"])
def test_a_model_needs_no_local_file(npu, triton, model):
    manifest = write(remote(triton, model=model, version=1))
    assert "float32 [1,3,64,64]" in npu("check", manifest).stdout
    assert_detects(npu, manifest)
    Path("long.yaml").write_text(npu("expand", manifest).stdout)
    assert_detects(npu, "long.yaml")


def test_a_local_file_gives_the_name_and_the_labels(npu, fixtures, triton):
    model = {"path": str(fixtures / "detector.onnx"), **remote(triton)}
    assert_detects(npu, write(model, {**CELLS, "decode": {"type": "yolov8"}}))


def test_an_unknown_model_is_refused_in_the_servers_words(npu, triton):
    message = npu("check", write(remote(triton, model="absent")), status=1).stderr
    assert "m.yaml:1:" in message
    assert "unknown model: 'absent'" in message


def test_yolox_gives_the_boxes_of_onnx_runtime(npu, onnxruntime, build_dir, data, tmp_path):
    path = data / "models/yolox_nano.onnx"
    sections = {"preprocess": YOLOX, "decode": {"type": "yolox", "labels": "coco"}}
    names = ("dog.jpg", "cat.bmp", "grace_hopper.bmp", "parrot.jpg")
    inputs = [word for name in names for word in ("-i", data / "images/photos" / name)]

    def detect(model):
        lines = scene.parse_lines(npu("run", write(model, sections), *inputs).stdout)
        return [line["detections"] for line in lines]

    with Triton(build_dir, tmp_path, path).running() as server:
        served = detect(remote(server, model=path.stem))
        assert server.count_results(path.stem) >= len(names)
    local = detect({"path": str(path), "engine": "onnxruntime"})
    assert len(local) == len(names)
    assert {"dog", "bicycle"} <= {box["label"] for box in served[0]}
    for ours, theirs in zip(served, local, strict=True):
        for box, twin in zip(ours, theirs, strict=True):
            assert box["class"] == twin["class"]
            assert box["box"] == pytest.approx(twin["box"], abs=0.11)
            assert box["score"] == pytest.approx(twin["score"], abs=0.001)


def test_kserve(npu, build_dir, fixtures, tmp_path):
    with KServe(build_dir, tmp_path, fixtures / "detector.onnx").running() as server:
        assert f"running on {server.url}" in server.log.read_text()
        for form in ("binary", "json"):
            assert_detects(npu, write(remote(server, model="detector", format=form)))


def test_a_server_killed_and_restarted_loses_no_frame(build_dir, fixtures, triton, tmp_path):
    frames = [scene.picture(i % 4, i // 4, size=(64, 64)).tobytes() for i in range(16)]
    line = (
        "fdsrc ! rawvideoparse format=rgb width=64 height=64 ! npuinfer manifest=m.yaml"
        " ! npujson ! filesink location=out.jsonl"
    )
    enough, sent = threading.Event(), []

    def feed(pipe):
        with pipe:
            while not enough.wait(0.005):
                pipe.write(frames[len(sent) % 16])
                sent.append(None)

    def wait_for_results(server):
        goal = server.count_results("detector") + 20
        wait_until(lambda: stream.poll() is not None or server.count_results("detector") >= goal)
        assert stream.poll() is None

    with Triton(build_dir, tmp_path, fixtures / "detector.onnx").running() as victim:
        write(remote(victim, triton, model="detector", retries=0))
        stream = subprocess.Popen(["gst-launch-1.0", "-q", *line.split()], stdin=subprocess.PIPE)
        feeder = threading.Thread(target=feed, args=[stream.stdin])
        feeder.start()
        try:
            wait_for_results(victim)
            victim.kill()
            wait_for_results(triton)
            victim.start()
            wait_for_results(victim)
            enough.set()
            assert stream.wait(120) == 0
        finally:
            enough.set()
            stream.kill()
            feeder.join()
    lines = scene.read_lines("out.jsonl")
    assert len(lines) == len(sent) >= 60
    for index, found in enumerate(lines):
        scene.assert_finds(found, index % 4, index // 4 % 4, size=(64, 64))


def test_two_machines_share_a_site(triton, fixtures, tmp_path):
    manifest = write({"path": str(fixtures / "detector.onnx"), **remote(triton)})
    with Mosquitto(tmp_path).listening() as broker:
        cameras = {f"at-{name}": red_camera(models=manifest, machine=name) for name in "ab"}
        write_site({"cameras": cameras, "mqtt": {"broker": broker.url}})
        before = triton.count_results("detector")
        with serving("--machine=a", log="a.log") as a, serving("--machine=b", log="b.log") as b:
            a.wait(lambda: len(broker.events()) == 32)
            assert [camera["name"] for camera in b.status()["cameras"]] == ["at-b"]
    sources = sorted(event["source"] for event in broker.events().values())
    assert sources == ["at-a"] * 16 + ["at-b"] * 16
    assert triton.count_results("detector") >= before + 2
