"""Tuning a graph: each trial runs what its metric needs, and the cache spares what trials share."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from sfumato.contracts.component import literal
from sfumato.contracts.optimizer import Dimension, Optimizer, Points, Search, Space
from sfumato.errors import SfumatoError, UsageError
from sfumato.graphs.graph import Graph
from sfumato.optimization import minimize as search
from sfumato.optimization.loop import optimizer_of, whole_number
from sfumato.optimization.spaces import space_of
from sfumato.optimization.trial import Hopeless
from sfumato.ownership import check_destination

DEFAULT_BUDGET = 60
_TABLES = (".csv", ".json")


def tune_graph(
    graph: Graph,
    space: Mapping[str, Any],
    params: Mapping[str, Any],
    *,
    maximize: str | None = None,
    minimize: str | None = None,
    budget: int = DEFAULT_BUDGET,
    start: Mapping[str, Any] | None = None,
    cache: Any = True,
    threads: int | None = None,
    scheduler: Any = None,
    optimizer: str | Optimizer | None = None,
    **options: Any,
) -> search.Optimum:
    step, name = _checked_metric(graph, space, params, maximize, minimize)
    if "log" in options:  # A log could not tell that the graph or its images had changed.
        raise UsageError("a graph's trials resume from the cache, not a log; save them with best.table.save")
    running = {"cache": cache, "threads": threads, "scheduler": scheduler}

    def metric(point: dict[str, Any]) -> float:
        run = graph.run({**params, **point}, only=step, report=False, publish=False, **running)
        if run.failures:  # A mean over fewer images could not be compared with the others.
            raise SfumatoError(str(run.failures[0]))
        try:
            return run.metric(step, name)
        except UsageError as error:
            raise Hopeless(str(error)) from None

    start = start or _as_written(graph, space, step, params)
    options |= {"maximize": bool(maximize), "once": True, "engine": graph.engine}
    if math.prod(map(_count, space_of(space))) <= whole_number("budget", budget, 1):
        # An optimizer would come to some points again, and might never come to the best.
        own = optimizer_of(graph.engine, optimizer, {}).parameters
        optimizer, options = _EveryPoint(), {key: value for key, value in options.items() if key not in own}
    return search.minimize(metric, space, optimizer, budget=budget, start=start, **options)


def check_outputs(
    graph: Graph, space: Mapping[str, Any], params: Mapping[str, Any], trials: Path | None, **running: Any
) -> None:
    """Refuse before the search what saving its trials, or the run with its best point, would refuse."""
    dimensions = space_of(space)
    middle = dict(zip(space, dimensions.from_unit([[0.5] * len(space)]).tolist()[0], strict=True))
    if trials:
        check_destination(trials, _TABLES, [dimension.choices for dimension in dimensions])
    try:
        graph.check({**params, **middle})
    except UsageError:
        return  # The search names a fault of the space better.
    if trials:
        graph.check_output(trials, _TABLES, {**params, **middle})
    graph.run({**params, **middle}, dry_run=True, **running)


def _values(dimension: Dimension) -> Sequence[Any]:
    return dimension.choices or range(int(dimension.low), int(dimension.high) + 1)


def _count(dimension: Dimension) -> float:
    return len(_values(dimension)) if dimension.kind in ("categorical", "integer") else math.inf


class _EveryPoint(Optimizer):
    def start(self, space: Space, budget: int, seed: int) -> Search:
        tried = tuple(dimension.start for dimension in space) if space.started else None
        return _AllAtOnce([point for point in product(*map(_values, space)) if point != tried])


class _AllAtOnce:
    def __init__(self, points: Points) -> None:
        self._points = points

    def ask(self) -> Points:
        return self._points

    def tell(self, values: Sequence[float]) -> None:
        self._points = []


def _checked_metric(
    graph: Graph, space: Any, params: Mapping[str, Any], maximize: str | None, minimize: str | None
) -> tuple[str, str]:
    """The metric's step and name, once it is clear that every varied parameter reaches that step."""
    metric = maximize or minimize
    if (maximize and minimize) or not isinstance(metric, str) or "." not in metric:
        raise UsageError("give either maximize or minimize, as STEP.COLUMN, such as scores.ods")
    if not isinstance(space, Mapping):
        raise UsageError('name the parameters to vary, as in {"smooth.sigma": (0, 5)}')
    if fixed := space.keys() & params.keys():
        raise UsageError(f"{min(fixed)} is both set and varied")
    step, _, name = metric.partition(".")
    # Inside the ends, which a parameter's limits may exclude.
    rows = space_of(space).from_unit([[0.001] * len(space), [0.999] * len(space)]).tolist()
    low, high = (dict(zip(space, row, strict=True)) for row in rows)

    def planned(point: Mapping[str, Any]) -> list[Any]:
        try:
            tasks = graph.needed_for(step, {**params, **point})
        except UsageError as error:
            if _takes_whole_numbers(graph, params, point):
                raise UsageError(f"{error}; for whole numbers, add integer to the range") from None
            raise
        if tasks[-1].signature.gives in ("images", None):
            raise UsageError(
                f"the step {step} gives images, so it has no {name}; add a step that scores them"
            )
        if any(getattr(task.plugin, "always_runs", False) for task in tasks):
            raise UsageError(f"{metric} depends on a step that itself tunes, which cannot be nested")
        return [(task.use, task.plugin, repr(task.parameters)) for task in tasks]

    at_low = planned(low)
    for varied in space:
        if low[varied] != high[varied] and planned(low | {varied: high[varied]}) == at_low:
            raise UsageError(f"{varied} does not reach the step {step}, so varying it would change nothing")
    return step, name


def _takes_whole_numbers(graph: Graph, params: Mapping[str, Any], point: Mapping[str, Any]) -> bool:
    """Whether the graph refuses this point, but takes it with every fraction rounded up."""
    whole = {name: math.ceil(x) if isinstance(x, float) else x for name, x in point.items()}
    try:
        graph.check({**params, **whole})
    except UsageError:
        return False
    return True


def _as_written(
    graph: Graph, space: Mapping[str, Any], step: str, params: Mapping[str, Any]
) -> dict[str, Any] | None:
    """The graph's own values, if the space holds them all. Tried first, they are the score to beat."""
    try:
        values, tasks = graph.values_of(params), graph.needed_for(step, params)
    except UsageError:  # A varied parameter has no value of its own.
        return None
    for task in tasks:
        own = task.component.parameters if task.component else {}
        values |= {f"{task.step}.{key}": value for key, value in own.items()}
    for name, mapping in list(values.items()):
        if isinstance(mapping, dict):
            values |= {f"{name}.{key}": item for key, item in mapping.items()}
    start = {name: literal(values.get(name)) for name in space}
    held = all(d.holds(value) for d, value in zip(space_of(space), start.values(), strict=True))
    return start if held else None
