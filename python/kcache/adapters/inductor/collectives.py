"""Notices a compile that talks to other ranks.

Such a compile must hold no lease, because the ranks that it waits for would wait for the lease. It
must not be stored either, because a rank that hits would leave the others waiting.
"""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator

_POLL_SECONDS = 0.05


def count() -> int | None:
    """Returns how many collectives this rank has begun, or None if a backend does not say."""
    c10d = sys.modules.get("torch.distributed.distributed_c10d")
    try:
        counts: list[int] = [
            group._get_backend(device)._get_sequence_number_for_group()
            for group in (list(c10d._world.pg_map) if c10d else ())
            for device in group._device_types
        ]
    except (AttributeError, RuntimeError):
        return None
    return sum(counts)


@contextlib.contextmanager
def watch(on_collective: Callable[[], None]) -> Iterator[None]:
    """Calls the function from another thread, if a collective begins while the block runs."""
    c10d = sys.modules.get("torch.distributed.distributed_c10d")
    if not c10d or not c10d.is_initialized():
        yield
        return
    before, ended = count(), threading.Event()

    def poll() -> None:
        while not ended.wait(_POLL_SECONDS):
            if count() != before:
                on_collective()
                return

    thread = threading.Thread(target=poll, name="kcache", daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
