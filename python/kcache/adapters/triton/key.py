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
# Every other knob is in the key, but for these groups, and for paths, whose files count instead.
_OTHER_GROUPS = ("amd", "autotuning", "build", "cache", "proton", "redis")
_PATH_KNOB = re.compile("ptxas(_blackwell)?|cuobjdump|nvdisasm|.*_path")

# Inductor names a file that it generates by a hash of the file's text.
_GENERATED = re.compile(r'"([^"\\]*/c[a-z2-7]{51}\.py)":\d')
_REPLACED = "the program has replaced a part of Triton's backend"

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


def _knobs_read() -> dict[str, Any]:
    """Returns the knobs that differ from their defaults, whatever knobs this release has."""
    knobs, found = sys.modules["triton.knobs"], {}
    for title, group in vars(knobs).items():
        if title in _OTHER_GROUPS or not isinstance(group, knobs.base_knobs):
            continue
        for name, knob in vars(type(group)).items():
            if name.startswith("_") or _PATH_KNOB.fullmatch(name):
                continue
            if isinstance(knob, (knobs.env_base, str, int)):
                value = getattr(group, name)
                if value != getattr(knob, "default", None) and (value or hasattr(knob, "key")):
                    found[f"{title}.{name}"] = value
    return found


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


def surroundings_check() -> None:
    """Raises Bypass unless the stages are Triton's own, and have no effect but their results."""
    for name in _BYPASS_KNOBS:
        if _knob(name):
            raise Bypass("option", f"Triton's setting {name} is in use")
    for name in _DEBUG_VARIABLES:
        if os.environ.get(name, "").lower() not in ("", "0", "false", "off"):
            raise Bypass("option", f"{name} is set")
    if getattr(sys.modules[BACKEND].CUDABackend, "instrumentation", None):
        raise Bypass("function", "a profiler instruments the kernel")
    if _llvm_flags - {os.environ.get("DISABLE_LLVM_OPT")}:
        raise Bypass("option", "LLVM may still have the flags of an earlier DISABLE_LLVM_OPT")
    if any(getattr(owner, name, None) != member for owner, name, member in _originals):
        raise Bypass("function", _REPLACED)


def pipeline_check(backend: Any, options: Any) -> None:
    """As surroundings_check, for one kernel."""
    surroundings_check()
    if getattr(options, "ir_override", None):
        raise Bypass("option", "the kernel has an ir_override")
    if any(map(os.path.exists, re.split("[ =,]", getattr(options, "ptx_options", None) or ""))):
        raise Bypass("option", "the options for ptxas name a file")
    if type(backend) is not sys.modules[BACKEND].CUDABackend:
        raise Bypass("function", _REPLACED)


def _ptxas_id(backend: Any) -> str:
    get_ptxas = sys.modules[BACKEND].get_ptxas
    takes_arch = get_ptxas.__code__.co_argcount
    path = (get_ptxas(backend.target.arch) if takes_arch else get_ptxas()).path
    path = shutil.which(path) or path
    with open(path, "rb") as file:
        if file.read(4) != b"\x7fELF":
            raise Bypass("toolchain", f"{path} is a script, which may run any ptxas")
    return file_id(path)


def triton_id() -> str:
    """Returns a hash of Triton's code. The function for that moved in 3.5."""
    modules = (sys.modules["triton.runtime.cache"], sys.modules[COMPILER])
    text = next(module.triton_key for module in modules if hasattr(module, "triton_key"))()
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def key_make(backend: Any, options: Any, metadata: dict[str, Any], first_stage: str) -> Key:
    """`metadata` is as the first stage gets it, with the options, the target and the variables."""
    facts = {**metadata, **sys.modules[COMPILER].get_cache_invalidating_env_vars()}
    facts.pop("hash", None)
    facts.pop("triton_version", None)
    facts["extern_libs"] = [(name, file_id(path)) for name, path in options.extern_libs]
    facts["first_stage"] = first_stage
    facts.update(_knobs_read())
    if plugins := os.environ.get("TRITON_PLUGIN_PATHS"):
        facts["TRITON_PLUGIN_PATHS"] = [file_id(path) for path in plugins.split(":") if path]
    release = sys.modules["triton"].__version__
    return Key(
        f"{release} (build {triton_id()}, ptxas {_ptxas_id(backend)})",
        f"sm_{backend.target.arch}",
        [f"{name}={value!r}" for name, value in sorted(facts.items())],
    )


def _paths_hide(ir: str) -> str:
    """Replaces each source file's path with its number, in the order of first use."""
    numbers: dict[str, int] = {}

    def replace(match: re.Match[str]) -> str:
        path, position = match.groups()
        if not position:
            return path
        return f'"<file{numbers.setdefault(path, len(numbers) + 1)}>"{position}'

    return _STRING.sub(replace, ir)


def ir_key_make(ir: str) -> str:
    """Returns the IR as it counts in the key. A generated file hits from any folder."""
    generated = _GENERATED.search(ir)
    if generated:
        with open(generated[1], "rb") as file:
            if b"'force_disable_caches': True" in file.read():
                raise Bypass("option", "PyTorch's force_disable_caches is set")
    return _paths_hide(ir) if generated or os.environ.get("KCACHE_EXEC_RELOCATABLE") else ir
