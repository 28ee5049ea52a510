"""./dev soak site: 16 cameras for 10 minutes, through reloads and restarts of all around."""

import contextlib
import os
import re
import statistics
import time
from pathlib import Path

from servers import rtsp
from servers.mosquitto import Mosquitto
from serving import serving, write_site

RELOADS = 20
ROUND_SECONDS = 30 * int(os.environ.get("NPU_TEST_PERCENT", "100")) / 100
BALL = (
    "videotestsrc is-live=true pattern=ball foreground-color=0xffff0000 animation-mode=running-time"
    " motion=sweep ! video/x-raw,format=I420,width=96,height=96,framerate=4/1"
    " ! x264enc tune=zerolatency speed-preset=ultrafast key-int-max=4 threads=1"
    " ! rtph264pay name=pay0 config-interval=-1"
)


def describe(servers, broker, turn):
    """Each turn changes four cameras, and changes back the last four."""
    cameras = {
        f"camera{i}": {
            "source": servers[i % 2].name("ball"),
            "threshold": 0.4 if i // 4 == turn % 4 else 0.5,
        }
        for i in range(16)
    }
    defaults = {
        "models": "cells.yaml",
        "credentials": "secret",
        "zones": {"top": {"points": [[0, 0], [1, 0], [1, 0.6], [0, 0.6]]}},
    }
    outputs = {"mqtt": {"broker": broker.url}, "snapshots": {"folder": "kept", "max-mib": 1}}
    return {"defaults": defaults, "cameras": cameras, **outputs}


def measure(pid):
    """The least of a few looks, since snapshots and requests open files for a moment."""
    looks = []
    for _ in range(5):
        resident = re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
        counts = [len([*Path(f"/proc/{pid}/{folder}").iterdir()]) for folder in ("fd", "task")]
        looks.append([int(resident[1]) / 1024, *counts])
        time.sleep(0.2)
    return [min(column) for column in zip(*looks, strict=True)]


def test_stays_level(cells, tmp_path):
    rtsp.need_library()
    Path("secret").write_text("me:secret")
    samples = []
    with contextlib.ExitStack() as stack:
        broker = stack.enter_context(Mosquitto(tmp_path).listening())
        servers = [
            stack.enter_context(contextlib.closing(rtsp.Server(f"/ball={BALL}"))) for _ in "ab"
        ]
        for server in servers:
            server.start()
        write_site(describe(servers, broker, 0))
        with serving() as service:
            start = time.monotonic()
            for turn in range(1, RELOADS + 1):
                victim = [*servers, broker][turn % 3]
                victim.kill()
                write_site(describe(servers, broker, turn))
                assert "kept: 8, stopped: 8, started: 8" in service.reload()
                time.sleep(ROUND_SECONDS / 6)
                assert service.get("/healthz")[0] == 503
                victim.start()
                service.wait(lambda: service.get("/healthz")[0] == 200)
                while time.monotonic() < start + turn * ROUND_SECONDS - 1:
                    service.get(f"/picture?camera=camera{turn % 16}")
                samples.append(measure(service.process.pid))
                print("{}: {:.1f} MiB, {} descriptors, {} threads".format(turn, *samples[-1]))

            for server in servers:
                server.kill()
            service.wait(lambda: {c["state"] for c in service.status()["cameras"]} == {"offline"})
            service.wait(lambda: service.status()["mqtt"]["queued"] == 0)
            mqtt = service.status()["mqtt"]

    events = len(re.findall(r": (enter|leave) top", service.log))
    print(f"{events} events; {mqtt}; {len(broker.events())} heard")
    assert events > 16 * RELOADS
    assert (mqtt["sent"], mqtt["dropped"]) == (events, 0)
    assert sum(path.stat().st_size for path in Path("kept").iterdir()) <= 1 << 20

    early, late = (
        [statistics.median(column) for column in zip(*part, strict=True)]
        for part in (samples[5:10], samples[15:])
    )
    assert late[0] <= early[0] * 1.05
    assert late[1] <= early[1]
    assert late[2] <= early[2] + 2
