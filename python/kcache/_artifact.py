"""The Artifact class, which holds compiled code."""

from __future__ import annotations

import ctypes
import itertools
from dataclasses import dataclass, fields
from typing import Any

from ._errors import NotFoundError
from ._library import HandleOwner, call, call_for_handle, decode, encode, library
from ._module import Module

_OUTCOMES = {1: "compiled", 2: "hit", 3: "joined", 4: "seed", 5: "remote"}


@dataclass(frozen=True)
class Resources:
    """What a kernel uses. An amount is None if the code does not say."""

    registers: int | None
    stack_bytes: int | None
    spills: int | None
    shared_bytes: int | None


class Artifact(HandleOwner):
    """The compiled code and kernel names of one cache entry. Only `load` needs a GPU."""

    def __init__(self, handle: int) -> None:
        super().__init__(handle, library().kcache_artifact_free)

    def __repr__(self) -> str:
        return f"<kcache.Artifact {self.key[:12]} for {self.arch}, {self.outcome}>"

    def _bytes(self, function: Any) -> bytes | None:
        size = ctypes.c_size_t()
        address = function(self._handle, ctypes.byref(size))
        return ctypes.string_at(address, size.value) if address else None

    @property
    def cubin(self) -> bytes | None:
        return self._bytes(library().kcache_artifact_cubin)

    @property
    def ltoir(self) -> bytes | None:
        return self._bytes(library().kcache_artifact_ltoir)

    @property
    def ptx(self) -> str | None:
        text = library().kcache_artifact_ptx(self._handle, None)
        return decode(text) if text else None

    @property
    def log(self) -> str:
        """The compiler's warnings. They are also available after a cache hit."""
        return decode(library().kcache_artifact_log(self._handle))

    @property
    def key(self) -> str:
        return decode(library().kcache_artifact_key(self._handle))

    @property
    def arch(self) -> str:
        return decode(library().kcache_artifact_arch(self._handle))

    @property
    def outcome(self) -> str:
        """One of "compiled", "hit", "joined", "seed" and "remote". More values may be added."""
        return _OUTCOMES.get(library().kcache_artifact_outcome(self._handle), "hit")

    @property
    def kernels(self) -> list[str]:
        """The mangled names of the kernels."""
        names = (library().kcache_artifact_kernel(self._handle, i) for i in itertools.count())
        return [decode(name) for name in itertools.takewhile(bool, names)]

    @property
    def outputs(self) -> dict[str, bytes]:
        """The outputs of `memoize`, by name, in the order in which they were made."""
        lib, size, outputs = library(), ctypes.c_size_t(), {}
        names = (lib.kcache_artifact_output_name(self._handle, i) for i in itertools.count())
        for name in itertools.takewhile(bool, names):
            address = lib.kcache_artifact_output(self._handle, name, ctypes.byref(size))
            outputs[decode(name)] = ctypes.string_at(address, size.value)
        return outputs

    def lowered_name(self, name: str) -> str:
        """Returns the mangled name for a name expression, or a kernel's or variable's name."""
        lowered = library().kcache_artifact_lowered_name(self._handle, encode(name))
        if not lowered:
            raise NotFoundError(f"{name!r} names no kernel or variable here, or several", 2)
        return decode(lowered)

    def resources(self, kernel: str) -> Resources:
        """Returns a kernel's registers, stack, spills and static shared memory, with no GPU."""
        get, amount, amounts = library().kcache_artifact_resource, ctypes.c_int64(), []
        for resource in range(1, len(fields(Resources)) + 1):  # The values of kcache_resource.
            call(get, self._handle, encode(kernel), resource, ctypes.byref(amount))
            amounts.append(amount.value if amount.value >= 0 else None)
        return Resources(*amounts)

    def select(self, kernel: str) -> Artifact:
        """Returns the module of an imported library that holds this kernel, as an Artifact."""
        select = library().kcache_artifact_select
        return Artifact(call_for_handle(select, self._handle, encode(kernel)))

    def load(self) -> Module:
        """Loads the code in the current CUDA context, or else the first GPU's primary context."""
        return Module(call_for_handle(library().kcache_module_load, self._handle))
