"""Manifests as people write them, their limits, and what is made from them."""

import resource
import shutil
import subprocess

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
    "utf-16-no-bom": CLEAN.encode("utf-16-be"),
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
        (CLEAN.encode("latin-1"), "m.yaml:4:10: byte 0xe9 is not UTF-8"),
        (CLEAN.replace("align: ", "align:\xa0"), "no-break space"),
        (f"```yaml\n{CLEAN}```\n", "Markdown fence"),
        ("model: &a [*a]\n", "no anchor"),
        ("# nothing\n", "is empty"),
    ],
)
def test_what_is_ambiguous_names_its_cause(load, text, message):
    assert message in load(text, status=1).stderr


def laughs():
    lines = [f"a{i}: &a{i} [{', '.join([f'*a{i - 1}'] * 9)}]" for i in range(1, 20)]
    return "\n".join(["a0: &a0 [x]", *lines])


EXCESSES = {
    "size": lambda: "#" * (5 << 20),
    "nesting": lambda: "a: " + "[" * 1_000_000,
    "aliases": laughs,
    "values": lambda: "a: [" + "1," * 1_000_000 + "]",
    "text": lambda: "name: " + "x" * 1_000_000,
    "stages": lambda: "stages:\n" + "- {kernel: cast}\n" * 257,
    "tensor": lambda: "stages: [{kernel: cast, inputs: [{name: x, shape: [65536, 65536]}]}]",
}


@pytest.mark.parametrize("name", EXCESSES)
def test_limits_are_stated(load, build_dir, name):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (256 << 20, 256 << 20))

    sanitized = b"__asan_init" in (build_dir / "tools/gst-npu").read_bytes()
    assert "limit" in load(EXCESSES[name](), status=1, preexec_fn=None if sanitized else cap).stderr


def test_an_endless_file_is_refused(npu):
    assert "limit" in npu("check", "/dev/zero", status=1).stderr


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
