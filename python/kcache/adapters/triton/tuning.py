"""Caches the timings of `triton.autotune`, for each model of GPU.

The tuner prunes its candidates, and then times each one. This module gives it the stored timings in
place of new ones, so the tuner still makes the choice, and only among today's candidates.
"""

from __future__ import annotations

import functools
import json
import sys
import time
import weakref
from typing import Any

from ..hook_library import Bypass, bypass_note, bypass_of
from ..keys import Key
from .key import COMPILER, key_make, surroundings_check

TOOL = "triton-tuning"


def _key_make(tuner: Any, candidates: list[Any], arguments: dict[str, Any]) -> Key:
    measure = getattr(tuner, "_do_bench", None)
    if measure and not getattr(measure, "__module__", "").startswith("triton."):
        raise Bypass("function", "the program times the candidates itself")
    surroundings_check()
    driver = sys.modules["triton.runtime.driver"].driver.active
    backend = sys.modules[COMPILER].make_backend(driver.get_current_target())
    compiler = key_make(backend, backend.parse_options({}), {}, "")
    kernel = tuner.fn
    while not hasattr(kernel, "cache_key"):
        kernel = kernel.fn
    options = [
        f"gpu={driver.get_device_interface().get_device_name()}",
        *(f"{name}={arguments[name]!r:.200}" for name in tuner.keys if name in arguments),
        *(f"{name}:{each.dtype}" for name, each in arguments.items() if hasattr(each, "dtype")),
        *compiler.options,
    ]
    text = "\n".join([kernel.cache_key, *map(str, candidates)])
    return Key(TOOL, text, compiler.version, tuner.base_fn.__name__, compiler.arch, options)


def _is_usable(tuner: Any, candidate: Any, arguments: tuple[Any, ...], meta: Any) -> bool:
    """The kernel's key misses some globals, so the stored choice may no longer compile or fit."""
    keywords = {**meta, **candidate.all_kwargs()}
    try:
        if candidate.pre_hook:
            candidate.pre_hook({**tuner.nargs, **keywords})
        tuner.fn.run(*arguments, **{**keywords, "warmup": True})._init_handles()
    except Exception as error:
        bypass_of(error)
        return False
    return True


class _Round:
    """One round of timing the candidates of one tuner."""

    def __init__(self, candidates: list[Any]) -> None:
        self.candidates = candidates
        self.timings: list[Any] = []
        self.stored: list[Any] | None = None
        self.key: Key | None = None
        self.start = time.perf_counter()

    def begin(self, tuner: Any, arguments: tuple[Any, ...], meta: dict[str, Any]) -> None:
        try:
            self.key = _key_make(tuner, self.candidates, {**tuner.nargs, **meta})
        except Exception as error:
            bypass_note(TOOL, tuner.base_fn.__name__, bypass_of(error))
            return
        stored = self.key.json_get()
        if stored and _is_usable(
            tuner, self.candidates[stored.index(min(stored))], arguments, meta
        ):
            self.stored = stored

    def is_next(self, candidate: Any) -> bool:
        return self.candidates[len(self.timings) :][:1] == [candidate]

    def add(self, timing: Any) -> None:
        self.timings.append(timing)
        if self.key and not self.stored and len(self.timings) == len(self.candidates):
            self.key.put(json.dumps(self.timings), time.perf_counter() - self.start)


def tuner_wrap(module: Any) -> None:
    prune, bench = module.Autotuner.prune_configs, module.Autotuner._bench
    rounds: weakref.WeakKeyDictionary[Any, _Round] = weakref.WeakKeyDictionary()

    @functools.wraps(prune)
    def prune_configs(tuner: Any, *arguments: Any, **keywords: Any) -> Any:
        candidates = prune(tuner, *arguments, **keywords)
        if isinstance(candidates, (list, tuple)):
            rounds[tuner] = _Round(list(candidates))
        return candidates

    @functools.wraps(bench)
    def timing_get(tuner: Any, /, *arguments: Any, config: Any, **meta: Any) -> Any:
        round = rounds.get(tuner)
        if not round or not round.is_next(config):
            return bench(tuner, *arguments, config=config, **meta)
        if not round.timings:
            round.begin(tuner, arguments, meta)
        if round.stored:
            round.add(round.stored[len(round.timings)])
        else:
            round.add(bench(tuner, *arguments, config=config, **meta))
        return round.timings[-1]

    module.Autotuner.prune_configs, module.Autotuner._bench = prune_configs, timing_get
