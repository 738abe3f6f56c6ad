"""Caches Triton's compiles.

Triton's front end turns a kernel into IR, and its backend lowers that IR in stages. This module
wraps the stages. The first stage to run looks up the results of all of them, or makes them all.
Triton then writes its usual files.
"""

from __future__ import annotations

import contextlib
import functools
import json
import sys
from collections.abc import Callable
from typing import Any

from ..._client import memoize
from ..hook_library import Bypass, bypass_note, bypass_of, cached_only_check
from .folder import STRIPPED, manager_replace
from .key import (
    COMPILER,
    functions_record,
    ir_key_make,
    key_make,
    llvm_flags_record,
    pipeline_check,
)

Metadata = dict[str, Any]
Stages = dict[str, Callable[[Any, Metadata], Any]]

_METADATA = "metadata"
_BINARY = "cubin"


def _compile_bypass(kernel: str, bypass: Bypass) -> None:
    cached_only_check("triton", bypass.detail)
    bypass_note("triton", kernel, bypass)


class _Compile:
    """One kernel's way through the stages."""

    def __init__(self, backend: Any, options: Any, stages: Stages) -> None:
        self._backend = backend
        self._options = options
        self._stages = dict(stages)
        self._begun = False
        self._ran = False  # Triton's own stages have been started, and have changed the module.
        self._results: dict[str, str | bytes] = {}

    def stage_run(self, stage: str, module: Any, metadata: Metadata) -> Any:
        if not self._begun:
            self._begun = True
            self._begin(stage, module, metadata)
        return self._results[stage] if self._results else self._stages[stage](module, metadata)

    def _begin(self, first: str, module: Any, metadata: Metadata) -> None:
        name = "triton"
        try:
            name = module.get_entry_func_name()
            pipeline_check(self._backend, self._options)
            self._results_get(name, first, module, metadata)
        except Exception as error:
            bypass = bypass_of(error)
            if self._results:  # The stages succeeded, and only storing their results failed.
                return
            if self._ran:
                raise
            _compile_bypass(name, bypass)

    def _results_get(self, name: str, first: str, module: Any, metadata: Metadata) -> None:
        names = list(self._stages)
        names = names[names.index(first) :]
        before = dict(metadata)
        key = key_make(self._backend, self._options, before, first)

        def make() -> dict[str, str | bytes]:
            self._ran = True
            self._results = self._stages_run(names, module, metadata)
            if key != key_make(self._backend, self._options, before, first):
                raise Bypass("input", "ptxas or a library changed during the compile")
            added = {k: v for k, v in metadata.items() if k not in before or before[k] != v}
            return {**self._results, _METADATA: json.dumps(added, default=vars)}

        artifact = memoize("triton", ir_key_make(str(module)), make, name=name, **key._asdict())
        if not self._ran:
            outputs = artifact.outputs
            results = {
                n: outputs[n] if n == _BINARY else outputs.get(n, STRIPPED).decode() for n in names
            }
            metadata.update(json.loads(outputs[_METADATA]))
            self._results = results

    def _stages_run(self, names: list[str], module: Any, metadata: Metadata) -> dict[str, Any]:
        """Each result is turned into text at once, because the next stage changes the module."""
        results = {}
        for name in names:
            module = self._stages[name](module, metadata)
            results[name] = module if name == _BINARY else str(module)
        return results


def _add_stages_wrap(original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def add_stages(backend: Any, stages: Stages, *arguments: Any, **keywords: Any) -> Any:
        result = original(backend, stages, *arguments, **keywords)
        llvm_flags_record()
        # Other callers may expect a module from each stage, where a hit can give only its text.
        if list(stages)[-1:] != [_BINARY] or not arguments:
            _compile_bypass("triton", Bypass("toolchain", "Triton's stages do not end in a cubin"))
        elif sys._getframe(1).f_globals.get("__name__") != COMPILER:
            _compile_bypass(
                "triton", Bypass("function", "the program handles Triton's stages itself")
            )
        else:
            compile = _Compile(backend, arguments[0], stages)
            stages.update({name: functools.partial(compile.stage_run, name) for name in stages})
        return result

    return add_stages


def _seams_check() -> None:
    """kcache takes Triton's settings from its knobs, which came with release 3.4."""
    if not hasattr(getattr(sys.modules.get("triton.knobs"), "nvidia", None), "knob_descriptors"):
        raise LookupError("it has no knobs")


def backend_wrap(module: Any) -> None:
    _seams_check()
    backend = module.CUDABackend
    backend.add_stages = _add_stages_wrap(backend.add_stages)
    functions_record(backend)
    functions_record(module)


def folder_take_over(compiler: Any) -> None:
    """A release that kcache does not cache keeps its own cache."""
    with contextlib.suppress(LookupError):
        _seams_check()
        manager_replace(compiler, sys.modules["triton.runtime.cache"].FileCacheManager)
