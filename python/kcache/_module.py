"""The Module and Kernel classes, which hold code that is loaded on a GPU and launch it."""

from __future__ import annotations

import ctypes
import functools
import operator
from collections.abc import Sequence
from ctypes import byref, c_char_p, c_size_t, c_uint, c_void_p
from typing import Union

from ._arguments import Element, Parameter, pack
from ._library import HandleOwner, LaunchOptions, call, call_for_handle, encode, library
from ._streams import Streams

Dimensions = Union[int, Sequence[int]]

_COOPERATIVE, _DEPENDENT = 1, 2


def _unsigned(what: str, value: int, minimum: int) -> int:
    if not minimum <= operator.index(value) < 2**32:
        raise ValueError(f"{what} must be from {minimum} to 2**32 - 1, not {value}")
    return value


def _dimensions(what: str, given: Dimensions) -> ctypes.Array[c_uint]:
    sizes = given if isinstance(given, Sequence) else (given,)
    if not 1 <= len(sizes) <= 3:
        raise ValueError(f"{what} has one to three dimensions, not {given}")
    return (c_uint * 3)(*(_unsigned(what, size, 1) for size in sizes))


class Module(HandleOwner):
    """Code that is loaded on a GPU, as returned by Artifact.load.

    Keep a reference to the module, or to one of its kernels, while a CUDA graph may still run them.
    """

    def __init__(self, handle: int) -> None:
        super().__init__(handle, library().kcache_module_free)

    def kernel(self, name: str) -> Kernel:
        """Finds a kernel by its plain name, its mangled name or a requested name expression."""
        find = library().kcache_module_kernel
        return Kernel(self, call_for_handle(find, self._handle, encode(name)), name)

    def variable(self, name: str) -> tuple[int, int]:
        """Returns the device address and size of a __device__ or __constant__ variable."""
        address, size = c_void_p(), c_size_t()
        find = library().kcache_module_variable
        call(find, self._handle, encode(name), byref(address), byref(size))
        return address.value or 0, size.value

    @property
    def handle(self) -> int:
        """The CUmodule in the current context."""
        return call_for_handle(library().kcache_module_handle, self._handle)


class Kernel:
    """A kernel that can be launched, as returned by Module.kernel."""

    def __init__(self, module: Module, handle: int, name: str) -> None:
        self._module = module
        self._handle = handle
        self._name = name

    @functools.cached_property
    def _parameters(self) -> list[Parameter]:
        parameters: list[Parameter] = []
        size, element_size = c_size_t(), c_size_t()
        while kind := library().kcache_kernel_parameter(self._handle, len(parameters), byref(size)):
            title = f"argument {len(parameters) + 1} of {self._name}"
            element = library().kcache_kernel_element(
                self._handle, len(parameters), byref(element_size)
            )
            parameters.append(
                Parameter(title, chr(kind), size.value, Element(chr(element), element_size.value))
            )
        return parameters

    def __repr__(self) -> str:
        return f"<kcache.Kernel {self._name}>"

    @property
    def handle(self) -> int:
        """The CUfunction in the current context."""
        return call_for_handle(library().kcache_kernel_handle, self._handle)

    def occupancy(self, threads: int, shared_bytes: int = 0) -> int:
        """Returns how many blocks of this many threads one multiprocessor runs at once."""
        blocks = c_uint()
        sizes = _unsigned("threads", threads, 1), _unsigned("shared_bytes", shared_bytes, 0)
        call(library().kcache_kernel_occupancy, self._handle, *sizes, byref(blocks))
        return blocks.value

    def block_size(self, shared_bytes: int = 0) -> int:
        """Returns the number of threads in a block that gives the highest occupancy."""
        threads = c_uint()
        shared_bytes = _unsigned("shared_bytes", shared_bytes, 0)
        call(library().kcache_kernel_block_size, self._handle, shared_bytes, byref(threads))
        return threads.value

    def set_carveout(self, percent: int | None) -> None:
        """Asks for this share of the most shared memory. With None, the driver chooses."""
        if percent is not None and not 0 <= percent <= 100:
            raise ValueError(f"a carve-out is from 0 to 100 percent, not {percent}")
        call(library().kcache_kernel_set_carveout, self._handle, -1 if percent is None else percent)

    def launch(
        self,
        grid: Dimensions,
        block: Dimensions,
        *arguments: object,
        stream: object = None,
        shared_bytes: int = 0,
        cluster: Dimensions | None = None,
        cooperative: bool = False,
        dependent: bool = False,
    ) -> None:
        """Queues a launch. docs/python.md says what an argument or a stream may be."""
        count = len(arguments)
        if count != len(self._parameters):
            raise TypeError(
                f"{self._name} takes {len(self._parameters)} arguments, and was given {count}"
            )
        streams = Streams()
        packed = [
            pack(value, parameter, streams) for value, parameter in zip(arguments, self._parameters)
        ]
        chosen = streams.choose(stream)
        values = [each if isinstance(each, bytes) else each.export(chosen) for each in packed]
        options = LaunchOptions(
            ctypes.sizeof(LaunchOptions),
            _dimensions("the grid", grid),
            _dimensions("the block", block),
            () if cluster is None else _dimensions("the cluster", cluster),
            _unsigned("shared_bytes", shared_bytes, 0),
            chosen,
            _COOPERATIVE * cooperative | _DEPENDENT * dependent,
        )
        call(
            library().kcache_launch_checked,
            self._handle,
            byref(options),
            (c_char_p * count)(*values),
            (c_size_t * count)(*map(len, values)),
            count,
        )
