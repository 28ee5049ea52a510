"""What a release promised: the recorded interface, and the files that users stored with it."""

import shutil
import subprocess
from pathlib import Path

import pytest
import scene

TABLE_PROGRAM = """
#include <npu/gst.h>
#include "table.inc"

int main(int argc, char **argv) {
  gst_init(NULL, NULL);
  GstElement *pipeline = gst_parse_launch(argv[1], NULL);
  gst_element_set_context(pipeline, npu_gst_context_new(npu_plan_new_static(&cells_table, NULL)));
  gst_element_set_state(pipeline, GST_STATE_PLAYING);
  GstBus *bus = GST_ELEMENT_BUS(pipeline);
  GstMessage *end = gst_bus_poll(bus, GST_MESSAGE_EOS | GST_MESSAGE_ERROR, -1);
  gst_element_set_state(pipeline, GST_STATE_NULL);
  return GST_MESSAGE_TYPE(end) != GST_MESSAGE_EOS;
}
"""
SIZE = (256, 256)


@pytest.fixture
def check_record(program, build_dir):
    if subprocess.run(["/usr/bin/python3", "-c", "import elftools, gi"], check=False).returncode:
        pytest.skip("needs the system's Python with pyelftools and PyGObject")
    return lambda tree, **options: program(
        tree / "scripts/interface/record.py", build_dir, **options
    )


def test_the_interface_is_as_recorded(check_record, root):
    check_record(root)


def test_a_break_or_an_unrecorded_addition_fails(check_record, root, tmp_path):
    for folder in "include", "interface", "scripts/interface":
        shutil.copytree(root / folder, folder)
    Path("manifest").symlink_to(root / "manifest")
    for path, old, new in [
        ("include/npu/model.h", "guint id;", "guint64 added, id;"),
        ("include/npu/api.h", "NPU_ERROR_FAILED,", "NPU_ERROR_FAILED, NPU_ERROR_NEW,"),
        ("include/npu/buffer.h", "gint fd, gsize size", "gint fd, guint size"),
        ("interface/command.txt", "run --json", "run --gone"),
        ("interface/manifest.txt", ".decode.iou\n", ".decode.gone\n"),
        ("interface/elements.txt", "npuinfer requests to 256", "npuinfer requests to 999"),
        ("interface/elements.txt", "npuinfer batch-size to 256", "npuinfer batch-size to 9"),
    ]:
        Path(path).write_text(Path(path).read_text().replace(old, new))

    faults = check_record(tmp_path, status=1).stdout.splitlines()

    broken = "\n".join(line for line in faults if "is broken" in line)
    for promise in [
        "field NpuDevice.engine at 8",
        "value NPU_ERROR_INVALID: 1",
        "function npu_buffer_import",
        "run --gone",
        ".decode.gone",
        "npuinfer requests to 999",
    ]:
        assert promise in broken
    assert "batch-size" not in broken
    assert any("is new" in line and "NPU_ERROR_NEW" in line for line in faults)


@pytest.fixture
def stored(onnxruntime, root):
    shutil.copytree(root / "interface/v1", ".", dirs_exist_ok=True)
    scene.picture(colour="blue", size=SIZE).save("a.png")


@pytest.mark.parametrize(
    "manifests",
    [
        ["short.yaml", "classes.yaml"],
        ["long.yaml", "classes.yaml"],
        ["models.npk#cells", "models.npk#colours"],
    ],
)
def test_version_1_manifests_and_packs_run(stored, npu, manifests):
    (line,) = scene.parse_lines(npu("run", *manifests, "-i", "a.png", "--track").stdout)
    scene.assert_finds(line, colour="blue", size=SIZE)
    assert (line["source"], line["frame"], line["time"]) == ("a.png", 0, 0)
    (found,) = line["detections"]
    assert (found["track"], found["score"]) == (1, pytest.approx(1, abs=0.01))
    assert found["classes"][0].items() >= {"label": "b", "class": 2}.items()
    assert "score" in found["classes"][0]


def test_a_version_1_pack_opens_whole(stored, npu):
    assert "max-seq-len 64" in npu("pack", "--list", "models.npk").stdout
    npu("pack", "--unpack", "models.npk", "-o", "out")
    for name in "detector.onnx", "classifier.onnx", "llm.onnx", "labels.txt":
        assert next(Path("out").rglob(name)).read_bytes() == Path(name).read_bytes()


def test_a_version_1_table_compiles_and_runs(stored, program):
    Path("main.c").write_text(TABLE_PROGRAM)
    flags = program("pkg-config", "--cflags", "--libs", "npu-gst").stdout.split()
    program("cc", "-Wall", "-Werror", "main.c", *flags, "-o", "main")
    done = program("./main", "filesrc location=a.png ! pngdec ! npuinfer ! npujson ! fdsink")
    scene.assert_finds(*scene.parse_lines(done.stdout), colour="blue", size=SIZE)
