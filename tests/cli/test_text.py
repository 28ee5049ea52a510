"""Numbers in a German locale, and users' text in all that is made from it."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from PIL import Image
from scene import MANIFEST, parse_lines, picture
from test_eval import ARGUMENTS, write_set
from test_import import tiled_pack

QUARTERS = f"""{MANIFEST}  mean: 0.25
  std: [0.75, 0.75, "0.75"]
decode: {{type: yolov8, labels: [red, green, blue], threshold: 0.5, iou: 0.25}}
"""
EMULATED = QUARTERS.replace(
    "preprocess:",
    """  engine: emulator
  options: {latency-ms: 0.25}
  inputs: [{dtype: int8, axes: NHWC, scale: 0.0125}]
preprocess:""",
)
SOURCE = "filesrc location=a.png ! pngdec ! videoconvert"


@pytest.fixture(scope="session")
def german(build_dir):
    """An environment in which C's own printf writes a quarter as 0,25."""
    folder = build_dir / "locales"
    if not (folder / "de_DE.UTF-8").exists():
        if not Path("/usr/share/i18n/locales/de_DE").exists():
            pytest.skip("needs the sources of the C library's locales")
        folder.mkdir(exist_ok=True)
        subprocess.run(["localedef", "-i", "de_DE", "-f", "UTF-8", folder / "part"], check=True)
        (folder / "part").rename(folder / "de_DE.UTF-8")
    # GStreamer's own messages stay in English.
    settings = {"LOCPATH": str(folder), "LC_ALL": "de_DE.UTF-8", "LANGUAGE": "C"}
    assert (
        subprocess.check_output(["printf", "%.2f", "25e-2"], env=os.environ | settings) == b"0,25"
    )
    return settings


@pytest.fixture
def both(program, german, cells):
    """Runs a command in both locales, and gives its German output, which must be the English."""
    cells.write_text(QUARTERS)
    Path("emulated.yaml").write_text(EMULATED)
    picture(colour=(96, 0, 0), size=(322, 242)).save("a.png")

    def run(*command, status=0, stream="stdout", same=True):
        done = program(*command, status=status, env=os.environ | german)
        if same:
            plain = program(*command, status=status, env=os.environ | {"LC_ALL": "C.UTF-8"})
            assert getattr(done, stream) == getattr(plain, stream)
        return done

    return run


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("check emulated.yaml", "scale 0.0125"),
        ("expand emulated.yaml", "mean: [0.25, 0.25, 0.25]"),
        ("codegen emulated.yaml", ".nms_iou = 0.25F"),
        ("pipeline --dot emulated.yaml", "scale 0.0125"),
        ("pipeline cells.yaml -i a.png", "npuboxdecode"),
        ("init cells.onnx", "type: yolov8"),
        ("tune cells.yaml -i a.png", "iou: 0.25"),
        ("import small_mpk.json", "127.31"),
        ("calibrate cells.yaml -i a.png --head output0", "scale: 0."),
    ],
)
def test_what_the_command_prints_has_dots(both, command, words):
    tiled_pack().write()
    assert words in both("gst-npu", *command.split()).stdout


def assert_has_dots(text):
    assert re.search(r"\d\.\d", text)
    assert not re.search(r"\d,\d", text), text


def assert_finds_the_cell(output):
    """The model's score is red less green and blue, each of them (x - 0.25) / 0.75."""
    (line,) = parse_lines(output)
    (found,) = line["detections"]
    assert found["score"] == pytest.approx((96 / 255 + 0.25) / 0.75, abs=0.01)
    assert found["box"] == pytest.approx([80.5, 121, 80.5, 60.5], abs=0.11)


def test_a_quarter_is_a_quarter_in_the_command(both):
    run = ["gst-npu", "run", "cells.yaml", "-i", "a.png", "--json", "-"]
    assert parse_lines(both(*run, "--threshold", "0.875").stdout)[0]["detections"] == []
    done = both(*run, "-o", "out.png")
    assert_finds_the_cell(done.stdout)
    assert_has_dots(done.stderr)


def test_a_quarter_is_a_quarter_in_gst_launch(both):
    def launch(element, *options, **keys):
        line = f"{SOURCE} ! {element} ! npujson ! fdsink"
        return both("gst-launch-1.0", *(options or ["-q"]), *line.split(), **keys).stdout

    assert_finds_the_cell(launch("npuinfer manifest=emulated.yaml"))
    (line,) = parse_lines(launch("npuinfer manifest=emulated.yaml threshold=0.875"))
    assert line["detections"] == []
    caps = re.findall(
        r"application/x-npu-tensors.*", launch("npuinfer manifest=emulated.yaml", "-v", same=False)
    )
    assert caps
    assert not re.search(r"\b0,\d", "\n".join(caps).replace("\\", ""))


def test_the_overlay_is_the_same_picture(both):
    line = f"{SOURCE} ! npuinfer manifest=cells.yaml ! npuoverlay ! fdsink"
    both("sh", "-c", f"gst-launch-1.0 -q {line} | cksum")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("iou: 0.25", "iou: 25", "as a fraction: 0.25"),
        ("latency-ms: 0.25", 'latency-ms: "0,25"', '"0,25", not a number'),
    ],
)
def test_messages_have_dots(both, old, new, words):
    Path("wrong.yaml").write_text(EMULATED.replace(old, new))
    assert words in both("gst-npu", "check", "wrong.yaml", status=1, stream="stderr").stderr
    line = f"{SOURCE} ! npuinfer manifest=wrong.yaml ! fakesink"
    assert words in both("sh", "-c", f"! gst-launch-1.0 -q {line}", same=False).stderr


def test_scores_and_times_have_dots(both):
    write_set()
    assert_has_dots(both("gst-npu", "eval", "cells.yaml", *ARGUMENTS, "--threshold=0.25").stdout)
    both("gst-npu", "eval", "cells.yaml", *ARGUMENTS, "-o", "found.json", same=False)
    assert {len(found["bbox"]) for found in json.loads(Path("found.json").read_text())} == {4}
    bench = ["gst-npu", "bench", "cells.yaml", "--size=64x64", "--frames=3"]
    assert_has_dots(both(*bench, same=False).stdout)


TEXTS = [
    'it\'s "x" ! %s%n <b>&amp; */ /* ??/ \\n \\',
    "two\nlines\t\x1b[0m \u2028 猫 😀",
    "!bang",
    "#{a: [1]}, *b &c",
]


def write_labelled(cells, text):
    """The text is the model's name, a label, a folder and the names of the files in it."""
    folder = Path(text.replace("/", "_") + "*", "x")
    folder.mkdir(parents=True)
    shutil.copy("cells.onnx", folder / "cells.onnx")
    picture().save(folder / "a.png")
    decode = {"type": "yolov8", "labels": [text, "b", "c"], "keep": [text]}
    manifest = {"name": text, "model": {"path": "cells.onnx"}, "decode": decode}
    (folder / "m.yaml").write_text(json.dumps(manifest | {"preprocess": {"resize": "stretch"}}))
    return folder


@pytest.mark.parametrize("text", TEXTS, ids=["symbols", "controls", "tag", "yaml"])
def test_text_stays_text_in_json_yaml_packs_and_launch_lines(npu, launch, cells, text):
    folder = write_labelled(cells, text)
    (line,) = parse_lines(npu("run", folder / "m.yaml", "-i", folder / "a.png", "--json=-").stdout)
    assert (line["source"], line["detections"][0]["label"]) == (str(folder / "a.png"), text)
    (folder / "long.yaml").write_text(npu("expand", folder / "m.yaml").stdout)
    npu("pack", folder / "long.yaml", "-o", folder / "pack")
    (line,) = parse_lines(
        launch(npu("pipeline", folder / "pack", "-i", folder / "a.png").stdout).stdout
    )
    assert line["detections"][0]["label"] == text


@pytest.mark.parametrize("text", TEXTS[:2], ids=["symbols", "controls"])
def test_text_stays_text_in_c(npu, program, root, cells, text):
    folder = write_labelled(cells, text)
    source = npu("codegen", folder / "m.yaml", "--symbol=t").stdout
    source += """#include <stdio.h>
    int main(void) {
      printf("%s|%s|%s", t.name, t.stages[1].payload.processmla.model_path,
             t.stages[2].payload.boxdecode.labels[0]);
    }"""
    glib = program("pkg-config", "--cflags", "glib-2.0").stdout.split()
    program("cc", "-std=c11", "-Werror", f"-I{root}/include", *glib, "-xc", "-", input=source)
    assert program("./a.out").stdout == f"{text}|{folder.absolute()}/cells.onnx|{text}"


def test_text_stays_text_in_a_graph(npu, cells):
    graph = npu("pipeline", "--dot", write_labelled(cells, TEXTS[0]) / "m.yaml").stdout
    assert r"""label="it's \"x\" ! %s%n <b>&amp;amp; */ /* ??/ \\n \\";""" in graph


def test_markup_is_drawn_as_it_is_written(npu, cells):
    """As markup or as a format, each of these would shrink to the last, or to nothing."""
    widths = []
    for text in ["<b>x</b>", "&#120;", "%1$.0sx", "x\nxxxx", "x"]:
        folder = write_labelled(cells, text)
        picture(0, 2, size=(640, 480)).save("in.png")
        npu("run", folder / "m.yaml", "-i", "in.png", "-o", "out.png")
        widths.append(Image.open("out.png").convert("L").crop((0, 0, 640, 232)).getbbox()[2])
    assert min(widths[:-1]) > widths[-1] + 10
