"""Says which frameworks this Python has, and what `kcache exec` caches of each.

`kcache doctor` runs this file as a program. Each line has a framework's name, "ok" or "warning",
and a sentence, with tabs between them. Nothing is imported, because that would take seconds.
"""

from __future__ import annotations

import importlib.metadata
import importlib.util
import re
import sys
from pathlib import Path
from typing import NamedTuple


class _Framework(NamedTuple):
    name: str
    package: str
    cached: str = ""  # What kcache caches. It is empty if that is nothing.
    seam: tuple[str, str] | None = None  # A file of the package, and text that the adapter needs.
    cached_without_seam: str = ""


_FRAMEWORKS = (
    _Framework(
        "pytorch",
        "torch",
        "the graphs and tuning of torch.compile, extensions, and cuDNN's kernels",
        ("_inductor/codecache.py", "def iterate_over_candidates"),
        "extensions and cuDNN's kernels",
    ),
    _Framework(
        "triton",
        "triton",
        "its kernels, tuning and launchers",
        ("knobs.py", "knob_descriptors"),
        "its calls of ptxas",
    ),
    _Framework(
        "jax",
        "jax",
        "its executables",
        ("_src/compiler.py", "def backend_compile_and_load"),
        "its calls of ptxas",
    ),
    _Framework("cupy", "cupy", "its kernels"),
    _Framework("pycuda", "pycuda", "its calls of nvcc"),
    _Framework("numba", "numba", "its links and PTX, but not its own compile of Python"),
    _Framework("flashinfer", "flashinfer", "its builds"),
    _Framework("deepgemm", "deep_gemm", "its builds"),
    _Framework("tilelang", "tilelang", "its calls of nvcc"),
    _Framework("warp", "warp"),
    _Framework("cute-dsl", "nvidia_cutlass_dsl"),
)


def _text_read(path: Path) -> str:
    return path.read_text("utf-8", "replace") if path.is_file() else ""


def _release_find(folder: Path) -> str:
    """A package's distribution may have a suffix, as cupy-cuda13x has."""
    for record in sorted(folder.parent.glob(f"{folder.name}[-_]*.dist-info")):
        return importlib.metadata.Distribution.at(record).version
    own = re.search(r"""^__version__ = ['"](.*)['"]""", _text_read(folder / "__init__.py"), re.M)
    return own[1] if own else "an unknown release"


def _describe(framework: _Framework, folder: Path) -> tuple[str, str]:
    found = f"{_release_find(folder)} in {sys.executable}"
    if not framework.cached:
        return "warning", f"{found} is not cached, because its compiler is linked in"
    if framework.seam and framework.seam[1] not in _text_read(folder / framework.seam[0]):
        only = framework.cached_without_seam
        return "warning", f"{found} is not as kcache expects, so `kcache exec` caches only {only}"
    return "ok", f"{found}; `kcache exec` caches {framework.cached}"


def main() -> None:
    # This folder has the adapters, which are named after their frameworks.
    sys.path = [each for each in sys.path if Path(each) != Path(__file__).resolve().parent]
    lines = []
    for framework in _FRAMEWORKS:
        spec = importlib.util.find_spec(framework.package)
        for folder in list(spec.submodule_search_locations or ())[:1] if spec else ():
            lines.append("\t".join((framework.name, *_describe(framework, Path(folder)))))
    print("\n".join(lines) or f"frameworks\tok\tnone that kcache knows in {sys.executable}")


if __name__ == "__main__":
    main()
