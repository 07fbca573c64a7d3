"""Terms as the standard and jFuzzyLogic spell them: points, a value, ``TRIAN 0 5 10`` or ``FUNCTION ...``."""

import math
import re
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from sfumato.errors import unknown
from sfumato.fuzzy.expressions import (
    Call,
    Chain,
    Expression,
    Name,
    format_number,
    parse_expression,
    parts_of,
    with_parts,
)
from sfumato.fuzzy.formats.fields import check_count, is_number, number, scaled
from sfumato.fuzzy.formats.fuzzylite import VALUE_KINDS, read_term
from sfumato.fuzzy.formats.lowering import Shape, as_linear, as_shape, cannot_hold, spaced
from sfumato.fuzzy.formats.spellings import (
    ARITY,
    FUZZYLITE_SHAPES,
    JFUZZYLOGIC_ORDER,
    JFUZZYLOGIC_SHAPES,
    in_our_order,
    in_their_order,
)
from sfumato.fuzzy.parts import Term
from sfumato.fuzzy.syntax import DefinitionError

Point = tuple[Expression, Expression]

_POINT = re.compile(r"\( ?([^\s(),]++) ?[, ] ?([^\s(),]++) ?\) ?,? ?")
_KIND = re.compile(r"([A-Za-z]\w*+)?+ ?(.*)")
_KINDS = ("TRIAN", "TRAPE", "GAUSS", "GAUSS2", "GBELL", "SIGM", "DSIGM", "COSINE", "SINGLETONS", "FUNCTION")


def is_fuzzylite_term(text: str) -> bool:
    """Whether only fuzzylite has a shape of this name."""
    kind, _, parameters = text.lower().partition(" ")
    return bool(parameters) and (kind == "linear" or (kind in FUZZYLITE_SHAPES and kind != "cosine"))


def read_membership(text: str, inputs: Sequence[str], by_fuzzylite: bool) -> Expression:
    if text.startswith("("):
        points = _points(text) if by_fuzzylite else _first_at_each_step(_points(text))
        return Call("points", tuple(value for point in points for value in point))
    parts = _KIND.fullmatch(text)
    if not parts or not parts[1] or not parts[2]:
        return _atom(text)
    kind, rest = parts[1].lower(), parts[2]
    if (by_fuzzylite or kind == "constant") and (kind in FUZZYLITE_SHAPES or kind in VALUE_KINDS):
        return read_term(kind, rest, inputs)
    if kind == "function":
        return with_parts(parse_expression(rest), _with_decimal_log)
    if kind == "singletons":
        spikes = [_times(degree, Call("singleton", (x,))) for x, degree in _points(rest)]
        return Chain(spikes[0], tuple(("+", spike) for spike in spikes[1:])) if spikes[1:] else spikes[0]
    if kind.upper() not in _KINDS:
        raise DefinitionError(unknown("shape", parts[1][:40], _KINDS))
    values = [_atom(word) for word in rest.replace(",", " ").split()]
    if kind == "cosine":
        check_count("COSINE", values, 2)
        half = values[0]
        return Call("cosine", (values[1], 2 * half if isinstance(half, float) else scaled(2.0, half)))
    if kind == "dsigm":
        check_count("DSIGM", values, 4)
        rise, fall = Call("sigmoid", (values[1], values[0])), Call("sigmoid", (values[3], values[2]))
        return Call("max", (Chain(rise, (("-", fall),)), 0.0))
    shape = JFUZZYLOGIC_SHAPES.read(kind)
    check_count(kind.upper(), values, ARITY[shape])
    return Call(shape, in_our_order(values, JFUZZYLOGIC_ORDER.get(shape)))


def _first_at_each_step(points: list[Point]) -> list[Point]:
    """Of points that share a place, the first holds there in jFuzzyLogic, and the last in ``points``."""
    moved = points[:1]
    for (before, _), (x, degree) in pairwise(points):
        beyond = math.nextafter(x, math.inf) if isinstance(x, float) and x == before else x
        moved.append((beyond, degree))
    return moved


def _times(degree: Expression, shape: Call) -> Expression:
    return shape if degree == 1 else Chain(degree, (("*", shape),))


def _with_decimal_log(part: Expression) -> Expression:
    return Call("log10", part.arguments) if isinstance(part, Call) and part.function == "log" else part


def _atom(text: str) -> Expression:
    return Name(text) if text.isidentifier() and not is_number(text) else number(text)


def _points(text: str) -> list[Point]:
    if not text or _POINT.sub("", text):
        raise DefinitionError("expected points such as (0, 1) (4, 0)")
    points = [(_atom(x), _atom(degree)) for x, degree in _POINT.findall(text)]
    if any(isinstance(degree, float) and not 0 <= degree <= 1 for _, degree in points):
        raise DefinitionError("a point's degree must lie in 0..1")
    return points


# The span that jFuzzyLogic gives each curve. Any other shape spans its parameters.
_SPANS: dict[str, Callable[..., Sequence[float]]] = {
    "points": lambda *values: values[::2],
    "gaussian": lambda mean, sigma: (mean - 4 * sigma, mean + 4 * sigma),
    "gaussian_product": lambda left, rise, right, fall: (left - 4 * rise, right + 4 * fall),
    "bell": lambda centre, width, slope: centre + width * 999 ** (0.5 / slope) * np.array([-1, 1]),
    "sigmoid": lambda inflection, slope: (inflection - 9 / slope, inflection + 9 / slope),
    "cosine": lambda centre, width: (centre - width / 2, centre + width / 2),
    **dict.fromkeys(("triangle", "trapezoid", "singleton"), lambda *values: values),
}


def span(terms: Sequence[Term]) -> tuple[float, float]:
    """The range of a variable that declares none: as far as its terms reach, if that is known."""
    ends: list[float] = []
    for term in terms:
        shapes = [s for part in parts_of(term.expression) if isinstance(part, Call) and (s := as_shape(part))]
        if isinstance(term.expression, float):
            ends.append(term.expression)
        elif not shapes or any(
            s.name not in _SPANS or len(s.parameters) != ARITY.get(s.name, len(s.parameters)) for s in shapes
        ):
            return -math.inf, math.inf
        with np.errstate(all="ignore"):
            ends += [float(end) for s in shapes for end in _SPANS[s.name](*np.array(s.parameters))]
    return (min(ends), max(ends)) if ends and not any(map(math.isnan, ends)) else (-math.inf, math.inf)


def write_points(values: Sequence[float]) -> str:
    pairs = zip(values[::2], values[1::2], strict=True)
    return " ".join(f"({format_number(x)}, {format_number(degree)})" for x, degree in pairs)


def write_shape(expression: Expression) -> str:
    """As points wherever they are exact, since the standard has nothing else."""
    shape = as_shape(expression)
    if not shape or not 0 <= shape.height <= 1 or not all(map(math.isfinite, shape.parameters)):
        raise cannot_hold(expression)
    if corners := _corners(shape):
        return write_points([value for x, degree in corners for value in (x, degree * shape.height)])
    if shape.height != 1 or (shape.name == "gaussian_product" and shape.parameters[0] > shape.parameters[2]):
        raise cannot_hold(expression)
    if shape.name == "cosine":
        return f"COSINE {spaced([abs(shape.parameters[1]) / 2, shape.parameters[0]])}"
    if shape.name in ("rectangle", "singleton"):
        shape = Shape("trapezoid", tuple(sorted(shape.parameters * 4)[:: len(shape.parameters)]))
    parameters = in_their_order(shape.parameters, JFUZZYLOGIC_ORDER.get(shape.name))
    return f"{JFUZZYLOGIC_SHAPES.write(shape.name)} {spaced(parameters)}"


def _corners(shape: Shape) -> list[tuple[float, float]]:
    values = shape.parameters
    degrees = {"triangle": (0, 1, 0), "trapezoid": (0, 1, 1, 0), "ramp": (0, 1)}.get(shape.name)
    corners = sorted(set(zip(values, map(float, degrees), strict=True))) if degrees else []
    if shape.name == "points":
        corners = list(zip(values[::2], values[1::2], strict=True))
    return corners if all(a[0] < b[0] for a, b in pairwise(corners)) else []


def write_value(expression: Expression, inputs: Sequence[str]) -> str:
    coefficients = as_linear(expression, inputs)
    if not coefficients or not all(map(math.isfinite, coefficients)):
        raise cannot_hold(expression)
    products = [f"({format_number(c)} * {name})" for c, name in zip(coefficients, inputs, strict=False) if c]
    constant = format_number(coefficients[-1])
    return f"FUNCTION {' + '.join([*products, constant])}" if products else constant
