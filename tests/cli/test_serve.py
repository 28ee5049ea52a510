"""gst-npu serve: cameras that fail, reloads, and who may see the page."""

import base64
import contextlib
import functools
import http.server
import io
import socket
import threading
from pathlib import Path

import pytest
import scene
from PIL import Image
from servers import rtsp
from servers.mosquitto import Mosquitto
from serving import EVERYWHERE, red_camera, serving, write_site

pytestmark = pytest.mark.usefixtures("cells")


def get_picture(service, path):
    status, body = service.get(path)
    assert status == 200, body
    return Image.open(io.BytesIO(body))


def test_a_failing_camera_disturbs_no_other(launch):
    rtsp.need_library()
    Path("right").write_text("me:secret\n")
    Path("wrong").write_text("me:hunter2\n")
    with contextlib.closing(rtsp.Server()) as server:
        server.start()
        cameras = {
            "steady": red_camera(),
            "flaky": red_camera(source=server.name("red"), credentials="right"),
            "locked": red_camera(source=server.name("red"), credentials="wrong"),
            "late": red_camera(source="late.mp4"),
        }
        write_site({"cameras": cameras})
        with serving() as service:
            service.wait_for_frames("flaky")
            service.wait_for_state("locked", "failed")
            server.kill()
            service.wait_for_state("flaky", "offline")
            service.wait_for_frames("steady")
            status, report = service.get("/healthz")
            assert status == 503
            assert [line.split(b":")[0] for line in report.splitlines()] == [
                b"camera flaky",
                b"camera locked",
                b"camera late",
            ]

            server.start()
            scene.write_clip(launch, "clip.mp4", frames=3)
            Path("clip.mp4").rename("late.mp4")
            Path("wrong").write_text("me:secret\n")
            assert "kept: 3, stopped: 1, started: 1" in service.reload()
            service.wait_for_frames("flaky")
            service.wait_for_frames("locked")
            service.wait_for_state("late", "ended")
            assert service.camera("late")["frames"] == 3
            assert service.camera("steady")["restarts"] == 0
    assert "locked: failed, and tries again in 600 s" in service.log
    assert "flaky: warning: lost rtsp://127.0.0.1" in service.log
    assert "hunter2" not in service.log
    assert "secret" not in service.log


def test_a_reload_touches_only_what_has_changed(cells):
    site = {"cameras": {"same": red_camera(), "changed": red_camera(), "gone": red_camera()}}
    write_site(site)
    with serving() as service:
        service.wait(lambda: service.get("/healthz") == (200, b"ok\n"))

        Path("site.yaml").write_text("cameras: {same: {sorce: x}}\n")
        assert 'site.yaml:1:18: unknown key "sorce"' in service.reload()
        with socket.create_server(("127.0.0.1", 0)) as taken:
            write_site({**site, "page": {"listen": taken.getsockname()[1]}})
            assert "the page cannot listen" in service.reload()
        service.wait(lambda: service.log.count("page: listening") == 2)
        service.wait_for_frames("gone")
        assert b"gst_npu_last_reload_successful 0" in service.get("/metrics")[1]

        changed = red_camera(zones={"hall": EVERYWHERE})
        site = {"cameras": {"new": red_camera(), "changed": changed, "same": red_camera()}}
        write_site(site)
        assert "kept: 1, stopped: 2, started: 2" in service.reload()
        service.wait_for_frames("changed")
        assert service.camera("changed")["zones"]["hall"]["inside"] == {"red": 16}
        assert [camera["name"] for camera in service.status()["cameras"]] == [*site["cameras"]]
        assert service.log.count("same: running") == 1

        cells.write_text(cells.read_text().replace("red,", "rouge,"))
        assert "kept: 0, stopped: 3, started: 3" in service.reload()
        service.wait_for_frames("same")
        assert service.camera("same")["zones"]["room"]["inside"] == {"rouge": 16}


def test_queued_events_outlive_their_camera(tmp_path):
    with Mosquitto(tmp_path).listening() as broker:
        broker.kill()
        write_site({"cameras": {"old": red_camera()}, "mqtt": {"broker": broker.url}})
        with serving("--machine=m/1") as service:
            service.wait(lambda: service.status()["mqtt"]["queued"] == 16)
            assert service.get("/healthz") == (503, b"mqtt: not connected\n")
            write_site({"cameras": {"new": red_camera()}, "mqtt": {"broker": broker.url}})
            service.reload()
            broker.start()
            service.wait(lambda: len(broker.events()) == 32)
            assert service.get("/healthz")[0] == 200
    sources = [event["source"] for event in broker.events().values()]
    assert sources == ["old"] * 16 + ["new"] * 16
    assert broker.messages("status")[0] == ("gst-npu/status/m%2F1", "online")


def test_shows_only_redacted_pictures():
    cameras = {"open": red_camera(), "hidden": red_camera(redact="fill", interval=3)}
    write_site({"cameras": cameras, "snapshots": {"folder": "kept"}})
    with serving() as service:
        service.wait(lambda: len(service.status()["events"]) == 32)
        ids = {event["camera"]: event["id"] for event in service.status()["events"]}
        for name in cameras:
            paths = [f"/snapshot?camera={name}&event={ids[name]}", *[f"/picture?camera={name}"] * 4]
            for path in paths:
                colours = get_picture(service, path).getcolors(1 << 20)
                # The occupied zone tints the red with amber.
                red = sum(n for n, (r, g, b) in colours if r > 230 and g + b < 90) / (320 * 240)
                assert red > 0.2 if name == "open" else red < 0.01, (path, red)
        assert service.get("/snapshot?camera=open&event=../site.yaml")[0] == 404
        assert service.get("/picture?camera=absent")[0] == 404


def test_counts_only_the_frames_that_a_model_saw(launch):
    scene.write_clip(launch, "clip.mp4", frames=6)
    plain = {"source": "clip.mp4", "models": "cells.yaml", "interval": 3}
    cameras = {"a": plain, "b": {**plain, "track": False}, "c": red_camera(**plain)}
    write_site({"cameras": cameras})
    with serving() as service:
        for name in cameras:
            service.wait_for_state(name, "ended")
        metrics = service.get("/metrics")[1].decode()
    for name in cameras:
        assert f'gst_npu_frames_total{{camera="{name}"}} 6\n' in metrics
        assert f'gst_npu_inferred_frames_total{{camera="{name}"}} 2\n' in metrics


def test_guards_the_page():
    token = "0123456789abcdef"
    Path("token").write_text(f"{token}\r\n")
    write_site({"cameras": {"a": red_camera()}})
    with serving() as service:
        for host, status in {
            "localhost:1": 200,
            "[::1]": 200,
            "cameras.example": 403,
            "127.0.0.1.example": 403,
            "192.0.2.1": 403,
        }.items():
            assert service.get("/status", Host=host)[0] == status, host
        for method in ("POST", "PUT", "DELETE"):
            assert service.get("/", method)[0] == 405
        assert service.get("/site.yaml")[0] == 404

        page = {"listen": 0, "token": "token", "hosts": ["cameras.example"]}
        write_site({"cameras": {"a": red_camera()}, "page": page})
        service.reload()
        for path in ("/", "/status", "/metrics", "/healthz", "/picture?camera=a", "/absent"):
            for given in ("", "Bearer ", f"Bearer {token}0", "Basic ", "Basic ?", token):
                assert service.get(path, Authorization=given)[0] == 401
        basic = base64.b64encode(f"anyone:{token}".encode()).decode()
        for given in (f"Bearer {token}", f"Basic {basic}"):
            assert service.get("/", Host="cameras.example", Authorization=given)[0] == 200


@pytest.mark.parametrize(
    "request_text",
    [
        b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n",
        b"GET /picture?camera=a HTTP/1.1\r\nHost: localhost\r\n\r\n",
        b"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n",
        b"GET / HT",
        b"",
    ],
    ids=["whole", "picture", "body", "part", "nothing"],
)
def test_a_client_that_leaves_leaves_nothing_open(request_text):
    write_site({"cameras": {"a": red_camera(interval=100)}})
    with serving() as service:
        service.wait_for_frames("a")
        descriptors = Path(f"/proc/{service.process.pid}/fd")
        before = len([*descriptors.iterdir()])
        for _ in range(10):
            with socket.create_connection(("127.0.0.1", service.port)) as client:
                client.sendall(request_text)
            service.get("/metrics")
        service.wait(lambda: len([*descriptors.iterdir()]) <= before)


def test_reads_a_web_source_beside_its_own_server(launch, tmp_path):
    """GStreamer's HTTP source must take the same libsoup as the page, or the process aborts."""
    scene.write_clip(launch, "clip.mkv", frames=3)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        source = f"http://127.0.0.1:{server.server_port}/clip.mkv"
        write_site({"cameras": {"web": red_camera(source=source)}})
        with serving() as service:
            service.wait(lambda: service.camera("web")["frames"] > 0)
            assert "libsoup-2" not in Path(f"/proc/{service.process.pid}/maps").read_text()
        server.shutdown()
