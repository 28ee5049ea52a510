"""Fixtures for the command's tests, which meson runs with the built command on the PATH."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

pytest.register_assert_rewrite("scene", "serving", "watch")
import scene  # noqa: E402

ROOT = Path(__file__).resolve().parents[2]
PYTHON = "/usr/bin/python3"  # The distribution's, which has PyGObject.
TIMEOUT = 300


def pytest_addoption(parser):
    parser.addoption("--build-dir", type=Path, default=ROOT / "build")
    parser.addoption("--installs", default="destdir", help="of installed.WAYS")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """The tests wait for cameras, servers and clocks for about half of their time."""
    return 2 * len(os.sched_getaffinity(0))


def pytest_configure():
    """meson puts every module's folder on the loader's path, where stand-ins must not be found."""
    folders = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    os.environ["LD_LIBRARY_PATH"] = ":".join(f for f in folders if not f.endswith("tests/boards"))


def pytest_terminal_summary(terminalreporter):
    """pytest counts a function once for each of its parameters."""

    def functions(*outcomes):
        reports = (report for name in outcomes for report in terminalreporter.stats.get(name, []))
        return {report.nodeid.partition("[")[0] for report in reports}

    wrong = functions("failed", "error")
    right = functions("passed") - wrong
    terminalreporter.write_line(f"test functions: {len(right)} right, {len(wrong)} wrong")


def run_program(*command, status=0, **options):
    """Run a program to its end, and check its exit status and that GLib had no complaint."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    done = subprocess.run(
        [str(word) for word in command],
        encoding="utf-8",
        errors="surrogateescape",
        timeout=TIMEOUT,
        **options,
    )
    assert done.returncode == status, done.stderr
    assert "-CRITICAL" not in done.stderr
    assert "-WARNING" not in done.stderr
    return done


@pytest.fixture(autouse=True)
def private_folders(tmp_path, monkeypatch):
    """Each test runs in its own folder, with its own cache and no engines of the user's."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / ".cache"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / ".data"))


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def build_dir(request):
    return request.config.getoption("--build-dir")


@pytest.fixture(scope="session")
def program():
    """program("cc", path, status=0, input=...) gives the CompletedProcess."""
    return run_program


@pytest.fixture(scope="session")
def npu():
    """npu("check", path, status=1) runs gst-npu and gives the CompletedProcess."""
    return lambda *arguments, **options: run_program("gst-npu", *arguments, **options)


@pytest.fixture(scope="session")
def launch():
    """launch("a ! b") runs a line through a shell and gst-launch-1.0."""
    return lambda line, **options: run_program("sh", "-c", f"gst-launch-1.0 -q {line}", **options)


@pytest.fixture(scope="session")
def data():
    """The folder of public models, images and expected results; skips the test without it."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs ../shared/data, which is absent")
    return folder


@pytest.fixture(scope="session")
def onnxruntime(build_dir, tmp_path_factory):
    """Skips the test where that engine is not installed."""
    folder = tmp_path_factory.mktemp("probe")
    scene.picture().save(folder / "a.png")
    command = ["gst-npu", "run", scene.write_detector(build_dir, folder), "-i", folder / "a.png"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode and "libonnxruntime" in done.stderr:
        pytest.skip("needs ONNX Runtime, which is not on NPU_LIBRARY_PATH")


@pytest.fixture
def display(monkeypatch):
    if not shutil.which("Xvfb"):
        pytest.skip("needs Xvfb")
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen([*command, "-screen", "0", "640x480x24"], stdout=subprocess.PIPE) as xvfb:
        monkeypatch.setenv("DISPLAY", f":{int(xvfb.stdout.readline())}")
        yield os.environ["DISPLAY"]
        xvfb.terminate()


@pytest.fixture
def cells(onnxruntime, build_dir, tmp_path):
    """The manifest of the detector that scene.py describes."""
    return scene.write_detector(build_dir, tmp_path)


@pytest.fixture
def cell_heads(cells):
    """The same, ending in tensors."""
    cells.write_text(scene.MANIFEST)
    return cells


@pytest.fixture(scope="module")
def introspection(build_dir):
    if not (build_dir / "gst/Npu-1.0.typelib").exists():
        pytest.skip("the introspection data is not built")
    if subprocess.run(
        ["sh", "-c", f"{PYTHON} -c 'import gi.repository, numpy'"], capture_output=True
    ).returncode:
        pytest.skip("needs PyGObject and numpy")


@pytest.fixture
def classifier(build_dir):
    shutil.copy(build_dir / "tests/fixtures/classifier.onnx", ".")
    Path("colours.yaml").write_text(
        "version: 1\nname: colours\nmodel: {path: classifier.onnx}\npreprocess: {resize: stretch}\n"
        "decode: {type: classification, labels: [r, g, b]}\n"
    )
    return "colours.yaml"
