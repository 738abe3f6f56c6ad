"""Works out what decides the result of a Triton compile, or why the compile cannot be cached.

Triton's own key is never used, because it misses changes to the globals that a kernel reads.
"""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import sys
from types import ModuleType
from typing import Any, NamedTuple

from ..hook_library import Bypass, file_id

COMPILER = "triton.compiler.compiler"
BACKEND = "triton.backends.nvidia.compiler"

# With each of these, a compile prints something, writes other files, or reads code from a file.
_DEBUG_VARIABLES = (
    "LLVM_ENABLE_TIMING",
    "LLVM_IR_ENABLE_DUMP",
    "LLVM_PASS_PLUGIN_PATH",
    "MLIR_ENABLE_DIAGNOSTICS",
    "MLIR_ENABLE_DUMP",
    "MLIR_ENABLE_TIMING",
    "TRITON_DUMP_MIR",
    "TRITON_ENABLE_LLVM_DEBUG",
    "TRITON_LLVM_DEBUG_ONLY",
    "TRITON_REPRODUCER_PATH",
)
# Knobs are Triton's settings, which a program may set without a variable. A release may lack some.
_BYPASS_KNOBS = (
    "cache.manager_class",
    "compilation.always_compile",
    "compilation.dump_ir",
    "compilation.override",
    "compilation.use_ir_loc",
    "nvidia.dump_nvptx",
    "nvidia.dump_ptxas_log",
    "runtime.add_stages_inspection_hook",
)
_KEY_KNOBS = (
    "compilation.disable_line_info",
    "compilation.dump_ir_extract_di_local_variables",
    "compilation.enable_asan",
    "compilation.enable_experimental_consan",
    "compilation.instrumentation_mode",
    "nvidia.disable_ptxas_opt",
)

# Matches each string in the IR. A string with a line and a column after it is a source file's path.
_STRING = re.compile(r'("[^"\\]*(?:\\.[^"\\]*)*")(:\d+:\d+)?')

# Each item is a module or a class, a name in it, and the value that Triton gave that name.
_originals: list[tuple[Any, str, Any]] = []
_llvm_flags: set[str] = set()


class Key(NamedTuple):
    """The arguments of `memoize`, other than the IR and the kernel's name."""

    version: str
    arch: str
    options: list[str]


def _knob(name: str) -> Any:
    group, member = name.split(".")
    return getattr(getattr(sys.modules["triton.knobs"], group), member, None)


def functions_record(owner: Any) -> None:
    """Records the functions of a class, or of a module and the native modules that it names."""
    for name in vars(owner):
        member = getattr(owner, name)
        is_native = isinstance(member, ModuleType) and member.__name__.startswith("triton._C.")
        if is_native or callable(member):
            _originals.append((owner, name, member))
        if is_native:
            functions_record(member)


def llvm_flags_record() -> None:
    """Triton gives LLVM the flags in this variable, and LLVM keeps them until the process ends."""
    value = os.environ.get("DISABLE_LLVM_OPT", "")
    if value.lower() not in ("", "0", "1", "false", "true", "off", "on"):
        _llvm_flags.add(value)


def pipeline_check(backend: Any, options: Any) -> None:
    """Raises Bypass unless the stages are Triton's own, and have no effect but their results."""
    original = sys.modules[BACKEND].CUDABackend
    for name in _BYPASS_KNOBS:
        if _knob(name):
            raise Bypass("option", f"Triton's setting {name} is in use")
    for name in _DEBUG_VARIABLES:
        if os.environ.get(name, "").lower() not in ("", "0", "false", "off"):
            raise Bypass("option", f"{name} is set")
    if getattr(options, "ir_override", None):
        raise Bypass("option", "the kernel has an ir_override")
    if any(map(os.path.exists, re.split("[ =,]", getattr(options, "ptx_options", None) or ""))):
        raise Bypass("option", "the options for ptxas name a file")
    if getattr(original, "instrumentation", None):
        raise Bypass("function", "a profiler instruments the kernel")
    if _llvm_flags - {os.environ.get("DISABLE_LLVM_OPT")}:
        raise Bypass("option", "LLVM may still have the flags of an earlier DISABLE_LLVM_OPT")
    replaced = any(getattr(owner, name, None) != member for owner, name, member in _originals)
    if replaced or type(backend) is not original:
        raise Bypass("function", "the program has replaced a part of Triton's backend")


def _ptxas_id(backend: Any) -> str:
    get_ptxas = sys.modules[BACKEND].get_ptxas
    takes_arch = get_ptxas.__code__.co_argcount
    path = (get_ptxas(backend.target.arch) if takes_arch else get_ptxas()).path
    path = shutil.which(path) or path
    with open(path, "rb") as file:
        if file.read(4) != b"\x7fELF":
            raise Bypass("toolchain", f"{path} is a script, which may run any ptxas")
    return file_id(path)


def _triton_id() -> str:
    """Triton has hashed its own code by now. The function for that moved in 3.5."""
    modules = (sys.modules["triton.runtime.cache"], sys.modules[COMPILER])
    text = next(module.triton_key for module in modules if hasattr(module, "triton_key"))()
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def key_make(backend: Any, options: Any, metadata: dict[str, Any], first_stage: str) -> Key:
    """`metadata` is as the first stage gets it, with the options, the target and the variables."""
    facts = {**metadata, **sys.modules[COMPILER].get_cache_invalidating_env_vars()}
    del facts["hash"]
    facts.pop("triton_version", None)
    facts["extern_libs"] = [(name, file_id(path)) for name, path in options.extern_libs]
    facts["first_stage"] = first_stage
    facts.update((name, value) for name in _KEY_KNOBS if (value := _knob(name)))
    release = sys.modules["triton"].__version__
    return Key(
        f"{release} (build {_triton_id()}, ptxas {_ptxas_id(backend)})",
        f"sm_{backend.target.arch}",
        [f"{name}={value!r}" for name, value in sorted(facts.items())],
    )


def paths_hide(ir: str) -> str:
    """Replaces each source file's path with its number, in the order of first use."""
    numbers: dict[str, int] = {}

    def replace(match: re.Match[str]) -> str:
        path, position = match.groups()
        if not position:
            return path
        return f'"<file{numbers.setdefault(path, len(numbers) + 1)}>"{position}'

    return _STRING.sub(replace, ir)
