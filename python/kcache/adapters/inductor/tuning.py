"""Caches Inductor's tuning results, for each model of GPU.

They matter even where the graph hits, because Inductor tunes a kernel at its first launch. Each
result is a choice among today's candidates. PyTorch still writes its own files.
"""

from __future__ import annotations

import ctypes
import functools
import json
import os
import sys
import time
from typing import Any

from ..keys import Key
from . import TUNING
from .key import processor, version

_NAME_BYTES = 96
_RECHECK_PARAMETERS = ("self", "reload_kernel_from_src")


@functools.cache
def _gpu_models() -> list[str]:
    """Asks NVML, because a process of Inductor's pool must not start CUDA."""
    try:
        nvml = ctypes.CDLL("libnvidia-ml.so.1")
    except OSError:
        return []
    count, gpu, name = ctypes.c_uint(), ctypes.c_void_p(), ctypes.create_string_buffer(_NAME_BYTES)
    models = set()
    if nvml.nvmlInit_v2() == 0:
        nvml.nvmlDeviceGetCount_v2(ctypes.byref(count))
        for index in range(count.value):
            if nvml.nvmlDeviceGetHandleByIndex_v2(index, ctypes.byref(gpu)) == 0:
                nvml.nvmlDeviceGetName(gpu, name, _NAME_BYTES)
                models.add(f"gpu={name.value.decode()}")
        nvml.nvmlShutdown()
    return sorted(models)


def _key_make(name: str, *parts: object) -> Key:
    return Key(TUNING, repr(parts), version(), name, options=_gpu_models() or [processor()])


def _is_wanted() -> bool:
    config = sys.modules["torch._inductor.config"]
    return bool(config.autotune_local_cache and not config.force_disable_caches)


def kernels_wrap(module: Any) -> None:
    """The name of a result's file is a hash of the kernel's text, and of PyTorch's code."""
    cache = module.LocalAutotuneCache
    write = cache._backend_put

    def get(self: Any, path: str) -> bytes | None:
        return _key_make("kernel", os.path.basename(path)).get()

    def put(self: Any, path: str, data: bytes) -> None:
        write(self, path, data)
        seconds = json.loads(data).get("time_taken_ms", 0) / 1000
        _key_make("kernel", os.path.basename(path)).put(data, seconds)

    cache._backend_get, cache._backend_put = get, put


def descent_wrap(module: Any) -> None:
    """Makes a kernel of a cached graph keep what `max-autotune` has found for it.

    PyTorch 2.11 forgets that the search is over, unless it ended at a new variant of a kernel that
    had several. Each start then searches again, and may come to variants that no run has compiled.
    """
    recheck = module.CachingAutotuner.recheck_autotune_cache
    if recheck.__code__.co_varnames[: recheck.__code__.co_argcount] != _RECHECK_PARAMETERS:
        raise LookupError("recheck_autotune_cache has other parameters")
    stored_read, identify = module.check_autotune_cache, module.triton_config_to_hashable

    def is_final(config: Any) -> bool:
        return bool(getattr(config, "found_by_coordesc", False))

    @functools.wraps(recheck)
    def recheck_autotune_cache(kernel: Any, reload_kernel_from_src: Any) -> None:
        variants = list(kernel.compile_results)
        recheck(kernel, reload_kernel_from_src)
        searches = kernel.inductor_meta.get("coordinate_descent_tuning")
        if not searches or is_final(kernel.compile_results[0].config):
            return
        configs = [each.config for each in variants]
        best = stored_read(configs, kernel.filename, kernel.inductor_meta)[0][0]
        if not is_final(best):
            return
        chosen = next((each for each in variants if identify(each.config) == identify(best)), None)
        if not chosen:
            kernel.fn = kernel.fn if kernel.fn.fn else reload_kernel_from_src().fn
            chosen = kernel._precompile_config(best)
        chosen.config.found_by_coordesc = True
        kernel.compile_results = [chosen]

    module.CachingAutotuner.recheck_autotune_cache = recheck_autotune_cache


def choices_wrap(module: Any) -> None:
    """Wraps the timings of `max-autotune`'s candidates, and the choices of whether to pad."""
    lookup = module.PersistentCache.lookup
    read, write = module.LocalCache.lookup, module.LocalCache.set_value

    @functools.wraps(lookup)
    def timings_get(self: Any, choices: Any, op: str, inputs: str, *more: Any, **named: Any) -> Any:
        if not _is_wanted():
            return lookup(self, choices, op, inputs, *more, **named)
        precision = (
            getattr(sys.modules["torch"].backends.cuda.matmul, "fp32_precision", None)
            or sys.modules["torch"].get_float32_matmul_precision()
        )
        hint = more[1] if len(more) > 1 else named.get("hint_override")
        names = [choice.hash_key() for choice in choices]
        key = _key_make(op, self.system["hash"], inputs, precision, hint, sorted(names))
        if stored := key.json_get():
            return {choice: stored[name] for choice, name in zip(choices, names)}
        start = time.perf_counter()
        timings = lookup(self, choices, op, inputs, *more, **named)
        if choices and all(choice in timings for choice in choices):
            stored = {name: timings[choice] for choice, name in zip(choices, names)}
            key.put(json.dumps(stored), time.perf_counter() - start)
        return timings

    def value_get(self: Any, *names: str) -> Any:
        if not _is_wanted():
            return read(self, *names)
        return _key_make("padding", self.system["hash"], names).json_get()

    def value_set(self: Any, *names: str, value: Any) -> None:
        write(self, *names, value=value)
        if _is_wanted():
            _key_make("padding", self.system["hash"], names).put(json.dumps(value))

    module.PersistentCache.lookup = timings_get
    module.LocalCache.lookup, module.LocalCache.set_value = value_get, value_set
