#!/usr/bin/python3
"""An application that loads a plan, gives it to a pipeline, and reads each frame's results.

Usage: embed.py MANIFEST FILE|URI
"""

import itertools
import sys

import gi

gi.require_versions({"Gst": "1.0", "Npu": "1.0"})
from gi.repository import GLib, Gst, Npu

PIPELINE = "npusrc name=source ! npuinfer name=infer ! fakesink name=sink signal-handoffs=true"
frame_numbers = itertools.count()


def on_frame(sink: Gst.Element, frame: Gst.Buffer, pad: Gst.Pad) -> None:
    """Runs in the streaming thread. The result may be kept for as long as you like."""
    number = next(frame_numbers)
    result = Npu.gst_buffer_get_result(frame)
    for i in range(result.get_n_detections() if result else 0):
        detection = result.get_detection(i)
        x, y, width, height = detection.get_box()
        print(
            f"frame {number}: {detection.get_label()} {detection.get_score():.2f}",
            f"at {x:.0f},{y:.0f} size {width:.0f}x{height:.0f}",
        )


def run(manifest: str, source: str) -> None:
    pipeline = Gst.parse_launch(PIPELINE)
    pipeline.get_by_name("source").props.uri = source
    pipeline.get_by_name("infer").props.plan = Npu.Plan.load(manifest)
    pipeline.get_by_name("sink").connect("handoff", on_frame)

    pipeline.set_state(Gst.State.PLAYING)
    ends = Gst.MessageType.EOS | Gst.MessageType.ERROR
    end = pipeline.get_bus().timed_pop_filtered(Gst.CLOCK_TIME_NONE, ends)
    pipeline.set_state(Gst.State.NULL)
    if end.type == Gst.MessageType.ERROR:
        raise end.parse_error().gerror


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    Gst.init([])
    try:
        run(sys.argv[1], sys.argv[2])
    except GLib.Error as error:
        sys.exit(error.message)
