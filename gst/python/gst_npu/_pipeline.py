"""A line of elements that ends in an appsink, and whose failures are exceptions."""

from __future__ import annotations

import logging
import os
import weakref
from collections.abc import Mapping, Sequence
from datetime import timedelta
from itertools import pairwise

from ._gi import Error, GObject, Gst

POLL = Gst.SECOND // 10  # Python handles Ctrl-C only between waits.

log = logging.getLogger("gst_npu")


def set_property(element: Gst.Element, name: str, value: object) -> None:
    """GObject would only warn of a value that is out of range, and go on with the old one."""
    name = name.replace("_", "-")
    spec, kind = element.find_property(name), element.get_factory().get_name()
    if spec is None:
        raise TypeError(f'{kind} has no property "{name}"; "gst-inspect-1.0 {kind}" lists them')
    if spec.value_type.is_a(GObject.TYPE_ENUM) and isinstance(value, str):
        choices = {member.value_nick: member for member in _list_members(spec)}
        if value not in choices:
            raise ValueError(f'{name} is one of {", ".join(choices)}, not "{value}"')
        value = choices[value]
    elif spec.value_type == GObject.TYPE_STRING and isinstance(value, list | tuple | set):
        value = ",".join(value)
    elif isinstance(value, os.PathLike):
        value = os.fspath(value)
    elif hasattr(spec, "minimum") and not spec.minimum <= value <= spec.maximum:
        raise ValueError(f"{name} is from {spec.minimum} to {spec.maximum}, not {value}")
    element.set_property(name, value)


def _list_members(spec: GObject.ParamSpec) -> list[GObject.GEnum]:
    return list(type(spec.default_value).__enum_values__.values())


def make_element(factory: str, properties: Mapping[str, object] | None = None) -> Gst.Element:
    element = Gst.ElementFactory.make(factory)
    if element is None:
        raise Error(f'GStreamer has no element "{factory}"; is its folder in GST_PLUGIN_PATH?')
    for name, value in (properties or {}).items():
        set_property(element, name, value)
    return element


def _stop(pipeline: Gst.Pipeline, owner: int) -> None:
    if os.getpid() == owner:
        pipeline.set_state(Gst.State.NULL)
    else:  # A child of fork has none of its threads, so it can neither stop it nor free it.
        _inherited.append(pipeline)


_inherited: list[Gst.Pipeline] = []


class Pipeline:
    def __init__(
        self, elements: Sequence[Gst.Element], failures: Sequence[BaseException] = ()
    ) -> None:
        """`failures` is where steps leave their exceptions."""
        self.source, self.failures = elements[0], failures
        self.sink = make_element("appsink", {"sync": False, "max-buffers": 2})
        self.sink.props.enable_last_sample = False
        self.pipeline = Gst.Pipeline()
        self.owner = os.getpid()
        self.close = weakref.finalize(self, _stop, self.pipeline, self.owner)
        for element in (*elements, self.sink):
            self.pipeline.add(element)
        for before, after in pairwise((*elements, self.sink)):
            if not before.link(after):
                raise Error(f"{before.name} gives nothing that {after.name} takes")
        if self.source.find_property("format"):
            self.source.props.format = Gst.Format.TIME
        self.playing = False
        self.error: BaseException | None = None

    def __enter__(self) -> Pipeline:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def set_state(self, state: Gst.State) -> Gst.StateChangeReturn:
        change = self.pipeline.set_state(state)
        if change == Gst.StateChangeReturn.FAILURE:
            raise self._read_bus() or Error("the pipeline did not start")
        self.playing = state == Gst.State.PLAYING
        return change

    def _read_bus(self) -> BaseException | None:
        wanted = Gst.MessageType.ERROR | Gst.MessageType.WARNING | Gst.MessageType.LATENCY
        while message := self.pipeline.get_bus().pop_filtered(wanted):
            if message.type == Gst.MessageType.ERROR:
                return (
                    self.failures[0] if self.failures else Error(message.parse_error()[0].message)
                )
            if message.type == Gst.MessageType.WARNING:
                log.warning("%s", message.parse_warning()[0].message)
            else:
                self.pipeline.recalculate_latency()
        return None

    def push(self, sample: Gst.Sample) -> None:
        if not self.playing:
            self.set_state(Gst.State.PLAYING)
        self.source.emit("push-sample", sample)

    def pull(self) -> Gst.Sample | None:
        """The next frame, or None at the end. Frames from before an error come before it."""
        while True:
            ended = self.sink.props.eos and self.playing
            self.error = self.error or self._read_bus()
            if sample := self.sink.emit("try-pull-sample", POLL):
                return sample
            if self.error:
                raise self.error
            if ended:
                return None

    def get_age(self, sample: Gst.Sample) -> timedelta:
        """How long ago a live frame was taken."""
        taken = sample.get_segment().to_running_time(Gst.Format.TIME, sample.get_buffer().pts)
        now = self.sink.get_current_running_time()
        known = Gst.CLOCK_TIME_NONE not in (taken, now)
        return timedelta(seconds=(now - taken) / Gst.SECOND if known else 0)

    def process(self, sample: Gst.Sample) -> Gst.Sample:
        self.push(sample)
        if (output := self.pull()) is None:
            raise Error("an element ended the stream")
        return output
