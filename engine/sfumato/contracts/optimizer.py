"""The optimizer contract: ask for points of a typed space, and be told their values."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sfumato.contracts.component import Component
from sfumato.errors import PluginError

Points = Sequence[Sequence[Any]] | NDArray[Any]
"""A row for each point, with a value for each dimension."""


class Dimension(NamedTuple):
    """One axis of a search space: an interval with both ends included, or ``choices``.

    >>> Dimension("integer", 1, 4).from_unit(np.array([0, 0.5, 1]))
    array([1, 3, 4])
    """

    kind: Literal["real", "log", "integer", "categorical"]
    low: float = 0.0
    high: float = 1.0
    choices: tuple[Any, ...] = ()
    start: Any = None
    """The user's own guess, if there is one. An optimizer may begin there."""

    def from_unit(self, shares: NDArray[np.float64]) -> NDArray[Any]:
        """The values at these shares of the way along. Whole numbers and choices each get an equal part."""
        if self.kind == "categorical":
            places = Dimension("integer", 0, len(self.choices) - 1).from_unit(shares)
            return np.fromiter(self.choices, object, len(self.choices)).take(places)
        if self.kind == "integer":
            count = int(self.high) - int(self.low) + 1
            return int(self.low) + np.minimum((shares * count).astype(np.int64), count - 1)
        if self.kind == "log":
            exponents = Dimension("real", np.log(self.low), np.log(self.high)).from_unit(shares)
            return np.asarray(np.exp(exponents).clip(self.low, self.high))
        return np.minimum(self.low + shares * (self.high - self.low), self.high)

    def to_unit(self, value: Any) -> float:
        """The share at which ``from_unit`` gives this value."""
        if self.kind == "categorical":
            return (self._place(value) + 0.5) / len(self.choices)
        if self.kind == "integer":
            return float(value - self.low + 0.5) / (self.high - self.low + 1)
        low, high, value = (np.log if self.kind == "log" else np.array)([self.low, self.high, value])
        return float((value - low) / (high - low)) if high > low else 0.5

    def holds(self, value: Any) -> bool:
        if self.kind == "categorical":
            return self._place(value) >= 0
        inside = isinstance(value, int | float | np.number) and self.low <= value <= self.high
        return bool(inside and (self.kind != "integer" or value == int(value)))

    def _place(self, value: Any) -> int:
        """Among the choices, or -1."""
        try:
            return self.choices.index(value)
        except ValueError:  # Also if a choice is an array, whose == is no truth value.
            return next((at for at, choice in enumerate(self.choices) if choice is value), -1)


class Space(tuple[Dimension, ...]):
    """A tuple of dimensions. An optimizer can work in the unit cube and leave their kinds to this.

    >>> space = Space([Dimension("real", -1, 1), Dimension("real", 0, 10)])
    >>> space.from_unit([[0.5, 0.5]])  # [points, dimensions]
    array([[0., 5.]])
    """

    started = False
    """Whether the user gave a start, which may be None where that is a choice."""

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        """Of an array of points: float64, int64, or object if the kinds are mixed."""
        kinds = {dimension.kind for dimension in self}
        return np.dtype(float if kinds <= {"real", "log"} else np.int64 if kinds == {"integer"} else object)

    @cached_property
    def bounds(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        return np.array([d.low for d in self], float), np.array([d.high for d in self], float)

    @cached_property
    def _is_box(self) -> bool:
        return all(dimension.kind == "real" for dimension in self)

    def from_unit(self, shares: ArrayLike) -> NDArray[Any]:
        """The points at ``[count, dimensions]`` shares in 0..1."""
        shares = np.asarray(shares, np.float64)
        points: NDArray[Any] = np.empty(shares.shape, self.dtype)
        if self._is_box:
            low, high = self.bounds
            np.minimum(low + shares * (high - low), high, out=points)
            return points
        for axis, dimension in enumerate(self):
            points[:, axis] = dimension.from_unit(shares[:, axis])
        return points

    @property
    def unit_start(self) -> list[float] | None:
        """The user's guess in the unit cube, if it covers every dimension."""
        if self.started or all(d.start is not None for d in self):
            return [d.to_unit(d.start) for d in self]
        return None


class Search(Protocol):
    """One run. ``ask`` and ``tell`` alternate, from one thread.

    The seed and the values told must fix every point asked, so that replaying the values resumes a run.

    >>> optimizer = sfumato.default_engine().create("optimizer", "random")
    >>> search = optimizer.start(Space([Dimension("real", 0, 1)]), budget=10, seed=0)
    >>> points = search.ask()
    >>> search.tell([x**2 for (x,) in points])
    """

    def ask(self) -> Points:
        """The next points, which may be evaluated side by side. None at all ends the search.

        Points beyond the budget are dropped, and then ``tell`` is not called again.
        """

    def tell(self, values: Sequence[float]) -> None:
        """The values of the points last asked, in order. Lower is better; NaN is a failed trial."""


class Optimizer(Component):
    """Implement ``start``.

    >>> class Sweep:
    ...     def __init__(self, points):
    ...         self.points = points
    ...     def ask(self):
    ...         return self.points
    ...     def tell(self, values):
    ...         self.points = []
    >>> class Diagonal(Optimizer):
    ...     def start(self, space, budget, seed):
    ...         return Sweep(space.from_unit([[share] * len(space) for share in np.linspace(0, 1, budget)]))
    >>> sfumato.minimize(lambda x: abs(x[0] - 3), [(0, 4)], Diagonal(), budget=5).x
    array([3.])
    """

    plugin_kind: ClassVar[str] = "optimizer"

    def start(self, space: Space, budget: int, seed: int) -> Search:
        """Begin a search that will evaluate at most ``budget`` points."""
        raise PluginError(f"{type(self).__name__} must define start(self, space, budget, seed)")
