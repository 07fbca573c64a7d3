"""Terms such as ``'trimf',[0 5 10]``, and MATLAB's type-2 ``'trimf',[0 5 10],[1],[0.2 0.2]``.

A rule names a term by a number, whose whole part counts the term, whose sign negates and fraction hedges.
"""

import math
from collections.abc import Sequence

from sfumato.fuzzy.expressions import Call, Expression, format_number
from sfumato.fuzzy.formats.fields import check_count, numbers, scaled
from sfumato.fuzzy.formats.fuzzylite import VALUE_KINDS, read_term
from sfumato.fuzzy.formats.lowering import Shape, as_linear, as_polygon, as_shape, cannot_hold, spaced
from sfumato.fuzzy.formats.spellings import (
    ARITY,
    FIS_ORDER,
    FIS_SHAPES,
    MATLAB_SHAPES,
    in_our_order,
    in_their_order,
)
from sfumato.fuzzy.syntax import DefinitionError, at

_LINEAR_SHOULDERS = ("linsmf", "linzmf")


def read_function(kind: str, lists: Sequence[str], inputs: Sequence[str]) -> Expression:
    """``lists`` has the text inside each pair of square brackets."""
    if len(lists) not in ((1,) if kind in VALUE_KINDS else (1, 3)):
        raise DefinitionError(
            "expected its parameters and, for a type-2 shape, its lower scale and lower lag"
        )
    if kind in VALUE_KINDS:
        return read_term(kind, lists[0], inputs)
    upper = _shape(kind, numbers(lists[0]))
    if len(lists) == 1:
        return _expression(upper)
    scale, lags = numbers(lists[1]), numbers(lists[2])
    check_count("a lower scale", scale, 1)
    check_count("a lower lag", lags, 1, 2)
    if not all(0 <= value <= 1 for value in (*scale, *lags)):
        raise DefinitionError("a lower scale or lag must lie in 0..1")
    lower = _expression(_lagging(upper, lags[0], lags[-1]))
    return Call("interval", (scaled(scale[0], lower), _expression(upper)))


def _shape(kind: str, values: list[float]) -> Shape:
    with at(None, "only built-in membership functions can be read"):
        name = "ramp" if kind in _LINEAR_SHOULDERS else FIS_SHAPES.read(kind)
    count = ARITY.get(name, len(values))
    # Early versions of MATLAB padded every list with zeros.
    values = values if any(values[count:]) else values[:count]
    check_count(kind, values, count)
    if kind in _LINEAR_SHOULDERS and values[0] > values[1]:
        raise DefinitionError(f"the values of {kind} must not fall")
    if kind == "linzmf":
        # A falling edge of no width is 0 at its corner, and a ramp of no width would rise.
        start = values[0] if values[0] < values[1] else math.nextafter(values[0], -math.inf)
        values = [values[1], start]
    if name in ("s_shape", "z_shape") and values[0] > values[1]:
        values = [(values[0] + values[1]) / 2] * 2
    return Shape(name, in_our_order(values, FIS_ORDER.get(name)))


def _expression(shape: Shape) -> Expression:
    match shape.name, shape.parameters:
        case "trapezoid", (a, b, c, d) if a <= b and c <= d and b > c:
            # MATLAB lets the sides cross, as training can make them.
            rise, fall = (a, b, math.inf, math.inf), (-math.inf, -math.inf, c, d)
            return Call("min", (Call("trapezoid", rise), Call("trapezoid", fall)))
    return Call(shape.name, shape.parameters)


def _lagging(upper: Shape, left: float, right: float) -> Shape:
    """The lower function leaves 0 where the upper one reaches the lag."""

    def towards(foot: float, top: float, lag: float) -> float:
        return min(max(foot + lag * (top - foot), min(foot, top)), max(foot, top)) if lag else foot

    values = upper.parameters
    if upper.name in ("triangle", "trapezoid"):
        feet = towards(values[0], values[1], left), towards(values[-1], values[-2], right)
        return Shape(upper.name, (feet[0], *values[1:-1], feet[1]))
    if upper.name == "ramp":
        return Shape("ramp", (towards(values[0], values[1], left), values[1]))
    if left or right:
        raise DefinitionError(
            "MATLAB does not publish the lower function of a curved shape with a lag; "
            "set the lag to 0, or write the term as interval(lower, upper) in a .yaml rule file"
        )
    return upper


def write_value(expression: Expression, inputs: Sequence[str]) -> str:
    if isinstance(expression, float):
        return f"'constant',[{spaced([expression])}]"
    if coefficients := as_linear(expression, inputs):
        return f"'linear',[{spaced(coefficients)}]"
    raise cannot_hold(expression)


def write_shape(expression: Expression, type_2: bool) -> str:
    interval = isinstance(expression, Call) and expression.function == "interval"
    ends = expression.arguments if isinstance(expression, Call) and interval else (expression, expression)
    shapes = [as_polygon(shape) for end in ends if (shape := as_shape(end))]
    if len(shapes) != 2:
        raise cannot_hold(expression)
    for lower, upper in (shapes, shapes[::-1]):
        lags = _lags(lower, upper)
        if upper.height == 1 and 0 < lower.height <= 1 and lags:
            return _function(upper) + (f",[{spaced([lower.height])}],[{spaced(lags)}]" if type_2 else "")
    raise cannot_hold(expression)


def _lags(lower: Shape, upper: Shape) -> list[float] | None:
    """The lags from which ``_lagging`` makes the lower shape, if there are any."""
    if lower.name != upper.name:
        return None
    inner, outer = lower.parameters, upper.parameters
    if upper.name not in ("triangle", "trapezoid", "ramp"):
        return [0.0] if inner == outer else None
    sides = [(0, 1)] if upper.name == "ramp" else [(0, 1), (-1, -2)]
    lags = [(inner[foot] - outer[foot]) / ((outer[top] - outer[foot]) or math.inf) for foot, top in sides]
    lags = [0.0 if inner[foot] == outer[foot] else lag for lag, (foot, _) in zip(lags, sides, strict=True)]
    made = _lagging(upper, lags[0], lags[-1]).parameters
    return lags if all(0 <= lag <= 1 for lag in lags) and all(map(math.isclose, made, inner)) else None


def _function(shape: Shape) -> str:
    if shape.name == "ramp":
        kind = "linsmf" if shape.parameters[0] <= shape.parameters[1] else "linzmf"
        return f"'{kind}',[{spaced(sorted(shape.parameters))}]"
    kind = MATLAB_SHAPES.write(shape.name)
    return f"'{kind}',[{spaced(in_their_order(shape.parameters, FIS_ORDER.get(shape.name)))}]"


Hedges = tuple[str | float, ...]

ANY_HUNDREDTHS = 99
_IN_OCTAVE: dict[int, Hedges] = {0: (), 5: ("somewhat",), 20: ("very",), 40: ("very", "very")}
_IN_FUZZYLITE = _IN_OCTAVE | {1: ("seldom",), 30: ("extremely",)}
_POWERS: dict[str | float, float] = {"very": 2.0, "somewhat": 0.5}


def split_index(value: float) -> tuple[int, int]:
    """The term's place, counted from 1, and the hundredths after it."""
    if not math.isfinite(value):
        raise DefinitionError(f"{value} is not the number of a term")
    return int(abs(value)), round(abs(value) % 1 * 100)


def read_hedges(value: float, by_fuzzylite: bool, on_strength: bool) -> Hedges:
    """Octave reads .dd as the power d.d, and takes that root of a Sugeno rule's strength."""
    hundredths = split_index(value)[1]
    if on_strength and hundredths and not by_fuzzylite:
        hedges: Hedges = (10 / hundredths,)
    else:
        hedges = (_IN_FUZZYLITE if by_fuzzylite else _IN_OCTAVE).get(hundredths, (hundredths / 10,))
    return ("not", *hedges) if value < 0 else hedges


def write_index(place: int, hedges: Hedges, on_strength: bool = False) -> str:
    negated, power = False, 1.0
    while hedges[:1] == ("not",):
        negated, hedges = not negated, hedges[1:]
    for hedge in hedges:
        if hedge == "not":
            raise DefinitionError("the format has no hedge 'not' inside another")
        if isinstance(hedge, str) and hedge not in _POWERS:
            raise DefinitionError(f"the format has no hedge {hedge!r}")
        power *= _POWERS[hedge] if isinstance(hedge, str) else hedge
    hundredths = 10 / power if on_strength and power else 10 * power
    if not 0.5 < hundredths < 99.5 or abs(hundredths - round(hundredths)) > 1e-9:
        raise DefinitionError(f"the format has no hedge for the power {format_number(power)}")
    index = f"-{place}" if negated else str(place)
    return index if power == 1 else f"{index}.{round(hundredths):02}"
