"""TFLite's external delegates, through the one in tests/engines/delegate.c."""

import json
import os
import shutil
from pathlib import Path

import pytest
import scene
from PIL import Image
from test_boards import count_right, play, write_manifest
from test_engines import cells_on, manifest, need  # noqa: F401

LIBRARIES = {
    "edgetpu": "libedgetpu.so.1",
    "teflon": "libteflon.so",
    "ethosu": "libethosu_delegate.so",
    "vx": "libvx_delegate.so",
}
COMPILED = {"edgetpu": "edgetpu", "ethosu": "vela"}


@pytest.fixture
def install(build_dir, monkeypatch):
    """Put the test delegate on the search path, under a library's name."""
    monkeypatch.setenv("NPU_LIBRARY_PATH", f"{Path.cwd()}:{os.environ.get('NPU_LIBRARY_PATH', '')}")
    return lambda name: shutil.copy(build_dir / "tests/engines/libtest-delegate.so", name)


@pytest.mark.parametrize(
    ("library", "model", "device"),
    [
        *((library, {"options": {"delegate": name}}, name) for name, library in LIBRARIES.items()),
        ("libteflon.so", {"device": "teflon"}, "teflon"),
        ("libacme.so.2", {"options": {"delegate": "libacme.so"}}, "delegate"),
    ],
)
def test_a_delegate_runs_its_share_and_reports_the_rest(
    npu, install, cells_on, library, model, device
):
    install(library)
    done = npu("run", "-q", cells_on("litert", **model), "-i", "a.png")
    scene.assert_finds(json.loads(done.stdout))
    report = f'device "{device}" leaves 4 of 6 operators to the CPU as a fallback'
    assert done.stderr == f"gst-npu: warning: {report}\n"


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"options": {"delegate": "vx", "delegate.device": "idle"}}, "took none of the model's 6"),
        ({"options": {"delegate": "vx", "delegate.device": "absent"}}, "finds no device"),
        ({"options": {"delegate": "vx", "delegate.device_id": 1}}, "says: the test delegate has"),
        ({"options": {"delegate": "vx", "delegate.cache_file_path": "x"}}, "has no option"),
        ({"options": {"delegate": "vx", "fallback": "forbid"}}, "leaves 4 of 6"),
        ({"options": {"delegate": "vx"}, "device": "cpu"}, 'remove the key "device"'),
        ({"options": {"delegate": "coral"}}, "not one of edgetpu, teflon, ethosu, vx"),
        ({"options": {"delegate": "ethosu"}}, "libethosu_delegate.so is not in"),
        ({"options": {"delegate": "libm.so.6"}}, "is not an external delegate"),
        ({"options": {"delegate.device": "usb"}}, "none is chosen"),
    ],
)
def test_what_goes_wrong_is_named(npu, install, cells_on, model, message):
    install(LIBRARIES["vx"])
    assert message in npu("check", cells_on("litert", **model), status=1).stderr


@pytest.mark.parametrize(
    ("device", "settings", "right", "message"),
    [
        ("faulty", "on-error=skip", 11, None),
        ("lost", "", 5, "RunCompiledModel"),
        ("hung", "timeout=1000", 5, "no answer within 1000 ms"),
    ],
)
def test_a_delegates_faults_reach_the_stream(
    launch, install, need, build_dir, device, settings, right, message
):
    need("litert")
    install(LIBRARIES["vx"])
    options = {"delegate": "vx", "delegate.device": device}
    path = write_manifest(build_dir / "tests/fixtures/detector.tflite", options)
    lines, errors = play(launch, path, settings=settings, status=int(bool(message)))
    if message:
        assert message in errors and count_right(lines) == len(lines) <= right
    else:
        assert (len(lines), count_right(lines)) == (12, right)


def test_a_pack_may_name_a_delegate_but_not_a_library(npu, install, cells_on):
    install(LIBRARIES["vx"])
    npu("pack", cells_on("litert", options={"delegate": "vx"}), "-o", "m.npk")
    scene.assert_finds(json.loads(npu("run", "m.npk", "-i", "a.png").stdout))
    path = cells_on("litert", options={"delegate": LIBRARIES["vx"]})
    assert "delegate" in npu("pack", path, "-o", "other.npk", status=1).stderr


@pytest.mark.parametrize("name", COMPILED)
def test_a_compiled_file_implies_its_delegate(npu, install, need, data, name):
    need("litert")
    model = data / f"models/compiled/mobilenet_v1_0.5_160_quant_{COMPILED[name]}.tflite"
    preprocess = {"range": [-1, 0.9921875], "resize": "stretch"}
    text = {"model": {"path": str(model)}, "preprocess": preprocess}
    Path("m.yaml").write_text(json.dumps(text | {"decode": {"type": "classification"}}))
    Image.new("RGB", (160, 160), (77, 0, 0)).save("a.png")
    assert LIBRARIES[name].removesuffix(".1") in npu("check", "m.yaml", status=1).stderr

    install(LIBRARIES[name])
    assert f"device {name}" in npu("check", "m.yaml").stdout
    done = npu("run", "-q", "m.yaml", "-i", "a.png")
    assert (json.loads(done.stdout)["classes"][0]["class"], done.stderr) == (77, "")


def test_on_the_cpu_a_compiled_files_operator_is_named(launch, need, build_dir):
    need("litert")
    model = {"path": str(build_dir / "tests/fixtures/delegated.tflite"), "device": "cpu"}
    Path("m.yaml").write_text(json.dumps({"version": 1, "model": model, "preprocess": "none"}))
    Path("in.bin").write_bytes(bytes(16))
    done = launch("filesrc location=in.bin ! npuprocessmla manifest=m.yaml ! fakesink", status=1)
    assert "its custom operators: edgetpu-custom-op" in done.stderr
