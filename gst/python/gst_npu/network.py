"""A model's file, run on plain arrays."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from numpy.typing import ArrayLike, NDArray

from ._gi import Npu, our_errors
from ._values import Values, to_array


class Tensor(NamedTuple):
    """A model's input or output. A size of None is free."""

    name: str
    dtype: str
    shape: tuple[int | None, ...]


class Network:
    """A model on an engine, with no preprocessing or decoding. Threads may call it at once."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        engine: str | None = None,
        device: str | None = None,
        options: Mapping[str, object] | None = None,
    ) -> None:
        words = [
            str(word).lower() if isinstance(word, bool) else str(word)
            for option in (options or {}).items()
            for word in option
        ]
        with our_errors():
            self._model = Npu.Model.open(os.fspath(path), engine, device, words)
        self.inputs, self.outputs = (
            [
                Tensor(name, dtype, tuple(None if size < 0 else size for size in shape))
                for name, dtype, shape in side
            ]
            for side in self._model.list_tensors().unpack()
        )

    def __call__(self, /, *arrays: ArrayLike, **named: ArrayLike) -> dict[str, NDArray[Any]]:
        """Takes the inputs in order or by name, and gives the outputs' real values by name."""
        in_order = {tensor.name: array for tensor, array in zip(self.inputs, arrays, strict=False)}
        if len(in_order) < len(arrays) or in_order.keys() & named.keys():
            names = ", ".join(tensor.name for tensor in self.inputs)
            raise TypeError(f"give each of the model's inputs once: {names}")
        inputs = Npu.Result.new()
        for name, array in (in_order | named).items():
            inputs.set_array(name, to_array(array))
        with our_errors():
            return dict(Values(self._model.run_arrays(inputs)))
