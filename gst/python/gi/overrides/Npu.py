"""PyGObject loads this with the namespace Npu.

Gst.Structure.get_value() gives a pointer into the structure, which is garbage once that is freed.
Results and statistics travel in structures, so this makes it give a value of the caller's own.
"""

from typing import Any

from gi.repository import GObject, Gst

__all__: list[str] = []

_get_borrowed_value = Gst.Structure.get_value


def _get_value(structure: Gst.Structure, name: str) -> Any:
    value = _get_borrowed_value(structure, name)
    return GObject.GBoxed.copy(value) if isinstance(value, GObject.GBoxed) else value


Gst.Structure.get_value = _get_value
