"""Between numpy pictures and GStreamer's samples."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._gi import Gst, GstVideo, Npu, our_errors

Picture = NDArray[np.uint8]

FORMATS = {1: "GRAY8", 3: "RGB", 4: "RGBA"}
FRAME_RATE = 30


def is_picture(value: object) -> bool:
    """Whether it is one picture, each of whose rows would pass for a grey picture too."""
    return isinstance(value, np.ndarray) and value.ndim == 3 and value.shape[-1] in FORMATS


def to_sample(picture: ArrayLike, number: int, result: Npu.Result | None = None) -> Gst.Sample:
    """Copies the picture, as the frame of that number in a video."""
    pixels = np.asarray(picture)
    channels = 1 if pixels.ndim == 2 else pixels.shape[-1] if pixels.ndim == 3 else 0
    if getattr(picture, "mode", "RGB") not in ("L", "RGB", "RGBA"):
        raise TypeError('this Pillow image is not RGB; give image.convert("RGB")')
    if pixels.dtype != np.uint8 or channels not in FORMATS or pixels.size == 0:
        raise TypeError(
            "a picture is a uint8 array of height x width x 3 (RGB), x 4 (RGBA) or x 1 (grey), "
            f"not {pixels.dtype} {pixels.shape}. To read a file or a camera, use stream()"
        )
    height, width = pixels.shape[:2]
    rows = pixels.reshape(height, width * channels)
    if rows.shape[1] % 4:  # GStreamer's rows start on multiples of four bytes.
        rows = np.pad(rows, ((0, 0), (0, -rows.shape[1] % 4)))
    buffer = Gst.Buffer.new_wrapped(rows.tobytes())
    buffer.pts = number * Gst.SECOND // FRAME_RATE
    buffer.duration = Gst.SECOND // FRAME_RATE
    if result is not None:
        Npu.gst_buffer_set_result(buffer, result, width, height)
    caps = Gst.Caps.from_string(
        f"video/x-raw, format={FORMATS[channels]}, width={width}, height={height},"
        f" framerate={FRAME_RATE}/1, pixel-aspect-ratio=1/1"
    )
    return Gst.Sample.new(buffer, caps, None, None)


def get_size(sample: Gst.Sample) -> tuple[int, int]:
    caps = sample.get_caps()
    fields = caps.get_structure(0)
    return fields.get_int("width").value, fields.get_int("height").value


def to_picture(sample: Gst.Sample) -> Picture:
    """A copy in RGB."""
    width, height = get_size(sample)
    rgb = Gst.Caps.from_string(f"video/x-raw, format=RGB, width={width}, height={height}")
    if not sample.get_caps().is_subset(rgb):
        with our_errors():
            sample = GstVideo.video_convert_sample(sample, rgb, Gst.CLOCK_TIME_NONE)
    buffer = sample.get_buffer()
    layout = GstVideo.buffer_get_video_meta(buffer)
    offset, stride = (layout.offset[0], layout.stride[0]) if layout else (0, (3 * width + 3) & ~3)
    data = buffer.extract_dup(0, buffer.get_size())
    return np.ndarray((height, width, 3), np.uint8, data, offset, (stride, 3, 1)).copy()
