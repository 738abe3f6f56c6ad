"""Caches the layers of `torch.compile` under `kcache exec`: Inductor's graphs, AOTAutograd's
results, and tuning results.

Every program that imports PyTorch runs this file, so the other modules wait for Inductor.
"""

from __future__ import annotations

import importlib
from typing import Any

from ..watcher import when_defined

GRAPH, AUTOGRAD, TUNING = "inductor-graph", "inductor-autograd", "inductor-tuning"

# Each row holds a layer, PyTorch's module, a name in that module, and the function that wraps it.
_SEAMS = (
    (GRAPH, "torch._inductor.compile_fx", "_compile_fx_inner", "graphs.inductor_wrap"),
    (
        AUTOGRAD,
        "torch._functorch._aot_autograd.autograd_cache",
        "AOTAutogradCache",
        "graphs.autograd_wrap",
    ),
    (GRAPH, "torch._inductor.codecache", "FxGraphCache", "graphs.cache_wrap"),
    (GRAPH, "torch._inductor.lowering", "_register_lowering", "foreign.lowering_wrap"),
    (GRAPH, "torch._inductor.lowering", "fallback_handler", "foreign.fallback_wrap"),
    (TUNING, "torch._inductor.codecache", "PersistentCache", "tuning.choices_wrap"),
    (TUNING, "torch._inductor.runtime.autotune_cache", "LocalAutotuneCache", "tuning.kernels_wrap"),
    (TUNING, "torch._inductor.runtime.triton_heuristics", "cached_autotune", "tuning.descent_wrap"),
)


def install() -> None:
    for tool, module, name, wrapper in _SEAMS:

        def wrap(module: Any, wrapper: str = wrapper) -> None:
            file, function = wrapper.split(".")
            getattr(importlib.import_module(f"{__name__}.{file}"), function)(module)

        when_defined(tool, module, name, wrap)
