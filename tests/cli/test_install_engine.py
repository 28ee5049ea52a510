"""gst-npu install, on stand-ins for the makers' wheels."""

import os
from pathlib import Path

import pytest
from installed import write_wheel

FOLDER = Path(".data/gst-npu/lib")


@pytest.fixture
def offer(tmp_path):
    def write(files):
        return os.environ | write_wheel(tmp_path / "wheels", "ai_edge_litert", "2.4.1", files)

    return write


def test_only_libraries_and_licences_are_kept_and_an_old_release_is_replaced(npu, offer):
    (FOLDER / "litert").mkdir(parents=True)
    (FOLDER / "litert/libLiteRtOld.so").touch()
    names = ["ai_edge_litert/libLiteRt.so", "ai_edge_litert/a.py", "x/LICENSE", "../LICENSE.txt"]
    names += [
        "ai_edge_litert/vendors/acme/libLiteRtDispatch_Acme.so",
        "ai_edge_litert/vendors/b.py",
    ]
    env = offer(dict.fromkeys(names, "not a library"))
    assert f"{FOLDER}/litert" in npu("install", "litert", env=env).stdout
    kept = sorted(str(path.relative_to(FOLDER / "litert")) for path in FOLDER.rglob("*.*"))
    assert kept == ["libLiteRt.so", "source.txt", "vendors/acme/libLiteRtDispatch_Acme.so"]
    assert (FOLDER / "litert/LICENSE").exists()

    assert npu("install", "litert", env=offer({})).stderr == ""
    devices = npu("devices", env=env | {"NPU_LIBRARY_PATH": ""}).stdout
    assert f"cannot load {FOLDER.absolute()}/litert/libLiteRt.so" in devices


@pytest.mark.parametrize(
    ("engine", "message"), [("litert", "holds no"), ("openvino", "pip cannot get openvino==")]
)
def test_a_failure_leaves_what_was_there(npu, offer, engine, message):
    (FOLDER / engine).mkdir(parents=True)
    (FOLDER / engine / "old").touch()
    assert message in npu("install", engine, env=offer({"a.py": ""}), status=1).stderr
    assert sorted(path.name for path in FOLDER.rglob("*")) == sorted([engine, "old"])


def test_without_python(build_dir, program):
    done = program(build_dir / "tools/gst-npu", "install", "litert", env={"PATH": "."}, status=1)
    assert "needs Python" in done.stderr
