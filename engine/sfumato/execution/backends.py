"""Where jobs run. The default is this machine's threads: kernels and codecs release the GIL."""

import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, Protocol, TypeVar

from sfumato.execution.accounts import Accounts
from sfumato.execution.pictures import Workplace
from sfumato.execution.sinks import Answer, Request, fulfil, takes_batches
from sfumato.execution.whole import Call, Reply, perform
from sfumato.images.limits import BATCH_IMAGES
from sfumato.ownership import Recorder

T = TypeVar("T")
Fulfilled = tuple[list[Answer], Accounts]

_SECONDS_BETWEEN_REPORTS = 0.2


class Backend(Protocol):
    """``take`` is called on the calling thread, with the jobs that have ended, also after Ctrl-C."""

    def fulfil(
        self, images: Iterable[list[Request]], workplace: Workplace, take: Callable[[list[Fulfilled]], None]
    ) -> None: ...

    def perform(
        self, calls: Sequence[Call], workplace: Workplace, take: Callable[[list[Reply]], None]
    ) -> None: ...


class Threads:
    def fulfil(
        self, images: Iterable[list[Request]], workplace: Workplace, take: Callable[[list[Fulfilled]], None]
    ) -> None:
        recorders: dict[int, Recorder] = defaultdict(Recorder)

        def work(group: list[list[Request]], place: Workplace) -> Fulfilled:
            return fulfil(group, place, recorders[threading.get_ident()])

        try:
            _share(work, _grouped(images, workplace.threads), workplace, take)
        finally:
            for recorder in recorders.values():
                recorder.close()

    def perform(
        self, calls: Sequence[Call], workplace: Workplace, take: Callable[[list[Reply]], None]
    ) -> None:
        _share(perform, [call for call in calls if not call.stage.component.exclusive], workplace, take)
        for call in calls:
            if call.stage.component.exclusive:
                take([perform(call, workplace)])


def _grouped(images: Iterable[list[Request]], threads: int) -> Iterator[list[list[Request]]]:
    """One image to a job, unless a step takes batches. Those grow slowly, so that threads end together."""
    group = []
    for count, requests in enumerate(images):
        group.append(requests)
        size = min(count // (4 * threads), BATCH_IMAGES) if any(map(takes_batches, requests)) else 1
        if len(group) >= size:
            yield group
            group = []
    if group:
        yield group


def _share(
    work: Callable[[Any, Workplace], T],
    jobs: Iterable[Any],
    workplace: Workplace,
    take: Callable[[list[T]], None],
) -> None:
    """Each thread holds one job at a time. After Ctrl-C it finishes that one and takes no other."""
    waiting = iter(jobs)
    first = deque(job for _, job in zip(range(max(2, workplace.threads)), waiting, strict=False))
    if len(first) < 2:
        # On this thread, where Ctrl-C reaches it at once.
        take([work(job, workplace) for job in first])
        return
    workers = min(len(first), workplace.threads)
    workplace = workplace._replace(threads=workplace.threads // workers)
    done: deque[T] = deque()
    turn, go, stop = threading.Lock(), threading.Event(), threading.Event()

    def take_turns() -> None:
        go.wait()  # A pool that is interrupted while it starts a thread does not wait for that thread.
        try:
            while not stop.is_set():
                with turn:
                    job = first.popleft() if first else next(waiting, None)
                if job is None:
                    return
                done.append(work(job, workplace))
        except BaseException:
            stop.set()
            raise

    try:
        with ThreadPoolExecutor(workers) as pool:
            try:
                futures = [pool.submit(take_turns) for _ in range(workers)]
                go.set()
                while wait(futures, _SECONDS_BETWEEN_REPORTS).not_done:
                    take([done.popleft() for _ in range(len(done))])
            finally:
                stop.set()
                go.set()
    finally:
        take(list(done))
    for future in futures:
        future.result()
