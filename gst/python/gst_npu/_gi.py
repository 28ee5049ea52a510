"""The introspection namespaces, and their errors as ours."""

import contextlib
from collections.abc import Iterator

import gi

gi.require_versions({"Gst": "1.0", "GstVideo": "1.0", "Npu": "1.0"})
from gi.repository import GLib, GObject, Gst, GstVideo, Npu

__all__ = ["Error", "GLib", "GObject", "Gst", "GstVideo", "Npu", "our_errors"]

Gst.init([])


class Error(Exception):
    """A manifest, a model, a source or an engine has failed. The message names the cause."""


@contextlib.contextmanager
def our_errors() -> Iterator[None]:
    try:
        yield
    except GLib.Error as error:
        raise Error(error.message) from None
