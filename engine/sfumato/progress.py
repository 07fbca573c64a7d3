"""Progress on stderr: a bar on a terminal, and now and then a line in a log or a notebook."""

import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TypeVar

T = TypeVar("T")
Show = Callable[[int], object]

_FIRST_LINE_SECONDS = 10.0
_MOST_SECONDS_BETWEEN_LINES = 60.0


def progress_bar(wanted: bool, title: str, total: int, unit: str) -> AbstractContextManager[Show]:
    """Yields a function that takes how many are done."""
    if not (wanted and total and sys.stderr):
        return nullcontext(lambda done: None)
    return (_bar if total > 1 and sys.stderr.isatty() else _lines)(title, total, unit)


def tracked(
    items: Iterable[T], wanted: bool, title: str, unit: str = "image", total: int | None = None
) -> Iterator[T]:
    """``items``, with their progress. Those that have no length need ``total``."""
    total = len(items) if isinstance(items, Sized) and total is None else total
    with progress_bar(wanted, title, total or 0, unit) as show:
        for done, item in enumerate(items, 1):
            yield item
            show(done)


@contextmanager
def _bar(title: str, total: int, unit: str) -> Iterator[Show]:
    from tqdm import tqdm

    with tqdm(desc=title, total=total, unit=unit, leave=False, delay=0.2) as bar:
        yield lambda done: bar.update(done - bar.n)


@contextmanager
def _lines(title: str, total: int, unit: str) -> Iterator[Show]:
    """A thread writes them, so that one long item is no silence either."""
    start, over, done = time.monotonic(), threading.Event(), 0

    def show(count: int) -> None:
        nonlocal done
        done = count

    def write() -> None:
        pause = _FIRST_LINE_SECONDS
        while not over.wait(pause):
            state = f"{done:,} of {total:,} {unit}s" if total > 1 else "still running"
            print(f"{title}: {state} after {time.monotonic() - start:,.0f} s", file=sys.stderr, flush=True)
            pause = min(2 * pause, _MOST_SECONDS_BETWEEN_LINES)

    threading.Thread(target=write, name="sfumato-progress", daemon=True).start()
    try:
        yield show
    finally:
        over.set()
