"""ByteTrack from the `trackers` package, and IDF1 from `motmetrics`.

It prints the folder of the sequences that motmetrics ships, then answers each line with a number.
Files are in MOTChallenge's format, in the folder that is its argument.

    load RATE   reads truth.txt and found.txt, and gives the IDF1 of ours.txt
    score PEER  gives that peer's IDF1
    time PEER   gives its milliseconds for each frame

Peer 0 has its default settings, and peer 1 those of nputrack.
"""

import sys
import time
from pathlib import Path
from typing import Any

import motmetrics
import numpy as np
import supervision
from trackers import ByteTrackTracker

SETTINGS: list[dict[str, Any]] = [
    {},
    {
        "lost_track_buffer": 60,
        "track_activation_threshold": 0.5,
        "high_conf_det_threshold": 0.5,
        "minimum_consecutive_frames": 1,
    },
]


def read(path: Path, n_frames: int = 0) -> list[Any]:
    rows = np.loadtxt(path, delimiter=",")
    frames = (rows[rows[:, 0] == i + 1] for i in range(n_frames or int(rows[:, 0].max())))
    return [
        supervision.Detections(
            xyxy=np.hstack([frame[:, 2:4], frame[:, 2:4] + frame[:, 4:6]]),
            confidence=frame[:, 6],
            tracker_id=frame[:, 1].astype(int),
        )
        for frame in frames
    ]


def idf1(truth: list[Any], tracked: list[Any]) -> float:
    """In points, over the boxes that have an id, which match at an IoU of a half."""
    events = motmetrics.MOTAccumulator(auto_id=True)
    for real, frame in zip(truth, tracked, strict=True):
        named = frame[frame.tracker_id >= 0]
        iou = supervision.box_iou_batch(real.xyxy, named.xyxy)
        events.update(real.tracker_id, named.tracker_id, np.where(iou >= 0.5, 1 - iou, np.nan))
    return 100 * float(motmetrics.metrics.create().compute(events, metrics=["idf1"]).idf1.iloc[0])


def track(found: list[Any], rate: float, peer: int) -> list[Any]:
    tracker = ByteTrackTracker(frame_rate=rate, **SETTINGS[peer])
    return [tracker.update(frame) for frame in found]


def main() -> None:
    folder = Path(sys.argv[1])
    print(Path(motmetrics.__file__).parent / "data", flush=True)
    for line in sys.stdin:
        command, argument = line.split()
        if command == "load":
            rate = float(argument)
            truth = read(folder / "truth.txt")
            found = read(folder / "found.txt", len(truth))
            answer = idf1(truth, read(folder / "ours.txt", len(truth)))
        elif command == "score":
            answer = idf1(truth, track(found, rate, int(argument)))
        else:
            start = time.thread_time()
            track(found, rate, int(argument))
            answer = 1000 * (time.thread_time() - start) / len(found)
        print(answer, flush=True)


if __name__ == "__main__":
    main()
