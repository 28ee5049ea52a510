#!/usr/bin/env python3
"""What the motion gate saves on a clip, and how many confident boxes it loses.

Usage: ./dev exec benchmarks/motion/losses.py DETECTOR.yaml CLIP...

The detector runs once, on every frame of the clip as it is. A model that costs nothing then shows
which frames the gate lets through, on the clip and on altered copies of it. A box that scores 0.5
or more is lost if the last frame let through has none of its class that overlaps it by half.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Line = dict[str, Any]
Change = Callable[[NDArray[np.int16], float], NDArray[Any]]

FREE_MODEL = """\
model:
  engine: emulator
  options: {backend: none}
  inputs: [{name: x, dtype: float32, shape: [1, 3, 8, 8]}]
  outputs: [{name: y, dtype: float32, shape: [1, 2]}]
decode: {type: classification}
"""
RANDOM = np.random.default_rng(0)
NOISE = RANDOM.normal(0, 8, 1 << 24).round().astype(np.int16)


def add_noise(luma: NDArray[np.int16], seconds: float) -> NDArray[Any]:
    return luma + NOISE[RANDOM.integers(NOISE.size - luma.size) :][: luma.size]


def change_light(luma: NDArray[np.int16], seconds: float) -> NDArray[Any]:
    return luma * np.float32(0.75 + 0.25 * np.cos(2 * np.pi * seconds / 60))


CHANGES: dict[str, Change] = {
    "as it is": lambda luma, seconds: luma,
    "noise of 8 levels": add_noise,
    "light down to half and back, each minute": change_light,
}


def parse(text: str) -> list[Line]:
    return [json.loads(line) for line in text.splitlines()]


def list_inferred(clip: str, frames: list[Line], change: Change, folder: Path) -> list[bool]:
    width, height = frames[0]["width"], frames[0]["height"]
    rate = round((len(frames) - 1) / (frames[-1]["time"] - frames[0]["time"]))
    launch = ["gst-launch-1.0", "-q"]
    decode = "! videoconvert ! video/x-raw,format=I420 ! fdsink sync=false"
    gate = (
        f"fdsrc blocksize={1 << 20} ! rawvideoparse format=gray8 width={width} height={height} "
        f"framerate={rate}/1 ! npuinfer manifest=free.yaml motion=0.005 ! npujson "
        "! filesink location=gate.jsonl"
    )
    with (
        subprocess.Popen(
            [*launch, "npusrc", f"uri={clip}", *decode.split()], stdout=subprocess.PIPE
        ) as source,
        subprocess.Popen([*launch, *gate.split()], stdin=subprocess.PIPE, cwd=folder) as sink,
    ):
        assert source.stdout and sink.stdin
        for frame in frames:
            luma = np.frombuffer(source.stdout.read(width * height * 3 // 2), np.uint8)
            changed = change(luma[: width * height].astype(np.int16), frame["time"])
            sink.stdin.write(changed.clip(0, 255).astype(np.uint8).tobytes())
    return [not line.get("predicted") for line in parse((folder / "gate.jsonl").read_text())]


def overlaps_by_half(a: list[float], b: list[float]) -> bool:
    across, down = (min(a[i] + a[i + 2], b[i] + b[i + 2]) - max(a[i], b[i]) for i in (0, 1))
    common = max(across, 0) * max(down, 0)
    return 2 * common >= a[2] * a[3] + b[2] * b[3] - common


def count_lost(frames: list[Line], inferred: list[bool]) -> tuple[int, int]:
    lost = confident = 0
    held: list[Line] = []
    for frame, is_inferred in zip(frames, inferred, strict=True):
        held = frame["detections"] if is_inferred else held
        for found in (found for found in frame["detections"] if found["score"] >= 0.5):
            confident += 1
            lost += not any(
                kept["class"] == found["class"] and overlaps_by_half(kept["box"], found["box"])
                for kept in held
            )
    return lost, confident


def main(manifest: str, *clips: str) -> None:
    for clip in clips:
        command = ["gst-npu", "run", "-q", manifest, "-i", clip]
        frames = parse(subprocess.check_output(command, text=True))
        print(f"{Path(clip).name}, {len(frames)} frames")
        for name, change in CHANGES.items():
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "free.yaml").write_text(FREE_MODEL)
                inferred = list_inferred(clip, frames, change, Path(folder))
            lost, confident = count_lost(frames, inferred)
            print(
                f"  {name}: {len(frames) / sum(inferred):.2f} times fewer inferences, "
                f"{lost} of {confident} boxes lost ({lost / max(confident, 1):.2%})",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
