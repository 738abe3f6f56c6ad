"""Builds the wheel: the Python package, with CMake's installed tree inside it.

This build backend needs only the standard library, so that a build fetches nothing.
"""

from __future__ import annotations

import base64
import hashlib
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SOURCES = ("CHANGELOG.md", "CMakeLists.txt", "README.md", "pyproject.toml")
SOURCE_FOLDERS = (
    *("binary", "cli", "client", "daemon", "hook", "lib", "proto", "python", "signing", "tools"),
    *("cmake", "docs", "examples", "systemd"),
)

# The extras install NVIDIA's own wheels of NVRTC, nvJitLink, nvFatbin, and the headers of CUDA and
# cuRAND. CUDA 13's cuRAND has the version 10.4.
_PARTS = ("cuda-nvrtc", "nvjitlink", "nvfatbin", "cuda-runtime", "cuda-cccl")
EXTRAS = {
    "cu12": [f"nvidia-{name}-cu12" for name in (*_PARTS, "cuda-nvcc", "curand")],
    "cu13": [
        *(f"nvidia-{name}==13.*" for name in (*_PARTS, "cuda-crt")),
        "nvidia-curand>=10.4,<11",
    ],
}


def _version() -> str:
    project = (ROOT / "CMakeLists.txt").read_text()
    return str(re.findall(r"project\(kcache VERSION (\S+)", project)[0])


def _metadata() -> str:
    lines = [
        "Metadata-Version: 2.1",
        "Name: kcache",
        f"Version: {_version()}",
        "Summary: A cache of compiled CUDA kernels",
        "Requires-Python: >=3.9",
        "Description-Content-Type: text/markdown",
    ]
    for extra, needs in EXTRAS.items():
        lines.append(f"Provides-Extra: {extra}")
        lines += [f'Requires-Dist: {need}; extra == "{extra}"' for need in needs]
    return "\n".join([*lines, "", (ROOT / "README.md").read_text("utf-8")])


def _native_build(work: Path) -> Path:
    if not shutil.which("cmake"):
        raise RuntimeError("building kcache needs CMake: scripts/setup installs what is missing")
    build, stage = str(work / "build"), work / "stage"
    for arguments in (
        ["-S", str(ROOT), "-B", build, "-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_INSTALL_LIBDIR=lib"],
        ["--build", build, "--parallel", str(len(os.sched_getaffinity(0)))],
        ["--install", build, "--strip", "--prefix", str(stage)],
    ):
        environment = {**os.environ, "KCACHE_PACKAGING": "TGZ"}
        subprocess.run(["cmake", *arguments], check=True, env=environment)
    return stage


def _native_copy(stage: Path, tree: Path) -> None:
    """A wheel cannot hold symbolic links, so the files that they point to are copied."""
    shutil.copytree(stage / "bin", tree / "bin")
    shutil.copytree(stage / "lib/kcache", tree / "lib/kcache")
    for name in ("libkcache.so.1", "libkcache-hook.so", "libkcache-trace.so"):
        shutil.copy(stage / "lib" / name, tree / "lib")


def _files(folder: Path) -> Iterator[Path]:
    return (p for p in sorted(folder.rglob("*")) if p.is_file() and "__pycache__" not in p.parts)


def _record(tree: Path) -> Iterator[str]:
    for path in _files(tree):
        content = path.read_bytes()
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
        yield f"{path.relative_to(tree)},sha256={digest},{len(content)}\n"


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    """Builds a wheel for this machine. scripts/package builds the one that runs elsewhere too."""
    with tempfile.TemporaryDirectory() as folder:
        return wheel_write(wheel_directory, _native_build(Path(folder)), "linux")


def wheel_write(wheel_directory: str, stage: str | Path, platform: str) -> str:
    """Makes a wheel from the installed tree at `stage`."""
    tag = f"py3-none-{platform}_{os.uname().machine}"
    name = f"kcache-{_version()}-{tag}.whl"
    with tempfile.TemporaryDirectory() as folder:
        tree = Path(folder, "wheel")
        shutil.copytree(ROOT / "python/kcache", tree / "kcache")
        _native_copy(Path(stage), tree / "kcache/_native")
        info = tree / prepare_metadata_for_build_wheel(str(tree))
        (info / "WHEEL").write_text(
            f"Wheel-Version: 1.0\nGenerator: kcache\nRoot-Is-Purelib: false\nTag: {tag}\n"
        )
        (info / "RECORD").write_text("".join([*_record(tree), f"{info.name}/RECORD,,\n"]))
        target = Path(wheel_directory, name)
        with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as wheel:
            for path in _files(tree):
                wheel.write(path, path.relative_to(tree))
    return name


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: object = None
) -> str:
    info = Path(metadata_directory, f"kcache-{_version()}.dist-info")
    info.mkdir()
    (info / "METADATA").write_text(_metadata(), "utf-8")
    (info / "entry_points.txt").write_text("[console_scripts]\nkcache = kcache.__main__:main\n")
    return info.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    top = f"kcache-{_version()}"
    paths = [ROOT / name for name in SOURCES]
    paths += [path for name in SOURCE_FOLDERS for path in _files(ROOT / name)]
    with tarfile.open(Path(sdist_directory, f"{top}.tar.gz"), "w:gz") as archive:
        for path in paths:
            archive.add(path, f"{top}/{path.relative_to(ROOT)}")
        with tempfile.NamedTemporaryFile() as info:
            Path(info.name).write_text(_metadata(), "utf-8")
            archive.add(info.name, f"{top}/PKG-INFO")
    return f"{top}.tar.gz"
