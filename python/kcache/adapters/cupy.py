"""Keeps CuPy from serving its own folder under `kcache exec`, because its key omits the headers.

Each compile then reaches NVRTC or nvcc, where kcache answers it. CUPY_CACHE_IN_MEMORY does the
same, but only for NVRTC.
"""

from __future__ import annotations

import functools
import os
from typing import Any

from .watcher import when_defined

_FUNCTION = "_compile_with_cache_cuda"
_PARAMETER = "cache_in_memory"


def _compiler_wrap(compiler: Any) -> None:
    original = getattr(compiler, _FUNCTION)
    code = getattr(original, "__code__", None)
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount] if code else ()
    if _PARAMETER not in names:
        os.environ["CUPY_CACHE_IN_MEMORY"] = "1"
        return
    place = names.index(_PARAMETER)

    @functools.wraps(original)
    def compile_in_memory(*arguments: Any, **keywords: Any) -> Any:
        if place < len(arguments):
            return original(*arguments[:place], True, *arguments[place + 1 :], **keywords)
        return original(*arguments, **{**keywords, _PARAMETER: True})

    setattr(compiler, _FUNCTION, compile_in_memory)


def install() -> None:
    when_defined("cupy", "cupy.cuda.compiler", _FUNCTION, _compiler_wrap)
