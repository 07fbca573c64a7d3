"""From what the rules conclude to one number. Each gives NaN where no rule fires."""

from collections.abc import Callable

import numpy as np

from sfumato import Cell, OutputSet, Value, fold

# The iteration converges faster than exponentially, so many rules need no more turns than this.
_MAX_TURNS = 24


def centroid(concluded: OutputSet) -> Value:
    area, moment = concluded.moments
    return moment / area


def bisector(concluded: OutputSet) -> Value:
    """Where the area is halved; if a gap halves it, the middle of the gap."""
    (total,) = concluded.fold(lambda cell, area: [area + cell.degree * cell.width], 0.0)
    if not concluded.has_shapes:

        def reach(cell: Cell, missing: Value, x: Value) -> tuple[Value, Value]:
            return missing - cell.degree, np.where(missing > 0, cell.x, x)

        ends = (concluded.fold(reach, total * (0.5 - 1e-9), np.nan, backwards=b)[1] for b in (False, True))
        return sum(ends) / 2
    low, high = concluded.range
    # A trace of area everywhere outweighs rounding, and so decides a tie across a gap.
    trace = total * (1e-9 / (high - low))

    def advance(cell: Cell, missing: Value, x: Value) -> tuple[Value, Value]:
        degree = cell.degree + trace
        return degree * -cell.width + missing, x + np.clip(missing / degree, 0, cell.width)

    x = concluded.fold(advance, total * (0.5 + 0.5e-9), low)[1]
    return np.where(total > 0, x, np.nan)


def outermost_of_maximum(concluded: OutputSet) -> Value:
    """The maximum that is furthest from 0; of two, the negative one."""
    first, _, last = concluded.maxima
    return np.where(abs(first) + _tie(concluded) >= abs(last), first, last)


def innermost_of_maximum(concluded: OutputSet) -> Value:
    """The maximum that is nearest to 0; of two, the negative one."""
    (first, _, last), (low, high) = concluded.maxima, concluded.range
    if not concluded.has_shapes:

        def nearer(cell: Cell, height: Value, x: Value) -> tuple[Value, Value]:
            better = (cell.degree > height) | ((cell.degree == height) & (abs(cell.x) < abs(x)))
            return np.maximum(cell.degree, height), np.where(better, cell.x, x)

        return concluded.fold(nearer, 0.0, np.nan)[1]
    if low >= 0 or high <= 0:
        return first if low >= 0 else last
    below, above = concluded.within(low, 0).maxima[2], concluded.within(0, high).maxima[0]
    between = np.where(-below <= above + _tie(concluded), below, above)
    return np.where(last <= 0, last, np.where(first < 0, between, first))


def _tie(concluded: OutputSet) -> float:
    """Maxima are found only this exactly, and rounding must not decide between symmetric ones."""
    return 1e-4 * (concluded.range[1] - concluded.range[0]) if concluded.has_shapes else 0.0


def _weighted_totals(concluded: OutputSet) -> tuple[Value, Value]:
    # A value may be undefined where its rule does not fire.
    products = [
        w * z if isinstance(z, float) else np.where(w > 0, w * z, 0.0) for w, z in concluded.consequents
    ]
    return sum(w for w, _ in concluded.consequents), sum(products)


def weighted_average(concluded: OutputSet) -> Value:
    weight, total = _weighted_totals(concluded)
    return total / weight


def weighted_sum(concluded: OutputSet) -> Value:
    weight, total = _weighted_totals(concluded)
    return np.where(weight > 0, total, np.nan)


def nie_tan(concluded: OutputSet) -> Value:
    """The centroid of the mean of the lower and the upper set."""
    lower, upper = concluded.lower, concluded.upper
    if concluded.has_shapes:
        return (lower.moments[1] + upper.moments[1]) / (lower.moments[0] + upper.moments[0])
    pairs = [
        (wl + wu, (zl + zu) / 2)
        for (wl, zl), (wu, zu) in zip(lower.consequents, upper.consequents, strict=True)
    ]
    return sum(np.where(w > 0, w * z, 0.0) for w, z in pairs) / sum(w for w, _ in pairs)


def karnik_mendel(concluded: OutputSet) -> Value:
    """The middle of the least and the greatest centroid of any set between the lower and the upper one."""
    end = _swept_end if concluded.has_shapes else _iterated_end
    left, right = end(concluded, False), end(concluded, True)
    # With no firing rule the ends stay at opposite infinities, whose mean is NaN.
    return (left + right) / 2


def _swept_end(concluded: OutputSet, right: bool) -> Value:
    """EIASC: from the lower set, raise one cell after another to the upper, and keep the extreme centroid."""
    extreme, nowhere = (np.maximum, -np.inf) if right else (np.minimum, np.inf)

    def step(cell: Cell, area: Value, moment: Value, best: Value) -> tuple[Value, Value, Value]:
        gain = (cell.degree.upper - cell.degree.lower) * cell.width
        area, moment = area + gain, gain * cell.x + moment
        return area, moment, np.where(area > 0, extreme(moment / area, best), best)

    return concluded.fold_intervals(step, *concluded.lower.moments, nowhere, backwards=right)[2]


def _iterated_end(concluded: OutputSet, right: bool) -> Value:
    """Karnik and Mendel's iteration, which needs no sorting and ends within one turn for each rule."""
    ends = zip(concluded.lower.consequents, concluded.upper.consequents, strict=True)
    rules = [(wl, wu, zu if right else zl) for (wl, zl), (wu, zu) in ends]

    def average(weights: list[Value]) -> Value:
        return sum(np.where(w > 0, w * z, 0.0) for w, (_, _, z) in zip(weights, rules, strict=True)) / sum(
            weights
        )

    def step(state: tuple[Value, ...], _row: object) -> list[Value]:
        (y,) = state
        better = average([np.where(z >= y if right else z <= y, wu, wl) for wl, wu, z in rules])
        # Rounding can put y just past the last value, where no weight is left.
        return [np.where(better > y if right else better < y, better, y)]

    return fold(step, [average([wu for _, wu, _ in rules])], np.zeros((min(len(rules), _MAX_TURNS), 1)))[0]


DEFUZZIFIERS: dict[str, Callable[[OutputSet], Value]] = {
    **{f.__name__: f for f in (centroid, bisector, weighted_average, weighted_sum, karnik_mendel, nie_tan)},
    "smallest_of_maximum": lambda concluded: concluded.maxima[0],
    "mean_of_maximum": lambda concluded: concluded.maxima[1],
    "largest_of_maximum": lambda concluded: concluded.maxima[2],
    "innermost_of_maximum": innermost_of_maximum,
    "outermost_of_maximum": outermost_of_maximum,
}
