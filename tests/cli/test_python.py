"""The package gst_npu, as the distribution's Python runs it."""

import json
import textwrap
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
import scene
from conftest import PYTHON
from onnx import TensorProto, helper, save
from PIL import Image

PRELUDE = """
import json, gst_npu, numpy as np

def picture(column=1, row=2, channel=0, width=320, height=240):
    pixels = np.zeros((height, width, 3), np.uint8)
    rows = slice(row * height // 4, (row + 1) * height // 4)
    pixels[rows, column * width // 4 : (column + 1) * width // 4, channel] = 255
    return pixels

def failure(function, *arguments, **keywords):
    try:
        function(*arguments, **keywords)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
"""


@pytest.fixture(autouse=True)
def built_libraries(build_dir, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{build_dir}:{build_dir}/gst", prepend=":")


@pytest.fixture
def python(introspection, program):
    """Runs a script after the prelude, and gives the value that it leaves in `answer`."""

    def run(script):
        end = "print(json.dumps(answer, default=lambda array: array.tolist()))"
        done = program(PYTHON, "-B", "-c", f"{PRELUDE}\n{textwrap.dedent(script)}\n{end}")
        assert "CRITICAL" not in done.stderr
        return json.loads(done.stdout)

    return run


def test_a_picture_gives_a_result_in_every_form(python, cells):
    answer = python("""
        model = gst_npu.load("cells.yaml")
        result, blank = model(picture(channel=2)), model(picture() * 0)
        answer = [result.to_dict(), str(result), [(d.label, d.class_id, d.box) for d in result],
                  result.boxes, result.scores, result.class_ids, result.labels, result.tracks,
                  [bool(result), bool(blank), len(blank), blank.boxes.shape, blank.keypoints.shape],
                  blank.to_dict()["detections"], (result.picture == picture(channel=2)).all()]
    """)
    scene.assert_finds(answer[0], colour="blue")
    assert answer[1] == "frame 0, 320x240: 1 detection\n  blue 1.00 at 80,120 size 80x60"
    assert answer[2] == [["blue", 2, [80, 120, 80, 60]]]
    assert answer[3:8] == [[[80, 120, 80, 60]], [pytest.approx(1)], [2], ["blue"], [-1]]
    assert answer[8:] == [[True, False, 0, [0, 4], [0, 0, 3]], [], True]


def test_any_size_and_layout_of_array_is_read(python, cells):
    answer = python("""
        model = gst_npu.load("cells.yaml")
        pictures = [picture(width=333), picture(channel=2)[:, :, ::-1], picture(2)[:, ::-1],
                    np.asfortranarray(picture()), np.dstack([picture(), picture()[:, :, :1]])]
        answer = [[model(p).to_dict() for p in pictures], len(model(picture()[:, :, 0])),
                  [failure(model, p) for p in (picture() / 255, picture().T, "a.png", None)]]
    """)
    scene.assert_finds(answer[0][0], size=(333, 240))
    for line in answer[0][1:]:
        scene.assert_finds(line)
    assert answer[1] == 0
    assert all(text.startswith("TypeError: a picture is a uint8 array") for text in answer[2])


def test_a_video_gives_the_commands_lines(python, npu, launch, cells):
    scene.write_clip(launch, "a.mp4", frames=12)
    path = Path("a.mp4").rename("a clip.mp4").absolute()
    lines = scene.parse_lines(npu("run", cells, "-i", path, "--track").stdout)
    answer = python("""
        model = gst_npu.load("cells.yaml", track=True)
        results = list(model.stream("a clip.mp4"))
        with_pictures = list(model.stream("a clip.mp4", pictures=True))
        answer = [[result.to_dict() for result in results], failure(lambda: results[0].picture),
                  [result.picture[30, 120].tolist() for result in with_pictures[:2]],
                  failure(list, model.stream("absent.mp4")),
                  [r.boxes[0, 0] for r in model.stream(picture(i) for i in range(3))]]
    """)
    assert answer[0] == lines
    assert "pictures=True" in answer[1]
    np.testing.assert_allclose(answer[2], [[0, 0, 0], [255, 0, 0]], atol=8)
    assert answer[3].startswith("Error: ") and "absent.mp4" in answer[3]
    assert answer[4] == [0, 80, 160]


def test_later_models_run_on_detections_and_on_a_steps_boxes(python, cells, classifier):
    answer = python("""
        def add_boxes(result):
            result.add((80, 120, 80, 60), 0.9, "mine")

        later = gst_npu.infer("colours.yaml", filter_labels=["red", "green"])
        model = gst_npu.load("cells.yaml", later)
        found = model(picture(0, 0, 1) + picture(3, 3, 2))
        own = gst_npu.load(add_boxes, "colours.yaml")(picture(channel=2))
        whole = gst_npu.load("colours.yaml")(picture())
        answer = [{d.label: [c.label for c in d.classes[:1]] for d in found},
                  own[0].label, own[0].classes[0].label, whole.classes[0].label, bool(whole)]
    """)
    assert answer == [{"green": ["g"], "blue": []}, "mine", "b", "r", True]


def test_a_label_that_would_choose_nothing_is_named(python, cells, classifier):
    answer = python("""
        import logging
        answer = []
        logging.getLogger("gst_npu").addFilter(lambda record: answer.append(record.getMessage()))
        later = gst_npu.infer("colours.yaml", filter_labels=["red", "blue", "Green"])
        hide = gst_npu.Element("npuoverlay", redact="fill", redact_labels="r", draw=False)
        model = gst_npu.load("cells.yaml", later, hide)
        most = [model(picture()).picture.max() for _ in range(3)]
        answer.append(most)
    """)
    assert answer == [
        'no earlier model has the label "Green" of filter-labels',
        'no detector has the label "r" of redact-labels, so every object is covered',
        [0, 0, 0],
    ]


def test_a_step_changes_every_part_of_a_result(python, cells):
    answer = python("""
        def change(result):
            result.keep(lambda found: found.label != "blue")
            for found in result:
                found.label, found.score, found.text, found.track = 'a "b"', 0.5, "é", 7
                found.keypoints, found.embedding = [[1, 2], [3, 4]], np.array([0.5, 0.25])
                found.mask = gst_npu.Mask(found.box, np.eye(2, dtype=bool))
                found.values["colour"] = result.picture[150, 100].tolist()
            result.values["all"] = {"n": np.int64(1), "none": None, "list": [1.5, True]}
            result.values["map"] = np.arange(6, dtype=np.int16).reshape(2, 3)
            result.classes = [("day", 0, 0.25), ("night", 1, 0.75)]

        result = gst_npu.load("cells.yaml", change)(picture() + picture(3, 3, 2))
        shape = result[0].mask.to_frame(result.width, result.height)
        answer = [result.to_dict(), result.values["all"], result.values["map"].dtype.name,
                  result.keypoints, [shape.sum(), shape[120, 80], shape[120, 159], shape[179, 159]]]
    """)
    (found,) = answer[0]["detections"]
    assert found == {
        "label": 'a "b"',
        "class": 0,
        "score": 0.5,
        "box": [80, 120, 80, 60],
        "track": 7,
        "keypoints": [[1, 2, 1], [3, 4, 1]],
        "mask": {"box": found["box"], "columns": 2, "rows": 2, "runs": [[1, 1], [0, 2], [1, 1]]},
        "embedding": [0.5, 0.25],
        "text": "é",
        "values": {"colour": [255, 0, 0]},
    }
    assert [entry["label"] for entry in answer[0]["classes"]] == ["night", "day"]
    assert answer[0]["arrays"]["map"] == {"shape": [2, 3], "values": list(range(6))}
    assert answer[0]["values"]["all"] == answer[1] == {"n": 1, "none": None, "list": [1.5, True]}
    assert answer[2:] == ["int16", [[[1, 2, 1], [3, 4, 1]]], [2400, 1, 0, 1]]


def test_a_copy_is_apart_and_printing_shows_what_is_nested(python, cells):
    answer = python("""
        import copy, pickle
        model = gst_npu.load("cells.yaml")
        result = model(picture())
        result[0].add((90, 130, 10, 10), 0.5, "inner").add((91, 131, 2, 2), 0.25, "innermost")
        for twin in (copy.copy(result), copy.deepcopy([result])[0]):
            twin[0].detections[0].label = "other"
            twin.picture[:] = 0
            twin.keep(lambda found: False)
        answer = [str(result).splitlines()[1:], result.picture.max(), failure(pickle.dumps, result),
                  failure(list, model.stream(picture())),
                  len(list(model.stream(np.stack([picture()] * 2))))]
    """)
    assert answer[0] == [
        "  red 1.00 at 80,120 size 80x60",
        "    inner 0.50 at 90,130 size 10x10",
        "      innermost 0.25 at 91,131 size 2x2",
    ]
    assert answer[1] == 255
    assert "to_dict()" in answer[2]
    assert "call model(picture)" in answer[3]
    assert answer[4] == 2


def test_a_function_is_a_decoder(python, cells):
    Path("mine.yaml").write_text(cells.read_text().replace("yolov8", "mine"))
    answer = python("""
        @gst_npu.decoder("mine")
        def decode(heads):
            global kept
            kept, (output,) = heads, heads.values()
            for x, y, width, height, *scores in output[0].T:
                box = (x - width / 2, y - height / 2, width, height)
                if found := heads.add_box(box, max(scores), np.argmax(scores)):
                    found.keypoints = [[x, y]]
            heads.result.text = "read"

        model = gst_npu.load("mine.yaml")
        answer = [model(picture(channel=1)).to_dict(), failure(dict, kept)]
        gst_npu.decoder("mine")(lambda heads: 1 / 0)
        answer += [failure(model, picture()), failure(gst_npu.decoder("yolov8"), decode)]
    """)
    scene.assert_finds(answer[0], colour="green")
    assert answer[0]["detections"][0]["keypoints"] == [[120, 150, 1]]
    assert answer[0]["text"] == "read"
    assert "has returned" in answer[1]
    assert "ZeroDivisionError" in answer[2]
    assert answer[3].startswith("Error: ") and "yolov8" in answer[3]


def test_kept_tensors_hold_up_no_later_frame(python, cells):
    Path("raw.yaml").write_text(scene.MANIFEST + "decode: {type: tensors}\n")
    answer = python("""
        results = list(gst_npu.load("raw.yaml").stream(picture(i % 4, 0) for i in range(100)))
        (name,) = results[0].values
        answer = [[result.values[name][0, 4].argmax() for result in results],
                  results[0].values.transform(name)[:, 2]]
    """)
    assert answer == [[0, 1, 2, 3] * 25, [0, 0]]


def test_a_cameras_frames_are_dropped_while_the_loop_is_busy(python, cells):
    answer = python("""
        import datetime, time
        frames = gst_npu.load("cells.yaml").stream("testbin://video,is-live=true")
        first = next(frames)
        time.sleep(1)
        later = [next(frames) for _ in range(3)][-1]
        frames.close()
        age = datetime.datetime.now(datetime.timezone.utc) - first.utc
        answer = [later.time - first.time > 0.5, age.total_seconds() >= 1, later.to_dict()["utc"]]
    """)
    assert answer[:2] == [True, True]
    assert datetime.fromisoformat(answer[2]).tzinfo


def test_the_gallery_names_each_face(introspection, program, root, cells, classifier):
    """Coloured cells stand in for faces, and their mean colours for embeddings."""
    text = Path(classifier).read_text()
    Path("embed.yaml").write_text(text.replace("classification, labels: [r, g, b]", "embedding"))
    Path("people").mkdir()
    scene.picture(colour="red").save("people/first.png")
    scene.picture(colour="blue").save("people/second.png")
    scene.picture(3, 0, "blue").save("a.png")
    done = program(root / "examples/gallery.py", cells, "embed.yaml", "people", "a.png", "b.ppm")
    assert "second 1.00 at 240,0 size 80x60" in done.stdout
    assert Image.open("b.ppm").tobytes() != Image.open("a.png").tobytes()


def test_mistakes_raise_and_leave_the_model_usable(python, cells):
    answer = python("""
        def step(result):
            if result.labels.tolist() == ["green"]:
                raise KeyError("green")
            if result.labels.tolist() == ["blue"]:
                result.picture[:] = 0

        model = gst_npu.load("cells.yaml", step)
        answer = [failure(model, picture(channel=1)), failure(model, picture(channel=2)),
                  model(picture()).labels,
                  failure(gst_npu.load("cells.yaml", lambda result: []), picture()),
                  failure(gst_npu.load, "absent.yaml"),
                  failure(gst_npu.load, "cells.yaml", treshold=0.5),
                  failure(gst_npu.load, "cells.yaml", threshold=50),
                  failure(gst_npu.load, "cells.yaml", on_error="go"),
                  len(gst_npu.load("cells.yaml", threshold=1, on_error="skip")(picture() // 4 * 3))]
    """)
    assert answer[0] == "KeyError: 'green'"
    assert "read-only" in answer[1]
    assert answer[2] == ["red"]
    assert "returns nothing" in answer[3]
    assert answer[4].startswith("Error: ") and "absent.yaml" in answer[4]
    assert 'no property "treshold"' in answer[5]
    assert "to 1.0, not 50" in answer[6]
    assert 'one of stop, skip, not "go"' in answer[7]
    assert answer[8] == 0


def test_a_result_is_drawn_as_the_command_draws_it(python, npu, cells):
    scene.picture().save("a.png")
    npu("run", cells, "-i", "a.png", "-o", "b.png")
    python("""
        np.save("drawn.npy", gst_npu.load("cells.yaml")(picture()).draw())
        answer = None
    """)
    np.testing.assert_array_equal(np.load("drawn.npy"), Image.open("b.png").convert("RGB"))


def test_threads_get_their_own_answers_and_a_slow_engine_holds_no_other(python, cells):
    """The emulator's request ends after a second, and this thread must run in the meantime."""
    Path("slow.yaml").write_text(
        cells.read_text().replace(
            "model:", "model:\n  engine: emulator\n  options: {latency-ms: 1000}"
        )
    )
    answer = python("""
        import time
        from concurrent.futures import ThreadPoolExecutor
        model, slow = gst_npu.load("cells.yaml"), gst_npu.load("slow.yaml")
        with ThreadPoolExecutor(4) as pool:
            places = list(pool.map(lambda i: model(picture(i % 4)).boxes[0, 0], range(40)))
            request, turns = pool.submit(slow, picture()), 0
            while not request.done():
                time.sleep(0.001)
                turns += 1
        answer = [places, request.result().labels, turns > 30]
    """)
    assert answer == [[0, 80, 160, 240] * 10, ["red"], True]


def test_a_child_of_fork_is_told_rather_than_left_waiting(python, cells):
    answer = python("""
        import os, sys
        model = gst_npu.load("cells.yaml")
        model(picture())
        if (child := os.fork()) == 0:
            sys.exit(0 if "spawn" in failure(model, picture()) else 1)
        answer = [os.waitpid(child, 0)[1], model(picture()).labels]
    """)
    assert answer == [0, ["red"]]


def test_a_network_runs_on_plain_arrays(python, onnxruntime):
    value = helper.make_tensor_value_info
    graph = helper.make_graph(
        [helper.make_node("Mul", ["x", "k"], ["y"]), helper.make_node("NonZero", ["y"], ["at"])],
        "arrays",
        [value("x", TensorProto.FLOAT, ["n", 2]), value("k", TensorProto.FLOAT, [])],
        [value("y", TensorProto.FLOAT, ["n", 2]), value("at", TensorProto.INT64, [2, "found"])],
    )
    opsets = [helper.make_opsetid("", 13)]
    save(helper.make_model(graph, ir_version=8, opset_imports=opsets), "a.onnx")
    answer = python("""
        network = gst_npu.Network("a.onnx")
        x = np.array([[0, 1, 0], [2, 0, 0]], float).T
        first, empty = network(x, k=3.0), network(k=0.0, x=x)
        answer = [network.inputs, first, empty["at"].shape, failure(network, x),
                  failure(network, x, 1.0, z=1), failure(network, x.T, 1.0),
                  failure(network, x, x=x), failure(gst_npu.Network, "absent.onnx")]
    """)
    assert answer[0] == [["x", "float32", [None, 2]], ["k", "float32", []]]
    assert answer[1] == {"y": [[0, 6], [3, 0], [0, 0]], "at": [[0, 1], [1, 0]]}
    assert answer[2] == [2, 0]
    for text, named in zip(answer[3:], ['"k"', '"z"', '"x"', "x, k", "absent.onnx"], strict=True):
        assert named in text


def test_what_is_taken_from_a_structure_outlives_it(python, cells):
    scene.picture().save("a.png")
    answer = python("""
        from gi.repository import Gst
        pipeline = Gst.parse_launch("npusrc uri=a.png ! npuinfer name=infer manifest=cells.yaml"
                                    " post-messages=true ! fakesink")
        pipeline.set_state(Gst.State.PLAYING)
        bus, infer = pipeline.get_bus(), pipeline.get_by_name("infer")
        message = bus.timed_pop_filtered(60 * Gst.SECOND, Gst.MessageType.ELEMENT)
        result = message.get_structure().get_value("result")
        bus.timed_pop_filtered(60 * Gst.SECOND, Gst.MessageType.EOS)
        stats = infer.props.stats.get_value("infer")
        pipeline.set_state(Gst.State.NULL)
        del message, pipeline, bus, infer
        litter = [Gst.Structure.new_from_string("a, b=(string)c") for _ in range(1000)]
        answer = [result.get_detection(0).get_label(), stats.get_value("frames")]
    """)
    assert answer == ["red", 1]


def test_a_models_file_needs_no_manifest(python, onnxruntime, data):
    np.save("dog.npy", Image.open(data / "images/photos/dog.jpg").convert("RGB"))
    answer = python(f"""
        answer = gst_npu.load("{data}/models/yolox_nano.onnx")(np.load("dog.npy")).labels
    """)
    assert "dog" in answer
