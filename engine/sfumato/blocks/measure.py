"""A fuzzy measure: its integrals, what it says about its sources, and its fit to data."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from math import comb
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sfumato.blocks import integrals
from sfumato.blocks.owa import checked_weights
from sfumato.errors import InputError, UsageError, check_known
from sfumato.extras import require
from sfumato.pages.plots import plotted, save_plot
from sfumato.tables import Table

_ROUNDING = 1e-6
_BLOCK = 2**15
_LONGEST_NAME = 24


class FuzzyMeasure:
    """What each set of sources is worth: 0 for none, 1 for all, and never less for a set than for a part.

    >>> measure = FuzzyMeasure({"radar": 0.5, "camera": 0.2})
    >>> round(float(measure.choquet([0.4, 0.9])), 3)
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

    def _repr_html_(self) -> str:
        from sfumato.pages.notebook import cell

        return cell("Fuzzy measure", {"": self.table}, {"Shapley values and interactions": self.draw})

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

    def plot(self, path: str | os.PathLike[str] | None = None) -> Any:
        """Draw the Shapley values and the interaction indices. With no path, it returns the figure."""
        require("matplotlib", "analysis", "Plotting")
        if path is None:
            return plotted(self.draw)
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


# The pull towards the plain mean, as a number of observations. It settles the sets that the data never shows.
_PRIOR = 1.0
_FIT_BLOCK = 2**14
_MOST_STEPS = 5000


class MeasureFit:
    """Takes any amount of data in pieces, and keeps only its sums.

    The integral is linear in the measure, so this is a convex problem with one solution. A gain and an offset
    are fitted too, and dropped: otherwise rare targets would just select the faintest source.
    """

    def __init__(self, count: int) -> None:
        integrals.check_sources(count)
        self._count, self._sets = count, 2**count
        # The empty set is worth nothing, so its place serves the offset.
        self._products, self._moments = np.zeros((self._sets, self._sets)), np.zeros(self._sets)
        self._squares = 0.0

    def add(self, sources: ArrayLike, targets: ArrayLike) -> None:
        """``sources`` is ``[count, ...]`` and ``targets`` is ``[...]``."""
        values, wanted = np.asarray(sources), np.asarray(targets)
        if values.shape != (self._count, *wanted.shape):
            raise InputError(f"each source has shape {values.shape[1:]}, but the targets have {wanted.shape}")
        if not (np.isfinite(values).all() and np.isfinite(wanted).all()):
            raise InputError("the sources and the targets must be finite")
        values, wanted = values.reshape(self._count, -1), wanted.ravel()
        for start in range(0, len(wanted), _FIT_BLOCK):
            self._add(
                values[:, start : start + _FIT_BLOCK].astype(np.float64), wanted[start : start + _FIT_BLOCK]
            )

    def _add(self, values: NDArray[np.float64], targets: NDArray[np.float64]) -> None:
        # The set of the k largest sources counts by the gap between the k-th value and the next.
        order = np.argsort(-values, axis=0, kind="stable")
        gaps = -np.diff(np.take_along_axis(values, order, 0), axis=0, append=0)
        rows = np.vstack([np.zeros_like(order[0]), np.cumsum(1 << order, axis=0)])
        gaps = np.vstack([np.ones_like(gaps[0]), gaps])
        self._moments += np.bincount(rows.ravel(), (gaps * targets).ravel(), self._sets)
        self._squares += float(np.square(targets, dtype=np.float64).sum())
        for row, gap in zip(rows, gaps, strict=True):
            np.add.at(self._products.reshape(-1), (row * self._sets + rows).ravel(), (gap * gaps).ravel())

    def solve(self) -> NDArray[np.float64]:
        """The measure's table. If no source rises with the targets, that of the plain mean."""
        observations, sums = self._products[0, 0], self._products[0, 1:]
        if not observations:
            raise InputError("there is nothing to fit a measure to")
        curvature = self._products[1:, 1:] - np.outer(sums, sums) / observations
        slopes = self._moments[1:] - sums * self._moments[0] / observations
        held, parts = integrals.members(self._count), integrals.less_one(self._count)
        mean = held.mean(axis=1)
        from_mean = np.eye(self._sets - 1)
        from_mean[:, -1] -= mean[1:]
        # In the units of the data, so that scaling the sources changes nothing.
        strength = _PRIOR * np.trace(self._products[1:, 1:]) / observations
        if not strength:
            return np.asarray(mean)
        curvature += strength * (from_mean.T @ from_mean + 1e-9 * np.eye(self._sets - 1))
        table = _monotone_minimum(curvature, slopes, np.nonzero(held)[0], parts[held])
        for row in range(1, self._sets):  # what the iteration leaves of a violation
            table[row] = max(table[row], table[parts[row]].max())
        # At a true minimum with a gain above 0, the error is below that of a constant.
        gained = slopes @ table[1:] - table[1:] @ curvature @ table[1:] / 2
        return np.asarray(table / table[-1] if gained > 1e-12 * self._squares else mean)


def _monotone_minimum(
    curvature: NDArray[np.float64],
    slopes: NDArray[np.float64],
    wholes: NDArray[np.integer],
    parts: NDArray[np.integer],
) -> NDArray[np.float64]:
    """The least ``g @ curvature @ g / 2 - slopes @ g`` with ``g[wholes] >= g[parts]``, by ADMM.

    The result has the empty set's 0 in front.
    """
    sets = len(slopes) + 1
    lattice = np.zeros((sets, sets))
    lattice[wholes, parts] = lattice[parts, wholes] = -1
    np.fill_diagonal(lattice, -lattice.sum(axis=1))
    table, rises, debts = np.zeros(sets), np.zeros(len(wholes)), np.zeros(len(wholes))
    penalty = float(np.median(curvature.diagonal())) / lattice[0, 0]
    for step in range(_MOST_STEPS):
        if step % 250 == 0:
            inverse = np.linalg.inv(curvature + penalty * lattice[1:, 1:])
        wanted = rises - debts
        pull = np.bincount(wholes, wanted, sets) - np.bincount(parts, wanted, sets)
        table[1:] = inverse @ (slopes + penalty * pull[1:])
        found, before = table[wholes] - table[parts], rises
        rises = np.maximum(found + debts, 0)
        debts += found - rises
        violation, change = np.abs(found - rises).max(), np.abs(rises - before).max()
        if max(violation, change) <= 1e-9 * np.abs(table).max():
            break
        if step % 250 == 249:  # It converges fastest when both kinds of error are alike.
            factor = float(np.clip(np.sqrt(violation / max(change, 1e-300)), 0.1, 10))
            penalty, debts = penalty * factor, debts / factor
    return table
