"""What an installation gives a user who is not root, with no checkout and no environment."""

import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import installed
import pytest
import scene

STRICT = ("-Wall", "-Wextra", "-pedantic", "-Werror")
CPP_PROGRAM = """
#include <cstdio>
int main(int argc, char **argv) {
  gst_init(&argc, &argv);
  g_autoptr(GstBuffer) buffer = gst_buffer_new();
  g_autoptr(NpuPlan) plan = npu_plan_load(argv[1], nullptr);
  std::printf("%s %d\\n", npu_plan_get_table(plan)->name, !npu_gst_buffer_get_result(buffer));
  return functions[argc] == nullptr;
}
"""
PYTHON_PROGRAM = """
import gi
gi.require_versions({"Gst": "1.0", "Npu": "1.0"})
from gi.repository import Gst, Npu
Gst.init(None)
line = "filesrc location=a.png ! pngdec ! npuinfer manifest=cells.yaml ! appsink name=end"
pipeline = Gst.parse_launch(line)
pipeline.set_state(Gst.State.PLAYING)
sample = pipeline.get_by_name("end").emit("pull-sample")
print(Npu.gst_buffer_get_result(sample.get_buffer()).get_detection(0).get_label())
pipeline.set_state(Gst.State.NULL)
"""


def pytest_generate_tests(metafunc):
    if "user" in metafunc.fixturenames:
        ways = metafunc.config.getoption("--installs").split(",")
        metafunc.parametrize("user", ways, indirect=True, scope="module")


@pytest.fixture(scope="module")
def user(request, build_dir):
    with tempfile.TemporaryDirectory(prefix="gst-npu-install-") as name:
        folder = Path(name)
        folder.chmod(0o755)
        prefix = installed.WAYS[request.param](build_dir.resolve(), folder)
        subprocess.run(["chmod", "-R", "a-w", prefix], check=True)
        person = installed.User(prefix, folder / "home")
        scene.write_detector(build_dir, person.home)
        scene.picture().save(person.home / "a.png")
        yield person


@pytest.fixture(scope="module")
def wheels(user, onnxruntime):
    """The real ONNX Runtime, packed as its maker packs it."""
    folders = filter(None, os.environ.get("NPU_LIBRARY_PATH", "").split(":"))
    found = [path for folder in folders for path in Path(folder).glob("libonnxruntime.so*")]
    if not found:
        pytest.skip("needs ONNX Runtime on NPU_LIBRARY_PATH")
    files = {f"onnxruntime/capi/{found[0].name}": found[0].read_bytes()}
    return installed.write_wheel(user.home.parent / "wheels", "onnxruntime", "1.32.0", files)


@pytest.fixture(scope="module")
def engine(user, wheels):
    user.run("gst-npu", "install", "onnxruntime", **wheels)


def pkg_config(user, *arguments):
    path = user.find("npu.pc").parent
    return shlex.split(user.run("pkg-config", *arguments, PKG_CONFIG_PATH=path).stdout)


def test_nothing_leads_back_to_the_checkout(user, root, build_dir, program):
    files = [path for path in user.prefix.rglob("*") if path.is_file()]
    programs = [path for path in files if path.read_bytes().startswith(b"\x7fELF")]
    for path in set(files) - set(programs):
        assert not re.search(rf"{root}/|{build_dir}/".encode(), path.read_bytes()), path
    paths = re.findall(r"R(?:UN)?PATH.*\[(.*)\]", program("readelf", "-d", *programs).stdout)
    assert len(paths) >= 8
    assert all(re.fullmatch(r"\$ORIGIN[^:]*", path) for path in paths)


def test_a_missing_library_says_how_to_get_it(user):
    devices = user.run("gst-npu", "devices", XDG_DATA_HOME="/nonexistent").stdout
    assert re.search(r"^emulator +emulated ", devices, re.M)
    assert re.search(r"^remote +server ", devices, re.M)
    for name in ("onnxruntime", "openvino", "litert"):
        assert re.search(rf'^{name} +cpu |"gst-npu install {name}"', devices, re.M)
    if "gst-npu install onnxruntime" in devices:
        command = ("gst-npu", "run", "cells.yaml", "-i", "a.png")
        done = user.run(*command, status=1, XDG_DATA_HOME="/nonexistent")
        assert '"gst-npu install onnxruntime"' in done.stderr


def test_the_command_finds_its_plugin_and_engines(user, engine):
    done = user.run("gst-npu", "run", "cells.yaml", "-i", "a.png", "-o", "b.png", "--json", "-")
    scene.assert_finds(json.loads(done.stdout))
    assert (user.home / "b.png").exists()


def test_the_command_needs_no_home(user, engine):
    places = {"HOME": "/nonexistent", "XDG_DATA_HOME": user.home / ".local/share"}
    done = user.run("gst-npu", "run", "cells.yaml", "-i", "a.png", **places)
    scene.assert_finds(json.loads(done.stdout))


def test_a_link_to_the_command_works(user, engine):
    (user.home / "link").symlink_to(user.prefix / "bin/gst-npu")
    scene.assert_finds(json.loads(user.run("./link", "run", "cells.yaml", "-i", "a.png").stdout))


def test_gst_launch_needs_only_the_plugins_folder(user, engine):
    line = "filesrc location=a.png ! pngdec ! npuinfer manifest=cells.yaml ! npujson ! fdsink"
    plugins = user.find("libgstnpu.so").parent
    done = user.run("gst-launch-1.0", "-q", *line.split(), GST_PLUGIN_PATH=plugins)
    scene.assert_finds(json.loads(done.stdout))


def test_python_reads_detections(user, engine):
    assert user.find("gir-1.0/Npu-1.0.gir").stat().st_size > 0
    libdir = user.find("libnpu.so").parent
    folders = {
        "GST_PLUGIN_PATH": libdir / "gstreamer-1.0",
        "GI_TYPELIB_PATH": libdir / "girepository-1.0",
        "LD_LIBRARY_PATH": libdir,
    }
    assert user.run("python3", "-c", PYTHON_PROGRAM, **folders).stdout == "red\n"
    packages = user.find("gst_npu/py.typed").parents[1]
    assert (packages / "gi/overrides/Npu.py").exists()
    program = "import gst_npu; print(*next(gst_npu.load('cells.yaml').stream('a.png')).labels)"
    assert user.run("python3", "-c", program, PYTHONPATH=packages, **folders).stdout == "red\n"


def test_the_conformance_suite_runs(user, engine):
    (suite,) = pkg_config(user, "--variable=conformance", "npu")
    (models,) = pkg_config(user, "--variable=conformance_models", "npu")
    assert "ok 1 " in user.run(suite, "onnxruntime", "--models", models, "-p", "/errors").stdout


def test_the_selftest_finds_its_programs_and_models(user, engine):
    report = user.run("gst-npu", "selftest").stdout
    assert "passed   onnxruntime cpu" in report
    # The Debian package is built without SIMD here, to save time.
    assert ("only the C kernels" if "kernels for c," in report else "  preprocess") in report


def test_folders_that_cannot_be_written_are_named(user):
    done = user.run("gst-npu", "install", "--system", "litert", status=1)
    assert f"cannot write in {user.find('libnpu.so').parent}/gst-npu/lib" in done.stderr
    done = user.run("gst-npu", "install", "litert", status=1, HOME=user.prefix)
    assert "XDG_DATA_HOME" in done.stderr
    assert "XDG_CACHE_HOME" in user.run("gst-npu", "demo", status=1, HOME=user.prefix).stderr


def test_the_demo_runs(user, engine, build_dir, data):
    """With the model that is at hand in the cache, so that nothing is downloaded."""
    model = build_dir / "demo/detr-resnet-50.onnx"
    if not model.exists():
        pytest.skip("needs the model that ./dev demo gets")
    user.run("mkdir", "-p", ".cache/gst-npu/demo")
    shutil.copyfile(model, user.home / ".cache/gst-npu/demo" / model.resolve().name)
    shutil.copyfile(data / "images/photos/parrot.jpg", user.home / "a parrot.jpg")
    assert "gst-npu-demo/demo.png" in user.run("gst-npu", "demo", "-i", "a parrot.jpg").stdout
    (line,) = scene.read_lines(user.home / "gst-npu-demo/demo.jsonl")
    assert [found["label"] for found in line["detections"]] == ["bird"]
    assert (user.home / "gst-npu-demo/demo.png").exists()


@pytest.mark.parametrize("compiler", ["cc -xc -std=c11", "c++ -xc++ -std=c++11"])
def test_each_header_compiles_alone(user, root, compiler):
    names = sorted(path.name for path in (user.prefix / "include/npu").iterdir())
    assert names == sorted(path.name for path in (root / "include/npu").glob("*.h"))
    flags = {package: pkg_config(user, "--cflags", package) for package in ("npu", "npu-gst")}
    for name in names:
        needs = flags["npu-gst" if name == "gst.h" else "npu"]
        source = f"#include <npu/{name}>\n" * 2 + "int main(void) { return 0; }\n"
        user.run(*compiler.split(), *STRICT, "-fsyntax-only", *needs, "-", input=source)


def test_a_cpp_program_links_every_function(user, engine):
    headers = sorted((user.prefix / "include/npu").iterdir())
    text = "".join(path.read_text() for path in headers)
    names = set(re.findall(r"^NPU_API [^(;]*?(\w+)\(", text, re.M)) - {"npu_engine_get"}
    assert len(names) > 100
    source = "".join(f"#include <npu/{path.name}>\n" for path in headers)
    source += f"void (*functions[])() = {{{', '.join(f'(void (*)()){name}' for name in names)}}};"
    flags = pkg_config(user, "--cflags", "--libs", "npu-gst")
    user.run("c++", *STRICT, "-xc++", "-", *flags, "-o", "program", input=source + CPP_PROGRAM)
    done = user.run("./program", "cells.yaml", LD_LIBRARY_PATH=user.find("libnpu.so").parent)
    assert done.stdout == "cells 1\n"


def options_by_command(user):
    commands = re.findall(r"^  (\w+)  ", user.run("gst-npu", "--help").stdout, re.M)
    assert {"run", "demo", "install"} < set(commands)
    helps = {command: user.run("gst-npu", command, "--help").stdout for command in commands}
    return {name: re.findall(r"^ +(?:-\w, )?(--\S+)", text, re.M) for name, text in helps.items()}


def test_the_man_page_has_every_command_and_option(user):
    installed.need_programs("mandoc")
    page = user.find("man1/gst-npu.1*")
    user.run("mandoc", "-Tlint", "-Wwarning", page)
    text = re.sub(".\b", "", user.run("mandoc", "-Tascii", "-Owidth=200", page).stdout)
    sections = dict(re.findall(r"^   gst-npu (\w+)(.*?)(?=^ {0,3}\w)", text, re.M | re.S))
    for command, options in options_by_command(user).items():
        assert re.findall(r"^ {7}(?:-\w, )?(--\S+)", sections.pop(command), re.M) == options[:-1]
    assert not sections


def complete(user, *words):
    """What is offered for the last word, and which of bash's own completions follow."""
    script = """. "$0"; compopt() { echo "<$2>"; }; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _gst_npu "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}" """
    path = user.find("bash-completion/completions/gst-npu")
    return user.run("bash", "-c", script, path, "gst-npu", *words).stdout.split()


def test_completion(user):
    expected = options_by_command(user)
    assert complete(user, "") == list(expected)
    for command, options in expected.items():
        assert complete(user, command, "--") == options
    assert complete(user, "ca") == ["calibrate"]
    assert complete(user, "install", "") == ["onnxruntime", "openvino", "litert", "qnn"]
    assert complete(user, "run", "") == complete(user, "run", "-i", "") == ["<default>"]
    assert complete(user, "run", "--show", "") == ["<default>"]
    assert complete(user, "eval", "--images", "=", "a") == ["<dirnames>"]
    assert complete(user, "run", "--frames", "") == complete(user, "nonsense", "") == []


def test_the_debian_package_has_the_projects_version(npu, root):
    version = npu("--version").stdout.split()[1]
    assert (root / "debian/changelog").read_text().startswith(f"gst-npu ({version}) ")
