"""A site counts the people in the street clip, which an RTSP camera on loopback plays once."""

import contextlib
import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from servers import rtsp
from servers.mosquitto import Mosquitto
from serving import serving

pytestmark = pytest.mark.slow

SITE = """\
version: 1
cameras:
  street:
    source: {camera}
    credentials: street.secret
    models: [yolox.yaml]
    lines:
      crossing: {{points: [[0.3, 0.3], [0.3, 1]], labels: [person]}}
    zones:
      road: {{points: [[0.05, 0.3], [0.35, 0.3], [0.35, 0.7], [0.05, 0.7]], labels: [person]}}
mqtt: {{broker: "{broker}", send: all}}
snapshots: {{folder: snapshots}}
page: {{listen: 0}}
"""

# The frames at which someone is on that line. They are model-labelled: read from the clip's frames,
# and from its pixels along the line laid out over time, with no detector or tracker.
CROSSINGS = {
    "left": [303, 322, 577, 582, 649, 670, 707, 756],
    "right": [177, 200, 243, 304, 521, 543, 556, 592, 670, 672, 707],
}
FRAME_RATE = 10


def count_with_supervision(frames):
    """Gives its crossings by track and side, and its occupancy of the road in each frame."""
    sv = pytest.importorskip("supervision")
    size, feet = np.array([768, 576]), [sv.Position.BOTTOM_CENTER]
    shapes = frames[0]["values"]["zones"]
    line = sv.LineZone(*(sv.Point(*p * size) for p in shapes["crossing"]["points"]), feet)
    zone = sv.PolygonZone((shapes["road"]["points"] * size).round().astype(int), feet)
    crossings, occupancy = Counter(), []
    for frame in frames:
        people = [d for d in frame["detections"] if d["label"] == "person" and "track" in d]
        boxes = np.array([d["box"] for d in people]).reshape(-1, 4)
        tracks = np.array([d["track"] for d in people], int)
        found = sv.Detections(sv.xywh_to_xyxy(boxes), tracker_id=tracks)
        for side, crossed in zip(("left", "right"), line.trigger(found), strict=True):
            crossings.update((int(track), side) for track in tracks[crossed])
        occupancy.append(zone.trigger(found).sum())
    return crossings, occupancy


def find_clear_tracks(frames):
    """Those that neither start nor end on the line."""
    across = {}
    for found in (d for frame in frames for d in frame["detections"] if "track" in d):
        across.setdefault(found["track"], []).append(found["box"][0] + found["box"][2] / 2)
    return [t for t, x in across.items() if min(abs(x[i] - 0.3 * 768) for i in (0, -1)) > 30]


def test_counts_the_people(onnxruntime, data, root, build_dir, tmp_path):
    clip = build_dir / "demo/vtest.avi"
    if not clip.exists():
        pytest.skip("needs the clip that ./dev check gets")
    rtsp.need_library()
    shutil.copyfile(data / "models/yolox_nano.onnx", "yolox.onnx")
    manifest = (root / "examples/yolox-nano.yaml").read_text().splitlines()
    lines = ["  path: yolox.onnx" if "url:" in x else x for x in manifest if "sha256:" not in x]
    Path("yolox.yaml").write_text("\n".join(lines))
    Path("street.secret").write_text("me:secret\n")
    camera = rtsp.Server(
        f"/street=filesrc location={clip} ! avidemux ! avdec_msmpeg4 ! x264enc tune=zerolatency"
        " speed-preset=ultrafast bitrate=3000 threads=1 ! rtph264pay name=pay0 config-interval=-1"
    )
    with contextlib.closing(camera), Mosquitto(tmp_path).listening() as broker:
        camera.start()
        Path("site.yaml").write_text(SITE.format(camera=camera.name("street"), broker=broker.url))
        with serving() as service:
            service.wait_for_state("street", "ended")
            service.wait(
                lambda: len(broker.messages("/street/")) == service.status()["mqtt"]["sent"]
            )
            status = service.status()

    events = [event for event in broker.events().values() if event["type"] == "cross"]
    for side, labelled in CROSSINGS.items():
        told = [event["time"] * FRAME_RATE for event in events if event["to"] == side]
        assert told == pytest.approx([frame + 10 for frame in labelled], abs=15)
        assert status["cameras"][0]["zones"]["crossing"][side] == {"person": len(labelled)}
    assert events[-1]["id"] in [event["id"] for event in status["events"]]
    assert all(Path("snapshots", event["snapshot"]).exists() and event["utc"] for event in events)

    # supervision has no margin, so it adds a pair of crossings for each sway, and is a few frames
    # earlier at a zone's edge.
    frames = [json.loads(payload) for _, payload in broker.messages("/results")]
    crossings, occupancy = count_with_supervision(frames)
    ours = Counter((event["track"], event["to"]) for event in events)
    assert ours <= crossings
    sways = crossings - ours
    for track in find_clear_tracks(frames):
        assert sways[track, "left"] == sways[track, "right"]
    inside = [frame["values"]["zones"]["road"]["inside"].get("person", 0) for frame in frames]
    for i, count in enumerate(inside):
        nearby = occupancy[max(i - 3 * FRAME_RATE, 0) : i + 1]
        assert min(nearby) - 1 <= count <= max(nearby) + 1
    assert np.corrcoef(inside, occupancy)[0, 1] > 0.8
