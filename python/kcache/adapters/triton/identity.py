"""Saves the time that Triton takes to hash its own files, which are hundreds of megabytes.

The value is Triton's own, so keys that are made from it are the same with and without kcache.
"""

from __future__ import annotations

import functools
import os
import sys
import time
from collections.abc import Iterator
from typing import Any

from ..hook_library import bypass_of, file_id
from ..keys import Key

TOOL = "triton-hash"
HOMES = ("triton.runtime.cache", "triton.compiler.compiler")


def _files_list(root: str) -> Iterator[str]:
    """Yields all that Triton may hash. kcache reads each file again only if it has changed."""
    for folder, folders, names in os.walk(root, followlinks=True):
        folders[:] = sorted(set(folders) - {"__pycache__", "include"})
        for name in sorted(names):
            if name.endswith(".py") or name.startswith("libtriton."):
                path = os.path.join(folder, name)
                yield f"{path[len(root) :]} {file_id(path)}"


def function_wrap(home: Any) -> None:
    original = home.triton_key
    if original.__module__ != home.__name__ or hasattr(original, "is_cached"):
        return

    @functools.cache
    @functools.wraps(original)
    def triton_key() -> str:
        triton = sys.modules["triton"]
        try:
            files = "\n".join(_files_list(triton.__path__[0]))
        except Exception as error:
            bypass_of(error)
            return str(original())
        key = Key(TOOL, files, triton.__version__, "triton")
        if value := key.get():
            return value.decode()
        start = time.perf_counter()
        text = str(original())
        key.put(text, time.perf_counter() - start)
        return text

    vars(triton_key)["is_cached"] = True
    for name, module in list(sys.modules.items()):
        if name.startswith("triton.") and vars(module).get("triton_key") is original:
            vars(module)["triton_key"] = triton_key
