"""What models found in a picture, to read and to change."""

from __future__ import annotations

import json
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple, NoReturn, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._gi import GLib, Gst, Npu
from ._pictures import Picture, get_size, to_picture, to_sample
from ._pipeline import Pipeline, make_element
from ._values import Values


class Box(NamedTuple):
    """In the frame's pixels."""

    x: float
    y: float
    width: float
    height: float


class Class(NamedTuple):
    label: str
    class_id: int
    score: float


@dataclass(frozen=True, eq=False)
class Mask:
    """A grid of cells over a box: 1 inside an object and 0 outside, or a class in each."""

    box: Box
    cells: NDArray[np.uint8]

    def to_frame(self, width: int, height: int) -> NDArray[np.uint8]:
        """The cell under each pixel of a frame, and 0 outside the box."""
        rows, columns = self.cells.shape
        across = np.floor((np.arange(width) + 0.5 - self.box.x) * columns / self.box.width)
        down = np.floor((np.arange(height) + 0.5 - self.box.y) * rows / self.box.height)
        places = np.ix_(down.clip(-1, rows).astype(int), across.clip(-1, columns).astype(int))
        return np.asarray(np.pad(self.cells, ((0, 1), (0, 1)))[places])


def _read_mask(mask: Npu.Mask | None) -> Mask | None:
    if mask is None:
        return None
    cells = np.frombuffer(mask.get_cells(), np.uint8).reshape(mask.get_rows(), mask.get_columns())
    return Mask(Box(*mask.get_box()), cells)


def _make_mask(mask: Mask | None) -> Npu.Mask | None:
    if mask is None:
        return None
    cells = np.asarray(mask.cells, np.uint8)
    if cells.ndim != 2 or cells.size == 0:
        raise ValueError(f"a mask's cells are rows x columns, not {cells.shape}")
    return Npu.Mask.new_from_bytes(*mask.box, *cells.shape[::-1], GLib.Bytes.new(cells.tobytes()))


class _Answers:
    """What a whole frame and one detection can both hold."""

    @property
    def _answers(self) -> Npu.Result:
        raise NotImplementedError

    def __reduce__(self) -> NoReturn:
        raise TypeError("a result cannot leave its process; send its to_dict() or its arrays")

    @property
    def detections(self) -> list[Detection]:
        """Best first. A detection's are those that a later model found inside it."""
        held = self._answers
        return [Detection(held.get_detection(i)) for i in range(held.get_n_detections())]

    def add(
        self, box: Sequence[float], score: float = 1, label: str | None = None, class_id: int = 0
    ) -> Detection:
        """Adds a detection, whose box is x, y, width and height."""
        return Detection(self._answers.add_box(*Box(*box), score, class_id, label))

    def remove(self, detection: Detection) -> None:
        self._answers.remove_detection(self.detections.index(detection))

    def keep(self, wanted: Callable[[Detection], object]) -> None:
        """Removes each detection of which wanted() is false."""
        for index, detection in reversed(list(enumerate(self.detections))):
            if not wanted(detection):
                self._answers.remove_detection(index)

    @property
    def classes(self) -> tuple[Class, ...]:
        """A classifier's answers, best first."""
        found = map(self._answers.get_class, range(self._answers.get_n_classes()))
        return tuple(Class(entry.label, entry.class_id, entry.score) for entry in found)

    @classes.setter
    def classes(self, classes: Sequence[tuple[str, int, float]]) -> None:
        self._answers.clear_classes()
        for label, class_id, score in sorted(classes, key=lambda entry: -entry[2]):
            self._answers.add_class(class_id, score, label)

    @property
    def embedding(self) -> NDArray[np.float32] | None:
        values = self._answers.get_embedding()
        return _read_only(values) if values else None

    @embedding.setter
    def embedding(self, values: ArrayLike | None) -> None:
        self._answers.set_embedding([] if values is None else np.ravel(values).tolist())

    @property
    def text(self) -> str | None:
        text: str | None = self._answers.get_text()
        return text

    @text.setter
    def text(self, text: str | None) -> None:
        self._answers.set_text(text)

    @property
    def values(self) -> Values:
        """Named values and arrays: your own, a depth map, or the outputs under `type: tensors`."""
        return Values(self._answers)


def _read_only(values: ArrayLike) -> NDArray[np.float32]:
    """Writing into a copy would change nothing, so it is an error."""
    array = np.array(values, np.float32)
    array.flags.writeable = False
    return array


class Detection(_Answers):
    """One object. Setting a property changes the result that it is in."""

    def __init__(self, detection: Npu.Detection) -> None:
        self._detection = detection

    @property
    def _answers(self) -> Npu.Result:
        return self._detection.edit_result()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Detection) and bool(self._detection == other._detection)

    def __hash__(self) -> int:
        return hash(self._detection)

    def __repr__(self) -> str:
        words = [
            f"{self.label} {self.score:.2f}",
            "at {:.0f},{:.0f} size {:.0f}x{:.0f}".format(*self.box),
        ]
        words += [] if self.track is None else [f"track {self.track}"]
        words += ["predicted"] if self.predicted else []
        return _nest(" ".join(words + _describe(self)), self)

    @property
    def label(self) -> str:
        return str(self._detection.get_label())

    @label.setter
    def label(self, label: str) -> None:
        self._detection.set_class(self.class_id, label)

    @property
    def class_id(self) -> int:
        return int(self._detection.get_class_id())

    @class_id.setter
    def class_id(self, class_id: int) -> None:
        self._detection.set_class(class_id, self.label)

    @property
    def score(self) -> float:
        return float(self._detection.get_score())

    @score.setter
    def score(self, score: float) -> None:
        self._detection.set_score(score)

    @property
    def box(self) -> Box:
        """With an angle, this is the box before it is turned."""
        return Box(*self._detection.get_box())

    @box.setter
    def box(self, box: Sequence[float]) -> None:
        self._detection.set_box(*Box(*box))

    @property
    def angle(self) -> float | None:
        """Radians, clockwise on the screen, about the box's centre."""
        turned, angle = self._detection.get_angle()
        return angle if turned else None

    @angle.setter
    def angle(self, angle: float) -> None:
        self._detection.set_angle(angle)

    @property
    def track(self) -> int | None:
        tracked, track = self._detection.get_track()
        return track if tracked else None

    @track.setter
    def track(self, track: int) -> None:
        self._detection.set_track(track)

    @property
    def predicted(self) -> bool:
        """Whether no model saw it in this frame."""
        return bool(self._detection.is_predicted())

    @property
    def keypoints(self) -> NDArray[np.float32]:
        """A row of x, y and score for each. Rows that are set may leave out the score."""
        points = map(self._detection.get_keypoint, range(self._detection.get_n_keypoints()))
        return _read_only([point[1:] for point in points]).reshape(-1, 3)

    @keypoints.setter
    def keypoints(self, points: ArrayLike) -> None:
        rows = np.asarray(points, np.float32)
        if rows.size and (rows.ndim != 2 or rows.shape[1] not in (2, 3)):
            raise ValueError(f"keypoints are rows of x, y and perhaps a score, not {rows.shape}")
        if rows.size and rows.shape[1] == 2:
            rows = np.pad(rows, ((0, 0), (0, 1)), constant_values=1)
        self._detection.set_keypoints(rows.ravel().tolist())

    @property
    def mask(self) -> Mask | None:
        """Its own shape, or else what a later segmenter found inside it."""
        return _read_mask(self._detection.get_mask() or self._answers.get_mask())

    @mask.setter
    def mask(self, mask: Mask | None) -> None:
        self._detection.set_mask(_make_mask(mask))


def _describe(answers: _Answers) -> list[str]:
    """All but the detections, in a few words."""
    words = [] if answers.text is None else [repr(answers.text)]
    words += [f"({entry.label} {entry.score:.2f})" for entry in answers.classes]
    words += [] if answers.embedding is None else [f"embedding[{len(answers.embedding)}]"]
    return words + [f"{name}=…" for name in answers.values if name != "text"]


def _nest(line: str, answers: _Answers) -> str:
    return "\n".join([line, *(textwrap.indent(repr(found), "  ") for found in answers.detections)])


class Result(_Answers):
    """All that is known of one frame. It iterates over its detections, and may be kept."""

    def __init__(self, result: Npu.Result, width: int, height: int) -> None:
        """`result` is not sealed."""
        self._result = result
        self._sample: Gst.Sample | None = None  # Becomes the picture, if that is asked for.
        self._picture: Picture | None = None
        self._in_step = False  # There, a change to the picture would not reach the frame.
        self.width, self.height = width, height
        self.source: str | None = None
        self.frame = 0
        self.time: float | None = None
        """Seconds from the start of the stream."""
        self.utc: datetime | None = None
        """When a camera's frame was taken."""

    @classmethod
    def _wrap(cls, result: Npu.Result, sample: Gst.Sample, frame: int) -> Result:
        self = cls(result, *get_size(sample))
        self.frame = frame
        segment, stamp = sample.get_segment(), sample.get_buffer().pts
        if segment.format == Gst.Format.TIME and stamp != Gst.CLOCK_TIME_NONE:
            stamp = segment.to_stream_time(Gst.Format.TIME, stamp)
            self.time = None if stamp == Gst.CLOCK_TIME_NONE else stamp / Gst.SECOND
        return self

    @classmethod
    def from_sample(cls, sample: Gst.Sample, frame: int = 0, keep_picture: bool = False) -> Result:
        """A copy of the result on a sample, such as one from your own pipeline's appsink."""
        found = Npu.gst_buffer_get_result(sample.get_buffer())
        self = cls._wrap(found.copy() if found else Npu.Result.new(), sample, frame)
        self._picture = to_picture(sample) if keep_picture else None
        return self

    @property
    def _answers(self) -> Npu.Result:
        return self._result

    def __iter__(self) -> Iterator[Detection]:
        return iter(self.detections)

    def __len__(self) -> int:
        return int(self._result.get_n_detections())

    def __bool__(self) -> bool:
        """Whether anything was found."""
        return bool(len(self) or _describe(self) or self._result.get_mask())

    @overload
    def __getitem__(self, index: int) -> Detection: ...
    @overload
    def __getitem__(self, index: slice) -> list[Detection]: ...
    def __getitem__(self, index: int | slice) -> Detection | list[Detection]:
        return self.detections[index]

    def __repr__(self) -> str:
        words = _describe(self) + (["mask"] if self._result.get_mask() else [])
        if self._result.has_detections():
            words.append(f"{len(self)} detection{'s' * (len(self) != 1)}")
        first = f"frame {self.frame}, {self.width}x{self.height}: {' '.join(words) or 'no result'}"
        return _nest(first, self)

    def __copy__(self) -> Result:
        """Changes to one do not reach the other."""
        twin = Result.__new__(Result)
        twin.__dict__ = self.__dict__ | {"_result": self._result.copy(), "_in_step": False}
        if self._picture is not None or (self._in_step and self._sample is not None):
            twin._picture, twin._sample = self.picture.copy(), None
        return twin

    def __deepcopy__(self, memo: object) -> Result:
        return self.__copy__()

    def to_dict(self) -> dict[str, Any]:
        """The fields of the frame's JSON line."""
        time = None if self.time is None else round(self.time, 6)
        utc = {"utc": f"{self.utc:%Y-%m-%dT%H:%M:%S.%f}"[:-3] + "Z"} if self.utc else {}
        return {
            "source": self.source,
            "frame": self.frame,
            "time": time,
            **utc,
            "width": self.width,
            "height": self.height,
            **json.loads(self._result.to_json()),
        }

    @property
    def boxes(self) -> NDArray[np.float32]:
        """A row of x, y, width and height for each detection."""
        return _read_only([found.box for found in self]).reshape(-1, 4)

    @property
    def scores(self) -> NDArray[np.float32]:
        return _read_only([found.score for found in self])

    @property
    def class_ids(self) -> NDArray[np.int32]:
        return np.array([found.class_id for found in self], np.int32)

    @property
    def labels(self) -> NDArray[np.str_]:
        return np.array([found.label for found in self], np.str_)

    @property
    def tracks(self) -> NDArray[np.int64]:
        """-1 for a detection that has none."""
        return np.array([-1 if found.track is None else found.track for found in self], np.int64)

    @property
    def keypoints(self) -> NDArray[np.float32]:
        """Detections x keypoints x 3. One that has fewer than another is filled with zeros."""
        each = [found.keypoints for found in self]
        points = np.zeros((len(each), max(map(len, each), default=0), 3), np.float32)
        for row, own in zip(points, each, strict=True):
            row[: len(own)] = own
        return _read_only(points)

    @property
    def mask(self) -> Mask | None:
        """A semantic segmentation."""
        return _read_mask(self._result.get_mask())

    @mask.setter
    def mask(self, mask: Mask | None) -> None:
        self._result.set_mask(_make_mask(mask))

    @property
    def picture(self) -> Picture:
        """The frame in RGB, or what a model of `type: image` made of it."""
        if self._picture is None and self._sample is None:
            raise ValueError("this result has no picture; ask for stream(source, pictures=True)")
        if self._picture is None:
            self._picture, self._sample = to_picture(self._sample), None
            self._picture.flags.writeable = not self._in_step
        return self._picture

    def draw(self, **properties: object) -> Picture:
        """The picture with this result drawn on it. The properties are those of npuoverlay."""
        sample = to_sample(self.picture, 0, self._result)
        elements = [make_element(name) for name in ("appsrc", "videoconvert")]
        with Pipeline([*elements, make_element("npuoverlay", properties)]) as pipeline:
            return to_picture(pipeline.process(sample))
