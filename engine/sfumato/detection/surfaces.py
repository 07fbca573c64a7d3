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
# The kernels hold this many bytes in registers. A run that misses many pixels gains nothing.
_MOST_DIRECT = 1024
_LEAST_DIRECT_SHARE = 0.4
_COARSENESS = 8
# The float noise in a key's curve.
_ROUNDING = 1e-9
NEGLIGIBLE_LOW = 2.0**-15
"""A low this small, as a share of high, moves the terms by less than the tables resolve."""


class Surface(NamedTuple):
    """``table[i, j]`` is the edge strength at level i of the first axis and level j of the second."""

    table: Table
    last_levels: tuple[int, int]
    direct: bytes
    reach: int
    """While ``i + j < reach``, ``table[i, j]`` is ``direct[max(i, j)]``, which is much quicker to read."""


def empty_table(rows: int, columns: int, dtype: np.dtype[Any]) -> Table:
    """A table for output of ``dtype``: bytes for bytes, and 16 bits for floats."""
    # An odd number of cache lines to a row, or the busy corner's rows would evict each other.
    return np.zeros((rows, (columns // 64 + 1 | 1) * 64), np.uint8 if dtype == np.uint8 else np.uint16)


def entries(strengths: Table, table: Table) -> Table:
    """Edge strengths, ready to be truncated to the table's type."""
    return np.asarray(strengths * np.iinfo(table.dtype).max + np.float32(0.5))


def tabulate(
    program: Callable[[Sequence[Table]], Table],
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
    direct = _direct_bytes(table, min(len(first), len(second)))
    return Surface(table, (len(first) - 1, len(second) - 1), *direct), error


def _direct_bytes(table: Table, levels: int) -> tuple[bytes, int]:
    if table.dtype != np.uint8:
        return b"", 0
    side = min(levels, _MOST_DIRECT)
    corner = table[:side, :side]
    direct, below = corner[:, 0].copy(), np.tri(side, dtype=np.bool_)
    differs = (below & (corner != direct[:, np.newaxis])) | (~below & (corner != direct))
    sums = np.arange(side) + differs.argmax(axis=1)
    reach = int(sums[differs.any(axis=1)].min(initial=2 * side))
    return (direct.tobytes(), reach) if reach >= _LEAST_DIRECT_SHARE * levels else (b"", 0)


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


def separate(response: Formula, most: int = 2) -> tuple[list[Key], Formula] | None:
    """From two to ``most`` keys, and the response as a formula of them, ``varying(i)``; or None."""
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
    if not 2 <= len(needed) <= most:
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
    """``pairs[feature, level]`` is that feature's two 16-bit parts in the axes. The greatest part counts."""
    surface: Table
    """The edge strength at a place on each axis."""
    direct: Table
    direct_levels: int
    """Below ``direct_levels``, the greatest level alone decides the edge strength, which is in ``direct``."""
    coarse: bytes
    """The same in bytes for every eighth level, as far as that is accurate enough."""


class _Axis:
    """Keys that rise together, as an interval's two ends do. Their sum then decides each of them."""

    def __init__(self, curves: dict[int, Table]) -> None:
        self.sum = np.asarray(sum(curves.values()))
        order = np.argsort(self.sum, axis=None) if len(curves) > 1 else np.arange(0)
        self._sums = self.sum.ravel()[order]
        self._keys = {number: curve.ravel()[order] for number, curve in curves.items()}

    @property
    def is_sound(self) -> bool:
        return all(
            (np.maximum.accumulate(key) - key).max(initial=0) <= _ROUNDING for key in self._keys.values()
        )

    def keys_at(self, sums: Table) -> dict[int, Table]:
        if len(self._keys) == 1:
            return dict.fromkeys(self._keys, sums)
        return {number: np.interp(sums, self._sums, key) for number, key in self._keys.items()}


def _two_axes(curves: list[Table]) -> tuple[_Axis, _Axis] | None:
    if len(curves) == 2:
        return _Axis({0: curves[0]}), _Axis({1: curves[1]})
    first = {n: curve for n, curve in enumerate(curves) if _Axis({0: curves[0], n: curve}).is_sound}
    second = {n: curve for n, curve in enumerate(curves) if n not in first}
    if not second:
        return None
    axes = _Axis(first), _Axis(second)
    return axes if all(axis.is_sound for axis in axes) else None


def strength_tables(response: Response, dtype: np.dtype[Any]) -> StrengthTables | None:
    separated = separate(response.of_shares, most=4)
    if separated is None:
        return None
    keys, rest = separated
    axes = _two_axes([_curves(key, len(response.features)) for key in keys])
    if axes is None:
        return None
    of_keys = RowProgram([rest], range(len(keys)), response.precision)

    def program(sums: Sequence[Table]) -> Table:
        values = axes[0].keys_at(sums[0]) | axes[1].keys_at(sums[1])
        return of_keys([values[number] * key.sign for number, key in enumerate(keys)])

    curves = np.stack([axis.sum for axis in axes], axis=-1)
    lows, highs = curves.min(axis=1).max(axis=0), curves.max(axis=(0, 1))
    if not np.all((lows < highs) & np.isfinite(highs - lows)):
        return None
    scaled = np.clip((curves - lows) / (highs - lows), 0, 1)
    jump = np.abs(np.diff(scaled, axis=1)).max()
    of_greatest = program(list(np.maximum(curves[0], lows).T))[0]

    def build(levels: int) -> tuple[StrengthTables, float]:
        pairs = np.ascontiguousarray(np.rint(scaled * (levels - 1)), np.uint16)
        first, second = np.linspace(lows, highs, levels).T
        reachable = reduce(np.maximum, (_least_second(feature, levels) for feature in pairs))
        # A key is off by half a level, and by its change over half a share's level and a negligible low.
        surface, error = tabulate(
            program, first, second, np.dtype(np.float32), 0.5 + jump * (levels - 1), reachable
        )
        direct, direct_levels = surface.table[*pairs[0].T][np.newaxis], _direct_levels(pairs)
        coarse = _coarse_bytes(of_greatest, direct_levels)
        return StrengthTables(
            pairs.view(np.uint32)[..., 0], surface.table, direct, direct_levels, coarse
        ), error

    return fine_enough(build, dtype)


def follows_greatest_share(response: Response) -> bool:
    """Whether only the greatest share counts, as under a maximum of rising terms or a minimum of falling."""
    separated = None if response.uses_lows else separate(response.of_shares, most=4)
    if separated is None:
        return False
    curves = (_curves(key, len(response.features)) for key in separated[0])
    return all((parts == parts[0]).all() and (np.diff(parts[0]) >= 0).all() for parts in curves)


def _coarse_bytes(strengths: Table, direct_levels: int) -> bytes:
    centres = np.arange(_MOST_DIRECT) * _COARSENESS
    # The levels that round to a centre, and one more for their own rounding and a negligible low.
    around = np.maximum(centres[:, np.newaxis] + np.arange(-_COARSENESS // 2 - 1, _COARSENESS // 2 + 1), 0)
    ranges = strengths[around].min(axis=1), strengths[around].max(axis=1)
    found = np.rint(strengths[centres] * 255)
    error = np.maximum(found - 255 * ranges[0], 255 * ranges[1] - found)
    usable = (error <= 0.5 + 255 * TOLERANCE[np.dtype(np.uint8)]) & (around[:, -1] < direct_levels)
    count = int(np.logical_and.accumulate(usable).sum())
    enough = count * _COARSENESS >= _LEAST_DIRECT_SHARE * SHARE_LEVELS
    return found[:count].astype(np.uint8).tobytes() if enough else b""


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
