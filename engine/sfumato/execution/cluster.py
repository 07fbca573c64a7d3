"""Running jobs on Dask distributed. Workers read and write shared storage; only small records travel."""

import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from sfumato.contracts.signatures import signature_of
from sfumato.errors import InputError, SfumatoError
from sfumato.execution.accounts import Accounts, StepFailure
from sfumato.execution.backends import Fulfilled
from sfumato.execution.pictures import Workplace
from sfumato.execution.shipping import Shipped, send_files_by_value, shipped
from sfumato.execution.sinks import Request, fulfil
from sfumato.execution.whole import Call, Reply, perform
from sfumato.extras import require
from sfumato.files import temporary_name
from sfumato.ownership import Recorder

_MOST_IMAGES_A_JOB = 32
_SECONDS_TO_CONNECT = 15
_KILLED = "the workers that tried it died, perhaps for want of memory"
_LOST = "the Dask scheduler was lost, or cancelled the work; start it and repeat the command to carry on"


@contextmanager
def client_of(scheduler: Any) -> Iterator[Any]:
    """``scheduler`` is an address, or a ``distributed.Client``, which is left open."""
    distributed = require("distributed", "dask", "Running on a cluster")
    if isinstance(scheduler, distributed.Client):
        with _watched(scheduler):
            yield _with_workers(scheduler)
        return
    try:
        client = distributed.Client(scheduler, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from error
    try:
        with _watched(client):
            yield _with_workers(client)
    finally:
        # A client that is closed while it tries to reconnect logs a traceback.
        before = logging.root.manager.disable
        logging.disable(logging.ERROR if _is_lost(client) else before)
        try:
            client.close()
        finally:
            logging.disable(before)


@contextmanager
def _watched(client: Any) -> Iterator[None]:
    """Dask reports the loss of its scheduler by whatever error the call in progress meets."""
    try:
        yield
    except Exception as error:
        if _is_lost(client) or isinstance(error, CancelledError):
            raise SfumatoError(_LOST) from error
        raise


def _is_lost(client: Any) -> bool:
    return bool(client.status != "running" or not (comm := client.scheduler_comm) or comm.comm.closed())


def _with_workers(client: Any) -> Any:
    try:
        client.wait_for_workers(1, timeout=4 * _SECONDS_TO_CONNECT)
    except TimeoutError:
        raise SfumatoError("the Dask scheduler has no workers; start some with 'dask worker'") from None
    return client


class Cluster:
    def __init__(self, client: Any, per_machine: int) -> None:
        self._client, self._per_machine = client, per_machine

    def check(self, plugins: Collection[type], cache: Path) -> None:
        """Find out before any work whether the workers have the plugins and see the cache."""
        readers = {plugin for plugin in plugins if signature_of(plugin).role == "selection"}
        for reader in readers:  # Those run here, and only their files travel.
            send_files_by_value(reader)
        classes = [shipped(plugin) for plugin in plugins if plugin not in readers]
        (probe := cache / "work" / temporary_name()).touch()
        try:
            answers = self._client.run(_inspect_worker, classes, probe, on_error="return")
        finally:
            probe.unlink()
        for worker, answer in answers.items():
            if answer is not None:
                raise SfumatoError(f"{worker}: {answer}")

    def fulfil(
        self, images: Iterable[list[Request]], workplace: Workplace, take: Callable[[list[Fulfilled]], None]
    ) -> None:
        from distributed import KilledWorker, as_completed

        waiting, workplace = iter(images), workplace._replace(threads=1)
        slots = 2 * max(1, sum(self._client.nthreads().values()))
        jobs: dict[Any, list[list[Request]]] = {}
        ended, size = as_completed(loop=self._client.loop), 1

        def submit(job: list[list[Request]]) -> None:
            future = self._client.submit(_run, _fulfil, _Sealed(job), _Sealed(workplace), pure=False)
            jobs[future] = job
            ended.add(future)

        try:
            while True:
                while len(jobs) < slots and (job := list(islice(waiting, size))):
                    submit(job)
                if not jobs:
                    return
                job = jobs.pop(future := next(ended))
                try:
                    answers, accounts = future.result()
                except KilledWorker:
                    if len(job) > 1:  # Find the one image that does it.
                        for requests in job:
                            submit([requests])
                    else:
                        request = job[0][0]
                        failure = StepFailure(request.stage.label, request.pictures[0].file.location, _KILLED)
                        take([([], Accounts(failures=[failure]))])
                    continue
                # Jobs of a quarter of a second keep the scheduler's share of the time small.
                seconds = sum(accounts.seconds.values()) / len(job)
                size = min(_MOST_IMAGES_A_JOB, 1 + int(0.25 / (seconds + 1e-6)))
                take([(answers, accounts)])
        finally:
            self._client.cancel(list(jobs))

    def perform(
        self, calls: Sequence[Call], workplace: Workplace, take: Callable[[list[Reply]], None]
    ) -> None:
        from distributed import KilledWorker, as_completed
        from distributed.comm.addressing import get_address_host

        queued = [call for call in calls if call.stage.component.exclusive]
        running: dict[Any, tuple[Call, str | None]] = {}
        ended = as_completed(loop=self._client.loop)

        def submit(call: Call, host: str | None) -> None:
            place = {"workers": [host]} if host else {}
            sealed = _Sealed(workplace._replace(threads=0 if host else 1))
            future = self._client.submit(_run, perform, _Sealed(call), sealed, pure=False, **place)
            running[future] = call, host
            ended.add(future)

        try:
            for call in calls:
                if not call.stage.component.exclusive:
                    submit(call, None)
            while queued or running:
                hosts = {get_address_host(address) for address in self._client.nthreads()}
                for future, (_, host) in list(running.items()):
                    if host and host not in hosts and not future.done():  # Its machine is gone.
                        queued.append(running.pop(future)[0])
                        future.cancel()
                busy = [host for _, host in running.values()]
                for host in [h for h in sorted(hosts) for _ in range(self._per_machine - busy.count(h))]:
                    if queued:
                        submit(queued.pop(0), host)
                with ended.thread_condition:
                    ended.thread_condition.wait_for(ended.has_ready, 1)
                for future in ended.next_batch(block=False):
                    if future in running:
                        call, _ = running.pop(future)
                        try:
                            take([future.result()])
                        except KilledWorker:
                            failure = StepFailure(call.stage.label, None, _KILLED)
                            take([Reply(call.key, None, Accounts(failures=[failure]))])
        finally:
            self._client.cancel(list(running))


class _Sealed:
    """Dask would otherwise search every list and tuple in an argument for tasks of its own."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _run(work: Callable[[Any, Workplace], Any], job: _Sealed, place: _Sealed) -> Any:
    from sfumato.threads import available_cores

    workplace = place.value
    return work(job.value, workplace._replace(threads=workplace.threads or available_cores()))


def _fulfil(images: list[list[Request]], workplace: Workplace) -> Fulfilled:
    with closing(Recorder(locking=True)) as recorder:
        return fulfil(images, workplace, recorder)


def _inspect_worker(classes: list[Shipped], probe: Path) -> str | None:
    if not probe.exists():
        return f"it does not see the cache {probe.parents[2]}; put that on shared storage, with --cache"
    try:
        for plugin in classes:
            plugin.load()
    except SfumatoError as error:
        return str(error)
    return None
