"""Get a detector and a street clip, once, and run gst-npu on them or on the user's file."""

import argparse
import hashlib
import importlib.util
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tarfile
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPException
from pathlib import Path

from common import Failure, make_writable, pip, run_script, say, scratch_in, user_folder
from install import install

WEIGHTS_URL = "https://huggingface.co/facebook/detr-resnet-50/resolve/main/model.safetensors"
WEIGHTS_SHA256 = "830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81"
CLIP_PACKAGE = "opencv-doc"
CLIP_MEMBER = "./usr/share/doc/opencv-doc/examples/data/vtest.avi"
CLIP_SHA256 = "45cddc9490be69345cbdab64ca583be65987e864ca408038e648db99e10516cf"
CLIP_FRAMES = 50
DOWNLOAD_TRIES = 3
IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
CONVERTER_PACKAGES = ("numpy", "safetensors", "onnx")
MANIFEST, FAST_MANIFEST = "detr-resnet-50.yaml", "yolox-nano.yaml"
HERE = Path(__file__).resolve().parent


def sha256_of(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@contextmanager
def creating(path: Path, sha256: str | None = None) -> Iterator[Path]:
    """Give a file in a scratch folder, which becomes `path` only if all goes well."""
    with scratch_in(path.parent) as folder:
        partial = folder / path.name
        yield partial
        if sha256 and (found := sha256_of(partial)) != sha256:
            raise Failure(f"the download of {path.name} has SHA-256 {found}, not {sha256}")
        partial.replace(path)


def download_once(url: str, path: Path) -> None:
    with urllib.request.urlopen(url, timeout=120) as reply, path.open("wb") as file:
        while chunk := reply.read(1 << 20):
            file.write(chunk)
            if sys.stderr.isatty():
                print(f"\r{file.tell() // 10**6} MB\r", end="", file=sys.stderr)
        if reply.length:
            raise OSError("the connection closed early")


def download(url: str, path: Path) -> None:
    for tries_left in reversed(range(DOWNLOAD_TRIES)):
        try:
            return download_once(url, path)
        except (OSError, HTTPException) as error:
            if not tries_left:
                raise Failure(f"cannot download {url}: {error}") from error
            say(f"{error}; trying again")


def convert(weights: Path, scratch: Path) -> bytes:
    """The converter's packages are needed only this once, so they go in the scratch folder."""
    if not all(map(importlib.util.find_spec, CONVERTER_PACKAGES)):
        pins = HERE / "python-pins.txt"
        target = scratch / "packages"
        pip(scratch, "install", "--no-compile", "-c", pins, "-t", target, *CONVERTER_PACKAGES)
        sys.path.insert(0, str(target))
    import detr

    return detr.convert(weights)


def get_model(cache: Path) -> Path:
    """The model's name holds a digest of the converter, so that a change converts it again."""
    model = cache / f"detr-resnet-50-{sha256_of(HERE / 'detr.py')[:8]}.onnx"
    weights = cache / "detr-resnet-50.safetensors"
    if model.exists():
        return model
    if not weights.exists():
        say("downloading DETR ResNet-50 (167 MB, Apache-2.0)")
        with creating(weights, WEIGHTS_SHA256) as partial:
            download(WEIGHTS_URL, partial)
    say("converting the model to ONNX")
    with creating(model) as partial:
        partial.write_bytes(convert(weights, partial.parent))
    return model


def download_package(name: str, folder: Path) -> Path:
    """Use lists of our own if the system's are absent or stale: updating those takes root."""
    lists = folder / "lists"
    (lists / "partial").mkdir(parents=True)
    apt = ["apt-get", "-qq", "-o", "APT::Sandbox::User=root"]
    own = [*apt, "-o", f"Dir::State::Lists={lists}", "-o", f"Dir::Cache={folder}"]
    first = subprocess.run([*apt, "download", name], cwd=folder, capture_output=True)
    if first.returncode < 0:
        raise KeyboardInterrupt
    if first.returncode:
        subprocess.run([*own, "update"], stdout=sys.stderr, check=True)
        subprocess.run([*own, "download", name], cwd=folder, stdout=sys.stderr, check=True)
    return next(folder.glob("*.deb"))


def unpack_member(package: Path, name: str, path: Path) -> None:
    command = ["dpkg-deb", "--fsys-tarfile", str(package)]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as dpkg,
        tarfile.open(fileobj=dpkg.stdout, mode="r|") as archive,
    ):
        for member in archive:
            if member.name == name and (file := archive.extractfile(member)):
                path.write_bytes(file.read())
                return
    raise Failure(f"{package.name} does not hold {name}")


def get_clip(cache: Path) -> Path:
    clip = cache / "vtest.avi"
    if clip.exists():
        return clip
    if not shutil.which("apt-get"):
        raise Failure("the clip comes from a Debian package; name your own with -i")
    say(f"taking a street clip out of Debian's {CLIP_PACKAGE} (96 MB)")
    with creating(clip, CLIP_SHA256) as partial:
        unpack_member(download_package(CLIP_PACKAGE, partial.parent), CLIP_MEMBER, partial)
    return clip


def place_manifests(model: Path, out: Path) -> None:
    """Put the manifests in `out`, with the model beside them."""
    with creating(out / "detr-resnet-50.onnx") as link:
        link.symlink_to(model.resolve())
    for name in (MANIFEST, FAST_MANIFEST):
        with creating(out / name) as copy:
            shutil.copyfile(HERE / name, copy)


def output_name(source: str) -> str:
    if Path(source).is_dir():
        return "images/"
    return "demo.png" if Path(source).suffix.lower() in IMAGE_SUFFIXES else "demo.mp4"


def get_engine(program: str) -> None:
    devices = subprocess.run([program, "devices"], stdout=subprocess.PIPE).stdout
    if not re.search(rb"^onnxruntime +cpu ", devices, re.M):
        install("onnxruntime")


def run(program: str, out: Path, source: str, frames: int | None) -> int:
    folder = os.path.relpath(out) if out.resolve().is_relative_to(Path.cwd()) else out
    output, lines = f"{folder}/{output_name(source)}", f"{folder}/demo.jsonl"
    command = ["gst-npu", "run", f"{folder}/{MANIFEST}", "-i", source]
    command += ["-o", output, "--json", lines, *(["--frames", str(frames)] if frames else [])]
    say("DETR is a large model, and on a CPU the engine is the slow part: a frame or two a second")
    if not frames:
        say("Ctrl-C stops early and keeps what is done")
    say(shlex.join(command))
    with subprocess.Popen(command, executable=program) as child:
        signal.signal(signal.SIGTERM, lambda *_: child.terminate())
        try:
            child.wait()
        except KeyboardInterrupt:
            child.wait()
    if child.returncode != 0:
        return 1
    print(f"Annotated:  {output}\nDetections: {lines}\nFor real time on a CPU, try:")
    print(" ", shlex.join(["gst-npu", "run", f"{folder}/{FAST_MANIFEST}", "-i", source, "--show"]))
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, required=True, help="where the results go")
    parser.add_argument("--program", help="gst-npu; without it, the model and clip are made ready")
    parser.add_argument("--input", help="a video, image, folder or URI")
    parser.add_argument("--frames", type=int)
    args = parser.parse_args()

    if args.input and "://" not in args.input and not Path(args.input).exists():
        raise Failure(f"{args.input}: no such file")
    cache = user_folder("XDG_CACHE_HOME", ".cache") / "demo"
    make_writable(cache, "XDG_CACHE_HOME chooses where downloads are kept")
    make_writable(args.output, "-o names another folder")
    if args.program:
        get_engine(args.program)
    with ThreadPoolExecutor() as pool:
        clip = pool.submit(get_clip, cache) if not args.input else None
        place_manifests(get_model(cache), args.output)
    if clip and not args.program:
        with creating(args.output / clip.result().name) as link:
            link.symlink_to(clip.result().resolve())
    elif clip:
        return run(args.program, args.output, str(clip.result()), args.frames or CLIP_FRAMES)
    return run(args.program, args.output, args.input, args.frames) if args.program else 0


if __name__ == "__main__":
    run_script(main)
