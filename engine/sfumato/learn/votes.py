"""How well rules that vote for classes fit some rows, and how their numbers are refined to fit better.

A *cut* is a ramp on one input. A rule is a product of cuts, each taken rising or falling, and votes for one
class with its weight. The fit is the likelihood of the votes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sfumato.extras import require

Array = NDArray[np.float64]

FLOOR = 0.01
"""What every class has without a vote, so that one wrong label costs a bounded amount."""
QUANTILES = 16
_LEAST_WEIGHT = 0.002
# What a part must gain, in log-likelihood. They grow with the rows, or large tables would get needless parts.
CONDITION_COST, CUT_COST, _SHARPNESS_COST, _ROWS_A_COST = 0.1, 0.2, 1.0, 1000


class Cut(NamedTuple):
    column: int
    start: float
    end: float


class Side(NamedTuple):
    cut: Cut
    above: bool


class Vote(NamedTuple):
    """A rule. With no sides it always fires."""

    sides: tuple[Side, ...]
    label: int
    weight: float


class Rows:
    """At most about ``most`` rows, drawn so that rare classes keep all theirs, and the loss on them."""

    def __init__(
        self, values: Array, labels: NDArray[np.intp], weights: Array, most: int, rng: np.random.Generator
    ) -> None:
        counts = np.bincount(labels)
        self.present = np.flatnonzero(counts).tolist()
        quota = len(labels) if len(labels) <= most else max(most // len(self.present), 1)
        drawn = [rng.permutation(np.flatnonzero(labels == label))[:quota] for label in self.present]
        rows = np.sort(np.concatenate(drawn))
        self.columns, self.labels = np.ascontiguousarray(values[rows].T), labels[rows]
        self.weights = weights[rows] * np.maximum(counts / quota, 1)[self.labels]
        self.weights *= min(len(rows), _ROWS_A_COST) / self.weights.sum()
        shares = (np.arange(QUANTILES) + 0.5) / QUANTILES
        self.marks = np.quantile(
            self.columns, [0, *shares, 1], axis=1, weights=self.weights, method="inverted_cdf"
        ).T
        """``[inputs, marks]``: the least value, the quantiles and the greatest."""
        middle = self.marks[:, -4] - self.marks[:, 3]
        self.spreads = np.where(middle > 0, middle, self.marks[:, -1] - self.marks[:, 0]) / 2

    def degrees(self, cuts: Sequence[Cut]) -> Array:
        columns, starts, ends = np.reshape(cuts, (-1, 3)).T
        return _ramps(self.columns[columns.astype(np.intp)], starts, ends)

    def strength(self, sides: Sequence[Side]) -> Array:
        strength = np.ones(len(self.labels))
        for (column, start, end), above in sides:
            degree = np.clip((self.columns[column] - start) / (end - start), 0, 1)
            strength *= degree if above else 1 - degree
        return strength

    def supports(self, votes: Sequence[Vote]) -> tuple[Array, Array]:
        """The votes for each row's own class, and for all."""
        own, total = np.full(len(self.labels), FLOOR), np.full(len(self.labels), FLOOR * len(self.present))
        for vote in votes:
            strength = vote.weight * self.strength(vote.sides)
            own += strength * (self.labels == vote.label)
            total += strength
        return own, total

    def loss(self, votes: Sequence[Vote]) -> float:
        """The negative log-likelihood, and what the parts cost."""
        own, total = self.supports(votes)
        cost = CONDITION_COST * sum(len(vote.sides) for vote in votes)
        for column, start, end in cuts_of(votes):
            cost += CUT_COST + _SHARPNESS_COST * np.log1p(self.spreads[column] / (end - start))
        return float(self.weights @ np.log(total / own) + cost)

    def refined(self, votes: Sequence[Vote], steps: int = 15) -> list[Vote]:
        problem = _Refinement(self, votes)
        found = require("scipy.optimize", "learn", "Learning rules").minimize(
            problem.loss_and_slopes,
            problem.start,
            jac=True,
            method="L-BFGS-B",
            bounds=problem.bounds,
            options={"maxiter": steps, "maxfun": 2 * steps, "ftol": 1e-4},
        )
        return problem.votes_at(found.x)


def _ramps(values: Array, starts: Array, ends: Array) -> Array:
    return np.clip((values - starts[:, None]) / (ends - starts)[:, None], 0, 1)


def cuts_of(votes: Sequence[Vote]) -> list[Cut]:
    """By input, and from low to high."""
    cuts = {side.cut for vote in votes for side in vote.sides}
    return sorted(cuts, key=lambda cut: (cut.column, cut.start + cut.end, cut.start))


class _Refinement:
    """The loss as a function of the cuts and the weights.

    A point holds each input's first knot, the gaps from knot to knot, and the weights' logarithms.
    Bounds on the gaps thus keep the terms in order.
    """

    def __init__(self, rows: Rows, votes: Sequence[Vote]) -> None:
        self._rows, self._votes, self._cuts = rows, votes, cuts_of(votes)
        count = len(self._cuts)
        self._columns = np.array([cut.column for cut in self._cuts], np.intp)
        self._values = rows.columns[self._columns]
        # Places among the rising degrees, the falling ones, and a row of ones for short rules.
        self._places = np.full((max(len(vote.sides) for vote in votes), len(votes)), 2 * count)
        self._signs = np.zeros((len(self._places), count, len(votes)))
        for rule, vote in enumerate(votes):
            for slot, side in enumerate(vote.sides):
                cut = self._cuts.index(side.cut)
                self._places[slot, rule] = cut if side.above else count + cut
                self._signs[slot, cut, rule] = 1 if side.above else -1
        self._is_right = np.array([rows.labels == vote.label for vote in votes], np.float64)

        knots, owners = self._parted_knots(), self._columns.repeat(2)
        is_first = np.diff(owners, prepend=-1) != 0
        units = np.diff(knots.reshape(-1, 2)).repeat(2)
        self._to_knots = np.tril(owners[:, None] == owners) * units
        self._origins = knots[is_first][np.cumsum(is_first) - 1]
        gaps = np.where(is_first, 0, np.diff(knots, prepend=0)) / units
        least = np.where(is_first, -np.inf, np.tile([0, 0.05], count))
        self.start = np.concatenate([gaps, np.log([vote.weight for vote in votes])])
        self.bounds = [(low, np.inf) for low in least] + [(np.log(_LEAST_WEIGHT), 0)] * len(votes)

    def _parted_knots(self) -> Array:
        """A new cut may overlap its neighbours. Both then end halfway between their middles, at most."""
        knots = np.array([cut[1:] for cut in self._cuts]).reshape(-1, 2)
        for column in set(self._columns.tolist()):
            own = knots[self._columns == column]
            middles = own.mean(axis=1)
            for left in np.flatnonzero(own[:-1, 1] > own[1:, 0]):
                between = (own[left, 1] + own[left + 1, 0]) / 2
                own[left, 1] = own[left + 1, 0] = np.clip(between, middles[left], middles[left + 1])
            knots[self._columns == column] = own
        return knots.ravel()

    def _parts(self, point: Array) -> tuple[Array, Array, Array]:
        knots = self._origins + self._to_knots @ point[: len(self._origins)]
        return knots[::2], knots[1::2], np.exp(point[len(self._origins) :])

    def votes_at(self, point: Array) -> list[Vote]:
        starts, ends, weights = (part.tolist() for part in self._parts(point))
        moved = {
            cut: Cut(cut.column, start, end) for cut, start, end in zip(self._cuts, starts, ends, strict=True)
        }
        return [
            Vote(tuple(Side(moved[cut], above) for cut, above in vote.sides), vote.label, weight)
            for vote, weight in zip(self._votes, weights, strict=True)
        ]

    def loss_and_slopes(self, point: Array) -> tuple[float, Array]:
        rows, (starts, ends, weights) = self._rows, self._parts(point)
        rising = _ramps(self._values, starts, ends)
        factors = np.concatenate([rising, 1 - rising, np.ones((1, len(rows.labels)))])[self._places]
        strengths = factors.prod(axis=0)
        own = FLOOR + weights @ (strengths * self._is_right)
        total = FLOOR * len(rows.present) + weights @ strengths
        by_strength = weights[:, None] * (rows.weights / total - self._is_right * (rows.weights / own))
        by_degree = np.zeros_like(rising)
        for slot, signs in enumerate(self._signs):
            by_degree += signs @ (by_strength * np.delete(factors, slot, axis=0).prod(axis=0))
        by_degree *= (rising > 0) & (rising < 1)
        widths, spreads = ends - starts, rows.spreads[self._columns]
        by_width = -(
            np.einsum("cn,cn->c", by_degree, rising) + _SHARPNESS_COST * spreads / (spreads + widths)
        )
        by_knot = np.column_stack([-by_degree.sum(axis=1) - by_width, by_width]) / widths[:, None]
        loss = rows.weights @ np.log(total / own) + _SHARPNESS_COST * np.log1p(spreads / widths).sum()
        slopes = by_knot.ravel() @ self._to_knots, np.einsum("rn,rn->r", by_strength, strengths)
        return float(loss), np.concatenate(slopes)
