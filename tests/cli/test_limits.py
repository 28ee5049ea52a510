"""Each limit of docs/limits.md, passed under a cap of 256 MB. With -s, this prints the times."""

import gzip
import json
import resource
import tarfile
from pathlib import Path

import pytest
from onnx import TensorProto, helper
from test_pack import sign, write_members
from test_remote import PIPELINE, Handler, plain_environment, serve, write  # noqa: F401

MIB = 1 << 20
HEAD = "inputs: [{name: y, shape: [1, 10, 6]}], canvas-width: 64, canvas-height: 64"


def put(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def sparse(name, size):
    with Path(name).open("wb") as file:
        file.truncate(size)
    return name


def check(text):
    return "check", put("m.yaml", text)


def decoders(keys, count=1, family="yolo26"):
    stages = (
        f"- {{id: d{i}, kernel: boxdecode, type: {family}, {HEAD}, {keys}}}\n" for i in range(count)
    )
    return check("stages:\n" + "".join(stages))


def laughs():
    lines = [f"a{i}: &a{i} [{', '.join([f'*a{i - 1}'] * 9)}]" for i in range(1, 20)]
    return "\n".join(["a0: &a0 [x]", *lines])


def constants():
    inputs = ", ".join(f"{{name: c{i}, shape: [3000000], value: 1}}" for i in range(32))
    return check(f"stages: [{{kernel: cast, inputs: [{inputs}]}}]")


def scales():
    first = f"{{name: x, dtype: int8, shape: [99999], quant-axis: 0, scale: {[1] * 99999}}}"
    later = "".join(f"- {{id: s{i}, kernel: tess}}\n" for i in range(255))
    return check(f"stages:\n- {{kernel: tess, inputs: [{first}]}}\n{later}")


def archive(name, size, count=1):
    member = tarfile.TarInfo(name)
    member.size = size
    body = b" " * min(size, 8 * MIB)
    return "import", put("a.tar.gz", gzip.compress((member.tobuf() + body) * count, 1))


def onnx(nodes=0, shape=(1,)):
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)] for name in "xy"]
    graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "g", *ends)
    # A message that is repeated is merged, so the graph gets more nodes.
    more = b"\x0a\x03\x22\x01A" * nodes
    size = len(more) + graph.ByteSize()
    length = bytes([size >> 7 * i & 0x7F | 0x80 for i in range(4)]) + b"\0"
    put("m.onnx", b"\x08\x08\x3a" + length + graph.SerializeToString() + more)
    return check(
        "{model: {path: m.onnx, engine: emulator, options: {backend: none}}, preprocess: none}"
    )


def pack(**changes):
    index = {"format": "gst-npu-pack", "version": 1, "name": "p", "models": [], **changes}
    return "pack", "--list", write_members(sign({"pack.json": json.dumps(index).encode()}))


def evaluate(labels):
    return "eval", "m.yaml", "--coco", labels, "--images", "."


EXCESSES = {
    "a manifest's size": (lambda: check("#" * (5 * MIB)), "4 MiB"),
    "an endless manifest": (lambda: ("check", "/dev/zero"), "4 MiB"),
    "nesting": (lambda: check("a: " + "[" * 1_000_000), "32 deep"),
    "nesting by indent": (lambda: check("- " * 1_000_000), "32 deep"),
    "aliases": (lambda: check(laughs()), "500000 values"),
    "aliases of text": (lambda: check(f"- &a {'x' * 4000}\n" + "- *a\n" * 9999), "16 MiB"),
    "tag directives": (
        lambda: check("#\n" + "".join(f"%TAG !a{i}! x\n" for i in range(200_000))),
        "m.yaml:2:1: YAML's %TAG",
    ),
    "values": (lambda: check("a: [" + "1," * 1_000_000 + "]"), "500000 values"),
    "one value": (lambda: check("name: " + "x" * 4_000_000), "limit is 4095"),
    "stages": (lambda: check("stages:\n" + "- {kernel: cast}\n" * 100_000), "limit is 256"),
    "inputs": (lambda: check(f"model: {{inputs: {list(range(33))}}}"), "limit is 32"),
    "options": (lambda: check(f"model: {{options: {dict.fromkeys(range(99999), 1)}}}"), "is 256"),
    "a tensor": (
        lambda: check("stages: [{kernel: cast, inputs: [{name: x, shape: [65536, 65536]}]}]"),
        "limit",
    ),
    "constants": (constants, "32 MiB"),
    "scales": (scales, "32 MiB"),
    "thresholds": (lambda: decoders("thresholds: {999999: 0.5}", 256), "32 MiB"),
    "labels of many stages": (lambda: decoders("labels: {999999: last}", 256), "32 MiB"),
    "a label file's size": (lambda: decoders(f"labels: {sparse('a.txt', 1 << 30)}"), "4 MiB"),
    "an endless label file": (lambda: decoders("labels: /dev/zero"), "4 MiB"),
    "classes": (lambda: decoders("labels: " + put("a.txt", "a\n" * 2_000_000)), "1000000 names"),
    "a label": (lambda: decoders("labels: " + put("a.txt", "a" * 5000)), "4095 bytes"),
    "a prior file's size": (lambda: decoders("priors: /dev/zero", family="ssd"), "4 MiB"),
    "a model's size": (
        lambda: check(f"model: {{path: {sparse('m.onnx', 3 << 30)}, engine: onnxruntime}}"),
        "2 GiB",
    ),
    "a model's nodes": (lambda: onnx(nodes=3_000_000), "1000000"),
    "a model's tensor": (lambda: onnx(shape=(65536, 65536)), "limit"),
    "an archive's members": (lambda: archive("a", 0, 20_000), "10000 members"),
    "an archive's size": (lambda: archive("a.elf", 5 << 30), "4 GiB"),
    "an archive's JSON": (lambda: archive("mpk.json", 1 << 30), "4 MiB"),
    "nesting in an MPK": (lambda: ("import", put("a.json", "[" * 1_000_000)), "32 deep"),
    "a pack's index": (lambda: pack(name="x" * 5 * MIB), "4 MiB"),
    "a pack's models": (lambda: pack(models=[{}] * 99_999), "limit is 64"),
    "annotations' size": (lambda: evaluate(sparse("a.json", 1 << 30)), "512 MiB"),
    "endless annotations": (lambda: evaluate("/dev/zero"), "128 MiB"),
    "nesting in annotations": (lambda: evaluate(put("a.json", "[" * 9 * MIB)), "32 deep"),
}


@pytest.fixture
def refuse(program, build_dir, request):
    """Runs a command under the cap, and gives its message. A sanitizer needs more for itself."""
    sanitized = b"__asan_init" in (build_dir / "tools/gst-npu").read_bytes()
    cap = [] if sanitized else ["prlimit", f"--data={256 * 1000 * 1000}"]

    def used():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    def run(*command):
        before = used()
        message = program(*cap, *command, status=1).stderr
        print(f"\n{used() - before:.2f} s  {request.node.callspec.id}", end=" ")
        return message

    return run


@pytest.mark.parametrize("name", EXCESSES)
def test_a_file_past_a_limit_is_refused(refuse, cells, name):
    cells.rename("m.yaml")
    make, words = EXCESSES[name]
    assert words in refuse("gst-npu", *make())


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (Handler.flood, "128 MiB"),
        (lambda handler: handler.send(b'{"a": ' + b"[" * MIB), "32 deep"),
        (lambda handler: handler.send(b'{"a": [' + b"1," * 9 * MIB), "1 MiB besides data"),
    ],
    ids=["an endless reply", "nesting in a reply", "a reply's JSON"],
)
def test_a_reply_past_a_limit_is_refused(refuse, serve, answer, words):  # noqa: F811
    write(serve(answer), retries=0)
    assert words in refuse("gst-launch-1.0", "-q", *PIPELINE.split())
