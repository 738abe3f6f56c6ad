"""Lets the processes of one job share an executable that spans them, through JAX's coordinator.

XLA splits the tuning of such an executable among all of its processes. If one of them had a hit, or
waited for a lease, the others would wait for it for ever. So the first process to arrive compiles
alone, and the others wait only for a process that is known to be at work. They all then run the
same code, even if they share no store.
"""

from __future__ import annotations

import contextlib
import sys
from typing import Any

from ..keys import Key, digest

_SHARDED_TUNING = "xla_gpu_shard_autotuning"


def _coordinator() -> Any:
    return sys.modules["jax._src.distributed"].global_state.client


def _name(key: Key, part: str) -> str:
    return f"kcache-{part}-{key.input}-{digest(repr(key))}"


def are_several(devices: Any) -> bool:
    return len({each.process_index for each in devices}) > 1 and _coordinator() is not None


def compile_alone(options: Any) -> None:
    others = [each for each in options.env_option_overrides if each[0] != _SHARDED_TUNING]
    options.env_option_overrides = [*others, (_SHARDED_TUNING, False)]


def claim(key: Key) -> bool:
    """Returns true in the first process that calls this. That process must call `publish`."""
    try:
        _coordinator().key_value_set(_name(key, "claim"), "taken")
    except RuntimeError as error:
        return "ALREADY_EXISTS" not in str(error)
    return True


def publish(key: Key, value: bytes | None) -> None:
    """With no value, or one that the coordinator refuses, each process compiles for itself."""
    for content in (value or b"", b""):
        with contextlib.suppress(RuntimeError):
            _coordinator().key_value_set_bytes(_name(key, "value"), content)
            return


def receive(key: Key) -> bytes | None:
    patience = sys.modules["jax._src.config"].share_binary_between_hosts_timeout_ms.value
    try:
        return bytes(_coordinator().blocking_key_value_get_bytes(_name(key, "value"), patience))
    except RuntimeError:
        return None
