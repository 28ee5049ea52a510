"""Models for the stand-ins of the makers' libraries; tests/boards/standin.h has their format."""

import hashlib
import os
import struct
from pathlib import Path

import numpy as np

MAGIC = {".rknn": b"RKNN\0\0\0\0\6\0\0\0\0\0\0\0", ".hef": b"\1HEF\0\0\0\3"}
UINT16, FLOAT32 = 2, 3
NC, NV12, NMS_WITH_MASKS, NMS_BY_CLASS, NMS_BY_SCORE = 6, 13, 20, 22, 23


def write_model(path, model, inputs, outputs):
    """Describe the file at `path`, and make one up if there is none.

    Each tensor is a dictionary of its keys, whose "values" are an array that gives the shape too.
    """
    path, folder = Path(path), Path(os.environ["STANDIN_MODELS"])
    if not path.exists():
        path.write_bytes(MAGIC[path.suffix] + f"{path.name} {model} {list(outputs)}".encode())
    stem = folder / hashlib.sha256(path.read_bytes()).hexdigest()
    groups = {"model": model}
    for side, tensors in ("input", inputs), ("output", outputs):
        for name, keys in tensors.items():
            groups[f"{side} {name}"] = keys = dict(keys)
            if "values" in keys:
                values, keys["values"] = keys["values"], f"{stem}.{len(groups)}"
                values.astype(np.float32).tofile(keys["values"])
                keys["shape"] = values.shape
            keys["shape"] = ";".join(map(str, keys["shape"]))
    lines = []
    for group, keys in groups.items():
        lines += [f"[{group}]", *(f"{key}={value}" for key, value in keys.items())]
    stem.with_suffix(".ini").write_text("\n".join(lines) + "\n")
    return path


def write_detector(path, chip=3588, std=1):
    """The twin of the fixture detector.onnx, with `std` compiled in."""
    model = {"compute": "detector", "chip": chip, "std": std}
    if Path(path).suffix == ".rknn":
        inputs, outputs = {"images": {"shape": (1, 64, 64, 3)}}, {"output0": {"shape": (1, 7, 16)}}
    else:
        inputs = {"detector/images": {"shape": (1, 64, 64, 3), "scale": 1}}
        outputs = {"detector/output0": {"shape": (1, 1, 7, 16), "type": UINT16, "scale": 2**-10}}
    return write_model(path, model, inputs, outputs)


def as_int8(values):
    """Keys under which the simulator's dequantised values are int8 codes again."""
    levels = np.unique(values).astype(float)
    span = levels[-1] - levels[0]
    for steps in 1, 2, 3:  # between the two closest levels
        scale = span / round(span / np.diff(levels).min() * steps)
        zero_point = -128 - round(min(levels[0], 0) / scale)
        codes = values / scale + zero_point
        if np.abs(codes - codes.round()).max() < 0.05 and codes.max() < 127.5:
            return {"values": values, "scale": scale, "zero_point": zero_point}
    raise ValueError("these values were never int8")


def nms_by_class(boxes, classes=80, most=100):
    """HailoRT's buffer for {class: [(top, left, bottom, right, score), ...]}, with stale values."""
    packed = []
    for class_id in range(classes):
        packed += [len(boxes.get(class_id, [])), *np.ravel(boxes.get(class_id, []))]
    values = np.full(classes * (1 + 5 * most), 0.99)
    values[: len(packed)] = packed
    return {"values": values.reshape(1, classes, -1), "type": FLOAT32, "order": NMS_BY_CLASS}


def nms_by_score(boxes, most=100):
    """The same boxes as records of 22 bytes, the best first."""
    rows = [(*box, class_id) for class_id in boxes for box in boxes[class_id]]
    packed = struct.pack("<H", len(rows))
    packed += b"".join(struct.pack("<5fH", *row) for row in sorted(rows, key=lambda row: -row[4]))
    values = np.frombuffer(packed.ljust(2 + 22 * most, b"\x3f"), np.uint8)
    return {"values": values[None], "type": FLOAT32, "order": NMS_BY_SCORE}
