"""Caches JAX's compiled executables under `kcache exec`.

Every program that imports jaxlib runs this file, so the other modules wait for JAX's compiler.
"""

from __future__ import annotations

from typing import Any

from ..watcher import when_defined

TOOL = "jax"


def _compiler_wrap(module: Any) -> None:
    from .executables import compiler_wrap

    compiler_wrap(module)


def install() -> None:
    when_defined(TOOL, "jax._src.compiler", "_compile_and_write_cache", _compiler_wrap)
