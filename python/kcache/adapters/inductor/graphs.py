"""Stands in for PyTorch's own folder, for Inductor's graphs and AOTAutograd's results.

PyTorch makes a key, asks for the key's candidates until one has guards that hold, and writes a new
one if none has. Each candidate is an entry of its own, and they are numbered from 0. An entry of
AOTAutograd names its graphs by their keys, and a hit then looks those up.

PyTorch still writes its folder. A program that names a key itself, or loads its own artifacts, is
served from there.
"""

from __future__ import annotations

import base64
import contextlib
import dataclasses
import functools
import json
import pickle
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from ..hook_library import Bypass, bypass_note, bypass_of, cached_only_check
from ..keys import Key
from . import AUTOGRAD, GRAPH, collectives, pickles
from .key import PROCESSOR, autograd_key_make, graph_key_make, name_make, processor

# Other ranks wait this long for a graph at most. PyTorch's shortest timeout between ranks is 300 s.
_LEASE_SECONDS = 240
_MAX_CANDIDATES = 64
_GRAPH_KEY = re.compile(rb"f[a-z2-7]{51}")


@dataclasses.dataclass(eq=False)
class _Lookup:
    """One graph's way from its key to a hit or a new value. `key` is None if it is refused."""

    key: Key | None
    number: int = 0  # The candidate that was last asked for, which a new value replaces.
    holds_lease: bool = False
    collectives: int | None = dataclasses.field(default_factory=collectives.count)
    start: float = dataclasses.field(default_factory=time.perf_counter)
    forward: dict[str, _Lookup] = dataclasses.field(default_factory=dict)  # By PyTorch's key.

    def candidate(self, key: Key) -> Key:
        return key._replace(options=[*key.options, f"candidate={self.number}"])

    def lease_end(self) -> None:
        if self.key and self.holds_lease:
            self.holds_lease = False
            self.candidate(self.key).put(None)

    def collectives_check(self) -> None:
        if self.key and self.collectives != collectives.count():
            self.lease_end()
            why = Bypass("function", "the compile ran a collective")
            bypass_note(self.key.tool, self.key.name, why)
            self.key = None


class _Thread(threading.local):
    compiles: list[_Lookup] | None = None  # The lookups of the compile that Inductor is running.
    traced: _Lookup | None = None  # The result of AOTAutograd that has yet to reach Inductor.


_thread = _Thread()
# Each of these is by PyTorch's key.
_planned: dict[str, _Lookup] = {}
_graphs: dict[str, _Lookup] = {}
_loaded_by_program: set[str] = set()
# AOTAutograd saves late, when another compile may have an equal key. Each compile passes its own
# string along, so this is by the string's id. It holds the string, so that no id is used again.
_unsaved: dict[int, tuple[str, _Lookup]] = {}


def _plan(tool: str, own_key: str, key_make: Callable[[], Key]) -> _Lookup:
    try:
        key = key_make()
    except Exception as error:
        key = None
        _refuse(tool, bypass_of(error))
    _planned[own_key] = _Lookup(key)
    return _planned[own_key]


def _refuse(tool: str, bypass: Bypass) -> None:
    if tool == GRAPH:
        cached_only_check(GRAPH, bypass.detail)
    bypass_note(tool, name_make(""), bypass)


def _value_open(value: bytes) -> bytes | None:
    """Returns the value's pickle, and plans the lookups of the graphs that it names."""
    head, _, content = value.partition(b"\n")
    graphs = {own_key: Key(*fields) for own_key, fields in json.loads(head).items()}
    facts = {fact for key in graphs.values() for fact in key.options if fact.startswith(PROCESSOR)}
    if facts - {processor()}:
        return None
    _planned.update((own_key, _Lookup(key)) for own_key, key in graphs.items())
    return content


def _value_put(lookup: _Lookup, key: Key, content: bytes) -> None:
    graphs = {}
    if key.tool == AUTOGRAD:
        known = {**_graphs, **lookup.forward}
        named = {each.decode() for each in _GRAPH_KEY.findall(content)} & known.keys()
        graphs = {own_key: known[own_key].key for own_key in named}
        if not graphs or not all(graphs.values()):
            raise Bypass("function", "Inductor's graphs for it are not cached")
    seconds = time.perf_counter() - lookup.start if key.tool == GRAPH else 0
    value = b"\n".join([json.dumps(graphs).encode(), pickles.scrub(content)])
    lookup.holds_lease = False
    lookup.candidate(key).put(value, seconds)


def _candidates(lookup: _Lookup, key: Key) -> Iterator[tuple[Any, bytes]]:
    """Only a graph takes a lease. AOTAutograd saves after the program has run the forward pass."""
    leases = lookup in (_thread.compiles or ()) and lookup.collectives is not None
    for lookup.number in range(_MAX_CANDIDATES):  # noqa: B020
        value = lookup.candidate(key).get(_LEASE_SECONDS if leases else None)
        if value is None:
            lookup.holds_lease, lookup.start = leases, time.perf_counter()
            return
        try:
            if not (content := _value_open(value)):
                return
            candidate = pickle.loads(content)
        except Exception as error:
            bypass_note(key.tool, key.name, bypass_of(error))
            return
        yield candidate, content


def _cache_wrap(cache: Any) -> None:
    iterate, write = cache.iterate_over_candidates, cache._write_to_local_cache
    # A dict serves as a remote cache, to show what else this release says of a candidate.
    sample = {"key": {"data": base64.b64encode(pickle.dumps(None))}}
    (_, _, *more) = list(iterate(False, sample, "key"))[0]

    def iterate_over_candidates(local: bool, remote: Any, key: str) -> Iterator[Any]:
        lookup = _planned.pop(key, None)
        if not lookup or key in _loaded_by_program:
            yield from iterate(local, remote, key)
        if not lookup:
            return
        _unsaved[id(key)] = (key, lookup)
        if not local:
            lookup.key = None
        for candidate, content in _candidates(lookup, lookup.key) if lookup.key else ():
            with contextlib.suppress(OSError):
                write(key, content)
            yield (candidate, content, *more)
        yield from iterate(False, remote, key)
        if lookup in (_thread.compiles or ()):
            cached_only_check(GRAPH, "Inductor has no graph for " + name_make(""))

    def write_to_local_cache(key: str, content: bytes) -> None:
        write(key, content)
        if sys._getframe(1).f_code.co_name == "populate_cache":
            _loaded_by_program.add(key)
            return
        if id(key) not in _unsaved:
            return
        _, lookup = _unsaved.pop(id(key))
        if lookup in (_thread.compiles or ()):
            lookup.collectives_check()
        if lookup.key:
            try:
                _value_put(lookup, lookup.key, content)
            except Exception as error:
                bypass_note(lookup.key.tool, lookup.key.name, bypass_of(error))

    cache.iterate_over_candidates = staticmethod(iterate_over_candidates)
    cache._write_to_local_cache = staticmethod(write_to_local_cache)


def cache_wrap(module: Any) -> None:
    original = module.FxGraphCache.prepare_key

    @functools.wraps(original)
    def prepare_key(graph: Any, inputs: Any, settings: Any, *more: Any, **keywords: Any) -> Any:
        traced, _thread.traced = _thread.traced, None
        if traced:
            traced.collectives_check()
        found, report = original(graph, inputs, settings, *more, **keywords)
        if not found:
            why = report.get("cache_bypass_reason")
            _refuse(GRAPH, Bypass("request", f"PyTorch does not cache it: {why}"))
            return found, report
        is_backward = bool(settings.get("is_backward"))
        lookup = _plan(GRAPH, found[0], lambda: graph_key_make(graph, found[0], is_backward))
        _graphs[found[0]] = lookup
        if traced:
            traced.forward[found[0]] = lookup
        if _thread.compiles is not None:
            _thread.compiles.append(lookup)
        return found, report

    _cache_wrap(module.FxGraphCache)
    module.FxGraphCache.prepare_key = staticmethod(prepare_key)


def inductor_wrap(module: Any) -> None:
    """Ends the lease however the compile ends."""
    original = module._compile_fx_inner

    @functools.wraps(original)
    def compile_fx_inner(*arguments: Any, **keywords: Any) -> Any:
        lookups: list[_Lookup] = []

        def leases_end() -> None:
            for lookup in lookups:
                lookup.lease_end()

        outer, _thread.compiles = _thread.compiles, lookups
        try:
            with collectives.watch(leases_end):
                return original(*arguments, **keywords)
        finally:
            _thread.compiles = outer
            leases_end()

    module._compile_fx_inner = compile_fx_inner


def autograd_wrap(module: Any) -> None:
    original = module.autograd_cache_key

    @functools.wraps(original)
    def autograd_cache_key(
        graph: Any, inputs: Any, config: Any, *more: Any, **keywords: Any
    ) -> Any:
        try:
            found = original(graph, inputs, config, *more, **keywords)
        except Exception as error:
            _refuse(AUTOGRAD, Bypass("request", f"PyTorch does not cache it: {error}"))
            raise
        inner = graph if hasattr(graph, "graph") else graph.gm
        _thread.traced = _plan(
            AUTOGRAD, found[0], lambda: autograd_key_make(inner, inputs, found[0], config)
        )
        return found

    _cache_wrap(module.AOTAutogradCache)
    module.autograd_cache_key = autograd_cache_key
