"""Real servers on loopback. Those for inference are in environments that ./dev check installs."""

import contextlib
import http.client
import json
import os
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

import onnx
import pytest

HERE = Path(__file__).parent
PATIENCE = 240
TRITON_TYPES = {
    onnx.TensorProto.FLOAT: "FP32",
    onnx.TensorProto.INT8: "INT8",
    onnx.TensorProto.UINT8: "UINT8",
}


def wait_until(condition):
    end = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.02)


def find_environment(build_dir, name):
    folder = build_dir / "servers" / name
    if not (folder / "bin/python").exists():
        pytest.skip(f"needs the server {name}, which ./dev test installs")
    return folder.resolve()


class Server:
    """A subclass sets `command`, and may add to `env`."""

    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = folder / "server.log"
        self.env = {**os.environ, "ORT_DISABLE_TELEMETRY": "1", "PYTHONDONTWRITEBYTECODE": "1"}
        self.process = None

    def start(self):
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                self.command, env=self.env, stdout=log, stderr=log, start_new_session=True
            )
        wait_until(self.is_ready)

    def get(self, path):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, 30)) as link:
            link.request("GET", path)
            reply = link.getresponse()
            return reply.status, reply.read()

    def is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        with contextlib.suppress(OSError):
            return self.get("/v2/health/ready")[0] == 200
        return False

    def kill(self):
        """With no warning, and with the processes that it has started."""
        if self.process:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            self.process = None

    @contextlib.contextmanager
    def running(self):
        try:
            self.start()
            yield self
        finally:
            self.kill()


class KServe(Server):
    def __init__(self, build_dir, folder, model):
        super().__init__(folder)
        python = find_environment(build_dir, "kserve") / "bin/python"
        self.command = [python, HERE / "kserve_main.py", str(self.port), model]


def write_triton_model(folder, model):
    (folder / "1").mkdir(parents=True)
    shutil.copyfile(model, folder / "1/model.onnx")
    shutil.copyfile(HERE / "triton_model.py", folder / "1/model.py")
    graph = onnx.load(model).graph
    lines = ['backend: "python"', "instance_group { kind: KIND_CPU }"]
    for side, tensors in (("input", graph.input), ("output", graph.output)):
        for tensor in tensors:
            form = tensor.type.tensor_type
            kind = TRITON_TYPES[form.elem_type]
            sizes = [axis.dim_value or -1 for axis in form.shape.dim]
            lines.append(f'{side} {{ name: "{tensor.name}" data_type: TYPE_{kind} dims: {sizes} }}')
    (folder / "config.pbtxt").write_text("\n".join(lines))


class Triton(Server):
    """The wheel has only the Python backend, so that runs the models."""

    def __init__(self, build_dir, folder, *models):
        super().__init__(folder)
        environment = find_environment(build_dir, "triton")
        (site,) = environment.glob("lib/python*/site-packages")
        home = site / "pytriton/tritonserver"
        version = site.parent.name.removeprefix("python")
        backend = folder / "backends/python"
        shutil.copytree(home / "backends/python", backend)
        shutil.copy(home / "python_backend_stubs" / version / "triton_python_backend_stub", backend)
        for model in models:
            write_triton_model(folder / "models" / model.stem, model)
        self.memory = f"gst-npu-test-{os.getpid()}-{self.port}-"
        self.env |= {
            "PATH": f"{environment / 'bin'}:{os.environ['PATH']}",
            "PYTHONPATH": str(site),
            "LD_LIBRARY_PATH": str(site / "nvidia_pytriton.libs"),
        }
        self.command = [
            home / "bin/tritonserver",
            f"--model-repository={folder / 'models'}",
            f"--backend-directory={backend.parent}",
            f"--backend-config=python,shm-region-prefix-name={self.memory}",
            "--http-address=127.0.0.1",
            f"--http-port={self.port}",
            "--allow-grpc=false",
            "--allow-metrics=false",
        ]

    def count_results(self, model):
        return json.loads(self.get(f"/v2/models/{model}/stats")[1])["model_stats"][0][
            "inference_count"
        ]

    def kill(self):
        super().kill()
        for region in Path("/dev/shm").glob(f"{self.memory}*"):
            region.unlink()
