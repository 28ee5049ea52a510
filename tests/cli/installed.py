"""Installations made in each way that there is, and a user who is not root to try them."""

import os
import shutil
import subprocess
import tarfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from conftest import ROOT, run_program

NOBODY = 65534
ONLY_WHAT_IS_INSTALLED = ("-Dtests=disabled", "-Dexamples=disabled", "-Dbuildtype=plain")


def need_programs(*names):
    for name in names:
        if not shutil.which(name):
            pytest.skip(f"needs {name}")


def packagers_environment():
    """With nothing of the uninstalled build in it, and no ccache, which would only miss."""
    kept = ("HOME", "TMPDIR")
    return {"PATH": "/usr/bin:/bin:" + os.environ["PATH"], "CC": "cc"} | {
        name: os.environ[name] for name in kept if name in os.environ
    }


def build_step(*command, **options):
    done = subprocess.run(
        command, capture_output=True, text=True, **{"env": packagers_environment(), **options}
    )
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]


def need_history():
    need_programs("git")
    if not (ROOT / ".git").exists():
        pytest.skip("needs a clone")


def clone(folder):
    need_history()
    build_step("git", "clone", "-q", ROOT, folder / "source")
    return folder / "source"


def unpack_tarball(build_dir, folder):
    """The tarball holds the last commit."""
    need_history()
    build_step("meson", "dist", "-C", build_dir, "--allow-dirty", "--no-tests", "--formats=gztar")
    tarball = max(build_dir.glob("meson-dist/*.tar.gz"), key=lambda path: path.stat().st_mtime)
    with tarfile.open(tarball) as archive:
        archive.extractall(folder)
    return folder / tarball.name.removesuffix(".tar.gz")


def install_from_source(source, prefix, *options):
    build = source / "build"
    build_step(
        "meson", "setup", build, source, "--prefix", prefix, *ONLY_WHAT_IS_INSTALLED, *options
    )
    build_step("meson", "install", "-C", build)
    shutil.rmtree(source)
    return prefix


def moved_from(stage, prefix):
    """pkg-config's files are the only ones that name the prefix."""
    next(stage.glob("**/bin/gst-npu")).parents[1].rename(prefix)
    for package in prefix.glob("**/*.pc"):
        first, rest = package.read_text().split("\n", 1)
        assert first.startswith("prefix=")
        escaped = str(prefix).replace(" ", "\\ ")
        package.write_text(f"prefix={escaped}\n{rest}")
    return prefix


def with_destdir(build_dir, folder):
    stage = folder / "the stage"
    build_step("meson", "install", "-C", build_dir, "--no-rebuild", "--destdir", stage)
    return moved_from(stage, folder / "a prefix é")


def from_debian_package(build_dir, folder):
    need_programs("dpkg-buildpackage", "dh")
    source = unpack_tarball(build_dir, folder)
    quick = {
        "DEB_BUILD_OPTIONS": "noopt nostrip nocheck",
        "DEB_CFLAGS_STRIP": "-g",
        "DPKG_DEB_COMPRESSOR_TYPE": "none",
        "MESON_OPTIONS": "-Dsimd=disabled",
    }
    build_step(
        *("dpkg-buildpackage", "--build=binary", "--no-sign"),
        cwd=source,
        env=packagers_environment() | quick,
    )
    shutil.rmtree(source)
    build_step("dpkg-deb", "--extract", next(folder.glob("*.deb")), folder / "stage")
    return moved_from(folder / "stage", folder / "usr")


def from_clone(build_dir, folder):
    return install_from_source(clone(folder), folder / "a prefix é")


def from_tarball(build_dir, folder):
    source = unpack_tarball(build_dir, folder)
    return install_from_source(source, folder / "opt", "--libdir=lib64", "--datadir=data/all")


WAYS = {
    "destdir": with_destdir,
    "debian": from_debian_package,
    "clone": from_clone,
    "tarball": from_tarball,
}


def write_wheel(folder, name, version, files):
    """A stand-in for a maker's wheel, which pip finds with no network."""
    folder.mkdir(exist_ok=True)
    info = f"{name}-{version}.dist-info"
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        )
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
        for member, data in files.items():
            wheel.writestr(member, data)
    return {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": folder.as_uri()}


@dataclass
class User:
    """Has an empty home, no settings, and cannot write in the prefix."""

    prefix: Path
    home: Path

    def __post_init__(self):
        self.home.mkdir()
        self.identity = {}
        if os.getuid() == 0:
            os.chown(self.home, NOBODY, NOBODY)
            self.identity = {"user": NOBODY, "group": NOBODY, "extra_groups": []}

    def find(self, name):
        (path,) = self.prefix.glob(f"**/{name}")
        return path

    def run(self, *command, status=0, input=None, **variables):
        env = {"HOME": self.home, "PATH": f"{self.prefix}/bin:/usr/bin:/bin", **variables}
        return run_program(
            *command, status=status, input=input, cwd=self.home, env=env, **self.identity
        )
