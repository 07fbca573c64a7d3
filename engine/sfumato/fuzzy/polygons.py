"""Closed forms for the integrals of clipped terms with straight sides.

Clipped at a strength, a polygon is a stack of layers between the heights of its corners. Within a layer the
area is a quadratic in the depth to which it is filled, and the moment a cubic. Overlaps are taken away by
inclusion-exclusion, as in ``tables``.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from sfumato.formulas.formula import Value
from sfumato.fuzzy.tables import Group, Samples

# Degrees that are closer than this differ only by rounding.
_ROUNDING = 1e-11
_LEAST_HEIGHT = 1e-4
# Past this many layers for each group, tables are quicker.
_LAYERS_PER_GROUP = 3


class Sides(NamedTuple):
    """A term's degree at the start and at the end of each piece between knots."""

    starts: Samples
    ends: Samples

    def at(self, piece: Value, share: Value) -> Value:
        return self.starts[piece] * (1 - share) + self.ends[piece] * share


def sides_of(term: Callable[[Samples], Samples], knots: Samples, probes: Samples) -> Sides | None:
    """None unless the term has some width and height, and is straight between the knots at every probe."""
    widths, at_knots = np.diff(knots), term(knots)
    early, late = term(knots[:-1] + widths / 4), term(knots[1:] - widths / 4)

    def limit(near: Samples, far: Samples, at_knot: Samples) -> Samples:
        # At a vertical side, the degree at the knot belongs to only one of the two pieces.
        reached = near + (near - far) / 2
        return np.where(abs(reached - at_knot) < _ROUNDING, at_knot, reached * (abs(reached) > _ROUNDING))

    # Between knots that differ only by rounding there is a vertical side, which has no area.
    wide = widths > 64 * np.spacing(abs(knots).max())
    sides = Sides(limit(early, late, at_knots[:-1]) * wide, limit(late, early, at_knots[1:]) * wide)
    probes = np.setdiff1d(probes, knots)
    piece = np.searchsorted(knots, probes) - 1
    straight, degrees = sides.at(piece, (probes - knots[piece]) / widths[piece]), term(probes)
    fits = np.allclose(straight, degrees, 1e-7, 0)
    return sides if fits and degrees.max(initial=0) > _LEAST_HEIGHT else None


class _Layer(NamedTuple):
    bottom: float
    top: float
    area: Samples
    """The coefficients of the depth, its square, and so on."""
    moment: Samples


def clipped_moments(
    strengths: Sequence[Value], terms: Sequence[Sides], groups: Sequence[Group], knots: Samples
) -> tuple[Value, Value] | None:
    """The area and moment of ``max_k min(strengths[k], terms[k])``, or None if there are too many corners."""
    strengths = [np.maximum(strength, 0) for strength in strengths]
    known: dict[tuple[int, ...], list[_Layer]] = {}  # under a sum, many rules share each term
    area, moment, spare = 0.0, 0.0, _LAYERS_PER_GROUP * len(groups)
    for group in groups:
        key = tuple(id(terms[index]) for index in group)
        if key not in known:
            known[key] = _layers(_outline([terms[index] for index in group], knots))
        spare -= len(known[key])
        if spare < 0:
            return None
        strength, sign = reduce(np.minimum, (strengths[index] for index in group)), (-1) ** (len(group) + 1)
        for layer in known[key]:
            depth = np.minimum(strength, layer.top)
            if layer.bottom:
                depth = np.maximum(depth - layer.bottom, 0)
            area += _polynomial(layer.area * sign, depth)
            moment += _polynomial(layer.moment * sign, depth)
    return area, moment


def _outline(terms: Sequence[Sides], knots: Samples) -> Samples:
    """The least of the terms, as rows of (left, right, degree at the left, degree at the right)."""
    segments: list[tuple[float, ...]] = []
    for piece in np.flatnonzero(np.all([term.starts + term.ends > 0 for term in terms], axis=0)):
        shares = {0.0, 1.0}
        for a, b in combinations(terms, 2):
            before, after = a.starts[piece] - b.starts[piece], a.ends[piece] - b.ends[piece]
            if before * after < 0:
                shares.add(before / (before - after))
        places = np.array(sorted(shares))
        x = knots[piece] * (1 - places) + knots[piece + 1] * places
        degrees = np.min([term.at(piece, places) for term in terms], axis=0)
        segments += zip(x[:-1], x[1:], degrees[:-1], degrees[1:], strict=True)
    return np.array(segments).reshape(-1, 4)


def _layers(outline: Samples) -> list[_Layer]:
    left, right, first, last = outline.T
    lowest, highest = np.minimum(first, last), np.maximum(first, last)
    levels = np.unique([0, *first, *last])
    levels = levels[np.diff(levels, prepend=-1) > _ROUNDING]
    layers: list[_Layer] = []
    below: list[float] = []
    for bottom, top in pairwise(levels):
        middle = (bottom + top) / 2
        whole, cut = lowest >= middle, (lowest < middle) & (middle < highest)
        # Where a segment is cut, one end of what lies above the level is at ``x + run * depth``.
        run = (right - left)[cut] / (last - first)[cut]
        x, rising = left[cut] + run * (bottom - first[cut]), (last > first)[cut]
        sign, fixed = np.where(rising, -1, 1), np.where(rising, right[cut], left[cut])
        length = (right - left)[whole].sum() + sign @ (x - fixed)
        weight = ((right - left) * (right + left))[whole].sum() + sign @ ((x - fixed) * (x + fixed))
        # Another term's knot on a straight side is no corner.
        if _same(below, [*x, *run, length]):
            layers[-1] = layers[-1]._replace(top=top)
        else:
            area = np.array([length, sign @ run / 2])
            moment = np.array([weight / 2, sign @ (x * run) / 2, sign @ run**2 / 6])
            layers.append(_Layer(bottom, top, area, moment))
        below = [*(x + run * (top - bottom)), *run, length + sign @ run * (top - bottom)]
    return layers


def _same(a: Sequence[float], b: Sequence[float]) -> bool:
    return len(a) == len(b) and np.allclose(a, b, _ROUNDING, _ROUNDING * abs(b[-1]))


def _polynomial(coefficients: Samples, depth: Value) -> Value:
    total: Value = 0.0
    for coefficient in np.trim_zeros(coefficients, "b")[::-1]:
        total = (total + coefficient) * depth
    return total
