"""Terms as curves with handles, and their text after a handle has moved. Every degree is the engine's."""

import inspect
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import cycle, islice, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sfumato.errors import UsageError
from sfumato.formulas.formula import Formula, varying
from sfumato.fuzzy.circles import wrapped
from sfumato.fuzzy.expressions import Chain, Expression, format_expression, format_number, parse_expression
from sfumato.fuzzy.inference import Inference
from sfumato.fuzzy.parts import WORDS, Output, Variable
from sfumato.fuzzy.syntax import QUOTED, DefinitionError
from sfumato.fuzzy.system import FuzzySystem, extent
from sfumato.fuzzy.terms import Scope
from sfumato.fuzzy.vocabulary import Interval, Vocabulary

_POINTS = 161
# Without a range, the data decide what is shown, and may lie this many widths beyond the terms.
_BEYOND = 6
_BRACKETS = re.compile(rf"{QUOTED} | (\w*)\s*\( | [,)]", re.VERBOSE)


class Parameter(NamedTuple):
    """A number of a term: an argument of one of its shapes, or the whole of a constant term."""

    name: str
    role: str
    value: float
    spans: list[slice]
    """Where its expression stands in the term's text. What several shapes repeat moves as one."""


def scope_of(system: FuzzySystem, variable: Variable) -> Scope:
    """Other variables stand in as themselves, which spares tracing the rules."""
    scope = Inference(system).scope(variable)
    return Scope(scope.vocabulary, varying, scope.variable_names, scope.known, scope.circle)


def parameters_of(text: str, scope: Scope) -> list[Parameter]:
    is_shape = scope.is_shape(parse_expression(text))
    calls = _shapes_in(text, scope.vocabulary) if is_shape else [[("value", "place", slice(0, len(text)))]]
    found: list[Parameter] = []
    for arguments in calls:
        earlier = list(found)
        for name, role, span in arguments:
            expression = parse_expression(text[span])
            value = np.nan if scope.is_shape(expression) else scope.value(expression)
            if isinstance(value, Formula | Interval) or not np.isfinite(value):
                continue
            if twin := next((p for p in earlier if (p.role, text[p.spans[0]]) == (role, text[span])), None):
                earlier.remove(twin)
                twin.spans.append(span)
            else:
                found.append(Parameter(name, role, float(value), [span]))
    return found


def _shapes_in(text: str, vocabulary: Vocabulary) -> Iterator[list[tuple[str, str, slice]]]:
    """For each, the name, the role and the place of every argument."""
    calls: list[tuple[str, list[int]]] = []
    for token in _BRACKETS.finditer(text):
        if token[1] is not None:
            calls.append((token[1].lower(), [token.end()]))
        elif token[0] in ",)":
            calls[-1][1].append(token.end())
        if token[0] == ")":
            shape, marks = calls.pop()
            if shape in vocabulary.shapes and text[marks[0] : marks[-1] - 1].strip():
                described = _described(shape, vocabulary, len(marks) - 1)
                spans = [_stripped(text, start, after - 1) for start, after in pairwise(marks)]
                yield [(name, role, span) for (name, role), span in zip(described, spans, strict=False)]


def _stripped(text: str, start: int, end: int) -> slice:
    return slice(end - len(text[start:end].lstrip()), start + len(text[start:end].rstrip()))


def _described(shape: str, vocabulary: Vocabulary, count: int) -> list[tuple[str, str]]:
    """The names and roles of a shape's parameters. ``count`` is for a shape that takes any number."""
    _, *declared = inspect.signature(vocabulary.find("shapes", shape)).parameters.values()
    roles = cycle(vocabulary.roles.get(shape) or ["other"])
    if any(parameter.kind == parameter.VAR_POSITIONAL for parameter in declared):
        return [
            (f"{role} {n + 1}".removeprefix("other "), role) for n, role in enumerate(islice(roles, count))
        ]
    return [(parameter.name.replace("_", " "), next(roles)) for parameter in declared]


def drawing_of(system: FuzzySystem, variable: Variable, texts: Mapping[str, str]) -> dict[str, Any]:
    """``texts`` are the terms as they are written."""
    if isinstance(variable, Output) and variable.defuzzifier == WORDS:
        return {"extent": [0, 1], "x": [], "terms": []}
    scope, (low, high) = scope_of(system, variable), extent(system, variable)
    knots = np.array([knot for term in variable.terms for knot in scope.knots(term.expression)])
    knots = knots[(low <= knots) & (knots <= high)]
    # A point on either side of each corner keeps a jump upright.
    parts = [np.linspace(low, high, _POINTS), *(knots + side * (high - low) * 1e-6 for side in (-1, 0, 1))]
    if (low, high) != variable.range:
        parts.append(low + (high - low) * np.linspace(-_BEYOND, _BEYOND + 1, _POINTS))
    x = np.unique(np.concatenate(parts))
    terms = []
    for term in variable.terms:
        parameters = parameters_of(texts[term.name], scope)
        terms.append(
            {
                "name": term.name,
                "curve": _curve(scope, term.expression, x),
                "parameters": [{"name": p.name, "role": p.role, "value": p.value} for p in parameters],
                "handles": list(_handles(scope, term.expression, parameters, low, high)),
            }
        )
    return {"extent": [low, high], "x": x.tolist(), "terms": terms}


def _curve(scope: Scope, expression: Expression, x: NDArray[Any]) -> list[list[float]] | None:
    """The upper degrees and, for type 2, the lower. None for a value, or what moves with an input."""
    if not scope.is_shape(expression):
        return None
    degree = Interval.of(scope.value(expression, x))
    if any(isinstance(end, Formula) for end in degree):
        return None
    ends = [degree.upper] if degree.crisp else [degree.upper, degree.lower]
    return [np.nan_to_num(np.broadcast_to(end, x.shape)).round(4).tolist() for end in ends]


def _handles(
    scope: Scope, expression: Expression, parameters: list[Parameter], low: float, high: float
) -> Iterator[dict[str, float]]:
    """Moving one to the right adds ``sign`` times that to its parameter."""
    place = (low + high) / 2
    for index, parameter in enumerate(parameters):
        if parameter.role == "place":
            x = place = parameter.value
            sides = [1]
        elif parameter.role == "width":
            # Of a shape with two sides, the first width is that of the rising one.
            rises = any(later.role == "place" for later in parameters[index:])
            sides = [-1] if rises or place + parameter.value > high else [1]
            x = place + sides[0] * parameter.value
        else:
            continue
        if scope.circle and not low <= x <= high:
            x = float(wrapped(np.float64(x), *scope.circle))
        if np.isfinite(x):
            curve = _curve(scope, expression, np.array([x]))
            yield {"index": index, "x": x, "y": curve[0][0] if curve else 1.0, "sign": sides[0]}


def with_numbers(text: str, scope: Scope, values: Mapping[int, float]) -> str:
    """The term with new values for some parameters.

    An expression such as ``high / 4`` gains an offset, so it still follows the image or the constant.
    """
    parameters = parameters_of(text, scope)
    changed = {index: value for index, value in values.items() if value != parameters[index].value}
    for span, value in sorted(
        ((s, v) for n, v in changed.items() for s in parameters[n].spans), reverse=True
    ):
        text = text[: span.start] + _moved(text[span], scope, value) + text[span.stop :]
    return text


def held_in_order(text: str, scope: Scope, index: int, value: float) -> float:
    """As far towards ``value`` as a corner can go without passing its neighbours."""
    parameters = parameters_of(text, scope)
    if parameters[index].role != "place":
        return parameters[index].value
    before = [p.value for p in parameters[:index] if p.role == "place"][-1:]
    after = [p.value for p in parameters[index + 1 :] if p.role == "place"][:1]
    return min([max([value, *before]), *after])


def _moved(written: str, scope: Scope, value: float) -> str:
    expression = parse_expression(written)
    if isinstance(expression, float):
        return _short(value)
    match expression:
        case Chain(first, (*others, ("+" | "-", float()))):
            expression = Chain(first, tuple(others)) if others else first
    offset = round(value - float(scope.value(expression)), 12)
    if offset == 0:
        return format_expression(expression)
    return f"{format_expression(expression, 2)} {'+' if offset > 0 else '-'} {_short(abs(offset))}"


def _short(value: float, digits: int = 12) -> str:
    return format_number(float(f"{value:.{digits}g}") + 0.0)


def reshaped(system: FuzzySystem, variable: Variable, expression: Expression, shape: str) -> str:
    """A term of another shape, about where this one is."""
    scope, (low, high) = scope_of(system, variable), extent(system, variable)
    x = np.linspace(low, high, _POINTS)
    curve = np.asarray((_curve(scope, expression, x) or [[1.0] * len(x)])[0], np.float64)
    strong = x[curve >= curve.max() / 2]
    centre, half = (strong[0] + strong[-1]) / 2, max((strong[-1] - strong[0]) / 2, (high - low) / 20)
    described = _described(shape, scope.vocabulary, 6)
    count = sum(role == "place" for _, role in described)
    corners = centre + half * np.linspace(-1, 1, count) * (2 if count > 2 else count - 1)
    for others in ([0, 1, 0] if len(described) == 6 else [1.5], [0.5], [centre, half]):
        sources = {
            "place": iter(corners),
            "width": cycle([half]),
            "slope": cycle([4 / half]),
            "other": cycle(others),
        }
        text = f"{shape}({', '.join(_short(next(sources[role]), 4) for _, role in described)})"
        with suppress(DefinitionError), np.errstate(all="ignore"):
            scope.value(parse_expression(text), x)
            return text
    raise UsageError(f"type the numbers of {shape}({', '.join(name for name, _ in described)}) yourself")


def new_term(system: FuzzySystem, variable: Variable) -> str:
    """Where the variable's terms say least; a value, if they are values."""
    scope, (low, high) = scope_of(system, variable), extent(system, variable)
    if isinstance(variable, Output) and not any(scope.is_shape(term.expression) for term in variable.terms):
        return _short((low + high) / 2, 3)
    x = np.linspace(low, high, 21)[2:-2]
    curves = [curve[0] for term in variable.terms if (curve := _curve(scope, term.expression, x))]
    peak, half = x[np.argmin(np.max([[0.0] * len(x), *curves], axis=0))], (high - low) / 10
    if isinstance(variable, Output) and variable.defuzzifier.startswith("weighted"):
        return _short(peak)
    return f"triangle({', '.join(_short(peak + side * half, 6) for side in (-1, 0, 1))})"
