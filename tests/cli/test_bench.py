"""gst-npu bench. No test here depends on how fast the machine is."""

import os
import re

import pytest
from scene import write_clip


def test_report(npu, cells):
    text = npu("bench", cells, "--size", "320x240", "--frames", 40).stdout
    assert "320x240 NV12" in text
    for element in ("npuprocesscvu", "npuprocessmla", "npuboxdecode"):
        assert re.search(rf"\d ms +{element}\n", text)
    latencies = re.findall(r"median +([\d.]+) ms, p99 +([\d.]+) ms +\(40 frames\)", text)
    assert len(latencies) == 2
    assert all(0 < float(median) <= float(p99) for median, p99 in latencies)
    assert re.search(r"pipeline +[\d.]+ fps\n +engine alone +[\d.]+ fps", text)
    assert "\nlimit: " in text


def test_a_slow_engine_is_the_limit(npu, cells):
    emulator = "  engine: emulator\n  options: {latency-ms: 200, backend: none}\npreprocess:"
    cells.write_text(cells.read_text().replace("preprocess:", emulator))
    text = npu("bench", cells, "--size", "64x64", "--frames", 3).stdout
    assert "limit: the engine (stage infer)" in text
    assert float(re.search(r"frame by frame +median +([\d.]+)", text)[1]) >= 200
    assert float(re.search(r"engine alone +([\d.]+)", text)[1]) <= 5


def test_own_input_and_no_decoder(npu, cell_heads, launch):
    write_clip(launch, "a.mp4")
    text = npu("bench", cell_heads, "-i", "a.mp4", "-n", 5).stdout
    assert "320x240 I420 input" in text
    assert text.count("(5 frames)") == 2


def test_cameras_are_counted_from_what_a_frame_costs(npu, cells, launch):
    emulator = "  engine: emulator\n  options: {latency-ms: 20, backend: none}\npreprocess:"
    cells.write_text(cells.read_text().replace("preprocess:", emulator))
    launch(
        "videotestsrc num-buffers=12 ! video/x-raw,framerate=5/1 ! jpegenc"
        " ! avimux ! filesink location=a.avi"
    )
    text = npu("bench", cells, "-i", "a.avi", "-n", 10).stdout
    assert "such cameras of 5 fps" in text
    assert float(re.search(r"decoding alone +([\d.]+) ms\n", text)[1]) > 0
    engine = float(re.search(r"engine alone +([\d.]+)", text)[1])
    for job in ("to results", "with drawing"):
        cost, cameras = map(
            float, re.search(rf"{job} +([\d.]+) ms +([\d.]+) cameras", text).groups()
        )
        frames = min(engine, len(os.sched_getaffinity(0)) * 1000 / cost)
        assert cameras == pytest.approx(frames / 5, abs=0.1)


@pytest.mark.parametrize(
    "option", ["--size=0x5", "--size=big", "--seconds=-1", "--frames=x", "--frames=key"]
)
def test_wrong_usage(npu, option):
    assert option.split("=")[0] in npu("bench", "any.yaml", option, status=2).stderr
