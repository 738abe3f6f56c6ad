"""Makes the key of an executable: JAX's own key, and all that it leaves out."""

from __future__ import annotations

import functools
import os
import re
import sys
from pathlib import Path
from typing import Any

from ..hook_library import Bypass, file_id
from ..keys import Key, digest, processor_digest

# The libraries that hold XLA's compiler, for each platform.
_COMPILERS = {
    "gpu": re.compile(r"/\S.*/(?:xla_cuda_plugin|pjrt_c_api_gpu_plugin)\.so.*"),
    "cpu": re.compile(r"/\S.*/jaxlib/(?:libjax_common|_jax)\.so.*"),
}
_TOOLKIT_FILES = ("bin/ptxas", "bin/nvlink", "nvvm/libdevice/libdevice.10.bc")
_LIBRARY_VERSIONS = ("cudnn_get_version", "cublas_get_version", "cuda_driver_get_version")
# XLA, cuDNN or cuBLAS reads these while it chooses a kernel.
_VARIABLES = re.compile(
    "NVIDIA_TF32_OVERRIDE|CUBLAS_(WORKSPACE_CONFIG|EMULAT.*)|CUDNN_ERRATA_JSON_FILE"
    "|TF_(CUDNN|CUBLAS|DETERMINISTIC|USE_CUDNN|ENABLE_CU|AUTOTUNE).*"
)
# For these, XLA calls back into the program while it compiles. The module has only an address.
_PARTITIONING, _INSPECTION = "@CustomSPMDPartitioning", "@InspectSharding"
# The name of an operation, with the scopes around it.
_SCOPED_NAME = re.compile(r'^#loc\d* = loc\("([^"]*/[^"]*)"[()]', re.MULTILINE)


@functools.cache
def _compiler_id(platform: str) -> str:
    """A library that was replaced after it was loaded has another name here, and cannot be read."""
    pattern = _COMPILERS.get(platform)
    paths = pattern and {*pattern.findall(os.fsdecode(Path("/proc/self/maps").read_bytes()))}
    if not paths:
        raise Bypass("toolchain", f"kcache does not know XLA's compiler for this {platform}")
    return digest(" ".join(sorted(map(file_id, paths))))


def _toolkit_facts(preferred: str) -> list[str]:
    """XLA takes each file from the preferred toolkit. Failing that, it may take any other copy."""
    others = [
        *(os.environ.get(name, "") for name in ("CUDA_HOME", "CUDA_ROOT", "CONDA_PREFIX")),
        *("/usr/local/cuda", "/opt/cuda", ".", sys.prefix, f"{sys.prefix}/lib"),
        *(
            f"{folder}/nvidia/{package}"
            for folder in sys.path
            for package in ("cu13", "cuda_nvcc")
            if folder.endswith("-packages")
        ),
    ]
    facts = []
    for name in _TOOLKIT_FILES:
        paths = [f"{preferred}/{name}"]
        if not os.path.exists(paths[0]):
            folders = os.get_exec_path() if name.startswith("bin/") else []
            paths = [f"{folder}/{os.path.basename(name)}" for folder in folders]
            paths += [f"{root}/{name}" for root in others if root]
        ids = dict.fromkeys(map(_tool_id, filter(os.path.isfile, paths)))
        facts.append(f"{os.path.basename(name)}={','.join(ids)}")
    return facts


def _tool_id(path: str) -> str:
    with open(path, "rb") as file:
        if file.read(2) == b"#!":
            raise Bypass("toolchain", f"{path} is a script, which may run anything")
    return file_id(path)


@functools.cache
def _library_facts() -> list[str]:
    versions = sys.modules["jax._src.lib"].cuda_versions
    return [
        f"{name.partition('_get')[0]}={getattr(versions, name)()}" for name in _LIBRARY_VERSIONS
    ]


def _gpu_facts(call: dict[str, Any]) -> list[str]:
    overrides = dict(call["options"].env_option_overrides)
    settings = call["options"].executable_build_options.debug_options
    toolkit = overrides.get("xla_gpu_cuda_data_dir", settings.xla_gpu_cuda_data_dir)
    models = sorted({each.device_kind for each in call["executable_devices"]})
    variables = [f"{k}={v}" for k, v in sorted(os.environ.items()) if _VARIABLES.fullmatch(k)]
    if "CUDNN_ERRATA_JSON_FILE" in os.environ:
        variables.append(f"errata={file_id(os.environ['CUDNN_ERRATA_JSON_FILE'])}")
    return [f"gpu={', '.join(models)}", *_toolkit_facts(toolkit), *_library_facts(), *variables]


def _processor_facts() -> list[str]:
    """XLA compiles for this model of processor, and splits loops among the cores that it has."""
    features = processor_digest("vendor_id", "cpu family", "model", "CPU part")
    cores = os.environ.get("PJRT_NPROC") or os.environ.get("NPROC") or len(os.sched_getaffinity(0))
    return [f"processor={features}", f"cores={cores}"]


def _options_check(options: Any) -> None:
    """JAX's key has the text of each flag, but not the content of a file that a flag names."""
    flags = os.environ.get("XLA_FLAGS", "").split()
    if flags and not flags[0].startswith("-"):
        raise Bypass("option", "XLA_FLAGS names a file")
    pairs = [flag.lstrip("-").partition("=")[::2] for flag in flags]
    for name, value in (*pairs, *options.env_option_overrides):
        if "dump" in name:
            raise Bypass("option", f"XLA's flag {name} makes files that a hit would not")
        paths = str(value).strip("'\"").split(",")
        if name != "xla_gpu_cuda_data_dir" and any(
            "/" in each or os.path.isfile(each) for each in paths
        ):
            raise Bypass("option", f"XLA's flag {name} names a file")
    if options.executable_build_options.fdo_profile:
        raise Bypass("option", "the compile is guided by a profile of this run")


def _scopes_digest(module: Any) -> str:
    """JAX's key has no names, so its own cache shows a profiler the old name of a scope."""
    text = module.operation.get_asm(
        enable_debug_info=True, large_elements_limit=0, assume_verified=True
    )
    vouched = sys.modules["jax._src.config"].remove_custom_partitioning_ptr_from_cache_key.value
    if _INSPECTION in text or (_PARTITIONING in text and not vouched):
        raise Bypass("function", "XLA calls the program's own functions while it compiles this")
    return digest("\n".join(dict.fromkeys(_SCOPED_NAME.findall(text))))


def key_make(name: str, own_key: str, call: dict[str, Any]) -> Key:
    """`call` has the arguments of JAX's compile."""
    backend = call["backend"]
    if "CompileOnly" in type(backend).__name__:
        raise Bypass("toolchain", "JAX compiles for devices that are not here")
    if call["host_callbacks"] and not _loads_callbacks():
        raise Bypass("function", "this release of JAX cannot load an executable with callbacks")
    _options_check(call["options"])
    release = sys.modules["jax._src.lib"].version_str
    version = f"(jaxlib {release}, XLA {_compiler_id(backend.platform)})"
    facts = _gpu_facts(call) if backend.platform == "gpu" else _processor_facts()
    options = [*facts, f"scopes={_scopes_digest(call['module'])}"]
    return Key("jax", own_key.rpartition("-")[2], version, name[:200], options=options)


def _loads_callbacks() -> bool:
    load = sys.modules["jax._src.compilation_cache"].get_executable_and_time
    return "host_callbacks" in load.__code__.co_varnames
