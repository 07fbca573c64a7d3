"""Integrals of terms under max aggregation, read from tables instead of integrated for each row.

By inclusion-exclusion, the maximum of several sets is the alternating sum of the minima of each group of
them. Only groups that overlap count, and a group's integral depends on one number: under clipping the least
of its strengths, and under scaling the ratio of its two.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sfumato.formulas.formula import Value, interpolate

Samples = NDArray[np.float64]

# Probes crowd towards the knots, so that a term far narrower than the range is still seen.
_EVEN = np.linspace(0, 1, 257)[:-1]
_PROBES = _EVEN**3 / (_EVEN**3 + (1 - _EVEN) ** 3)


class Cells(NamedTuple):
    x: Samples
    widths: Samples

    @classmethod
    def between(cls, knots: Samples, terms: Callable[[Samples], Sequence[Samples]], count: int) -> "Cells":
        """About ``count`` cells that break at each knot: half spread evenly, half where the terms change."""
        shares = _PROBES[:: 1 + len(knots) // 128]
        probes = np.unique(np.concatenate([*(a + (b - a) * shares for a, b in pairwise(knots)), knots]))
        change = sum((np.abs(np.diff(term)) for term in terms(probes)), np.zeros(len(probes) - 1))
        demand = np.diff(probes) / (knots[-1] - knots[0]) + change / (change.sum() or 1)
        running = np.concatenate([[0], np.cumsum(demand)])
        running *= count / running[-1]
        pieces = pairwise(np.interp(knots, probes, running))
        # The offset keeps rounding from giving two like pieces different counts, which would break ties.
        marks = np.concatenate([np.linspace(a, b, int(b - a + 0.013) + 2)[1:-1] for a, b in pieces])
        edges = np.unique(np.concatenate([knots, np.interp(marks, running, probes)]))
        return cls((edges[:-1] + edges[1:]) / 2, np.diff(edges))

    def with_specks(self, points: Samples, width: float) -> "Cells":
        places = np.searchsorted(self.x, points)
        return Cells(np.insert(self.x, places, points), np.insert(self.widths, places, width))

    def gauss_points(self, order: int) -> "Cells":
        """Weighted points in each cell that integrate a polynomial below degree ``2 * order`` exactly."""
        places, weights = np.polynomial.legendre.leggauss(order)
        return Cells(
            (self.x[:, None] + np.outer(self.widths / 2, places)).ravel(),
            np.outer(self.widths / 2, weights).ravel(),
        )


Group = tuple[int, ...]

# Clipping's tables run over the eighth root of the strength, which resolves strengths down to 1e-29.
_ROOTS = 3
_STEPS = 4096
_STRENGTHS = np.maximum(np.linspace(0, 1, _STEPS + 1), 0.25 / _STEPS) ** 2**_ROOTS
# What leaving out entries may add to the error, as a share of the range: of a centroid, and of a maximum.
_TOLERANCE = 5e-6
_MAXIMUM_TOLERANCE = 5e-5
# Past this many groups for each term, integrating is quicker.
_GROUPS_PER_TERM = 8
# Strengths that differ only by rounding are a tie.
TIE = 1 - 1e-12


def overlapping_groups(terms: Sequence[Samples]) -> list[Group] | None:
    """Every set of terms with a common support, or None if there are too many."""
    groups: list[tuple[Group, NDArray[np.bool_]]] = [((n,), term > 0) for n, term in enumerate(terms)]
    supports = [support for _, support in groups]
    for members, support in groups:
        start, stop = support.argmax(), len(support) - support[::-1].argmax()
        for index in range(members[-1] + 1, len(terms)):
            if (support[start:stop] & supports[index][start:stop]).any():
                groups.append(((*members, index), support & supports[index]))
        if len(groups) > _GROUPS_PER_TERM * len(terms):
            return None
    return [members for members, _ in groups]


def clipped_moments(
    strengths: Sequence[Value], terms: Sequence[Samples], groups: Sequence[Group], cells: Cells
) -> tuple[Value, Value]:
    """The area and the moment about 0 of ``max_k min(strengths[k], terms[k])``."""
    strengths = [np.clip(strength, 0, 1) for strength in strengths]
    roots = [_root(strength) for strength in strengths]
    area, moment, tolerance = 0.0, 0.0, _TOLERANCE / _most_overlaps(groups)
    full: dict[tuple[int, ...], Samples] = {}  # under a sum, many rules share each term
    known: dict[tuple[int, ...], list[Samples]] = {}
    for group in groups:
        key = tuple(id(terms[index]) for index in group)
        if key not in known:
            heights = _least(terms, group)
            whole, cut = _split_sums(heights, _weights(cells) * heights, _weights(cells), _STRENGTHS)
            # The integral over the strength is smooth, and keeps its precision when the strength is tiny.
            full[key] = whole / _STRENGTHS + cut
            # The whole set's area is at least that of each member, whose own group came earlier.
            least_area = np.max([full[member,][0] for member in key], axis=0)
            allowed = least_area * tolerance
            known[key] = _thinned_moments(full[key] * _sign(group), allowed, cells)
        areas, moments = known[key]
        strength, position = _least(strengths, group), _least(roots, group) * (len(areas) - 1)
        area += strength * interpolate(areas, position)
        moment += strength * interpolate(moments, position)
    return area, moment


def scaled_moments(
    strengths: Sequence[Value], terms: Sequence[Samples], groups: Sequence[Group], cells: Cells
) -> tuple[Value, Value]:
    """The area and the moment of ``max_k strengths[k] * terms[k]``, for groups of one or two."""
    weights, shares = _weights(cells), np.linspace(0, 1, _STEPS + 1)
    area, moment, tolerance = 0.0, 0.0, _TOLERANCE / _most_overlaps(groups)
    for first, *others in groups:
        a, own = strengths[first], terms[first]
        if not others:
            area, moment = area + a * (weights[0] @ own), moment + a * (weights[1] @ own)
            continue
        # With t = a / (a + b), min(aA, bB) = (a + b) min(tA, (1 - t)B); tA is less if t < B / (A + B).
        other, total = terms[others[0]], a + strengths[others[0]]
        seconds, firsts = _split_sums(
            np.nan_to_num(other / (own + other)), weights * other, weights * own, shares
        )
        least_area = np.maximum(shares * (weights[0] @ own), (1 - shares) * (weights[0] @ other))
        areas, moments = _thinned_moments(
            -(seconds * (1 - shares) + firsts * shares),
            least_area * tolerance,
            cells,
        )
        position = np.where(total > 0, a / total, 0.0) * (len(areas) - 1)
        area, moment = (
            area + total * interpolate(areas, position),
            moment + total * interpolate(moments, position),
        )
    return area, moment


def maxima(
    strengths: Sequence[Value], terms: Sequence[Samples], groups: Sequence[Group], cells: Cells, clipped: bool
) -> tuple[Value, Value, Value]:
    """The least, mean and greatest place where the clipped or scaled terms are highest, or NaN."""
    tops = [term.max() for term in terms]
    heights = [np.minimum(s, top) if clipped else s * top for s, top in zip(strengths, tops, strict=True)]
    height = reduce(np.maximum, heights)
    leads = [own >= height * TIE for own in heights]
    # Scaling leaves each term's peak where it is, as clipping the normalised term at 1 does.
    terms = terms if clipped else [term / (top or 1) for term, top in zip(terms, tops, strict=True)]
    root = _root(np.minimum(height, 1)) if clipped else np.float64(1)
    allowed = _MAXIMUM_TOLERANCE * np.ptp(cells.x)

    def read(table: Samples) -> Value:
        return interpolate(table, root * (len(table) - 1))

    left: Value = np.inf
    right: Value = -np.inf
    length, moment = 0.0, 0.0
    for group in groups:
        degrees = _least(terms, group)
        # A term's cut is at most as high as the term; a group's cut may be empty.
        levels = np.minimum(_STRENGTHS, degrees.max()) if len(group) == 1 else _STRENGTHS
        lengths, moments = _split_sums(degrees, _weights(cells), _weights(cells), levels)[1] * _sign(group)
        length += _least(leads, group) * read(lengths)
        moment += _least(leads, group) * read(moments)
        if len(group) == 1:
            first = np.searchsorted(np.maximum.accumulate(degrees), levels)
            last = -1 - np.searchsorted(np.maximum.accumulate(degrees[::-1]), levels)
            ends = cells.x[np.stack([first, last])]
            starts, stops = ends[:, :: _stride(ends, allowed)]
            left = np.minimum(np.where(leads[group[0]], read(starts), np.inf), left)
            right = np.maximum(np.where(leads[group[0]], read(stops), -np.inf), right)
    least, mean, greatest = (np.where(height > 0, place, np.nan) for place in (left, moment / length, right))
    return least, mean, greatest


def _root(strength: Value) -> Value:
    return reduce(lambda root, _: np.sqrt(root), range(_ROOTS), strength)


def _stride(curves: Samples, allowed: Value) -> int:
    """The greatest step between entries at which reading linearly stays within ``allowed`` of the curves."""
    places = np.arange(_STEPS + 1)

    def fits(step: int) -> bool:
        return all((abs(np.interp(places, places[::step], c[::step]) - c) <= allowed).all() for c in curves)

    stride = 1
    while stride < _STEPS and fits(2 * stride):
        stride *= 2
    return stride


def _thinned_moments(table: Samples, allowed: Samples, cells: Cells) -> list[Samples]:
    """Areas and moments with as few entries as keep the moment about any point within ``allowed`` ranges."""
    areas, moments = table
    ends = cells.x[[0, -1]]
    return list(table[:, :: _stride(moments - np.outer(ends, areas), allowed * cells.widths.sum())])


def _most_overlaps(groups: Sequence[Group]) -> int:
    """How many tables' errors can fall on the area of one term."""
    return max(Counter(index for group in groups for index in group).values())


def _least(values: Sequence[Value], group: Group) -> Value:
    return reduce(np.minimum, (values[index] for index in group))


def _sign(group: Group) -> int:
    return 1 if len(group) % 2 else -1


def _weights(cells: Cells) -> Samples:
    return np.stack([cells.widths, cells.widths * cells.x])


def _split_sums(keys: Samples, below: Samples, above: Samples, levels: Samples) -> tuple[Samples, Samples]:
    """For each level, the sums of ``below`` over the keys under it and of ``above`` over the others."""
    order = np.argsort(keys, kind="stable")
    zero = np.zeros((len(below), 1))
    from_bottom = np.hstack([zero, np.cumsum(below[:, order], axis=1)])
    from_top = np.hstack([np.cumsum(above[:, order[::-1]], axis=1)[:, ::-1], zero])
    splits = np.searchsorted(keys[order], levels)
    return from_bottom[:, splits], from_top[:, splits]
