"""A fuzzy measure: its integrals, and what it says about its sources."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from math import comb
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sfumato.blocks import integrals
from sfumato.blocks.measure_fitting import MeasureFit
from sfumato.blocks.owa import checked_weights
from sfumato.errors import UsageError, check_known
from sfumato.extras import require
from sfumato.pages.plots import save_plot
from sfumato.tables import Table

_ROUNDING = 1e-6
_BLOCK = 2**15
_LONGEST_NAME = 24


class FuzzyMeasure:
    """What each set of sources is worth: 0 for none, 1 for all, and never less for a set than for a part.

    >>> measure = FuzzyMeasure({"radar": 0.5, "camera": 0.2})
    >>> float(measure.choquet([0.4, 0.9]))
    0.5

    ``values`` is a mapping from names and tuples of names, where a set that is left out is worth its best
    part; or ``2**n`` numbers, of which number k belongs to the sources that are k's bits.
    """

    def __init__(self, values: ArrayLike | Mapping[Any, float], names: Sequence[str] | None = None) -> None:
        if isinstance(values, Mapping):
            self._name(names or list(dict.fromkeys(name for key in values for name in _listed(key))))
            table = self._completed(values)
        else:
            table = np.array(values, np.float64)
            count = table.size.bit_length() - 1
            if table.shape != (2**count,):
                raise UsageError(f"a measure of n sources is a list of 2**n values, not shape {table.shape}")
            self._name([str(number) for number in range(count)] if names is None else names)
            if len(self.names) != count:
                raise UsageError(f"there are {len(self.names)} names for {count} sources")
        self._check(table)
        table.flags.writeable = False
        self.values: NDArray[np.float64] = table

    @classmethod
    def of_owa(cls, weights: ArrayLike, names: Sequence[str] | None = None) -> Self:
        """The measure whose Choquet integral is this ordered weighted average."""
        shares = checked_weights(weights)
        integrals.check_sources(len(shares))
        return cls(np.append(0, shares.cumsum())[integrals.members(len(shares)).sum(axis=1)], names)

    @classmethod
    def fit(cls, values: ArrayLike, targets: ArrayLike, names: Sequence[str] | None = None) -> Self:
        """The measure whose Choquet integral of ``values``, ``[..., sources]``, best follows ``targets``."""
        array = np.atleast_1d(values)
        fit = MeasureFit(array.shape[-1])
        fit.add(np.moveaxis(array, -1, 0), targets)
        return cls(fit.solve(), names)

    def __getitem__(self, sources: str | Iterable[str]) -> float:
        return float(self.values[self._row(sources)])

    def __repr__(self) -> str:
        shares = ", ".join(
            f"{name} {value:.3f}" for name, value in zip(self.names, self.shapley, strict=True)
        )
        return f"<FuzzyMeasure with Shapley values {shares}>"

    def choquet(self, values: ArrayLike, axis: int = -1) -> NDArray[Any]:
        """The Choquet integral of the sources along ``axis``."""
        return self._integral(integrals.choquet, values, axis)

    def sugeno(self, values: ArrayLike, axis: int = -1) -> NDArray[Any]:
        """The Sugeno integral of the sources along ``axis``, which lie in 0..1."""
        return self._integral(integrals.sugeno, values, axis)

    @property
    def shapley(self) -> NDArray[np.float64]:
        """What each source adds on average, over all orders of joining. The values sum to 1."""
        return np.array([self._index(source) for source in range(len(self.names))])

    @property
    def interactions(self) -> NDArray[np.float64]:
        """``[n, n]`` in -1..1: above 0 for a pair that is needed together, below 0 where either will do."""
        sources = range(len(self.names))
        return np.array([[0 if a == b else self._index(a, b) for b in sources] for a in sources])

    @property
    def table(self) -> Table:
        """For each source, its Shapley value and its interaction with each other."""
        return Table(
            {"source": name, "shapley": float(value)}
            | {f"with {other}": float(index) for other, index in zip(self.names, row, strict=True)}
            for name, value, row in zip(self.names, self.shapley, self.interactions, strict=True)
        )

    def plot(self, path: str | os.PathLike[str]) -> Path:
        """Write a picture of the Shapley values and the interaction indices."""
        require("matplotlib", "analysis", "Plotting")
        save_plot(self.draw, Path(path))
        return Path(path)

    def draw(self, axes: Any) -> None:
        """The same picture, on a matplotlib ``Axes``."""
        names, shapley, interactions = self.names, self.shapley, self.interactions
        count = len(names)
        places, font = range(count), 9 if count < 7 else 6
        short = [name if len(name) <= _LONGEST_NAME else f"…{name[1 - _LONGEST_NAME :]}" for name in names]
        axes.set_axis_off()
        bars, matrix = axes.inset_axes((0, 0, 0.32, 1)), axes.inset_axes((0.36, 0, 0.64, 1))

        bars.bar_label(bars.barh(places, shapley, 0.6, color="#777777"), fmt="%.2f", padding=2, fontsize=font)
        bars.set_yticks(places, short)
        bars.set(xlim=(0, 1.4 * shapley.max()), ylim=(count - 0.5, -0.5), title="Shapley value")

        reach = max(np.abs(interactions).max(), 0.25)
        pairs = np.ma.masked_array(interactions, np.eye(count, dtype=bool))
        matrix.imshow(pairs, "RdBu", vmin=-reach, vmax=reach, aspect="auto")
        for row, column in np.argwhere(~pairs.mask):
            index = interactions[row, column]
            colour = "white" if abs(index) > 0.6 * reach else "black"
            matrix.text(column, row, f"{index:+z.2f}", ha="center", va="center", color=colour, fontsize=font)
        matrix.set_xticks(places, short, rotation=30, ha="right")
        matrix.set(yticks=[], title="Interaction", xlabel="+ needed together, - either will do")

    def _index(self, *group: int) -> float:
        """The group's mixed difference, averaged over the sets of the others; each size counts alike."""
        held, others = integrals.members(len(self.names)), len(self.names) - len(group)
        inside = held[:, group].sum(axis=1)
        sets_of_size = np.array([comb(others, size) for size in range(others + 1)])
        shares = 1 / ((others + 1) * sets_of_size[held.sum(axis=1) - inside])
        return float(((-1) ** (len(group) - inside) * shares) @ self.values)

    def _integral(self, integral: Callable[..., Any], values: ArrayLike, axis: int) -> NDArray[Any]:
        array, count = np.atleast_1d(values), len(self.names)
        if not -array.ndim <= axis < array.ndim or array.shape[axis] != count:
            raise UsageError(f"values of shape {array.shape} do not have {count} sources along axis {axis}")
        array = np.moveaxis(array if array.dtype.kind == "f" else array.astype(np.float64), axis, 0)
        sources, table = array.reshape(count, -1), self.values.astype(array.dtype)[:, np.newaxis]
        result = np.empty(sources.shape[1], array.dtype)
        for start in range(0, len(result), _BLOCK):  # a block's intermediate arrays stay in cache
            block = np.ascontiguousarray(sources[:, start : start + _BLOCK])
            result[start : start + _BLOCK] = integral(integrals.NUMPY, block, table)[:, 0]
        return result.reshape(array.shape[1:])

    def _name(self, names: Sequence[str]) -> None:
        self.names = tuple(map(str, names))
        integrals.check_sources(len(self.names))
        if len(set(self.names)) < len(self.names):
            raise UsageError(f"the sources' names must differ: {', '.join(self.names)}")

    def _row(self, sources: str | Iterable[str]) -> int:
        wanted = set(_listed(sources))
        check_known("source", wanted, self.names)
        return sum(1 << self.names.index(name) for name in wanted)

    def _completed(self, values: Mapping[Any, float]) -> NDArray[np.float64]:
        table = np.zeros(2 ** len(self.names))
        given = {len(table) - 1: 1.0} | {self._row(key): value for key, value in values.items()}
        for row, parts in enumerate(integrals.less_one(len(self.names))):
            table[row] = given.get(row, table[parts].max())
        return table

    def _check(self, table: NDArray[np.float64]) -> None:
        if not (np.isfinite(table).all() and abs(table[0]) < _ROUNDING and abs(table[-1] - 1) < _ROUNDING):
            raise UsageError("a measure is finite, 0 for the empty set and 1 for the set of all sources")
        held, parts = integrals.members(len(self.names)), integrals.less_one(len(self.names))
        violations = np.argwhere(table[parts] > table[:, np.newaxis] + _ROUNDING)
        if len(violations):
            row, source = violations[0]
            whole, part = (
                f"{{{', '.join(np.compress(held[at], self.names))}}} is worth {table[at]:g}"
                for at in (row, parts[row, source])
            )
            raise UsageError(f"a set is worth at least as much as its parts, but {whole} and {part}")


def _listed(sources: Any) -> list[str]:
    return [str(sources)] if isinstance(sources, str | int) else [str(name) for name in sources]
