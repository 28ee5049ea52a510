"""Manifests as people write them, and what is made from them."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

CLEAN = """\
version: 1
name: m
model:
  path: détecteur 1.onnx
preprocess:
  align: top-left
  mean: [0.25, 0.25, 0.25]
  std: [0.25, 0.25, 0.25]
decode:
  type: yolov8
  max-detections: 7
"""

SPELLINGS = {
    "bom": CLEAN.encode("utf-8-sig"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16-be": f"\ufeff{CLEAN}".encode("utf-16-be"),
    "case": CLEAN.replace("type: yolov8", "Type: YOLOv8").replace("model:", "MODEL:").encode(),
    "snake": CLEAN.replace("max-det", "max_det").replace("top-left", "top_left").encode(),
    "quoted": CLEAN.replace("0.25", '"0.25"').replace("7", "'7'").encode(),
    "anchor": CLEAN.replace("mean: ", "mean: &q ")
    .replace("std: [0.25, 0.25, 0.25]", "std: *q")
    .encode(),
    "merge": CLEAN.replace("  type:", "  <<: {max_detections: 1, iou: 0.45}\n  type:").encode(),
    "markers": f"---\n{CLEAN}---\n".encode(),
}


@pytest.fixture(autouse=True)
def model(build_dir, tmp_path):
    shutil.copy(build_dir / "tests/fixtures/detector.onnx", tmp_path / "détecteur 1.onnx")


@pytest.fixture
def load(npu, tmp_path):
    def run(text, command="expand", **options):
        (tmp_path / "m.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return npu(command, "m.yaml", **options)

    return run


@pytest.mark.parametrize("name", SPELLINGS)
def test_spellings_give_the_clean_result(load, name):
    clean = load(CLEAN).stdout
    assert "max-detections: 7" in clean
    assert "labels: [red, green, blue]" in clean
    assert load(SPELLINGS[name]).stdout == clean


def test_faults_come_together_with_their_places(load):
    text = CLEAN.replace("align", "aling") + "  labels: [cat, dog]\n  iou: 0,5\n"
    assert load(text, status=1).stderr.endswith("""\
m.yaml:6:3: unknown key "aling" in preprocess
  aling: top-left
  ^
hint: did you mean "align"?
m.yaml:12:11: decode.labels has 2 names, but output "output0" [1,7,16] holds 3 classes
  labels: [cat, dog]
          ^
hint: give one name for each class, or remove the key to take the names stored in the model
m.yaml:13:8: decode.iou must be a number, not "0,5"
  iou: 0,5
       ^
hint: write decimals with a point, and lists as [a, b]
""")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("  align", "\talign"), "m.yaml:6:1: this line is indented with a tab"),
        (CLEAN + "  type: yolox\n", 'm.yaml:12:3: duplicate key "type": it is also on line 10'),
        (CLEAN + "  max_detections: 1\n", 'm.yaml:12:3: duplicate key "max_detections"'),
        (CLEAN + "  threshold: 30\n", "must be from 0 to 1"),
        (CLEAN + "  threshold: 30\n", "as a fraction: 0.3\n"),
        (CLEAN + "  iou: -2\n", "hint: the nearest that fits is 0\n"),
        (CLEAN.replace(": 7", ": 2.7"), "hint: the nearest that fits is 3\n"),
        (CLEAN + "  threshold: nan\n", "must be a number"),
        (CLEAN + "  threshold:\n", "has no value"),
        (CLEAN + "  labels: cocco\n", 'did you mean "coco"?'),
        (CLEAN + "  labels: [a, b\n", "m.yaml:12:11: this is not valid YAML"),
        (CLEAN + "---\n" + CLEAN, "m.yaml:12:1: a second document"),
        (CLEAN.replace("version: 1", "version: 2"), "reads version 1"),
        (CLEAN.replace("0.25", "0,25"), "points for decimals"),
        (CLEAN.encode("utf-16-le"), "UTF-16 and UTF-32 need a byte-order mark"),
        (CLEAN.encode("utf-16")[:-1], "mark of UTF-16LE, but is not text in that encoding"),
        (CLEAN.encode("latin-1"), "m.yaml:4:10: byte 0xe9 is not UTF-8"),
        (CLEAN.replace("align: ", "align:\xa0"), "no-break space"),
        (f"```yaml\n{CLEAN}```\n", "Markdown fence"),
        ("model: &a [*a]\n", "no anchor"),
        (CLEAN + "  labels: [a, !b c, d]\n", 'reads "!b" as a tag'),
        ("model: {engine: emulator.}", "an engine's name has only"),
        (CLEAN + "  keep:\n", "names no class"),
        (CLEAN + "  thresholds: {red: 0.1, 0: 0.2}\n", 'duplicate key "0"'),
        (CLEAN + "  labels: [ab, a-b, c]\n  keep: AB\n", "any of several labels"),
        ('{"name": "a", "name": "b"}', 'm.yaml:1:15: duplicate key "name"'),
        ("# nothing\n", "is empty"),
    ],
)
def test_what_is_ambiguous_names_its_cause(load, text, message):
    assert message in load(text, status=1).stderr


def test_our_own_options_are_spelled_freely(load):
    def expand(options, **keys):
        engine = f"  engine: Emulator\n  options: {{{options}}}\npreprocess:"
        return load(CLEAN.replace("preprocess:", engine), **keys)

    clean = expand("latency-ms: 2, queue-depth: 3, core-mode: global, backend: none").stdout
    assert "queue-depth" in clean
    loose = expand("Latency_MS: 2, queueDepth: 3, CoreMode: global, backend: None").stdout
    assert loose == clean.replace("backend: none", "backend: None")
    assert "duplicate key" in expand("latency-ms: 1, latency_ms: 2", status=1).stderr


NAMES = ["été", "a b", "😀"]
LABEL_FILES = {
    "names.txt": "\n".join(NAMES) + "\n",
    "rows.csv": "id,name\n" + "".join(f'"{i}","{name}"\n' for i, name in enumerate(NAMES)),
    "config.JSON": json.dumps({"ID2Label": dict(enumerate(NAMES))}, indent="\t"),
    "data.yaml": f"all: &all [{', '.join(NAMES)}]\nNames: *all\n",
}
ENCODINGS = [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-32", "\r")]


@pytest.mark.parametrize("name", LABEL_FILES)
def test_label_files_give_the_names(load, name):
    for encoding, newline in ENCODINGS:
        Path(f"é {name}").write_text(LABEL_FILES[name], encoding, newline=newline)
        assert 'labels: ["été", a b, "😀"]' in load(f"{CLEAN}  labels: é {name}\n").stdout


def test_prior_files_give_the_numbers(load):
    text = """stages:
    - {kernel: boxdecode, type: ssd, priors: é p.txt, canvas-width: 8, canvas-height: 8,
       inputs: [{name: boxes, shape: [1, 2, 4]}, {name: scores, shape: [1, 2, 3]}]}"""
    rows = '# y x h w\n0.5 0.5 1 1\n"0.25","0.25","0.125","0.5"\n'
    for encoding, newline in ENCODINGS:
        Path("é p.txt").write_text(rows, encoding, newline=newline)
        assert "priors: [0.5, 0.5, 1, 1, 0.25, 0.25, 0.125, 0.5]" in load(text).stdout
    # Each of these would pass for four numbers a row.
    for rows in ("0,5;0,25\n0,5;0,75\n", "0,5\t0,25\n0,5\t0,75\n"):
        Path("é p.txt").write_text(rows)
        assert "write decimals with a point" in load(text, status=1).stderr


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("l.csv", "id,name,note\n0,a,x\n1,b,x\n2,c,x\n", 'the row "0,a,x" is not a name'),
        ("l.csv", "a;0\nb;1\nc;2\n", "an id and then a name"),
        ("l.json", "\n", "l.json holds no names"),
        ("l.json", '{"0": "a", "1": "b", "1": "c"}', 'l.json:1:22: duplicate key "1"'),
        ("l.json", '{"0": "a", "1": "b", "01": "c"}', "one class number twice"),
        ("l.json", '{"names": ["a", "b", "c"], "Names": ["c", "b", "a"]}', 'duplicate key "Names"'),
    ],
)
def test_an_ambiguous_label_file_names_its_cause(load, name, text, message):
    Path(name).write_text(text)
    assert message in load(f"{CLEAN}  labels: {name}\n", status=1).stderr


def test_a_name_in_a_table_may_hold_a_comma(load):
    for rows in ('0,"a, b"\n1,c\n2,"d, e"\n', "0;a, b\n1;c\n2;d, e\n", '"a, b"\nc\n"d, e"\n'):
        Path("l.csv").write_text(rows)
        assert 'labels: ["a, b", c, "d, e"]' in load(CLEAN + "  labels: l.csv\n").stdout


def test_check_shows_choices_and_memory(load):
    plan = load(CLEAN, "check").stdout
    assert "detected the axis order NCHW" in plan
    assert "the labels are the names stored in the model" in plan
    assert f"memory: {4 * (3 * 64 * 64 + 7 * 16)} bytes" in plan


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("sample", ["board", "detector", "graph"])
def test_generated_c_has_no_warnings(npu, program, root, compiler, sample):
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    source = npu("codegen", root / f"tests/manifest/samples/{sample}.yaml").stdout
    glib = subprocess.check_output(["pkg-config", "--cflags", "glib-2.0"], text=True).split()
    flags = ["-std=c11", "-Wall", "-Wextra", "-pedantic", "-Werror", f"-I{root}/include", *glib]
    program(compiler, *flags, "-c", "-xc", "-", "-o", "table.o", input=source)


def test_codegen_takes_a_symbol_and_a_model_path(npu, load):
    assert "static const NpuStageTable m_table" in load(CLEAN, "codegen").stdout
    source = npu("codegen", "m.yaml", "--symbol", "t", "--model-path", "/opt/m.onnx").stdout
    assert '.model_path = "/opt/m.onnx"' in source
    assert "not a C identifier" in npu("codegen", "m.yaml", "--symbol", "a;b", status=1).stderr


def test_expand_can_keep_the_path_relative(npu, load):
    load(CLEAN)
    assert 'path: "détecteur 1.onnx"\n' in npu("expand", "--relative", "m.yaml").stdout


def test_a_drawing_keeps_text_as_text(npu, root):
    graph = npu("pipeline", "--dot", root / "tests/manifest/samples/graph.yaml").stdout
    assert r'label="*/ \"graph\" ??/ %s \\";' in graph
    assert r"π ≈ 3 &amp;  \\n" in graph
    assert "stage0 -> stage2 [style=solid" in graph
    assert "stage1 -> stage2 [style=dashed" in graph


@pytest.mark.parametrize("colour", ["red", "blue"])
def test_the_example_runs_its_compiled_table(program, build_dir, colour):
    lines = program(build_dir / "examples/compiled-table", colour).stdout.splitlines()
    assert [line.split()[0] for line in lines] == [colour] * 3
