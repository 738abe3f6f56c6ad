"""Stands behind JAX's persistent cache.

JAX makes a key unless its cache is turned off, asks the user's folder if there is one, compiles,
and writes that folder. This module takes the key, and answers in place of the compile.
"""

from __future__ import annotations

import contextvars
import functools
import inspect
import time
from collections.abc import Callable
from typing import Any

from ..hook_library import Bypass, bypass_note, bypass_of, cached_only_check
from ..keys import Key
from . import TOOL, originals, ranks
from .key import key_make

# Other processes wait this long for a compile at most.
_LEASE_SECONDS = 240
# A single operation compiles quickly, and other machines do not wait for so short a lease.
_OPERATION_LEASE_SECONDS = 9

_own_key: contextvars.ContextVar[tuple[str, str] | None] = contextvars.ContextVar(
    "kcache_jax_key", default=None
)


class _Compile:
    """One call of JAX's compile. `call` has that call's arguments by name."""

    def __init__(self, key: Key, call: dict[str, Any], run: Callable[[], Any]) -> None:
        self._key, self._call, self._run = key, call, run

    def _load(self, value: bytes | None) -> Any:
        """Returns None if there is no value, or if XLA refuses it."""
        if not value:
            return None
        call = self._call
        callbacks = [call["host_callbacks"]] if call["host_callbacks"] else []
        try:
            executable = call["backend"].deserialize_executable(
                value, call["executable_devices"], call["options"], *callbacks
            )
            if call["backend"].platform == "cpu":
                originals.keep(call["backend"], executable, value)
            return executable
        except Exception as error:
            bypass_note(TOOL, self._key.name, bypass_of(error))
            return None

    def get_or_compile(self) -> tuple[Any, bytes | None]:
        """Returns the executable, and its bytes if it has any."""
        # JAX turns XLA's detailed logging off for the operations that it runs one by one.
        debug = self._call["options"].executable_build_options.debug_options
        value = self._key.get(
            _LEASE_SECONDS if debug.xla_detailed_logging else _OPERATION_LEASE_SECONDS
        )
        if executable := self._load(value):
            return executable, value
        start, value = time.perf_counter(), None
        try:
            if self._call["backend"].platform == "gpu":
                cached_only_check(TOOL, f"JAX has no executable for {self._key.name}")
            executable = self._run()
            try:
                value = executable.serialize()
            except Exception as error:
                bypass_note(TOOL, self._key.name, bypass_of(error))
        finally:
            self._key.put(value, time.perf_counter() - start)
        return executable, value

    def share(self) -> Any:
        """One rank gets or compiles the executable, and the others take it from that rank."""
        ranks.compile_alone(self._call["options"])
        if ranks.claim(self._key):
            value = None
            try:
                executable, value = self.get_or_compile()
            finally:
                ranks.publish(self._key, value)
            return executable

        value = ranks.receive(self._key)
        if not (executable := self._load(value)):
            return self.get_or_compile()[0]
        if not self._key.get():  # Next time, this machine's rank may be the first.
            self._key.put(value)
        return executable


def _parameters_check(function: Any, *names: str) -> inspect.Signature:
    signature = inspect.signature(function)
    for name in names:
        if name not in signature.parameters:
            raise LookupError(f"{function.__name__} has no parameter {name}")
    return signature


def compiler_wrap(compiler: Any) -> None:
    on_miss, compile = compiler._compile_and_write_cache, compiler.backend_compile_and_load
    miss_signature = _parameters_check(on_miss, "module_name", "cache_key")
    signature = _parameters_check(
        compile, "backend", "module", "executable_devices", "options", "host_callbacks"
    )

    @functools.wraps(on_miss)
    def compile_and_write_cache(*arguments: Any, **keywords: Any) -> Any:
        call = miss_signature.bind(*arguments, **keywords).arguments
        token = _own_key.set((call["module_name"], call["cache_key"]))
        try:
            return on_miss(*arguments, **keywords)
        finally:
            _own_key.reset(token)

    @functools.wraps(compile)
    def backend_compile_and_load(*arguments: Any, **keywords: Any) -> Any:
        run = functools.partial(compile, *arguments, **keywords)
        call = signature.bind(*arguments, **keywords).arguments
        name, own_key = _own_key.get() or ("jax", None)
        _own_key.set(None)  # A callback of the compile may itself compile.
        try:
            if not own_key:
                raise Bypass("option", "JAX's own cache is turned off")
            key = key_make(name, own_key, call)
        except Exception as error:
            bypass = bypass_of(error)
            if call["backend"].platform == "gpu":
                cached_only_check(TOOL, bypass.detail)
            bypass_note(TOOL, name, bypass)
            key = None
        if not key:
            return run()
        job = _Compile(key, call, run)
        is_shared = ranks.are_several(call["executable_devices"])
        return job.share() if is_shared else job.get_or_compile()[0]

    compiler._compile_and_write_cache = compile_and_write_cache
    compiler.backend_compile_and_load = backend_compile_and_load
