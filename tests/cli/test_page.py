"""The page in a real browser, and the metrics before promtool, with hostile names and labels."""

import json
from pathlib import Path

import pytest
import yaml
from servers import wait_until
from servers.browser import Browser
from servers.mosquitto import Mosquitto
from serving import EVERYWHERE, HOSTILE, red_camera, serving, write_site

pytestmark = pytest.mark.slow

LABEL = '</td><script>alert(2)</script>"\\'
ZONE = "__proto__"


@pytest.fixture
def site(cells):
    cells.write_text(cells.read_text().replace("red,", f"{json.dumps(LABEL)},"))
    camera = red_camera(zones={ZONE: EVERYWHERE, HOSTILE: EVERYWHERE}, interval=10)
    return {"cameras": {HOSTILE: camera}, "snapshots": {"folder": "kept"}}


def test_shows_names_as_text_and_draws_shapes(site, tmp_path):
    Path("token").write_text("0123456789abcdef")
    write_site({**site, "page": {"listen": 0, "token": "token"}})
    with Browser(tmp_path / "browser").running() as browser:
        with serving() as service:
            browser.open(f"http://me:0123456789abcdef@127.0.0.1:{service.port}/")
            service.wait(lambda: browser.read(".view img", "naturalWidth") == [320])
            first = browser.read(".view img", "src")
            service.wait(lambda: browser.read(".view img", "src") != first)
            service.wait(lambda: browser.read("#events img", "naturalWidth")[:1] == [320])

            assert browser.read(".name") == [HOSTILE]
            assert set(browser.read("td")) == {ZONE, HOSTILE, LABEL, "inside 16", "entered 16"}
            assert f"{LABEL} #1 entered {HOSTILE}" in browser.read(".what")
            assert len(browser.read("script")) == 1
            assert len(browser.read("img")) == 1 + 32

            browser.click(".view", 0.25, 0.01)
            browser.click(".view", 0.25, 0.75)
            line = yaml.safe_load(browser.read(".yaml")[0])["lines"]["door"]["points"]
            assert line == [pytest.approx(point, abs=0.005) for point in ([0.25, 0], [0.25, 0.75])]
            (left,), (right,) = (browser.read(side, "offsetLeft") for side in (".left", ".right"))
            assert left > right

            browser.click(".view", 0.75, 0.75)
            browser.type(".title", 'a: "b"')
            pasted = "cameras:\n  a:\n    source: testbin://video\n    models: cells.yaml\n"
            pasted += browser.read(".yaml")[0] + "page: {listen: 0}\n"
            Path("site.yaml").write_text(pasted)
            assert "reloaded" in service.reload()
            service.wait(lambda: browser.read("td")[:1] == ['a: "b"'])
            assert browser.read(".name") == ["a"]
        wait_until(lambda: browser.read("#trouble") == ["The server does not answer."])


def test_promtool_takes_the_metrics(site, program, build_dir, tmp_path):
    promtool = build_dir / "servers/promtool"
    if not promtool.exists():
        pytest.skip("needs promtool, which ./dev check gets")
    write_site({**site, "mqtt": {"broker": Mosquitto(tmp_path).url}})
    with serving() as service:
        service.wait(lambda: service.status()["mqtt"]["queued"] == 32)
        text = service.get("/metrics")[1].decode()

    program(promtool, "check", "metrics", input=text)
    camera, label = (json.dumps(name, ensure_ascii=False) for name in (HOSTILE, LABEL))
    assert {
        f"gst_npu_camera_up{{camera={camera}}} 1",
        f'gst_npu_zone_occupancy{{camera={camera},zone="{ZONE}",label={label}}} 16',
        f"gst_npu_snapshots_total{{camera={camera}}} 32",
        "gst_npu_mqtt_connected 0",
        "gst_npu_mqtt_queued_messages 32",
    } <= set(text.split("\n"))
