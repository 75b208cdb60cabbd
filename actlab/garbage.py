"""Spare the garbage collector the work that makes many objects and little garbage."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

_pauses = count()
_MOST_PAUSES = 16  # their garbage waits for a full collection, so it must not pile up


@contextmanager
def collector_paused() -> Iterator[None]:
    """Take a fifth off importing or tracing, unless the user has set the collector otherwise."""
    if not gc.isenabled() or gc.get_freeze_count() or next(_pauses) >= _MOST_PAUSES:
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.unfreeze()  # the new objects now count as old, without having been looked through
        gc.enable()
