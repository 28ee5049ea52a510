"""Masks as numpy's users decode them: masks.py CASE METHOD FILE

It writes the case's heads to FILE, and then the cells that it makes of them, and prints "ready".
For each line that it reads, it decodes another copy of the heads and prints the milliseconds.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
ROTATED_BYTES = 128 << 20
SIDE, CLASSES = 512, 21
MASKS, PROTOTYPES, CELLS, SCALE = 20, 32, 160, 4


def smooth_maps(count: int, side: int) -> Array:
    """Blobs of the size that objects have."""
    coarse = np.random.default_rng(1).standard_normal((count, 8, 8), np.float32)
    return np.stack(
        [cv2.resize(one, (side, side), interpolation=cv2.INTER_CUBIC) for one in coarse]
    )


def as_int8_cells(maps: Array) -> Array:
    return np.ascontiguousarray((maps * 32).clip(-128, 127).astype(np.int8).transpose(1, 2, 0))


def make_heads(case: str) -> list[Array]:
    if case.startswith("instances"):
        random = np.random.default_rng(2)
        rows = np.zeros((300, 6 + PROTOTYPES), np.float32)
        rows[:MASKS, :2] = random.integers(0, 380, (MASKS, 2))
        rows[:MASKS, 2:4] = rows[:MASKS, :2] + random.integers(60, 260, (MASKS, 2))
        rows[:MASKS, 4] = np.linspace(0.9, 0.5, MASKS)
        rows[:MASKS, 6:] = random.standard_normal((MASKS, PROTOTYPES))
        maps = smooth_maps(PROTOTYPES, CELLS)
        return [rows, as_int8_cells(maps) if "int8" in case else maps]
    maps = smooth_maps(CLASSES, SIDE)
    if "ids" in case:
        return [maps.argmax(0).astype(case.rpartition("-")[2])]
    return [as_int8_cells(maps) if "int8" in case else maps]


def argmax(scores: Array) -> list[Array]:
    return [scores.argmax(0 if len(scores) == CLASSES else 2).astype(np.uint8)]


def plane_by_plane(scores: Array) -> list[Array]:
    top, best = scores[0].copy(), np.zeros((SIDE, SIDE), np.uint8)
    for number in range(1, CLASSES):
        np.putmask(best, scores[number] > top, number)
        np.maximum(top, scores[number], out=top)
    return [best]


def astype(ids: Array) -> list[Array]:
    return [ids.astype(np.uint8)]


def crop_first(rows: Array, prototypes: Array) -> list[Array]:
    """Only the cells around each box are mixed and enlarged. A scale does not move the outline."""
    masks = []
    for row in rows[rows[:, 4] > 0.3]:
        left, top, right, bottom = (int(edge) for edge in row[:4])
        x, y = max(left // SCALE - 1, 0), max(top // SCALE - 1, 0)
        window = np.s_[y : bottom // SCALE + 2, x : right // SCALE + 2]
        if prototypes.dtype == np.int8:
            logits = prototypes[window].astype(np.float32) @ row[6:]
        else:
            logits = np.einsum("c,cyx->yx", row[6:], prototypes[(slice(None), *window)])
        large = cv2.resize(logits, None, fx=SCALE, fy=SCALE)
        x, y = x * SCALE, y * SCALE
        masks.append(large[top - y : bottom - y, left - x : right - x] > 0)
    return masks


def main() -> None:
    case, method, path = sys.argv[1:]
    decode: Callable[..., list[Array]] = globals()[method]
    heads = make_heads(case)
    cv2.setNumThreads(1)
    Path(path).write_bytes(b"".join(one.tobytes() for one in heads + decode(*heads)))
    count = ROTATED_BYTES // sum(one.nbytes for one in heads) + 2
    copies = [[one.copy() for one in heads] for _ in range(count)]
    print("ready", flush=True)
    for turn, _ in enumerate(sys.stdin):
        start = time.process_time()
        decode(*copies[turn % count])
        print(1000 * (time.process_time() - start), flush=True)


if __name__ == "__main__":
    main()
