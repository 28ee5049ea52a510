#!/usr/bin/python3
"""Shows many cameras or files in one grid, with their detections. They share one loaded model."""

import argparse
import math
import sys

import gi

gi.require_version("Gst", "1.0")
from gi.repository import GLib, Gst

WIDTH, HEIGHT = 640, 360

# The model sees the whole frame. Drawing comes after scaling, so that labels stay readable.
CAMERA = """
npusrc name=source{i} ! npuinfer name=infer{i} ! videoscale
! video/x-raw,height={height},pixel-aspect-ratio=1/1 ! npuoverlay ! queue ! grid.sink_{i}
"""
SHOW = "autovideosink"
RECORD = "x264enc speed-preset=superfast ! matroskamux ! filesink name=file"


def build(manifest: str, sources: list[str], output: str | None) -> Gst.Pipeline:
    columns = math.ceil(math.sqrt(len(sources)))
    rows = math.ceil(len(sources) / columns)
    pipeline = Gst.parse_launch(
        "compositor name=grid background=black"
        f" ! video/x-raw,format=I420,width={columns * WIDTH},height={rows * HEIGHT}"
        f" ! videoconvert ! {RECORD if output else SHOW}"
        + "".join(CAMERA.format(i=i, height=HEIGHT) for i in range(len(sources)))
    )
    if output:
        pipeline.get_by_name("file").props.location = output
    for i, source in enumerate(sources):
        pipeline.get_by_name(f"source{i}").props.uri = source

        infer = pipeline.get_by_name(f"infer{i}")
        infer.props.manifest = manifest
        # A camera cannot wait for the engine.
        if Gst.uri_is_valid(source) and not source.startswith("file:"):
            Gst.util_set_object_arg(infer, "policy", "drop-oldest")

        cell = pipeline.get_by_name("grid").get_static_pad(f"sink_{i}")
        cell.props.xpos, cell.props.ypos = i % columns * WIDTH, i // columns * HEIGHT
        cell.props.width, cell.props.height = WIDTH, HEIGHT
        Gst.util_set_object_arg(cell, "sizing-policy", "keep-aspect-ratio")
    return pipeline


def play(pipeline: Gst.Pipeline) -> None:
    pipeline.set_state(Gst.State.PLAYING)
    ends = Gst.MessageType.EOS | Gst.MessageType.ERROR
    try:
        while not (end := pipeline.get_bus().timed_pop_filtered(Gst.SECOND // 10, ends)):
            pass  # Python sees Ctrl-C only between calls.
    finally:
        pipeline.set_state(Gst.State.NULL)
    if end.type == Gst.MessageType.ERROR:
        raise end.parse_error().gerror


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest")
    parser.add_argument("source", nargs="+", help="a file or a URI")
    parser.add_argument("-o", "--output", help="record a Matroska file, in place of a window")
    arguments = parser.parse_args()
    Gst.init([])
    try:
        play(build(arguments.manifest, arguments.source, arguments.output))
    except GLib.Error as error:
        sys.exit(error.message)
    except KeyboardInterrupt:
        pass
