"""Asking for code: compile, link, import and fetch."""

from __future__ import annotations

import ctypes
import dataclasses
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from ctypes import byref, c_char_p, c_void_p, sizeof
from typing import TYPE_CHECKING, Any, Optional, TypedDict, Union

from ._artifact import Artifact
from ._errors import Error
from ._interrupts import CALLBACK, CONTEXT, Interruptible
from ._library import (
    ClientOptions,
    LinkOptions,
    Owner,
    RawRequest,
    call_for_handle,
    encode,
    error_take,
    library,
)

if TYPE_CHECKING:
    from typing_extensions import Unpack

Path = Union[str, "os.PathLike[str]"]
Arch = Optional[Union[str, int]]

_RAW, _CACHED_ONLY, _LTO = 1, 2, 4
_PRIVATE, _LABELS_FROM_SEEDS = 1, 2


@dataclasses.dataclass(frozen=True)
class Request:
    """One thing to compile: CUDA C++ or PTX, as `source`, or in the file at `path`.

    With both, the path only names the source. `arch` defaults to the current GPU, `names` are name
    expressions such as "reduce<float>", and `timeout` (for the compile) and `deadline` (for the
    whole call) are in seconds.
    """

    source: str | bytes | None = None
    path: Path | None = None
    arch: Arch = None
    options: Sequence[str] = ()
    names: Sequence[str] = ()
    headers: Mapping[str, str] | None = None
    label: str | None = None
    raw: bool = False
    cached_only: bool = False
    timeout: float | None = None
    deadline: float | None = None


class _Members(TypedDict, total=False):
    path: Path | None
    arch: Arch
    options: Sequence[str]
    names: Sequence[str]
    headers: Mapping[str, str] | None
    label: str | None
    raw: bool
    cached_only: bool
    timeout: float | None
    deadline: float | None


def _optional(text: Path | int | None) -> bytes | None:
    return None if text is None else encode(str(text) if isinstance(text, int) else text)


def _array(texts: Sequence[str]) -> Any:
    if isinstance(texts, (str, bytes)):
        raise TypeError(f"expected a list of strings, not the one string {texts!r}")
    return (c_char_p * len(texts))(*map(encode, texts)) if texts else None


def _milliseconds(timeout: float | None) -> int:
    if timeout is None:
        return 0
    if not 0 < timeout < math.inf:
        raise ValueError(f"a timeout or a deadline must be more than 0 seconds, not {timeout}")
    return math.ceil(timeout * 1000)


def _lower(
    source: str | bytes | None = None,
    path: Path | None = None,
    arch: Arch = None,
    options: Sequence[str] = (),
    names: Sequence[str] = (),
    headers: Mapping[str, str] | None = None,
    label: str | None = None,
    raw: bool = False,
    cached_only: bool = False,
    timeout: float | None = None,
    deadline: float | None = None,
) -> RawRequest:
    if isinstance(source, str):
        source = source.encode("utf-8", "surrogateescape")
    elif isinstance(source, os.PathLike):
        raise TypeError(f"the source is text: for a file, pass path={source!r}")
    headers = headers or {}
    return RawRequest(
        sizeof(RawRequest),
        _optional(path),
        source,
        _optional(arch),
        _array(options),
        len(options),
        _array(names),
        len(names),
        _array([text for header in headers.items() for text in header]),
        len(headers),
        _RAW * raw | _CACHED_ONLY * cached_only,
        _milliseconds(timeout),
        len(source or b""),
        _optional(label),
        _milliseconds(deadline),
    )


def _lower_all(requests: Iterable[Request]) -> ctypes.Array[RawRequest]:
    lowered = [_lower(**vars(request)) for request in requests]
    return (RawRequest * len(lowered))(*lowered)


def _input(given: Request | Path | bytes) -> Request:
    if isinstance(given, Request):
        return given
    return Request(source=given) if isinstance(given, bytes) else Request(path=given)


class Client(Owner):
    """A cache, with settings in place of the environment's. The module's functions share one.

    It may be used from any thread, and on both sides of a fork.
    """

    def __init__(
        self,
        *,
        dir: Path | None = None,
        socket: Path | None = None,
        nvrtc: Path | None = None,
        daemon: Path | None = None,
        private: bool = False,
        seeds: Sequence[Path] = (),
        remote: Path | None = None,
        labels_from_seeds: bool = False,
    ) -> None:
        if isinstance(seeds, (str, os.PathLike)):
            seeds = [seeds]
        paths = map(_optional, (dir, socket, nvrtc, daemon))
        options = ClientOptions(
            sizeof(ClientOptions),
            *paths,
            _PRIVATE * private | _LABELS_FROM_SEEDS * labels_from_seeds,
            CALLBACK,
            CONTEXT,
            b":".join(map(encode, seeds)),
            _optional(remote),
        )
        lib = library()
        super().__init__(
            call_for_handle(lib.kcache_client_new, byref(options)), lib.kcache_client_free
        )

    def _artifact(self, function: Any, *arguments: object) -> Artifact:
        with Interruptible():
            return Artifact(call_for_handle(function, self._handle, *arguments))

    def _artifacts(self, function: Any, items: object, count: int, *more: object) -> list[Artifact]:
        handles, errors = (c_void_p * count)(), (c_void_p * count)()
        with Interruptible():
            function(self._handle, items, count, *more, handles, errors)
            artifacts = [Artifact(handle) for handle in handles if handle]
            failures: list[Error] = [error_take(error) for error in errors if error]
        if failures:
            raise failures[0]
        return artifacts

    def compile(self, source: str | bytes | None = None, **members: Unpack[_Members]) -> Artifact:
        """Compiles, or finds in the cache. It takes the members of a Request."""
        return self._artifact(library().kcache_compile, byref(_lower(source, **members)))

    def compile_many(self, requests: Iterable[Request]) -> list[Artifact]:
        """Hits take one round trip together, and misses compile in parallel.

        If any fails, the rest are still compiled and cached, and the first failure is raised.
        """
        lowered = _lower_all(requests)
        return self._artifacts(library().kcache_compile_many, lowered, len(lowered))

    def link(
        self,
        inputs: Iterable[Request | Path | bytes],
        *,
        arch: Arch = None,
        options: Sequence[str] = (),
        lto: bool = False,
        label: str | None = None,
        cached_only: bool = False,
        timeout: float | None = None,
        deadline: float | None = None,
    ) -> Artifact:
        """Links source, PTX, LTO IR and relocatable code, each as a path, bytes or a Request."""
        if isinstance(inputs, (str, bytes)):
            raise TypeError("expected a list of inputs")
        lowered = _lower_all(map(_input, inputs))
        common = LinkOptions(
            sizeof(LinkOptions),
            _optional(arch),
            _array(options),
            len(options),
            _LTO * lto | _CACHED_ONLY * cached_only,
            _milliseconds(timeout),
            _optional(label),
            _milliseconds(deadline),
        )
        return self._artifact(library().kcache_link, lowered, len(lowered), byref(common))

    def import_(
        self, file: Path | bytes, *, arch: Arch = None, label: str | None = None
    ) -> Artifact:
        """Takes in PTX, a cubin, a fatbin, or what nvcc built, from a path or from bytes."""
        request = _lower(**vars(dataclasses.replace(_input(file), arch=arch, label=label)))
        return self._artifact(library().kcache_import, byref(request))

    def fetch(self, label: str, *, arch: Arch = None) -> Artifact:
        """The label's entry for this GPU. Raises NotCachedError if there is none."""
        return self.fetch_many([label], arch=arch)[0]

    def fetch_many(self, labels: Sequence[str], *, arch: Arch = None) -> list[Artifact]:
        """The same for a whole set, in one round trip."""
        fetch_many = library().kcache_fetch_many
        return self._artifacts(fetch_many, _array(labels), len(labels), _optional(arch))


class _SharedClient(Client):
    """Reads the environment at its first use, rather than when kcache is imported."""

    def __init__(self) -> None:
        pass

    def __getattr__(self, name: str) -> int:
        if name != "_handle":
            raise AttributeError(name)
        real: Client = self.__dict__.setdefault("_real", Client())  # One wins, if threads race.
        self._handle = real._handle
        return self._handle


_shared = _SharedClient()
compile = _shared.compile
compile_many = _shared.compile_many
link = _shared.link
import_ = _shared.import_
fetch = _shared.fetch
fetch_many = _shared.fetch_many
