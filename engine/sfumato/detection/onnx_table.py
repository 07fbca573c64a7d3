"""In ONNX, a response as one lookup in a table that serves every image.

Terms that follow an image's least gradient rule out a table over the gradients. But where rules join terms of
one symmetric shape, the greatest degree is that of the nearest centre, and the least that of the farthest. So
a response to two firing strengths is a function of two distances, wherever the centres lie. Where terms
only rise or only fall, one distance does: the greatest feature's, from 0.
"""

from collections.abc import Hashable, Iterator, Sequence
from functools import reduce
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sfumato.detection import surfaces
from sfumato.detection.response import Response
from sfumato.formulas.formula import (
    Formula,
    Value,
    as_formula,
    in_order,
    merged,
    rewrite,
    substitute,
    uniform,
    varying,
)
from sfumato.formulas.program import RowProgram
from sfumato.formulas.to_onnx import emit
from sfumato.runtime.graph import OnnxGraph

_SURVEY_LEVELS = 256
_MAX_CELLS = 6_000_000
_FEWEST_LEVELS = 1024
_LEVELS_OF_ONE = 4096
_ENLARGEMENT = 12
_BAND = 32
_TOLERANCE = 9.5e-4
"""Of the stated 1e-3, the rest is for float32."""
_ROUNDING = 1e-6


class Centre(NamedTuple):
    """That of one term, as a share of its feature's high: ``base + slope * low``."""

    feature: int
    base: float
    slope: float
    held: bool = False
    """Whether the term stays at its peak above the centre, so that only a shortfall counts."""

    @property
    def side(self) -> int:
        """1 if no pixel lies below it, -1 if none lies above it, or else 0."""
        if self.base <= 0 and self.base + self.slope <= 1:
            return 1
        return -1 if self.base >= 1 and self.base + self.slope >= 1 else 0


class Distance(NamedTuple):
    """From the features to the nearest of some centres, or to the farthest."""

    centres: list[Centre]
    nearest: bool

    def between(self, shares: Sequence[Value], lows: Sequence[Value], high: float = 1.0) -> Value:
        """All are in units of which ``high`` make a feature's high."""
        join, opposite = (np.minimum, np.maximum) if self.nearest else (np.maximum, np.minimum)
        apart, tops = [], []
        for centre in self.centres:
            share, at = shares[centre.feature], centre.base * high + centre.slope * lows[centre.feature]
            if (centre.base, centre.slope) == (1, 0):
                tops.append(share)
            elif centre.held:
                apart.append(np.maximum(at - share, 0))
            else:
                apart.append(share - at if centre.side == 1 else abs(share - at))
        if tops:
            apart.append(high - reduce(opposite, tops))
        return reduce(join, apart)

    @property
    def greatest(self) -> float:
        lows = np.linspace(0, 1, _SURVEY_LEVELS + 1)[:, np.newaxis]
        shares, reaches = lows + lows.T * (1 - lows), []
        for feature in {centre.feature for centre in self.centres}:
            own = [centre._replace(feature=0) for centre in self.centres if centre.feature == feature]
            reaches.append(self._replace(centres=own).between([shares], [lows]).max())
        return float(max(reaches)) + 1 / _SURVEY_LEVELS


class DistanceTable(NamedTuple):
    """Over two distances it takes megabytes, so a file has a coarse one, which is enlarged as it loads."""

    distances: list[Distance]
    features: int
    levels: int
    """The cells to a distance of 1."""
    coarse: NDArray[np.float32]

    def read(
        self,
        graph: OnnxGraph,
        features: Sequence[str],
        highs: Sequence[float] | None,
        floors: Sequence[float],
    ) -> str:
        """The edge map from float32 features ``[N, H, W]``. Without ``highs``, each image has its own."""
        top, real = np.float32(self.levels), np.float32
        inputs: dict[Hashable, str] = {}
        has_lows = not highs and any(c.slope for distance in self.distances for c in distance.centres)
        for index, feature in enumerate(features):
            if highs:
                inputs[index] = graph.op("Min", graph.op("Mul", feature, real(top / highs[index])), top)
                continue
            high = graph.op("Max", graph.op("ReduceMax", feature, [1, 2]), real(floors[index] or _ROUNDING))
            scale = graph.op("Div", top, high)
            inputs[index] = graph.op("Mul", feature, scale)
            if has_lows:
                inputs["low", index] = graph.op("Mul", graph.op("ReduceMin", feature, [1, 2]), scale)
        shares = [varying(index) for index in range(self.features)]
        lows = [uniform(("low", index)) if has_lows else 0.0 for index in range(self.features)]
        formulas = [distance.between(shares, lows, self.levels) for distance in self.distances]
        cells, *columns = (
            graph.cast(tensor, np.int32)
            for tensor in emit(graph, formulas, inputs, features[0], real, whole=True)
        )
        if columns:
            width = np.int32(self.coarse.shape[1] * _ENLARGEMENT)
            cells = graph.op("Add", graph.op("Mul", cells, width), *columns)
        # ONNX Runtime's GatherElements is several times as fast as its Gather, but wants flat indices.
        edges = graph.op("GatherElements", self._table(graph), graph.op("Reshape", cells, [-1]))
        return graph.op("Reshape", edges, graph.op("Shape", cells))

    def _table(self, graph: OnnxGraph) -> str:
        if len(self.distances) == 1:
            return graph.constant(self.coarse)
        scales = np.array([1, 1, _ENLARGEMENT, _ENLARGEMENT], np.float32)
        fine = graph.op("Resize", self.coarse[np.newaxis, np.newaxis], "", scales, mode="linear")
        return graph.op("Reshape", graph.op("Clip", fine, np.float32(0), np.float32(1)), [-1])


def distance_table(response: Response) -> DistanceTable | None:
    """None if the rules are of another kind, or need too large a table for the stated accuracy."""
    if response.precision != np.float32 or any(f.signed or f.scale == "angle" for f in response.features):
        return None
    if surfaces.follows_greatest_share(response):
        return _over_greatest_share(response)
    # Under type-2 terms, a distance decides two strengths: a lower and an upper one.
    separated = surfaces.separate(response.unclipped, most=4)
    if separated is None:
        return None
    keys, rest = separated
    distances: list[Distance] = []
    strengths: dict[Hashable, Value] = {}
    for place, key in enumerate(keys):
        if (found := _distance(response, key)) is None:
            return None
        distance, strength = found
        if distance not in distances:
            distances.append(distance)
        (strengths[place],) = substitute([strength], {0: varying(distances.index(distance))})
    if len(distances) != 2 or any(node.operation in ("uniform", "fold") for node in in_order([rest])):
        return None
    program = RowProgram(substitute([rest], strengths), (0, 1), np.float32)
    reaches, levels = [distance.greatest for distance in distances], _FEWEST_LEVELS
    zeros = [0.0] * len(response.features)
    flat = [float(distance.between(zeros, zeros)) for distance in distances]
    while np.prod(reaches) * levels**2 <= _MAX_CELLS:
        # Flat regions are best in the middle of a cell.
        levels = min(range(levels, levels + 4), key=lambda n: sum(abs(at * n % 1 - 0.5) for at in flat))
        coarse, error = _tabulated(program, reaches, levels, flat)
        if error <= _TOLERANCE:
            return DistanceTable(distances, len(zeros), levels, coarse)
        if not np.isfinite(error):
            break
        levels = int(levels * error / _TOLERANCE * 1.02)
    return None


def _over_greatest_share(response: Response) -> DistanceTable | None:
    count, shares = len(response.features), np.linspace(0, 1, _LEVELS_OF_ONE + 1)
    table = RowProgram([response.of_shares], range(count), np.float32)([shares] * count)[0]
    if np.abs(np.diff(table)).max() > _TOLERANCE:
        return None
    distance = Distance([Centre(feature, 0, 0) for feature in range(count)], nearest=False)
    return DistanceTable([distance], count, _LEVELS_OF_ONE, table)


def _tabulated(
    program: RowProgram, reaches: Sequence[float], levels: int, flat: Sequence[float]
) -> tuple[NDArray[np.float32], float]:
    """The coarse table, and the most by which a cell of the fine one differs from one of its corners."""
    counts = [int(reach * levels / _ENLARGEMENT) + 2 for reach in reaches]
    rows, columns = ((np.arange(count) + 0.5) * _ENLARGEMENT / levels for count in counts)
    coarse = program([rows[:, np.newaxis], columns])[0]
    down, across = (_enlarging(n, int(r * levels) + 1) for n, r in zip(counts, reaches, strict=True))
    if program(flat)[0] < _ROUNDING:  # No edge must come out as exactly 0.
        row, column = down[int(flat[0] * levels)], across[int(flat[1] * levels)]
        coarse[np.ix_(row > 0, column > 0)] -= max(row @ coarse @ column + _ROUNDING, 0)
    wide, errors = coarse @ across.T, []
    sides = np.arange(len(across) + 1) / levels
    for top in range(0, len(down), _BAND):
        cells = np.clip(down[top : top + _BAND] @ wide, 0, 1)
        tops = np.arange(top, top + len(cells) + 1)[:, np.newaxis] / levels
        corners = np.clip(program([tops, sides])[0], 0, 1)
        errors += [
            np.abs(corners[end] - cells).max() for end in product([slice(1, None), slice(-1)], repeat=2)
        ]
    return coarse, float(np.max(errors))


def _enlarging(count: int, length: int) -> NDArray[np.float32]:
    """The first ``length`` rows of the matrix by which ONNX's linear Resize enlarges ``count`` values."""
    places = np.clip((np.arange(length) + 0.5) / _ENLARGEMENT - 0.5, 0, count - 1)
    return np.asarray(np.maximum(1 - np.abs(places[:, np.newaxis] - np.arange(count)), 0), np.float32)


def _distance(response: Response, key: surfaces.Key) -> tuple[Distance, Formula] | None:
    """A distance, and the key at the distance ``varying(0)``.

    None unless each term is one shape that falls alike to both sides of a centre, or a step up at a centre.
    """
    centres, shapes, steps = [], [], []
    for feature, part in key.parts.items():
        start, end = response.inputs[feature].range
        for term in _joined(as_formula(part), "maximum" if key.sign == 1 else "minimum"):
            if key.sign == 1 and (at := _step_up(term)) is not None:
                steps.append(_line(feature, (at - start) / (end - start)))
                continue
            offsets = [node for node in in_order([term]) if _reads_input(node)]
            if len(offsets) != 1 or offsets[0].operation != "subtract":
                return None
            position, at = offsets[0].arguments
            centre = _line(feature, (at - start) / (end - start))
            if position.operation != "varying" or centre is None:
                return None
            centres.append(centre)
            shapes.append(_replaced(term, offsets[0], varying(0) * (end - start)))
    if not shapes or not set(steps) <= set(centres):
        return None
    shape, *others = merged(shapes)
    if any(other is not shape for other in others) or _uniforms(shape):
        return None
    program, apart = RowProgram([shape], [0]), np.linspace(0, 2, 4097)
    right, left = program([apart])[0], program([-apart])[0]
    falls = np.allclose(left, right, atol=_ROUNDING) and (np.diff(right) <= 0).all()
    if not falls or (steps and right[0] != 1):
        return None
    return Distance([c._replace(held=c in steps) for c in centres], key.sign == 1), shape


def _step_up(term: Formula) -> Formula | None:
    """Where the term goes from 0 to 1, if it is ``step(at, inf)``."""
    if term.operation == "where":  # The direction of a step that moves with the low is still open.
        test, term, _ = term.arguments
        if test.operation != "less" or not _is_infinity(test.arguments[1]):
            return None
    if term.operation != "less_equal":
        return None
    at, position = term.arguments
    return at if position.operation == "varying" else None


def _is_infinity(node: Formula) -> bool:
    return node.operation == "constant" and node.detail == np.inf


def _joined(formula: Formula, operation: str) -> Iterator[Formula]:
    if formula.operation != operation:
        yield formula
        return
    for argument in formula.arguments:
        yield from _joined(argument, operation)


def _reads_input(node: Formula) -> bool:
    return any(argument.operation == "varying" for argument in node.arguments)


def _replaced(formula: Formula, part: Formula, by: Value) -> Formula:
    return rewrite([formula], lambda old, new: by if old is part else new)[0]


def _uniforms(formula: Formula) -> set[Hashable]:
    return {node.detail for node in in_order([formula]) if node.operation in ("uniform", "state", "column")}


def _line(feature: int, centre: Formula) -> Centre | None:
    """None unless the centre moves evenly with its own feature's low."""
    if _uniforms(centre) - {("low", feature)} or any(n.operation == "varying" for n in in_order([centre])):
        return None
    lows = np.linspace(0, 1, _SURVEY_LEVELS + 1)
    found: NDArray[np.float64] = RowProgram(substitute([centre], {("low", feature): varying(0)}), [0])(
        [lows]
    )[0]
    base, slope = round(float(found[0]), 9), round(float(found[-1] - found[0]), 9)
    return Centre(feature, base, slope) if np.allclose(found, base + slope * lows, atol=_ROUNDING) else None
