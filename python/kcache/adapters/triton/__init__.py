"""Caches Triton under `kcache exec`: its compiles, its tuning, its launchers and its own hash."""

from __future__ import annotations

from ..watcher import when_defined
from . import identity, launchers, stages, tuning
from .key import BACKEND, COMPILER


def install() -> None:
    when_defined("triton", BACKEND, "CUDABackend", stages.backend_wrap)
    when_defined("triton", COMPILER, "get_cache_manager", stages.folder_take_over)
    when_defined(tuning.TOOL, "triton.runtime.autotuner", "Autotuner", tuning.tuner_wrap)
    when_defined(launchers.TOOL, "triton.runtime.build", "_build", launchers.build_wrap)
    for module in identity.HOMES:
        when_defined(identity.TOOL, module, "triton_key", identity.function_wrap)
