"""All the trials of one search: running them a generation at a time, and what they found."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, Executor, as_completed
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from sfumato.errors import SfumatoError
from sfumato.optimization.log import LogWriter
from sfumato.optimization.trial import Answers, Objective, Rows, Trial, attempts, attempts_together, failed
from sfumato.tables import Table

# Two functions, or two objects, may be alike in name and in print.
_key_of = msgspec.json.Encoder(
    enc_hook=lambda x: x.tolist() if hasattr(x, "tolist") else {"id": id(x)}
).encode


class Trials:
    """Whatever order trials end in, they are numbered and answered in the order asked.

    With ``once``, a candidate that comes again takes its earlier outcome. ``watch`` is told how many have
    ended. A ``vectorized`` objective gets a generation's arguments together, on this thread.
    """

    def __init__(
        self,
        pool: Executor | None = None,
        log: LogWriter | None = None,
        *,
        once: bool = False,
        maximize: bool = False,
        vectorized: bool = False,
        watch: Callable[[int], object] | None = None,
    ) -> None:
        self._pool, self._log, self._once, self._watch = pool, log, once, watch
        self._vectorized, self.maximize = vectorized, maximize
        self._first_with: dict[bytes, int] = {}
        self._ended: list[Trial] = []
        self._unread: list[Iterator[Trial]] = []
        self._costs: list[NDArray[np.float64]] = []
        self._best: tuple[float, Callable[[], Trial]] | None = None
        self.count = 0
        self.resumed = 0
        """How many were taken from the log."""

    @property
    def ended(self) -> list[Trial]:
        """Those of finished generations, in order."""
        for generation in self._unread:
            self._ended += generation
        self._unread.clear()
        return self._ended

    @property
    def best(self) -> Trial:
        """The earliest of the best."""
        if not self.count:
            raise SfumatoError("the optimizer asked for no points")
        if self._best is None:
            raise SfumatoError(f"all {self.count:,} trials failed; the first: {self.ended[0].error}")
        return self._best[1]()

    @property
    def history(self) -> NDArray[np.float64]:
        """The best value so far, after each trial."""
        lowest: NDArray[np.float64] = np.fmin.accumulate(np.concatenate(self._costs))
        return -lowest if self.maximize else lowest

    def run(self, objective: Objective, candidates: Rows, arguments: Rows | None = None) -> list[float]:
        """What to tell an optimizer of the candidates. The objective gets ``arguments``, if given."""
        arguments, first = candidates if arguments is None else arguments, self.count
        if self._pool or self._log or self._once or self._watch:
            trials = self._one_by_one(objective, candidates, arguments)
            values, trial_at = np.array([trial.value for trial in trials], float), trials.__getitem__
            self._unread.append(iter(trials))
        else:
            answers = (attempts_together if self._vectorized else attempts)(objective, arguments)
            values = answers.values
            self._unread.append(answers.trials(first, candidates))

            def trial_at(at: int) -> Trial:  # type: ignore[misc]
                return list(answers.trials(first, candidates))[at]

        self._costs.append(costs := -values if self.maximize else values)
        if (lowest := np.fmin.reduce(costs)) < (self._best[0] if self._best else math.inf):
            self._best = lowest, lambda: trial_at(int(np.nanargmin(costs)))
        self.count += len(costs)
        told: list[float] = costs.tolist()
        return told

    def _one_by_one(self, objective: Objective, candidates: Rows, arguments: Rows) -> list[Trial]:
        x = dict(enumerate(candidates, self.count))
        done = {n: trial for n in x if self._log and (trial := self._log.recall(n, x[n]))}
        if self._log:
            probes = {n: copy.copy(arguments[n - self.count]) for n in done if n in self._log.probes}
            for numbers, answers in self._answers(objective, probes):
                for number, trial in zip(numbers, answers.trials(0, numbers), strict=True):
                    self._log.compare(done[number], trial)
            if not self._log.failures_hold:
                done = {n: trial for n, trial in done.items() if trial.value is not None}
        self.resumed += len(done)
        firsts = {n: self._first_with.setdefault(_key_of(x[n]), n) if self._once else n for n in x}

        def keep(trial: Trial) -> None:
            done[trial.number] = trial
            if self._log:
                self._log.append(trial)
            if self._watch:
                self._watch(self.count + len(done))

        new = {n: arguments[n - self.count] for n in x if n not in done and firsts[n] == n}
        for numbers, answers in self._answers(objective, new):
            for number, trial in zip(numbers, answers.trials(0, numbers), strict=True):
                keep(msgspec.structs.replace(trial, number=number, x=x[number]))
        for number in [number for number in x if number not in done]:
            earlier = done.get(firsts[number]) or self.ended[firsts[number]]
            keep(msgspec.structs.replace(earlier, number=number, seconds=0.0, repeats=earlier.number))
        return [done[number] for number in x]

    def _answers(self, objective: Objective, jobs: dict[int, Any]) -> Iterator[tuple[list[int], Answers]]:
        """As they end."""
        if self._vectorized and jobs:
            yield list(jobs), attempts_together(objective, list(jobs.values()))
        elif self._pool is None:
            yield from (([number], attempts(objective, [argument])) for number, argument in jobs.items())
        else:
            futures = {self._pool.submit(attempts, objective, (one,)): n for n, one in jobs.items()}
            try:
                for future in as_completed(futures):
                    if isinstance(error := future.exception(), BrokenExecutor):
                        raise SfumatoError(f"the workers are gone: {error}") from error
                    # It could not be sent, or it killed each worker that tried it.
                    lost = isinstance(error, Exception) and Answers.of([failed(error)], [0.0])
                    yield [futures[future]], lost or future.result()
            finally:
                for future in futures:
                    future.cancel()


def table_of(trials: Iterable[Trial]) -> Table:
    """A row for each trial, with a column for each named dimension and each detail."""
    rows = []
    for trial in trials:
        own = {"trial": trial.number, "value": trial.value, "seconds": trial.seconds, "error": trial.error}
        x = trial.x.tolist() if hasattr(trial.x, "tolist") else trial.x
        more = {**(x if isinstance(x, Mapping) else {"x": x}), **(trial.details or {})}
        rows.append(own | {f"{name} (own)" if name in own else name: item for name, item in more.items()})
    return Table(rows)
