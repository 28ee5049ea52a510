#!/usr/bin/python3
"""Detects objects, tracks them, and classifies each with a second model. Results come on the bus.

Usage: cascade.py DETECTOR CLASSIFIER FILE|URI
"""

import sys

import gi

gi.require_versions({"Gst": "1.0", "Npu": "1.0"})
from gi.repository import GLib, Gst, Npu

PIPELINE = """
npusrc name=source ! npuinfer name=detector ! nputrack
! npuinfer name=classifier min-size=16 post-messages=true ! fakesink
"""


def report(seconds: float, result: Npu.Result) -> None:
    for i in range(result.get_n_detections()):
        detection = result.get_detection(i)
        line = f"{seconds:.2f} s: {detection.get_label()}"
        tracked, track = detection.get_track()
        if tracked:
            line += f" #{track}"
        if inside := detection.get_result():
            best = inside.get_class(0)
            line += f" is {best.label} ({best.score:.2f})"
        print(line)


def run(detector: str, classifier: str, source: str) -> None:
    pipeline = Gst.parse_launch(PIPELINE)
    pipeline.get_by_name("source").props.uri = source
    pipeline.get_by_name("detector").props.manifest = detector
    pipeline.get_by_name("classifier").props.manifest = classifier

    pipeline.set_state(Gst.State.PLAYING)
    while True:
        message = pipeline.get_bus().timed_pop(Gst.CLOCK_TIME_NONE)
        if message.type in (Gst.MessageType.EOS, Gst.MessageType.ERROR):
            break
        if result := Npu.gst_message_get_result(message):
            report(message.get_structure().get_value("timestamp") / Gst.SECOND, result)
    pipeline.set_state(Gst.State.NULL)
    if message.type == Gst.MessageType.ERROR:
        raise message.parse_error().gerror


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    Gst.init([])
    try:
        run(sys.argv[1], sys.argv[2], sys.argv[3])
    except GLib.Error as error:
        sys.exit(error.message)
