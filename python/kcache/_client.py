"""The Client class, and the functions that compile, link, import, memoize and fetch code."""

from __future__ import annotations

import ctypes
import dataclasses
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from ctypes import byref, c_char_p, c_void_p, sizeof
from typing import TYPE_CHECKING, Any, Literal, Optional, TypedDict, Union, overload

from ._artifact import Artifact
from ._errors import Error, NotCachedError
from ._interrupts import CALLBACK, CONTEXT, Interruptible
from ._library import (
    ClientOptions,
    CRequest,
    HandleOwner,
    Job,
    LinkOptions,
    call,
    call_for_handle,
    encode,
    error_take,
    library,
)
from ._outputs import MakeCallback, Maker, as_bytes

if TYPE_CHECKING:
    from typing_extensions import Unpack

Path = Union[str, "os.PathLike[str]"]
Arch = Optional[Union[str, int]]

_RAW, _CACHED_ONLY, _LTO, _USE_NVCC = 1, 2, 4, 8
_PRIVATE, _LABELS_FROM_SEEDS = 1, 2


@dataclasses.dataclass(frozen=True)
class Request:
    """A request to compile CUDA C++ or PTX, given either as `source` or as the file at `path`.

    If both are given, `path` only names the source. `arch` defaults to the current GPU. `names` are
    name expressions, such as "reduce<float>". `timeout` limits the compile, and `deadline` limits
    the whole call. Both are in seconds.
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
    compiler: str = "nvrtc"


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
    compiler: str


def _c_string(text: Path | int | None) -> bytes | None:
    return None if text is None else encode(str(text) if isinstance(text, int) else text)


def _c_strings(texts: Sequence[str]) -> Any:
    if isinstance(texts, (str, bytes)):
        raise TypeError(f"expected a list of strings, not the one string {texts!r}")
    return (c_char_p * len(texts))(*map(encode, texts)) if texts else None


def _milliseconds(timeout: float | None) -> int:
    if timeout is None:
        return 0
    if not 0 < timeout < math.inf:
        raise ValueError(f"a timeout or a deadline must be more than 0 seconds, not {timeout}")
    return math.ceil(timeout * 1000)


def _c_request(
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
    compiler: str = "nvrtc",
) -> CRequest:
    if compiler not in ("nvrtc", "nvcc"):
        raise ValueError(f"the compiler is 'nvrtc' or 'nvcc', not {compiler!r}")
    if isinstance(source, str):
        source = source.encode("utf-8", "surrogateescape")
    elif isinstance(source, os.PathLike):
        raise TypeError(f"the source is text: for a file, pass path={source!r}")
    headers = headers or {}
    return CRequest(
        sizeof(CRequest),
        _c_string(path),
        source,
        _c_string(arch),
        _c_strings(options),
        len(options),
        _c_strings(names),
        len(names),
        _c_strings([text for header in headers.items() for text in header]),
        len(headers),
        _RAW * raw | _CACHED_ONLY * cached_only | _USE_NVCC * (compiler == "nvcc"),
        _milliseconds(timeout),
        len(source or b""),
        _c_string(label),
        _milliseconds(deadline),
    )


def _c_requests(requests: Iterable[Request]) -> ctypes.Array[CRequest]:
    c_requests = [_c_request(**vars(request)) for request in requests]
    return (CRequest * len(c_requests))(*c_requests)


def _c_job(
    tool: str,
    input: bytes | str,
    version: str,
    name: str | None,
    arch: Arch,
    options: Sequence[str],
) -> Job:
    data = as_bytes(input)
    texts = map(_c_string, (tool, version, name, arch))
    return Job(sizeof(Job), *texts, _c_strings(options), len(options), data, len(data))


def _as_request(given: Request | Path | bytes) -> Request:
    if isinstance(given, Request):
        return given
    return Request(source=given) if isinstance(given, bytes) else Request(path=given)


def _artifacts_of(results: list[Artifact | Error]) -> list[Artifact]:
    """Raises the first error, if there is one."""
    artifacts = []
    for result in results:
        if isinstance(result, Error):
            raise result
        artifacts.append(result)
    return artifacts


class Client(HandleOwner):
    """A client of the cache. Its arguments override the settings in the environment.

    Module-level functions such as `kcache.compile` share one default client. A client may be used
    from any thread, and in both the parent and the child after a fork.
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
        paths = map(_c_string, (dir, socket, nvrtc, daemon))
        options = ClientOptions(
            sizeof(ClientOptions),
            *paths,
            _PRIVATE * private | _LABELS_FROM_SEEDS * labels_from_seeds,
            CALLBACK,
            CONTEXT,
            b":".join(map(encode, seeds)),
            _c_string(remote),
        )
        lib = library()
        super().__init__(
            call_for_handle(lib.kcache_client_new, byref(options)), lib.kcache_client_free
        )

    def _artifact(self, function: Any, *arguments: object) -> Artifact:
        with Interruptible():
            return Artifact(call_for_handle(function, self._handle, *arguments))

    def _results(
        self, function: Any, items: object, count: int, *more: object
    ) -> list[Artifact | Error]:
        handles, errors = (c_void_p * count)(), (c_void_p * count)()
        with Interruptible():
            function(self._handle, items, count, *more, handles, errors)
            return [
                Artifact(handle) if handle else error_take(error)
                for handle, error in zip(handles, errors)
            ]

    def compile(self, source: str | bytes | None = None, **members: Unpack[_Members]) -> Artifact:
        """Compiles the source, or finds it in the cache. The keywords are those of Request."""
        return self._artifact(library().kcache_compile, byref(_c_request(source, **members)))

    @overload
    def compile_many(
        self, requests: Iterable[Request], *, return_errors: Literal[False] = False
    ) -> list[Artifact]: ...

    @overload
    def compile_many(
        self, requests: Iterable[Request], *, return_errors: bool
    ) -> list[Artifact | Error]: ...

    def compile_many(
        self, requests: Iterable[Request], *, return_errors: bool = False
    ) -> list[Artifact] | list[Artifact | Error]:
        """Compiles several requests. The hits share one round trip, and misses compile in parallel.

        If a request fails, the others are still compiled and cached. The first failure is raised,
        unless `return_errors` is set. Each failure then takes its artifact's place in the list.
        """
        c_requests = _c_requests(requests)
        results = self._results(library().kcache_compile_many, c_requests, len(c_requests))
        return results if return_errors else _artifacts_of(results)

    def prefetch(self, requests: Iterable[Request]) -> None:
        """Starts to compile the requests in the background. A later `compile` hits or joins."""
        c_requests = _c_requests(requests)
        call(library().kcache_prefetch, self._handle, c_requests, len(c_requests))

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
        c_requests = _c_requests(map(_as_request, inputs))
        common = LinkOptions(
            sizeof(LinkOptions),
            _c_string(arch),
            _c_strings(options),
            len(options),
            _LTO * lto | _CACHED_ONLY * cached_only,
            _milliseconds(timeout),
            _c_string(label),
            _milliseconds(deadline),
        )
        return self._artifact(library().kcache_link, c_requests, len(c_requests), byref(common))

    def import_(
        self, file: Path | bytes, *, arch: Arch = None, label: str | None = None
    ) -> Artifact:
        """Imports PTX, a cubin, a fatbin or a binary that nvcc built, from a path or bytes."""
        request = _c_request(**vars(dataclasses.replace(_as_request(file), arch=arch, label=label)))
        return self._artifact(library().kcache_import, byref(request))

    def memoize(
        self,
        tool: str,
        input: bytes | str,
        make: Maker,
        *,
        version: str = "",
        name: str | None = None,
        arch: Arch = None,
        options: Sequence[str] = (),
    ) -> Artifact:
        """Caches the work of any compiler. On a miss, `make()` returns a dict of named outputs.

        The key is your promise: the other arguments must hold everything that decides the outputs.
        The result's `outputs` has them, as bytes. An exception from `make` is raised unchanged.
        """
        job = _c_job(tool, input, version, name, arch, options)
        with MakeCallback(make) as job.make:
            return self._artifact(library().kcache_memoize, byref(job))

    def get(
        self,
        tool: str,
        input: bytes | str,
        *,
        version: str = "",
        name: str | None = None,
        arch: Arch = None,
        options: Sequence[str] = (),
        lease: float | None = None,
    ) -> bytes | None:
        """Returns the value that `put` stored under this key, or None. The key is as for `memoize`.

        With `lease`, in seconds, a miss makes others who ask with a lease wait for your `put`.
        """
        job = _c_job(tool, input, version, name, arch, options)
        job.lease_ms = _milliseconds(lease)
        try:
            return self._artifact(library().kcache_get, byref(job)).outputs.get("value")
        except NotCachedError:
            return None

    def put(
        self,
        tool: str,
        input: bytes | str,
        value: bytes | str | None,
        *,
        version: str = "",
        name: str | None = None,
        arch: Arch = None,
        options: Sequence[str] = (),
        made_in: float = 0,
    ) -> None:
        """Stores the value in place of any earlier one, and ends the lease.

        With None, it only ends the lease. `made_in` is the seconds that a hit saves.
        Raises Error if the value was not stored.
        """
        job = _c_job(tool, input, version, name, arch, options)
        job.made_in_ms = _milliseconds(made_in or None)
        data = None if value is None else as_bytes(value)
        with Interruptible():
            call(library().kcache_put, self._handle, byref(job), data, len(data or b""))

    def fetch(self, label: str, *, arch: Arch = None) -> Artifact:
        """Returns the label's entry for `arch`, which defaults to the current GPU.

        Raises NotCachedError if there is no such entry.
        """
        return self.fetch_many([label], arch=arch)[0]

    def fetch_many(self, labels: Sequence[str], *, arch: Arch = None) -> list[Artifact]:
        """Fetches several labels as `fetch` does, in one round trip."""
        fetch_many = library().kcache_fetch_many
        return _artifacts_of(
            self._results(fetch_many, _c_strings(labels), len(labels), _c_string(arch))
        )


class _SharedClient(Client):
    """The default client. It reads the environment at first use, not when kcache is imported."""

    def __init__(self) -> None:
        pass

    def __getattr__(self, name: str) -> int:
        if name != "_handle":
            raise AttributeError(name)
        # If threads race here, setdefault makes them all use the same client.
        client: Client = self.__dict__.setdefault("_client", Client())
        self._handle = client._handle
        return self._handle


_shared = _SharedClient()
compile = _shared.compile
compile_many = _shared.compile_many
prefetch = _shared.prefetch
link = _shared.link
import_ = _shared.import_
memoize = _shared.memoize
get = _shared.get
put = _shared.put
fetch = _shared.fetch
fetch_many = _shared.fetch_many
