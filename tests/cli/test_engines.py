"""One manifest on every engine, through the command."""

import json
import os
import shutil
from pathlib import Path

import pytest
import scene
from test_real_models import iou

YOLOX = {"color": "bgr", "align": "top-left", "range": [0, 255]}
YOLOV5 = {"type": "yolov5", "labels": "coco"}
BYTES = {"resize": "stretch"}


@pytest.fixture(scope="session")
def need(npu):
    """need("openvino") skips the test unless that engine has that device."""
    present = [line.split()[:2] for line in npu("devices").stdout.splitlines()]

    def check(engine, device="cpu"):
        if [engine, device] not in present:
            pytest.skip(f"needs device {device} of {engine}, whose library is not installed")

    return check


@pytest.fixture
def manifest(need):
    def write(path, engine, preprocess, decode, **model):
        need(engine)
        model = {"path": str(path), "engine": engine, **model}
        text = {"version": 1, "name": "m", "model": model, "preprocess": preprocess}
        Path("m.yaml").write_text(json.dumps({**text, "decode": decode}))
        return "m.yaml"

    return write


@pytest.fixture
def cells_on(manifest, build_dir):
    def write(engine, file=None, **model):
        file = file or ("detector.tflite" if engine == "litert" else "detector.onnx")
        decode = {"type": "yolov8", "labels": list(scene.COLOURS), "threshold": 0.5}
        scene.picture().save("a.png")
        return manifest(build_dir / "tests/fixtures" / file, engine, BYTES, decode, **model)

    return write


@pytest.fixture
def results(npu):
    def run(path, source, *arguments, key="detections"):
        done = npu("run", "-q", path, "-i", source, *arguments)
        assert done.stderr == ""
        return [line[key] for line in scene.parse_lines(done.stdout)]

    return run


def assert_same_objects(frames, others, sure, overlap, score, offset=0):
    """What either side scores above `sure`, the other has too."""
    compared = 0
    for first, second in zip(frames, others, strict=True):
        for ours, theirs, shift in ((first, second, offset), (second, first, -offset)):
            for box in (box for box in ours if box["score"] >= sure):
                compared += 1
                assert any(
                    other["class"] == box["class"] + shift
                    and iou(other["box"], box["box"]) >= overlap
                    and abs(other["score"] - box["score"]) <= score
                    for other in theirs
                ), (box, theirs)
    assert compared >= 2 * len(frames)


@pytest.mark.parametrize(
    ("engine", "file"),
    [
        ("openvino", "detector.onnx"),
        ("openvino", "detector.tflite"),
        ("openvino", "detector.xml"),
        ("litert", "detector.tflite"),
        ("litert", "detector-batch.tflite"),
    ],
)
def test_each_format_runs_quietly_beside_the_h264_decoder(npu, launch, cells_on, engine, file):
    scene.write_clip(launch, "clip.mp4")
    done = npu("run", "-q", cells_on(engine, file), "-i", "clip.mp4")
    lines = scene.parse_lines(done.stdout)
    assert (len(lines), done.stderr) == (8, "")
    for index, line in enumerate(lines):
        scene.assert_finds(line, index % 4, index // 4)


def test_yolox_gives_the_same_boxes_on_openvino(manifest, results, data):
    model, decode = data / "models/yolox_nano.onnx", {"type": "yolox", "labels": "coco"}
    frames = [
        results(manifest(model, engine, YOLOX, decode), data / "video/asl_book.mkv", "-n", 12)
        for engine in ("onnxruntime", "openvino")
    ]
    assert_same_objects(*frames, sure=0.31, overlap=0.99, score=0.002)


def test_tflite_yolov5_matches_its_twin(manifest, results, data):
    models, image = data / "models/copyleft", data / "images/photos/dog.jpg"
    twin = results(manifest(models / "yolov5n_u8.onnx", "onnxruntime", {}, YOLOV5), image)
    ours = results(manifest(models / "yolov5n-int8.tflite", "litert", {}, YOLOV5), image)
    assert_same_objects(ours, twin, sure=0.4, overlap=0.85, score=0.1)


def ssd(data):
    priors = str(data / "models/ssd_mobilenet_v1_u8.anchors.txt")
    return {"range": [-1, 0.9921875], **BYTES}, {"type": "ssd", "priors": priors}


def test_tflite_ssd_with_its_own_postprocessing_matches_its_twin(manifest, results, data):
    (preprocess, decode), image = ssd(data), data / "images/photos/grace_hopper.bmp"
    model = data / "models/ssd_mobilenet_v1_u8.onnx"
    twin = results(manifest(model, "onnxruntime", preprocess, decode), image)
    model = data / "models/tflite/ssd_mobilenet_v1_quant.tflite"
    ours = results(manifest(model, "litert", preprocess, {"type": "ssd", "class-offset": 1}), image)
    assert_same_objects(ours, twin, sure=0.55, overlap=0.85, score=0.1)


def test_tflite_classifier_matches_its_twin(manifest, results, data):
    model = data / "models/tflite/mobilenet_v1_0.5_160_quant.tflite"
    path = manifest(model, "litert", ssd(data)[0], {"type": "classification"})
    expected = json.loads((data / "expected/classify.json").read_text())["mobilenet_v1_050_160_u8"]
    for name in ("cat.bmp", "parrot.jpg"):
        ((best, *_),) = results(path, data / "images/photos" / name, key="classes")
        index, _, score = expected[name][0]
        assert (best["class"], best["score"]) == (index, pytest.approx(score, abs=0.1))


@pytest.mark.parametrize("engine", ["onnxruntime", "openvino", "litert"])
def test_an_absent_device_is_an_error_that_lists_the_present(npu, cells_on, engine):
    message = npu("check", cells_on(engine, device="npu.7"), status=1).stderr
    assert f'engine "{engine}" has no device "npu.7"; present: cpu' in message


@pytest.mark.parametrize(
    ("engine", "options", "message"),
    [
        ("openvino", {"NUM_STREAMS": 1, "PERFORMANCE_HINT": "LATENCY"}, None),
        ("openvino", {"NO_SUCH_PROPERTY": 1}, "NO_SUCH_PROPERTY"),
        ("openvino", {"streams": 1}, 'no option "streams"'),
        ("openvino", {"CACHE_ENCRYPTION_CALLBACKS": "x"}, "has no option"),
        ("litert", {"xnnpack.kernel_mode": "reference", "fallback": "forbid"}, None),
        ("litert", {"xnnpack.flags": "1\nx = 2"}, "one line"),
        ("litert", {"fallback": "never"}, "warn, forbid"),
    ],
)
def test_options(npu, cells_on, engine, options, message):
    done = npu("run", cells_on(engine, options=options), "-i", "a.png", status=int(bool(message)))
    if message:
        assert message in done.stderr
    else:
        scene.assert_finds(json.loads(done.stdout))


def libraries(*folders):
    return {**os.environ, "NPU_LIBRARY_PATH": ":".join(map(str, folders))}


def test_devices_says_why_an_engine_did_not_load(npu, program):
    Path("libopenvino_c.so").write_text("not a library")
    source = 'int LiteRtGetRuntimeAbiVersion(const char **v) { *v = "2.0.0"; return 0; }'
    program("cc", "-shared", "-fPIC", "-xc", "-", "-o", "libLiteRt.so", input=source)
    rows = {
        line.split()[0]: line for line in npu("devices", env=libraries(".")).stdout.splitlines()
    }
    assert "not loaded: cannot load ./libopenvino_c.so" in rows["openvino"]
    assert "not loaded: libLiteRt.so has version 2.0.0" in rows["litert"]
    assert "emulated" in rows["emulator"]


def test_a_broken_plugin_is_explained_and_spoils_nothing(npu, cells_on):
    Path("libonnxruntime_providers_acme.so").write_text("not a library")
    env = libraries(".", os.environ.get("NPU_LIBRARY_PATH", ""))
    message = npu("check", cells_on("onnxruntime", device="acme"), env=env, status=1).stderr
    assert "libonnxruntime_providers_acme.so" in message
    assert "not loaded: acme: " in npu("devices", env=env).stdout
    scene.assert_finds(
        json.loads(npu("run", cells_on("onnxruntime"), "-i", "a.png", env=env).stdout)
    )


def test_an_onnx_file_goes_to_openvino_when_onnx_runtime_is_absent(npu, need, build_dir):
    need("openvino")
    Path("libonnxruntime.so").write_text("not a library")
    scene.picture().save("a.png")
    env = libraries(".", os.environ.get("NPU_LIBRARY_PATH", ""))
    done = npu("run", scene.write_detector(build_dir, Path()), "-i", "a.png", env=env)
    scene.assert_finds(json.loads(done.stdout))


# Qualcomm's compiler and simulator


@pytest.mark.slow
def test_yunet_runs_wholly_on_the_simulator_from_our_int8(npu, need, manifest, results, data):
    need("onnxruntime", "qnn")
    model, image = data / "models/yunet_n_320_s8.onnx", data / "images/photos/grace_hopper.bmp"
    settings = {**YOLOX, "pad": 0}, {"type": "yunet", "threshold": 0.6}
    on_cpu = results(manifest(model, "onnxruntime", *settings), image)
    path = manifest(model, "onnxruntime", *settings, device="qnn", options={"fallback": "forbid"})
    assert "int8 [1,3,320,320]" in npu("check", path).stdout
    assert_same_objects(results(path, image), on_cpu, sure=0.6, overlap=0.9, score=0.03)


@pytest.mark.slow
def test_yolov5_runs_wholly_on_the_simulator(need, manifest, results, data):
    need("onnxruntime", "qnn")
    model, image = data / "models/copyleft/yolov5n_u8.onnx", data / "images/photos/dog.jpg"
    on_cpu = results(manifest(model, "onnxruntime", {}, YOLOV5), image)
    path = manifest(model, "onnxruntime", {}, YOLOV5, device="qnn", options={"fallback": "forbid"})
    assert_same_objects(results(path, image), on_cpu, sure=0.4, overlap=0.85, score=0.1)


@pytest.mark.slow
def test_the_ssds_fallback_is_reported_and_can_be_forbidden(npu, need, manifest, data):
    need("onnxruntime", "qnn")
    model, image = data / "models/ssd_mobilenet_v1_u8.onnx", data / "images/photos/grace_hopper.bmp"
    report = 'device "qnn" leaves 8 operators (8 DequantizeLinear) to the CPU'
    path = manifest(model, "onnxruntime", *ssd(data), device="qnn")
    assert f"warning: {report}" in npu("check", path).stderr
    done = npu("run", "-q", path, "-i", image)
    assert done.stderr.count(f"warning: {report}") == 1
    assert json.loads(done.stdout)["detections"][0]["class"] == 1

    path = manifest(model, "onnxruntime", *ssd(data), device="qnn", options={"fallback": "forbid"})
    assert report in npu("check", path, status=1).stderr
    assert report in npu("run", path, "-i", image, status=1).stderr


@pytest.mark.slow
def test_the_simulator_is_not_called_an_npu(npu, need, cells_on):
    need("onnxruntime", "qnn")
    assert (
        "present: cpu, qnn" in npu("check", cells_on("onnxruntime", device="npu"), status=1).stderr
    )
    path = cells_on("onnxruntime", device="qnn", options={"backend_path": "./absent.so"})
    assert "cannot load QNN's backend ./absent.so" in npu("check", path, status=1).stderr


@pytest.mark.slow
def test_compiled_models_are_kept_by_content_and_options(npu, need, cells_on, build_dir):
    need("onnxruntime", "qnn")

    def run(**options):
        path = cells_on("onnxruntime", Path.cwd() / "own.onnx", device="qnn", options=options)
        scene.assert_finds(json.loads(npu("run", path, "-i", "a.png").stdout))
        kept = Path(".cache/gst-npu/compiled").glob("*/*/*")
        return {file: file.stat().st_mtime_ns for file in kept}

    shutil.copyfile(build_dir / "tests/fixtures/detector.onnx", "own.onnx")
    assert run(cache=False) == {}
    first = run()
    assert run() == first
    (file,) = first
    file.write_bytes(file.read_bytes()[:1000])
    assert list(run()) == [file]
    assert file.stat().st_size > 1000
    assert len(run(soc_model=43)) == 2
    Path("own.onnx").write_bytes(Path("own.onnx").read_bytes().replace(b"fixture", b"changed"))
    assert len(run()) == 3


def test_a_vendors_engine_builds_against_the_installed_package(program, root, build_dir, tmp_path):
    program("meson", "install", "-C", build_dir, "--no-rebuild", "--destdir", tmp_path / "root")
    (package,) = tmp_path.glob("root/**/npu.pc")
    prefix = next(tmp_path.glob("root/**/bin/gst-npu")).parents[1]
    first, rest = package.read_text().split("\n", 1)
    assert first.startswith("prefix=") and "libdir=${prefix}/" in rest
    package.write_text(f"prefix={prefix}\n{rest}")
    libdir = package.parents[1]
    env = {key: value for key, value in os.environ.items() if not key.startswith(("NPU_", "GST_"))}
    env |= {
        "PKG_CONFIG_PATH": str(package.parent),
        "LD_LIBRARY_PATH": str(libdir),
        "GST_PLUGIN_PATH": str(libdir / "gstreamer-1.0"),
    }
    shutil.copytree(root / "examples/engine", "vendor")
    program("meson", "setup", "-Dwerror=true", "vendor/build", "vendor", env=env)
    program("meson", "install", "-C", "vendor/build", env=env)
    assert "ok 8 " in program("meson", "test", "-v", "-C", "vendor/build", env=env).stdout

    scene.picture().save("a.png")
    text = scene.MANIFEST.replace("cells.onnx", "vendor/detector.toy") + scene.DECODE
    Path("toy.yaml").write_text(text)
    done = program(prefix / "bin/gst-npu", "run", "toy.yaml", "-i", "a.png", env=env)
    scene.assert_finds(json.loads(done.stdout))


@pytest.mark.slow
def test_a_device_that_takes_no_operator_is_an_error(npu, need, program, cells_on):
    program("cc", "-shared", "-xc", "-", "-o", "libLiteRtDispatch_Acme.so", input="int nothing;")
    env = libraries(".", os.environ.get("NPU_LIBRARY_PATH", ""))
    done = npu("check", cells_on("litert", device="npu"), env=env, status=1)
    assert 'device "npu" took none of the model\'s 6 operators' in done.stderr
    need("onnxruntime", "qnn")
    done = npu("check", cells_on("onnxruntime", "detector-batch.onnx", device="qnn"), status=1)
    assert 'device "qnn" took none of the model\'s 7 operators' in done.stderr
