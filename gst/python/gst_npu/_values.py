"""Between Python's values and those that a result holds."""

from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._gi import GLib, Npu, our_errors

# Types that the runtime does not have, and what they become.
NEAREST_TYPES = {"float64": "float32", "bool": "uint8"}


def to_array(values: ArrayLike) -> Npu.Array:
    array = np.asarray(values)
    array = array.astype(NEAREST_TYPES.get(array.dtype.name, array.dtype.name), copy=False)
    with our_errors():
        return Npu.Array.new(array.dtype.name, array.shape, GLib.Bytes.new(array.tobytes()), None)


def to_numpy(array: Npu.Array) -> NDArray[Any]:
    data, dtype = array.read()
    return np.frombuffer(data.get_data() or b"", dtype).reshape(array.get_shape()).copy()


def to_variant(value: object) -> GLib.Variant:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if value is None:
        return GLib.Variant.new_maybe(GLib.VariantType("v"), None)
    for kind, signature in ((bool, "b"), (int, "x"), (float, "d"), (str, "s")):
        if isinstance(value, kind):
            return GLib.Variant(signature, value)
    if isinstance(value, Mapping):
        return GLib.Variant("a{sv}", {key: to_variant(item) for key, item in value.items()})
    if isinstance(value, list | tuple):
        return GLib.Variant("av", [to_variant(item) for item in value])
    raise TypeError(f"a result holds arrays and what JSON can, not a {type(value).__name__}")


class Values(MutableMapping[str, Any]):
    """A result's named values and arrays. Each is copied when it is read or set."""

    def __init__(self, result: Npu.Result) -> None:
        self._result = result

    def __getitem__(self, name: str) -> Any:
        if (array := self._result.get_array(name)) is not None:
            return to_numpy(array)
        if (value := self._result.get_value(name)) is None:
            raise KeyError(name)
        return value.unpack()

    def __setitem__(self, name: str, value: Any) -> None:
        if isinstance(value, np.ndarray):
            self._result.set_array(name, to_array(value))
        else:
            self._result.set_value(name, to_variant(value))

    def __delitem__(self, name: str) -> None:
        if name not in self._result.list_names():
            raise KeyError(name)
        self._result.set_value(name, None)

    def __iter__(self) -> Iterator[str]:
        yield from self._result.list_names()

    def __len__(self) -> int:
        return len(self._result.list_names())

    def __repr__(self) -> str:
        return repr(dict(self))

    def transform(self, name: str) -> NDArray[np.float64] | None:
        """The 2 x 3 matrix from a map's cells, or a model's input pixels, to the frame's pixels."""
        if (array := self._result.get_array(name)) is None:
            raise KeyError(name)
        numbers = array.get_transform()
        return np.reshape(numbers, (2, 3)) if numbers else None
