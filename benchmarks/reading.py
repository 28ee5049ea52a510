#!/usr/bin/env python3
"""Times gst-npu on inputs of the largest usual size, and of ten times that.

Usage: ./dev exec benchmarks/reading.py
"""

import gzip
import json
import os
import subprocess
import sys
import tarfile
import tempfile
import threading
from collections.abc import Callable
from contextlib import chdir
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from multiprocessing import Pool
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/fixtures"))
import make_fixtures as onnx  # noqa: E402

ROUNDS = 5
ENOUGH_SECONDS = 3
CANVAS = "canvas-width: 300, canvas-height: 300"


def put(name: str, content: str | bytes) -> str:
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def labels(count: int) -> list[str]:
    names = [f"n{i}" for i in range(count)]
    put("labels.txt", "\n".join(names))
    stage = f"kernel: boxdecode, type: classification, inputs: [{{name: y, shape: [1, {count}]}}]"
    keys = f"labels: labels.txt, keep: [{', '.join(names)}], {CANVAS}"
    return ["expand", put("m.yaml", f"stages: [{{{stage}, {keys}}}]")]


def priors(count: int) -> list[str]:
    put("priors.txt", "0.512345 0.512345 0.212345 0.212345\n" * count)
    heads = f"[{{name: boxes, shape: [1, {count}, 4]}}, {{name: scores, shape: [1, {count}, 3]}}]"
    stage = f"kernel: boxdecode, type: ssd, priors: priors.txt, inputs: {heads}, {CANVAS}"
    return ["check", put("m.yaml", f"stages: [{{{stage}}}]")]


def stages(count: int) -> list[str]:
    inputs = ", ".join(f"{{name: x{i}, shape: [1, 8, 8, 3]}}" for i in range(32))
    later = "".join(f"- {{id: s{i}, kernel: cast}}\n" for i in range(1, count))
    return ["expand", put("m.yaml", f"stages:\n- {{kernel: cast, inputs: [{inputs}]}}\n{later}")]


def nodes(count: int) -> list[str]:
    chain = (onnx.node("Relu", f"e{i}", f"e{i + 1}") for i in range(count))
    ends = onnx.takes("e0", onnx.FLOAT, [1, 8]), onnx.gives(f"e{count}", onnx.FLOAT, [1, 8])
    put("m.onnx", onnx.model(*chain, *ends))
    model = "{path: m.onnx, engine: emulator, options: {backend: none}}"
    return ["check", put("m.yaml", f"model: {model}\npreprocess: none")]


def members(count: int) -> list[str]:
    def member(name: str, body: bytes) -> bytes:
        header = tarfile.TarInfo(name)
        header.size = len(body)
        return header.tobuf() + body + bytes(-len(body) % tarfile.BLOCKSIZE)

    pack = Path(__file__).resolve().parents[1] / "tests/fuzz/seeds/mpk/tiled.json"
    files = [member(f"{i}.elf", bytes(65536)) for i in range(count)]
    whole = b"".join([*files, member("mpk.json", pack.read_bytes()), bytes(1024)])
    return ["import", put("a.tar.gz", gzip.compress(whole, 1))]


def annotations(count: int) -> list[str]:
    """The last one is faulty, so that the command ends once it has read them all."""
    label = {"category_id": 1, "bbox": [1.25, 2.5, 30.75, 40.5], "segmentation": [[123.45] * 50]}
    images = [{"id": i, "file_name": f"{i}.jpg"} for i in range(count // 7 + 1)]
    entries = [{**label, "id": i, "image_id": i // 7} for i in range(count)]
    whole = {"images": images, "categories": [{"id": 1}], "annotations": [*entries, {}]}
    example = Path(__file__).resolve().parents[1] / "examples/compiled-table.yaml"
    return ["eval", str(example), "--coco", put("set.json", json.dumps(whole)), "--images", "."]


def packed(count: int) -> list[str]:
    ends = onnx.takes("x", onnx.FLOAT, [1, 8]), onnx.gives("y", onnx.FLOAT, [1, 8])
    files = [
        put(f"m{i}.onnx", onnx.model(onnx.node("Relu", "x", "y"), *ends)) for i in range(count)
    ]
    data = [f"--set=m{i}.data={put(f'{i}.bin', os.urandom(1 << 20))}" for i in range(count)]
    subprocess.run(
        ["gst-npu", "pack", *files, *data, "-o", "a.npk"], check=True, capture_output=True
    )
    return ["pack", "--list", "a.npk"]


def reply(count: int) -> list[str]:
    tensor = {"name": "y", "datatype": "FP32", "shape": [1, count]}
    metadata = {"inputs": [{**tensor, "name": "x", "shape": [1, 3, 8, 8]}], "outputs": [tensor]}
    result = json.dumps({"outputs": [{**tensor, "data": [0.123456] * count}]}).encode()

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_: object) -> None:
            pass

        def do_GET(self, body: bytes = json.dumps(metadata).encode()) -> None:
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def do_POST(self) -> None:
            self.do_GET(result)

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    options = f"{{endpoints: 'http://127.0.0.1:{server.server_port}', model: m, format: json}}"
    manifest = put("m.yaml", f"model: {{engine: remote, options: {options}}}")
    return ["bench", manifest, "-n", "1", "--size", "8x8"]


CASES: list[tuple[str, Callable[[int], list[str]], int]] = [
    ("labels, each named in `keep`", labels, 21_841),
    ("priors", priors, 8_732),
    ("stages of 32 tensors", stages, 25),
    ("ONNX nodes", nodes, 10_000),
    ("archive members of 64 KiB", members, 100),
    ("COCO annotations", annotations, 36_781),
    ("models in a pack, with 1 MiB each", packed, 6),
    ("numbers in each of a server's JSON replies to `bench -n 1`", reply, 705_600),
]


def measure(arguments: list[str]) -> tuple[float, float]:
    """The least processor time in milliseconds, and the peak memory in MB."""
    times: list[float] = []
    while len(times) < ROUNDS and sum(times) < ENOUGH_SECONDS:
        child = subprocess.Popen(
            ["gst-npu", *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        )
        _, status, usage = os.wait4(child.pid, 0)
        message = child.communicate()[1]
        if status and ".image_id is missing" not in message:
            sys.exit(message)
        times.append(usage.ru_utime + usage.ru_stime)
    return 1000 * min(times), usage.ru_maxrss / 1000


def main() -> None:
    os.environ["no_proxy"] = "127.0.0.1"
    print("| input | count | ms | MB | ten times: ms | MB |\n|---|---|---|---|---|---|")
    for title, write, count in CASES:
        figures: list[float] = []
        # Another process writes the files, since a child's peak memory starts at its parent's.
        with tempfile.TemporaryDirectory() as folder, chdir(folder), Pool(1) as writer:
            for size in (count, 10 * count):
                figures += measure(writer.apply(write, [size]))
        print(f"| {title} | {count:,} |", *(f"{figure:,.0f} |" for figure in figures), flush=True)


if __name__ == "__main__":
    main()
