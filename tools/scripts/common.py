"""What the scripts behind "gst-npu demo" and "gst-npu install" share."""

import importlib.util
import os
import signal
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path


class Failure(Exception):
    """A failure that its message explains."""


def say(message: str) -> None:
    print(f"gst-npu: {message}", file=sys.stderr)


def user_folder(variable: str, in_home: str) -> Path:
    """Our part of one of the XDG base directories."""
    try:
        return Path(os.environ.get(variable) or Path.home() / in_home) / "gst-npu"
    except RuntimeError as error:
        raise Failure(f"this user has no home folder\nhint: set HOME or {variable}") from error


def make_writable(folder: Path, hint: str) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise Failure(f"cannot write in {folder}: {error.strerror}\nhint: {hint}") from error


@contextmanager
def scratch_in(folder: Path) -> Iterator[Path]:
    """A hidden folder from which a rename into `folder` is atomic."""
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as name:
        yield Path(name).absolute()


def pip(scratch: Path, verb: str, *arguments: str | Path) -> None:
    """Run pip, with the user's own settings for it. Only wheels are taken, so none is built."""
    python = Path(sys.executable)
    if not importlib.util.find_spec("pip"):
        if subprocess.run([python, "-m", "venv", scratch / "venv"], capture_output=True).returncode:
            raise Failure(f"{python} has no pip\nhint: install it; on Debian, python3-venv")
        python = scratch / "venv/bin/python"
    options = ["--quiet", "--disable-pip-version-check", "--no-cache-dir", "--only-binary=:all:"]
    command = [python, "-m", "pip", verb, *options, *arguments]
    environment = {**os.environ, "PIP_ROOT_USER_ACTION": "ignore"}
    if subprocess.run(command, stdout=sys.stderr, env=environment).returncode:
        raise Failure(
            f"pip cannot get {arguments[-1]}\n"
            "hint: with no network, PIP_NO_INDEX=1 and PIP_FIND_LINKS=FOLDER use wheels at hand"
        )


def run_script(main: Callable[[], int]) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main())
    except (Failure, OSError, subprocess.CalledProcessError, tarfile.TarError) as error:
        say(str(error))
    except KeyboardInterrupt:
        say("interrupted")
    sys.exit(1)
