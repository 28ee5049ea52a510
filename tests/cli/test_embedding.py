"""The example applications, and the introspection data through which Python reads results."""

import json
import re
import textwrap
from pathlib import Path

import numpy as np
import pytest
import scene
from conftest import PYTHON
from onnx import TensorProto, helper, numpy_helper, save

PRELUDE = """
import json, gi
gi.require_versions({"Gst": "1.0", "Npu": "1.0"})
from gi.repository import GLib, Gst, Npu
Gst.init([])

def results(elements, context=None):
    pipeline = Gst.parse_launch(f"filesrc location=a.png ! pngdec ! {elements} ! fakesink")
    if context:
        pipeline.set_context(context)
    pipeline.set_state(Gst.State.PLAYING)
    found = []
    while (message := pipeline.get_bus().timed_pop(60 * Gst.SECOND)).type != Gst.MessageType.EOS:
        assert message.type != Gst.MessageType.ERROR, message.parse_error()
        if result := Npu.gst_message_get_result(message):
            found.append(result)
    pipeline.set_state(Gst.State.NULL)
    return found
"""


@pytest.fixture(autouse=True)
def built_libraries(build_dir, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{build_dir}:{build_dir}/gst", prepend=":")
    monkeypatch.setenv("PKG_CONFIG_PATH", f"{build_dir}/meson-uninstalled", prepend=":")


@pytest.fixture
def python(introspection, program):
    """Runs a script after the prelude, and gives the value that it leaves in `answer`."""

    def run(script):
        text = f"{PRELUDE}\n{textwrap.dedent(script)}\nprint(json.dumps(answer))"
        return json.loads(program(PYTHON, "-c", text).stdout)

    return run


@pytest.fixture(params=["c", "python"])
def embed(request, root, program):
    if request.param == "python":
        request.getfixturevalue("introspection")
        return root / "examples/embed.py"
    flags = program("pkg-config", "--cflags", "--libs", "npu-gst").stdout.split()
    program("cc", "-Wall", "-Werror", root / "examples/embed.c", *flags, "-o", "embed")
    return "./embed"


def test_an_application_prints_each_detection(embed, program, launch, cells):
    scene.write_clip(launch, "a.mp4", frames=3)
    Path("a.mp4").rename("a clip!.mp4")
    lines = program(embed, cells, "a clip!.mp4").stdout.splitlines()
    assert [re.sub(r" (0\.9\d|1\.00) ", " ", line) for line in lines] == [
        f"frame {i}: red at {80 * i},0 size 80x60" for i in range(3)
    ]
    assert "absent.yaml" in program(embed, "absent.yaml", "a clip!.mp4", status=1).stderr
    assert "No such file" in program(embed, cells, "absent.mp4", status=1).stderr


def test_python_reads_nested_detections_and_classes(python, cells, classifier):
    scene.picture(colour="blue").save("a.png")
    answer = python("""
        (result,) = results("npuinfer manifest=cells.yaml ! npuinfer manifest=colours.yaml"
                            " ! npuinfer manifest=cells.yaml post-messages=true")
        outer = result.get_detection(0)
        inside = outer.get_result()
        answer = [outer.get_label(), outer.get_class_id(), outer.get_box(), outer.get_track()[0],
                  inside.get_class(0), inside.get_n_detections(), inside.get_detection(5).get_box(),
                  result.get_detection(1), result.get_embedding(), outer.get_mask()]
    """)
    assert answer[:5] == ["blue", 2, [80, 120, 80, 60], False, [True, 2, pytest.approx(1), "b"]]
    assert answer[5:] == [16, [100, 135, 20, 15], None, [], None]


def test_python_reads_keypoints(python, onnxruntime):
    points = np.array([[i / 32, i / 64 + 0.25, 0.75] for i in range(17)], np.float32)
    graph = helper.make_graph(
        [helper.make_node("Identity", ["points"], ["output"])],
        "pose",
        [helper.make_tensor_value_info("input", TensorProto.FLOAT, [1, 32, 32, 3])],
        [helper.make_tensor_value_info("output", TensorProto.FLOAT, [1, 1, 17, 3])],
        [numpy_helper.from_array(points.reshape(1, 1, 17, 3), "points")],
    )
    save(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]),
        "p.onnx",
    )
    Path("pose.yaml").write_text(
        "version: 1\nmodel: {path: p.onnx}\npreprocess: {resize: stretch}\n"
        "decode: {type: movenet}\n"
    )
    scene.picture().save("a.png")
    answer = python("""
        person = results("npuinfer manifest=pose.yaml post-messages=true")[0].get_detection(0)
        answer = [person.get_keypoint(i)[1:] for i in range(person.get_n_keypoints())]
    """)
    np.testing.assert_allclose(answer, points[:, [1, 0, 2]] * [320, 240, 1], atol=1e-3)


def test_python_supplies_plans_in_a_context(python, cells, classifier):
    scene.picture().save("a.png")
    answer = python("""
        context = Npu.gst_context_new(Npu.Plan.load("cells.yaml"))
        Npu.gst_context_add_plan(context, Npu.Plan.load("colours.yaml"))
        (result,) = results("npuinfer plan-name=colours post-messages=true", context)
        answer = [context.get_context_type() == Npu.GST_CONTEXT_TYPE, result.get_class(0).label]
        try:
            Npu.Plan.load("absent.yaml")
        except GLib.Error as error:
            answer.append(error.matches(Npu.error_quark(), Npu.Error.NOT_FOUND))
    """)
    assert answer == [True, "r", True]


def test_the_grid_draws_each_camera_in_its_cell(introspection, program, launch, root, cells):
    """The second camera's picture is square, so it has a border of 140 pixels on each side."""
    sizes = [(320, 180), (240, 240), (1280, 720)]
    for i, size in enumerate(sizes):
        scene.write_clip(launch, f"{i}.mp4", frames=2, size=size)
    program(root / "examples/grid.py", cells, "0.mp4", "1.mp4", "2.mp4", "-o", "grid.mkv")

    _, frame = scene.read_clip(launch, "grid.mkv")
    lit = frame.max(axis=2) > 80
    assert lit.shape == (720, 1280)
    for x, y, width in [(160, 0, 160), (640 + 140 + 90, 0, 90), (160, 360, 160)]:
        box = frame[y : y + 90, x : x + width].astype(int)
        assert box[60, width // 2] == pytest.approx([255, 0, 0], abs=30)
        assert 0.03 < (np.abs(box - box[60, width // 2]).max(axis=2) > 60).mean() < 0.5
        lit[max(y - 4, 0) : y + 94, x - 4 : x + width + 4] = False
    assert not lit.any()


def test_the_cascade_tracks_and_classifies(introspection, program, launch, root, cells, classifier):
    scene.picture(colour="blue").save("a.png")
    launch(
        "filesrc location=a.png ! pngdec ! imagefreeze num-buffers=3 ! videoconvert"
        " ! video/x-raw,format=I420,framerate=10/1 ! matroskamux ! filesink location=a.mkv"
    )
    lines = program(root / "examples/cascade.py", cells, classifier, "a.mkv").stdout.splitlines()
    assert [line.split(" (")[0] for line in lines] == [f"0.{i}0 s: blue #1 is b" for i in range(3)]
