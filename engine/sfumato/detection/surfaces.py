"""A whole response as one two-dimensional table, so that a pixel costs a lookup.

Its axes are two features or, where more features act only through two firing strengths, those strengths.
A table is used only if the steps between its cells prove it close enough to the exact response.
"""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from sfumato.detection.response import Response
from sfumato.formulas.formula import Formula, Value, in_order, merged, rewrite, varying
from sfumato.formulas.program import RowProgram

Table = NDArray[Any]
T = TypeVar("T")

# Before rounding, so that a byte stays within one level; and within 1e-3 for floats.
TOLERANCE = {np.dtype(np.uint8): 0.49 / 255, np.dtype(np.float32): 9e-4}
# The integer kernel finds a level to within this many levels.
_LEVEL_ERROR = 0.625
_MIN_LEVELS = 769
_MAX_LEVELS = 3072
_SURVEY_LEVELS = 257
NEGLIGIBLE_LOW = 2.0**-15
"""A low this small, as a share of high, moves the terms by less than the tables resolve."""


class Surface(NamedTuple):
    """``table[i, j]`` is the edge strength at level i of the first axis and level j of the second."""

    table: Table
    last_levels: tuple[int, int]


def empty_table(rows: int, columns: int, dtype: np.dtype[Any]) -> Table:
    """A table for output of ``dtype``: bytes for bytes, and 16 bits for floats."""
    # An odd number of cache lines to a row, or the busy corner's rows would evict each other.
    return np.zeros((rows, (columns // 64 + 1 | 1) * 64), np.uint8 if dtype == np.uint8 else np.uint16)


def entries(strengths: Table, table: Table) -> Table:
    """Edge strengths, ready to be truncated to the table's type."""
    return np.asarray(strengths * np.iinfo(table.dtype).max + np.float32(0.5))


def tabulate(
    program: RowProgram,
    first: Table,
    second: Table,
    dtype: np.dtype[Any],
    level_error: float = _LEVEL_ERROR,
    least_columns: Table | None = None,
) -> tuple[Surface, float]:
    """A surface for output of ``dtype``, and its worst error when read ``level_error`` levels off."""
    table = empty_table(len(first), len(second), dtype)
    error = 0.0
    for top in range(0, len(first), 64):
        values = program([first[top : top + 65, None], second])[0]
        table[top : top + 65, : len(second)] = entries(values, table)
        most, least = np.maximum(values[1:], values[:-1]), np.minimum(values[1:], values[:-1])
        steps = np.maximum(most[:, 1:], most[:, :-1]) - np.minimum(least[:, 1:], least[:, :-1])
        if least_columns is not None:
            steps *= np.arange(1, len(second)) >= least_columns[top + 1 : top + 65, None]
        error = max(error, level_error * float(steps.max(initial=0)))
    return Surface(table, (len(first) - 1, len(second) - 1)), error


def fine_enough(build: Callable[[int], tuple[T, float]], dtype: np.dtype[Any]) -> T | None:
    """The result of ``build(levels)`` at few levels whose error is tolerable, or None if none are."""
    levels = _SURVEY_LEVELS
    while levels <= _MAX_LEVELS:
        result, error = build(levels)
        # A survey could step over a narrow term.
        if error <= TOLERANCE[dtype] and levels >= _MIN_LEVELS:
            return result
        levels = max(math.ceil(levels * error / TOLERANCE[dtype] * 1.03) | 1, _MIN_LEVELS)
    return None


def feature_surface(response: Response, dtype: np.dtype[Any]) -> Surface | None:
    """The table over the shares of a response's two features."""
    if len(response.features) != 2:
        return None
    program = RowProgram([response.of_shares], (0, 1), response.precision)

    def build(levels: int) -> tuple[Surface, float]:
        axes = [np.linspace(-feature.signed, 1, levels) for feature in response.features]
        return tabulate(program, axes[0], axes[1], dtype)

    return fine_enough(build, dtype)


def read_surface(surface: Surface, response: Response, highs: Sequence[Value]) -> Value:
    """The pixel formula that reads a feature surface."""
    levels = []
    for feature, formula, high, last in zip(
        response.features, response.formulas, highs, surface.last_levels, strict=True
    ):
        level = formula * (last / 2 / high) + last / 2 if feature.signed else formula * (last / high)
        levels.append(np.minimum(level, last))
    return Formula("take_pair", [Formula("make_pair", levels)], surface.table)


class Key(NamedTuple):
    """The maximum (sign 1) or minimum (sign -1) of one formula per feature."""

    sign: int
    parts: dict[int, Value]


def separate(response: Formula) -> tuple[list[Key], Formula] | None:
    """Two keys, and the response as a formula of them, ``varying(0)`` and ``varying(1)``; or None."""
    (root,) = merged([response])
    features: dict[int, frozenset[object]] = {}
    keys: dict[int, Key] = {}
    needed: dict[int, Key] = {}
    for node in in_order([root]):
        leaf = node.operation in ("varying", "state", "column")
        reads = (
            frozenset([node.detail])
            if leaf
            else frozenset().union(*(features[id(a)] for a in node.arguments))
        )
        features[id(node)] = reads
        if len(reads) == 1 and isinstance(only := next(iter(reads)), int):
            keys[id(node)] = Key(1, {only: node})
        elif joined := _join(node, [keys.get(id(argument)) for argument in node.arguments]):
            keys[id(node)] = joined
        else:
            needed |= {
                id(argument): keys[id(argument)] for argument in node.arguments if id(argument) in keys
            }
    if len(needed) != 2:
        return None
    places = {identity: varying(place) for place, identity in enumerate(needed)}
    return list(needed.values()), rewrite([root], lambda old, new: places.get(id(old), new))[0]


def _join(node: Formula, operands: list[Key | None]) -> Key | None:
    sign = {"maximum": 1, "minimum": -1}.get(node.operation)
    known = [key for key in operands if key and (key.sign == sign or len(key.parts) == 1)]
    if sign is None or len(known) != 2:
        return None
    combine = np.maximum if sign == 1 else np.minimum
    indices = known[0].parts.keys() | known[1].parts.keys()
    return Key(sign, {i: reduce(combine, (key.parts[i] for key in known if i in key.parts)) for i in indices})


SHARE_LEVELS = round(0.5 / NEGLIGIBLE_LOW)


class StrengthTables(NamedTuple):
    pairs: Table
    """``pairs[feature, level]`` is that feature's part in the two keys. The greatest part is the key."""
    surface: Table
    """The edge strength at two keys."""
    direct: Table
    direct_levels: int
    """Below ``direct_levels``, the greatest level alone decides the edge strength, which is in ``direct``."""


def strength_tables(response: Response, dtype: np.dtype[Any]) -> StrengthTables | None:
    separated = separate(response.of_shares)
    if separated is None:
        return None
    keys, rest = separated
    program = RowProgram([rest], (0, 1), response.precision)
    curves = np.stack([_curves(key, len(response.features)) for key in keys], axis=-1)
    lows, highs = curves.min(axis=1).max(axis=0), curves.max(axis=(0, 1))
    if not np.all((lows < highs) & np.isfinite(highs - lows)):
        return None
    scaled = np.clip((curves - lows) / (highs - lows), 0, 1)
    jump = np.abs(np.diff(scaled, axis=1)).max()

    def build(levels: int) -> tuple[StrengthTables, float]:
        pairs = np.rint(scaled * (levels - 1)).astype(np.uint16)
        first, second = (np.linspace(lows, highs, levels) * [key.sign for key in keys]).T
        reachable = reduce(np.maximum, (_least_second(feature, levels) for feature in pairs))
        # A key is off by half a level, and by its change over half a share's level and a negligible low.
        surface, error = tabulate(
            program, first, second, np.dtype(np.float32), 0.5 + jump * (levels - 1), reachable
        )
        return StrengthTables(pairs, surface.table, surface.table[*pairs[0].T], _direct_levels(pairs)), error

    return fine_enough(build, dtype)


def _curves(key: Key, features: int) -> Table:
    """Each feature's part in a key over its shares, negated for a minimum so that the greatest counts."""
    shares = np.linspace(0, 1, SHARE_LEVELS + 1)
    curves = {index: RowProgram([part], [index])([shares])[0] * key.sign for index, part in key.parts.items()}
    silent = np.full_like(shares, min(curve.min() for curve in curves.values()))
    return np.array([curves.get(index, silent) for index in range(features)])


def _least_second(pairs: Table, levels: int) -> Table:
    """For each first key, the least second key that a feature allows: the cells below cannot be reached."""
    least = np.full(levels, levels, np.uint16)
    np.minimum.at(least, pairs[:, 0], pairs[:, 1])
    return np.minimum.accumulate(least)


def _direct_levels(pairs: Table) -> int:
    """While all features have the same keys and neither key falls, the greatest level gives both."""
    alike = (pairs == pairs[0]).all(axis=(0, 2))
    rising = (pairs[0] == np.maximum.accumulate(pairs[0])).all(axis=1)
    return int(np.logical_and.accumulate(alike & rising).sum())
