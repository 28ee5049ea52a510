"""Models in a row, run on pictures, videos and cameras."""

import os
import threading
from collections.abc import Iterable, Iterator
from datetime import datetime, timezone
from urllib.parse import unquote, urlparse

from numpy.typing import ArrayLike

from ._gi import Error, Gst
from ._pictures import is_picture, to_picture, to_sample
from ._pipeline import Pipeline, make_element, set_property
from .result import Result
from .stages import Element, Step, _add_step, infer

Stage = str | os.PathLike[str] | Element | Step


class Model:
    """What load() gives. Threads may call it at once; each is a stream of its own."""

    def __init__(self, stages: Iterable[Element | Step]) -> None:
        self._stages = list(stages)
        self._callers = threading.local()

    def _build(self, source: Gst.Element) -> tuple[Pipeline, list[Gst.Element]]:
        """Also gives the models whose policy is ours to choose."""
        elements, adjustable = [source], []
        failures: list[BaseException] = []
        after_step = after_model = False
        for stage in self._stages:
            if not isinstance(stage, Element):
                elements.append(make_element("identity"))
                _add_step(elements[-1], stage, failures)
                after_step = True
                continue
            properties = stage.properties
            if stage.factory == "npuinfer" and after_step and not after_model:
                properties = {"operate-on": "detections"} | properties
            elements.append(make_element(stage.factory, properties))
            after_model |= stage.factory == "npuinfer"
            if stage.factory == "npuinfer" and "policy" not in properties:
                adjustable.append(elements[-1])
        return Pipeline(elements, failures), adjustable

    def __call__(self, picture: ArrayLike) -> Result:
        """Runs on one RGB picture, a uint8 array of height x width x 3."""
        caller = self._callers
        if not hasattr(caller, "pipeline"):
            caller.pipeline, caller.frames = self._build(make_element("appsrc"))[0], 0
        if caller.pipeline.owner != os.getpid():
            raise Error('a model that has run cannot follow a fork; start processes with "spawn"')
        sample = to_sample(picture, caller.frames)
        try:
            result = _process(caller.pipeline, sample, caller.frames)
        except BaseException:
            caller.pipeline.close()  # Or the next call could be given this picture's answer.
            del caller.pipeline
            raise
        caller.frames += 1
        return result

    def stream(
        self, source: str | os.PathLike[str] | Iterable[ArrayLike], pictures: bool = False
    ) -> Iterator[Result]:
        """Gives a result for each frame of a file, a camera, or a sequence of pictures.

        With `pictures`, each result has its frame's picture. A camera's frames are dropped while
        the models or your loop are busy; no others are.
        """
        if is_picture(source):
            raise TypeError("stream() takes several pictures; for one, call model(picture)")
        if not isinstance(source, str | os.PathLike):
            with self._build(make_element("appsrc"))[0] as pipeline:
                for number, picture in enumerate(source):
                    yield _process(pipeline, to_sample(picture, number), number)
            return
        pipeline, adjustable = self._build(make_element("npusrc", {"uri": os.fspath(source)}))
        with pipeline:
            live = pipeline.set_state(Gst.State.PAUSED) == Gst.StateChangeReturn.NO_PREROLL
            if live:
                pipeline.sink.set_properties(drop=True, max_buffers=1)
                for element in adjustable:
                    set_property(element, "policy", "drop-oldest")
            pipeline.set_state(Gst.State.PLAYING)
            name = _get_name(pipeline.source)
            for number, sample in enumerate(iter(pipeline.pull, None)):
                result = Result.from_sample(sample, number, pictures)
                result.source = name
                result.utc = datetime.now(timezone.utc) - pipeline.get_age(sample) if live else None
                yield result


def _process(pipeline: Pipeline, given: Gst.Sample, number: int) -> Result:
    """A picture that has passed through unchanged is converted only if it is asked for."""
    output = pipeline.process(given)
    result = Result.from_sample(output, number)
    if output.get_buffer().peek_memory(0) == given.get_buffer().peek_memory(0):
        result._sample = given
    else:
        result._picture = to_picture(output)
    return result


def _get_name(source: Gst.Element) -> str:
    """A file's path, or a URI without its secrets."""
    query = Gst.Query.new_uri()
    source.query(query)
    uri = str(query.parse_uri())
    return unquote(urlparse(uri).path, errors="replace") if uri.startswith("file:") else uri


def load(first: Stage, /, *later: Stage, track: bool = False, **properties: object) -> Model:
    """Checks manifests, packs or models' files. A later model runs on each earlier detection.

    A stage may also be an Element, or a function that changes each frame's result. `track` puts
    nputrack after the first stage, and the other keywords are properties of the first.
    """
    stages: list[Element | Step] = []
    for stage in (first, *later):
        if isinstance(stage, str | os.PathLike):
            stage = infer(stage)
        elif not isinstance(stage, Element) and not callable(stage):
            raise TypeError(f"a stage is a path, an Element or a function, not {stage!r}")
        stages.append(stage)
    if properties:
        if not isinstance(stages[0], Element):
            raise TypeError(f"a function has no properties: {', '.join(properties)}")
        stages[0] = Element(stages[0].factory, **stages[0].properties | properties)
    if track:
        stages.insert(1, Element("nputrack"))
    return Model(stages)
