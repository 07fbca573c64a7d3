"""Inputs that go round, as hue does, and terms that lie across the place where they start again."""

import math
from collections.abc import Callable, Sequence
from itertools import cycle, pairwise

import numpy as np

from sfumato.formulas.formula import Formula, Value
from sfumato.fuzzy.syntax import DefinitionError
from sfumato.fuzzy.vocabulary import Interval, Role

# A whole turn, by the width of the range: degrees, shares, radians; then OpenCV's, bytes and percent.
_TURNS = {360: 360, 359: 360, 1: 1, 6.28: 2 * math.pi}
_TURNS_FROM_ZERO = {180: 180, 179: 180, 255: 255, 256: 256, 100: 100}
_FEWEST_DEGREES = 100
_FAR = 1e6
_NOTHING = 1e-3


def turn_of(low: float, high: float) -> float:
    """The period of an angle with this range."""
    turn = (_TURNS | _TURNS_FROM_ZERO if low == 0 else _TURNS).get(round(high - low, 2))
    if turn is None:
        raise DefinitionError(
            f"its range, {low:g} to {high:g}, is not a whole turn; use [0, 360], [0, 1] or OpenCV's "
            "[0, 180], or add period: 360 if it is a part of the circle in degrees"
        )
    return float(turn)


def wrapped(value: Value, start: float, period: float) -> Value:
    """Moved by whole turns into ``start..start + period``."""
    return value - period * np.floor((value - start) / period)


def on_circle(
    shape: Callable[[Sequence[Value], Value], Value],
    roles: Sequence[Role],
    parameters: Sequence[Value],
    x: Value,
    start: float,
    period: float,
) -> Value:
    """``shape(parameters, x)``, where corners run upwards and on past the end, as in 340, 0, 20."""
    role_of = list(zip(range(len(parameters)), cycle(roles), strict=False))
    at = [n for n, role in role_of if role == "place"]
    if not at or any(isinstance(parameter, Formula) for parameter in parameters):
        return shape(parameters, x)
    places = [float(parameters[n]) for n in at]
    _check_units(places, [float(parameters[n]) for n, role in role_of if role == "width"], start, period)
    onward = list(parameters)
    for before, after in pairwise(at):
        if parameters[after] < onward[before]:
            onward[after] = parameters[after] + period
    first, last = onward[at[0]], onward[at[-1]]
    if last - first <= period and _has_two_ends(shape, onward, period):
        return shape(onward, wrapped(x, (first + last - period) / 2, period))
    if len(places) <= 2:
        _check_slope(places, start, period)
    return shape(parameters, x)


def _check_units(places: Sequence[float], widths: Sequence[float], start: float, period: float) -> None:
    end, fix = start + period, "write it in the units of the range"
    inside = [place for place in places if start < place < end]
    # A term may also lie across an end of the turn, with no corner inside.
    across = all(start - period / 2 <= place <= end + period / 2 for place in places) and (
        min(places) <= end and max(places) >= start
    )
    if not (inside or across) or any(abs(width) > period for width in widths):
        raise DefinitionError(f"it lies outside the turn from {start:g} to {end:g}; {fix}")
    numbers = [abs(number) for number in (*places, *widths)]
    if period >= _FEWEST_DEGREES and max(numbers) <= 1 and any(number % 1 for number in numbers):
        raise DefinitionError(f"it lies within 0 to 1, but a turn is {period:g}; {fix}")


def _has_two_ends(
    shape: Callable[[Sequence[Value], Value], Value], parameters: Sequence[Value], period: float
) -> bool:
    try:
        return bool(np.max(Interval.of(shape(parameters, np.array([-_FAR, _FAR]) * period)).upper) < _NOTHING)
    except DefinitionError:
        return False


def _check_slope(places: Sequence[float], start: float, period: float) -> None:
    """A term that stays high on one side is read between the range's ends, so it cannot cross them."""
    low, high, end = min(places), max(places), start + period
    # With an end close to the start on either side, as in 340 and 20, the short way round may be meant.
    straddles = high - low > 2 / 3 * period and start < low and high < end
    if low < start or high > end or straddles:
        raise DefinitionError(
            f"it has one slope, so it cannot cross {start:g}, where the input goes round; "
            "give it both sides, as a triangle or a trapezoid"
        )
