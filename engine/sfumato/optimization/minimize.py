"""``sfumato.minimize``."""

import os
from collections.abc import Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sfumato.contracts.optimizer import Optimizer, Space
from sfumato.engine import Engine, default_engine
from sfumato.errors import UsageError
from sfumato.optimization.log import LogWriter, identity_of
from sfumato.optimization.loop import optimizer_of, pool_of, run_search, whole_number
from sfumato.optimization.spaces import space_of
from sfumato.optimization.trial import Objective, Rows, Trial
from sfumato.optimization.trials import Trials, table_of
from sfumato.progress import progress_bar
from sfumato.tables import Table


class Optimum:
    """The best point ``x`` of a search and its ``value``, with every trial."""

    def __init__(self, trials: Trials) -> None:
        best = trials.best
        assert best.value is not None
        self.x: Any = best.x.copy()
        self.value, self.details, self._trials = best.value, best.details or {}, trials

    def __getstate__(self) -> dict[str, Any]:
        """So that a search in another process can return it."""
        return {name: getattr(self, name) for name in ("x", "value", "details", "trials", "history")}

    @cached_property
    def trials(self) -> list[Trial]:
        return self._trials.ended

    @property
    def failures(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.value is None]

    @cached_property
    def history(self) -> NDArray[np.float64]:
        """The best value so far, after each trial."""
        return self._trials.history

    @cached_property
    def table(self) -> Table:
        return table_of(self.trials)

    def draw(self, axes: Any) -> None:
        """Every trial and the best so far, on a matplotlib ``Axes``."""
        axes.plot(np.array([trial.value for trial in self.trials], float), ".", alpha=0.4, label="trial")
        axes.step(range(len(self.trials)), self.history, where="post", label="best so far")
        axes.set(xlabel="trial", ylabel="value")
        axes.legend()

    def __repr__(self) -> str:
        failed = f", {len(self.failures):,} failed" if self.failures else ""
        return f"<Optimum {self.value:.6g} at {self.x}; {len(self.trials):,} trials{failed}>"

    def _repr_html_(self) -> str:
        from sfumato.pages.notebook import cell

        return cell(repr(self)[1:-1], plots={"trials": self.draw})


def minimize(
    objective: Objective,
    space: Any,
    optimizer: str | Optimizer | None = None,
    *,
    budget: int = 1000,
    seed: int = 0,
    start: Any = None,
    maximize: bool = False,
    vectorized: bool = False,
    once: bool = False,
    workers: Any = 1,
    log: str | os.PathLike[str] | None = None,
    identity: str | None = None,
    noisy: bool = False,
    progress: bool = False,
    engine: Engine | None = None,
    **settings: Any,
) -> Optimum:
    """Search ``space`` for the lowest value of ``objective``, in at most ``budget`` trials.

    >>> minimize(lambda x: ((x - 1) ** 2).sum(), [(-5, 5)] * 3, budget=5000).x.round(3)
    array([1., 1., 1.])

    A list of dimensions gives the objective an array, and a mapping of them gives it a dict. A
    ``vectorized`` objective gets a generation: rows of points, or a dict of columns. With ``once``, a point
    that comes again is not evaluated again. ``workers`` is a number of threads, an ``Executor``, or a Dask
    client or address, and never changes the result. ``settings`` are the optimizer's parameters.
    The default optimizer is gsa.

    The same ``log`` resumes a killed search, if the objective has the same ``identity`` (by default its name)
    and gives the logged values again for a few trials. That test is left out if it is ``noisy``.
    """
    if not callable(objective):
        raise UsageError(f"the objective must be a function, not {objective!r:.60}")
    names = list(space) if isinstance(space, Mapping) else None
    dimensions = space_of(space, start)
    budget, seed = whole_number("budget", budget, 1), whole_number("seed", seed, 0)
    configured = optimizer_of(engine or default_engine(), optimizer, settings)
    writer = None
    if log:
        if not isinstance(log, str | os.PathLike):
            raise UsageError(f"log takes the path of a file, not {log!r}; for a bar, give progress=True")
        name = getattr(objective, "__name__", "") if identity is None else identity
        about = {"names": names, "objective": name, "maximize": maximize}
        search = identity_of(configured, dimensions, budget, seed, **about)
        writer = LogWriter(Path(log), search, probed=not noisy)
    if vectorized:
        objective = partial(_on_generation, objective, dimensions, names)
    with pool_of(workers) as pool, progress_bar(progress, "search", budget, "trial") as show:
        options = {"once": once, "maximize": maximize, "vectorized": vectorized}
        trials = Trials(pool, writer, **options, watch=show if progress else None)

        def each(points: NDArray[Any]) -> Rows:
            return [dict(zip(names, row, strict=True)) for row in points.tolist()] if names else points

        def judge(points: NDArray[Any]) -> list[float]:
            # The objective gets copies, which it is free to change.
            return trials.run(objective, each(points), points if vectorized else each(points.copy()))

        run_search(configured, dimensions, budget, seed, judge)
    return Optimum(trials)


def _on_generation(objective: Objective, space: Space, names: list[Any] | None, rows: Rows) -> Any:
    points = np.array(rows)
    if names:
        types = {"integer": np.int64, "categorical": object}
        columns = (points[:, axis].astype(types.get(d.kind, float)) for axis, d in enumerate(space))
        return objective(dict(zip(names, columns, strict=True)))
    numeric = points.dtype == object and all(dimension.kind != "categorical" for dimension in space)
    return objective(points.astype(float) if numeric else points)
