"""A Python function as the decoder that manifests name."""

import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

from ._gi import Npu, our_errors
from ._values import to_numpy
from .result import Box, Detection, Result


class Heads(Mapping[str, NDArray[Any]]):
    """One picture's outputs by name, as real values. Positions are in the model's input."""

    def __init__(self, heads: Npu.Heads) -> None:
        self._heads: Npu.Heads | None = heads
        self._places = {heads.get_name(i): i for i in range(heads.get_n_outputs())}
        self.width: int = heads.get_width()
        self.height: int = heads.get_height()
        self.result = Result(Npu.Result.new(), self.width, self.height)
        """For whatever is not a box under the manifest's thresholds: classes, text, a mask."""

    @property
    def _open(self) -> Npu.Heads:
        if self._heads is None:
            raise ValueError("the decoder has returned; keep the arrays, and not the heads")
        return self._heads

    def __getitem__(self, name: str) -> NDArray[Any]:
        return to_numpy(self._open.get_array(self._places[name]))

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def threshold(self, class_id: int = 0) -> float:
        """What a score of that class must exceed."""
        return float(self._open.get_threshold(int(class_id)))

    def add_box(self, box: Sequence[float], score: float, class_id: int = 0) -> Detection | None:
        """Offers x, y, width and height to the manifest's thresholds and NMS."""
        found = self._open.add_box(*Box(*box), score, int(class_id))
        return None if found is None else Detection(found)


Decoder = Callable[[Heads], object]
_decoders: dict[str, Decoder] = {}


def _decode(name: str, raw: Npu.Heads) -> None:
    heads = Heads(raw)
    try:
        if _decoders[name](heads) is not None:
            raise TypeError("a decoder calls add_box() or fills heads.result, and returns nothing")
        if heads.result:
            raw.set_result(heads.result._answers)
    except BaseException:
        raw.fail(traceback.format_exc().strip())
    finally:
        heads._heads = None


def decoder(name: str) -> Callable[[Decoder], Decoder]:
    """Makes a function the decoder of manifests that say `type: NAME`, in place of any earlier."""

    def register(function: Decoder) -> Decoder:
        if name not in _decoders:
            with our_errors():
                Npu.decoder_register_full(name, lambda raw: _decode(name, raw))
        _decoders[name] = function
        return function

    return register
