"""The ask/tell loop, which holds an optimizer to its contract, and the workers that run its trials."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sfumato.contracts.optimizer import Optimizer, Points, Space
from sfumato.engine import Engine
from sfumato.errors import PluginError, UsageError
from sfumato.registry.hooks import Role

Judge = Callable[[NDArray[Any]], Sequence[float]]
"""From ``[count, dimensions]`` points to their values, with NaN for a failure."""


def optimizer_of(
    engine: Engine,
    optimizer: str | Optimizer | None,
    settings: Mapping[str, Any],
    default: Role = "default optimizer",
) -> Optimizer:
    if optimizer is None:
        optimizer = engine.name_for(default)
    if isinstance(optimizer, Optimizer):
        return optimizer.changed(**settings) if settings else optimizer
    if not isinstance(optimizer, str):
        raise UsageError(f"expected an optimizer or its name, not {optimizer!r}")
    made: Optimizer = engine.create("optimizer", optimizer, settings)
    return made


def whole_number(name: str, value: Any, least: int) -> int:
    """People also write 5e4."""
    if not (isinstance(value, int | float | np.number) and value >= least and float(value).is_integer()):
        raise UsageError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def run_search(optimizer: Optimizer, space: Space, budget: int, seed: int, judge: Judge) -> None:
    """Have ``judge`` evaluate at most ``budget`` points, of which the space's start is the first."""
    if space.unit_start is not None:
        judge(_as_array([[dimension.start for dimension in space]], space, optimizer))
        if not (budget := budget - 1):
            return
    search = optimizer.start(space, budget, seed)
    while budget > 0 and (asked := search.ask()) is not None and len(asked):
        values = judge(_as_array(asked[:budget], space, optimizer))
        if (budget := budget - len(asked)) >= 0:
            search.tell(values)


def _as_array(asked: Points, space: Space, optimizer: Optimizer) -> NDArray[Any]:
    """A copy, since an optimizer may go on to change its own."""
    if isinstance(asked, np.ndarray) and asked.dtype == space.dtype == np.float64:
        points, (low, high) = np.array(asked), space.bounds
        if points.shape[1:] == low.shape and ((points >= low) & (points <= high)).all():
            return points
    name, points = type(optimizer).__name__, np.empty((len(asked), len(space)), space.dtype)
    for row, point in enumerate(asked):
        if not hasattr(point, "__len__") or len(point) != len(space):
            raise PluginError(f"{name}: ask must return a list of points, each with {len(space)} value(s)")
        for axis, (dimension, value) in enumerate(zip(space, point, strict=True)):
            if not dimension.holds(value):
                raise PluginError(
                    f"{name} asked for {value!r}, which dimension {axis} does not hold; "
                    "space.from_unit gives valid points from shares in 0..1"
                )
            kind = dimension.kind
            points[row, axis] = (
                value if kind == "categorical" else (int if kind == "integer" else float)(value)
            )
    return points


@contextmanager
def pool_of(workers: Any) -> Iterator[Executor | None]:
    """``workers`` is a number of threads, an ``Executor``, or a Dask client or scheduler's address."""
    if isinstance(workers, Executor):
        yield workers
    elif isinstance(workers, str) or hasattr(workers, "get_executor"):
        from sfumato.execution.cluster import client_of

        with client_of(workers) as client:
            yield client.get_executor(pure=False)
    elif (threads := whole_number("workers", workers, 1)) == 1:
        yield None
    else:
        with ThreadPoolExecutor(threads) as pool:
            yield pool
