"""Caches the Python extensions that Triton builds with gcc, to load and launch kernels."""

from __future__ import annotations

import functools
import inspect
import os
import re
import shutil
import sys
import sysconfig
from pathlib import Path
from typing import Any

from ..._client import memoize
from ..hook_library import Bypass, bypass_note, bypass_of, cached_only_check, file_id
from .folder import private_copy_write
from .key import triton_id

TOOL = "triton-launcher"
# Other modules may include the program's own headers, so they are left to Triton.
_NAMES = ("cuda_utils", "__triton_launcher")
_SEARCH_VARIABLES = ("CPATH", "C_INCLUDE_PATH")


def _compiler_find() -> str | None:
    names = [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang"]
    return next(filter(None, map(shutil.which, names)), None)


def _key_make(source: str, call: dict[str, Any], compiler: str) -> dict[str, Any]:
    """The system's headers count by the release of the C library, and Python's by its build."""
    folders = [*call["include_dirs"], *sys.modules["triton.knobs"].build.backend_dirs]
    for variable in _SEARCH_VARIABLES:
        folders += os.environ.get(variable, "").split(":")
    headers = [
        f"{name}={file_id(path)}"
        for name in re.findall(r'^#include [<"](.*)[">]', source, re.MULTILINE)
        for folder in folders
        if folder and os.path.exists(path := os.path.join(folder, name))
    ]
    system = (sys.version, sysconfig.get_config_var("SOABI"), os.confstr("CS_GNU_LIBC_VERSION"))
    return {
        "version": f"(Triton {triton_id()}, C compiler {file_id(compiler)})",
        "options": [*map(str, system), *call["libraries"], *call.get("ccflags", ()), *headers],
    }


def _folder_take_over(module: Any) -> None:
    """Triton's folder serves only what this process put there, so a tagged run lacks nothing."""
    original = module.get_cache_manager
    file_manager = sys.modules["triton.runtime.cache"].FileCacheManager

    written: set[str] = set()

    class Manager(file_manager):  # type: ignore[misc, valid-type]
        def get_file(self, filename: str) -> Any:
            path = super().get_file(filename)
            is_cached = filename.split(".")[0] in _NAMES and _compiler_find()
            return None if is_cached and path not in written else path

        def put(self, data: Any, filename: str, binary: bool = True) -> Any:
            try:
                written.add(path := super().put(data, filename, binary))
            except OSError:
                return private_copy_write(filename, data)
            return path

    def get_cache_manager(key: str) -> Any:
        manager = original(key)
        return Manager(manager.key) if type(manager) is file_manager else manager

    module.get_cache_manager = get_cache_manager


def build_wrap(module: Any) -> None:
    original = module._build
    signature = inspect.signature(original)
    if missing := {"name", "src", "srcdir", "include_dirs", "libraries"} - {*signature.parameters}:
        raise LookupError(f"_build has no parameter {missing.pop()}")
    knobs = sys.modules["triton.knobs"]

    @functools.wraps(original)
    def build(*arguments: Any, **keywords: Any) -> str:
        call = signature.bind(*arguments, **keywords).arguments
        name, compiler = call["name"], _compiler_find()
        if name not in _NAMES or not compiler:
            return str(original(*arguments, **keywords))
        try:
            if knobs.build.impl or knobs.cache.manager_class:
                raise Bypass("option", "the program has its own builder or cache manager")
            source = Path(call["src"]).read_text()
            key = _key_make(source, call, compiler)
        except Exception as error:
            bypass = bypass_of(error)
            cached_only_check(TOOL, bypass.detail)
            bypass_note(TOOL, name, bypass)
            return str(original(*arguments, **keywords))

        def make() -> dict[str, bytes]:
            return {"library": Path(original(*arguments, **keywords)).read_bytes()}

        library = Path(call["srcdir"], name + sysconfig.get_config_var("EXT_SUFFIX"))
        library.write_bytes(memoize(TOOL, source, make, name=name, **key).outputs["library"])
        return str(library)

    _folder_take_over(module)
    module._build = build
