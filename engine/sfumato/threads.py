"""Sharing one job between threads. The kernels release the GIL, so plain threads scale."""

import os
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING, TypeVar

from sfumato.errors import UsageError

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

T = TypeVar("T")

# Below this many pixels or rows, starting a thread costs more than it saves.
_ITEMS_PER_THREAD = 400_000


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count(threads: int | None, items: int) -> int:
    """How many threads a job of ``items`` gets: at most ``threads``, or the cores if that is None."""
    if threads is not None and not (hasattr(threads, "__index__") and threads >= 1):
        raise UsageError(f"threads must be at least 1 and a whole number, not {threads!r}")
    worthwhile = items // _ITEMS_PER_THREAD
    return 1 if worthwhile < 2 else min(worthwhile, threads or available_cores())


def in_bands(work: Callable[[int, int], T], start: int, stop: int, threads: int) -> list[T]:
    """Call ``work(first, last)`` on equal parts of ``start:stop``, one part to a thread.

    >>> in_bands(lambda first, last: (first, last), 0, 10, threads=2)
    [(0, 5), (5, 10)]
    """
    threads = min(threads, stop - start)
    if threads <= 1:
        return [work(start, stop)]
    own, *others = pairwise(start + (stop - start) * part // threads for part in range(threads + 1))
    futures = [_pool(os.getpid()).submit(work, *band) for band in others]
    try:
        first = work(*own)
    finally:
        # Nothing may still be writing to the caller's arrays when an error reaches it.
        for future in futures:
            future.exception()
    return [first, *(future.result() for future in futures)]


@cache
def _pool(_process: int) -> "ThreadPoolExecutor":
    """Threads start on demand and are kept: a new one often shares its parent's core for milliseconds.

    A forked process gets a pool of its own.
    """
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(1024, "sfumato")
