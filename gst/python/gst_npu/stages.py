"""What a model's pipeline is made of: models, other elements, and Python functions."""

import itertools
import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from ._gi import Error, GLib, Gst, Npu, our_errors
from ._pipeline import log, make_element
from .result import Result

Step = Callable[[Result], object]


class Element:
    """A GStreamer element that takes and gives video, and its properties."""

    def __init__(self, factory: str, /, **properties: object) -> None:
        self.factory = factory
        self.properties = {name.replace("_", "-"): value for name, value in properties.items()}
        make_element(factory, self.properties)  # A mistake is reported where it was typed.


def _guess_plan(model: Path) -> Npu.Plan:
    command = ["gst-npu", "init", "--strict", str(model.absolute())]
    try:
        done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, check=False)
    except FileNotFoundError:
        raise Error(f"{model}: reading a model's file needs gst-npu on the PATH") from None
    remarks = done.stderr.decode(errors="replace").strip()
    if done.returncode != 0:
        raise Error(remarks)
    if remarks:
        log.warning("%s", remarks)
    with tempfile.TemporaryDirectory() as folder:
        manifest = Path(folder, "guessed.yaml")
        manifest.write_bytes(done.stdout)
        return Npu.Plan.load(str(manifest))


def infer(path: str | os.PathLike[str], /, **properties: object) -> Element:
    """An npuinfer for a manifest (.yaml, .yml), a pack (.npk) or a model's file."""
    with our_errors():
        if Path(path).suffix.lower() in (".yaml", ".yml", ".npk"):
            plan = Npu.Plan.load(os.fspath(path))
        else:
            plan = _guess_plan(Path(path))
    return Element("npuinfer", plan=plan, **properties)


def add_step(element: Gst.Element, step: Step) -> list[BaseException]:
    """Calls step(result) for each frame that leaves the element, and puts its changes on the frame.

    If it raises, no more frames pass: the exception is put in the list that this gives, and the
    element posts an error.
    """
    failures: list[BaseException] = []
    _add_step(element, step, failures)
    return failures


def _add_step(element: Gst.Element, step: Step, failures: list[BaseException]) -> None:
    numbers, failed = itertools.count(), False
    weak_element = element.weak_ref()  # The element owns the function below.

    def on_frame(changed: Npu.Result, sample: Gst.Sample) -> bool:
        nonlocal failed
        if failed:
            return False
        try:
            result = Result._wrap(changed, sample, next(numbers))
            result._sample, result._in_step = sample, True
            answer = step(result)
            result._sample = None  # A result that is kept must not hold a camera's buffer.
            if answer is not None and answer is not result:
                raise TypeError("a step changes the result that it is given, and returns nothing")
        except BaseException as failure:
            failed = True
            failures.append(failure)
            error = GLib.Error.new_literal(Npu.error_quark(), f"a step raised {failure!r}", 0)
            source = weak_element()
            source.post_message(Gst.Message.new_error(source, error, ""))
        return not failed

    Npu.gst_pad_add_step(element.get_static_pad("src"), on_frame)
