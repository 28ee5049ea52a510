"""A gst-npu serve that goes on while a test reads its log and its page."""

import contextlib
import http.client
import json
import re
import signal
import subprocess
import time
from pathlib import Path

import yaml

PATIENCE = 120
EVERYWHERE = {"points": [[0, 0], [1, 0], [1, 1], [0, 1]]}
HOSTILE = "<img src=x onerror=alert(1)>\"'\\é/#+&\n${0}"


def write_site(site):
    """With its page on a free port."""
    site = {"version": 1, "page": {"listen": "127.0.0.1:0"}, **site}
    Path("site.yaml").write_text(yaml.safe_dump(site, sort_keys=False))


def red_camera(**keys):
    """The fixture detector finds all 16 of its cells, and they enter the room."""
    source = "testbin://video,is-live=true,pattern=red"
    return {"source": source, "models": "cells.yaml", "zones": {"room": EVERYWHERE}, **keys}


class Service:
    def __init__(self, process, log):
        self.process = process
        self.log_path = Path(log)

    @property
    def log(self):
        return self.log_path.read_text()

    @property
    def port(self):
        return int(re.findall(r"page: listening on http://127.0.0.1:(\d+)", self.log)[-1])

    def wait(self, condition):
        end = time.monotonic() + PATIENCE
        while not (value := condition()):
            assert self.process.poll() is None, self.log
            assert time.monotonic() < end, self.log
            time.sleep(0.05)
        return value

    def get(self, path, method="GET", **headers):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, 60)) as link:
            link.request(method, path, headers=headers)
            reply = link.getresponse()
            return reply.status, reply.read()

    def status(self):
        return json.loads(self.get("/status")[1])

    def camera(self, name):
        return next(camera for camera in self.status()["cameras"] if camera["name"] == name)

    def wait_for_state(self, name, state):
        self.wait(lambda: self.camera(name)["state"] == state)

    def wait_for_frames(self, name, count=3):
        goal = self.camera(name)["frames"] + count
        self.wait(lambda: self.camera(name)["frames"] >= goal)

    def reload(self):
        """Gives what the log says of it."""
        start = len(self.log)
        self.process.send_signal(signal.SIGHUP)
        self.wait(lambda: re.search("site: (reloaded|the new site is wrong)", self.log[start:]))
        return self.log[start:]


@contextlib.contextmanager
def serving(*options, log="serve.log"):
    """Runs site.yaml, and checks that it ends well."""
    with (
        Path(log).open("w") as file,
        subprocess.Popen(["gst-npu", "serve", "site.yaml", *options], stderr=file) as process,
    ):
        service = Service(process, log)
        try:
            service.wait(lambda: "site: started" in service.log)
            yield service
            process.terminate()
            assert process.wait(PATIENCE) == 0, service.log
        finally:
            process.kill()
    for line in service.log.splitlines():
        assert re.match(r"\d{4}-\d\d-\d\dT[\d:.]{12}Z .+: ", line), service.log
