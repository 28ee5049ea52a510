"""Starts and kills the cameras of rtsp_main.py."""

import socket
import subprocess
from pathlib import Path

import pytest

PYTHON = "/usr/bin/python3"  # The distribution's, which has PyGObject.


def need_library():
    probe = "import gi; gi.require_version('GstRtspServer', '1.0')"
    if subprocess.run(["env", PYTHON, "-c", probe], capture_output=True).returncode:
        pytest.skip("needs PyGObject and gir1.2-gst-rtsp-server-1.0")


class Server:
    """Keeps its port while it is down, so that nothing else can answer there."""

    def __init__(self, *cameras):
        self.holder = socket.socket()
        self.holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.holder.bind(("127.0.0.1", 0))
        self.port = self.holder.getsockname()[1]
        self.cameras = cameras
        self.process = None

    def name(self, path, scheme="rtsp"):
        return f"{scheme}://127.0.0.1:{self.port}/{path}"

    def start(self):
        command = [PYTHON, Path(__file__).parent / "rtsp_main.py", str(self.port), *self.cameras]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE)
        assert self.process.stdout.readline()

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.communicate()
        self.process = None

    def close(self):
        self.kill()
        self.holder.close()
