"""Take engines' libraries out of their makers' wheels. They need no Python to run."""

import argparse
import fcntl
import os
import shutil
import zipfile
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from common import Failure, make_writable, pip, run_script, say, scratch_in, user_folder

# The libraries are the same in the wheels for each Python, so the user's own does not matter.
WHEEL_PYTHON = "3.11"
STAMP = "source.txt"
NOTICES = ("*LICENSE*", "*ThirdPartyNotices*")


class Source(NamedTuple):
    wheel: str
    licence: str
    libraries: tuple[str, ...]  # patterns; what matches is kept under its bare name
    headers: str = ""  # a folder that is kept whole, as "include"
    vendors: str = ""  # a folder whose libraries keep their places in it, as "vendors"


SOURCES = {
    "onnxruntime": Source("onnxruntime==1.32.0", "MIT", ("onnxruntime/capi/libonnxruntime*.so*",)),
    "openvino": Source(
        "openvino==2026.5.1", "Apache-2.0", ("openvino/libs/*",), "openvino/include"
    ),
    "litert": Source(
        "ai-edge-litert==2.4.1",
        "Apache-2.0",
        ("ai_edge_litert/libLiteRt*.so",),
        vendors="ai_edge_litert/vendors",
    ),
    "qnn": Source(
        "onnxruntime-qnn==2.7.0",
        "under Qualcomm's licence",
        ("onnxruntime_qnn/lib*.so", "onnxruntime_qnn.libs/*"),
    ),
}


def place_of(member: PurePosixPath, source: Source) -> PurePosixPath | None:
    if member.is_absolute() or ".." in member.parts:
        return None
    if source.headers and member.is_relative_to(source.headers):
        return "include" / member.relative_to(source.headers)
    if source.vendors and member.is_relative_to(source.vendors) and member.match("lib*.so*"):
        return "vendors" / member.relative_to(source.vendors)
    if any(fnmatchcase(str(member), pattern) for pattern in source.libraries + NOTICES):
        return PurePosixPath(member.name)
    return None


def unpack(wheel: Path, source: Source, folder: Path) -> None:
    try:
        with zipfile.ZipFile(wheel) as archive:
            for member in archive.infolist():
                if member.is_dir() or not (
                    place := place_of(PurePosixPath(member.filename), source)
                ):
                    continue
                (folder / place).parent.mkdir(parents=True, exist_ok=True)
                with archive.open(member) as packed, (folder / place).open("wb") as file:
                    shutil.copyfileobj(packed, file)
    except zipfile.BadZipFile as error:
        raise Failure(f"{wheel.name} is damaged: {error}") from error
    if not any(folder.glob("lib*.so*")):
        raise Failure(f"{wheel.name} holds no {source.libraries[0]}")


def replace(folder: Path, source: Source) -> None:
    stamp = "\n".join([source.wheel, *source.libraries, source.vendors])
    if (folder / STAMP).exists() and (folder / STAMP).read_text() == stamp:
        return
    say(f"getting {source.wheel} ({source.licence})")
    with scratch_in(folder.parent) as scratch:
        options = ["--no-deps", "--python-version", WHEEL_PYTHON, "--dest", str(scratch)]
        pip(scratch, "download", *options, source.wheel)
        unpack(next(scratch.glob("*.whl")), source, scratch / "new")
        (scratch / "new" / STAMP).write_text(stamp)
        if folder.exists():
            folder.rename(scratch / "old")
        (scratch / "new").rename(folder)


def install(engine: str, parent: Path | None = None) -> Path:
    """Give the engine's folder in `parent`, or the user's. Processes may call this at once."""
    hint = "run it as a user who can" if parent else "XDG_DATA_HOME chooses where engines are kept"
    parent = parent or user_folder("XDG_DATA_HOME", ".local/share") / "lib"
    make_writable(parent, hint)
    lock = os.open(parent, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        replace(parent / engine, SOURCES[engine])
    finally:
        os.close(lock)
    return parent / engine


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="for all users, in place of the user's own")
    parser.add_argument("engines", nargs="+")
    args = parser.parse_args()

    for engine in args.engines:
        if engine not in SOURCES:
            known = ", ".join(SOURCES)
            say(f'cannot install "{engine}"; known: {known}\nhint: see "gst-npu install --help"')
            return 2
    if args.folder:
        os.umask(0o022)
    for engine in args.engines:
        print(f"{engine} is in {install(engine, args.folder)}", flush=True)
    return 0


if __name__ == "__main__":
    run_script(main)
