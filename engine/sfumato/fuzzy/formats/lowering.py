"""Bringing a system down to the plain forms that other tools' files have."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np

from sfumato.fuzzy.expressions import (
    Call,
    Chain,
    Expression,
    Name,
    format_expression,
    format_number,
    parts_of,
    with_parts,
)
from sfumato.fuzzy.formats.spellings import DUAL_S_NORMS, WEIGHTED
from sfumato.fuzzy.parts import Input, Output, RuleBlock, Variable, conclusions
from sfumato.fuzzy.rules import And, Condition, Hedged, Is, Or, changed
from sfumato.fuzzy.syntax import DefinitionError, at
from sfumato.fuzzy.system import FuzzySystem
from sfumato.fuzzy.terms import FUNCTIONS, Scope
from sfumato.fuzzy.vocabulary import normal

V = TypeVar("V", bound=Variable)

# The parameters whose sign changes nothing. Training can make them negative, which other tools refuse.
_WIDTHS = {"gaussian": (1,), "gaussian_product": (1, 3), "bell": (1,)}


class Shape(NamedTuple):
    name: str
    parameters: tuple[float, ...]
    height: float = 1.0


def lowered(system: FuzzySystem) -> FuzzySystem:
    """The same function with no constants, no ``low`` or ``high``, and hedges on statements only."""
    for variable in system.inputs:
        if variable.value is not None:
            raise DefinitionError(f"the format has no computed inputs such as {variable.name!r}")
    with np.errstate(all="ignore"):
        inputs = tuple(with_numbers(variable, system) for variable in system.inputs)
        outputs = tuple(_lowered_output(with_numbers(output, system), system) for output in system.outputs)
    blocks = tuple(_lowered_block(block, system) for block in system.blocks)
    return replace(system, inputs=inputs, outputs=outputs, blocks=blocks, constants=(), binding=None)


def is_shape(expression: Expression, system: FuzzySystem) -> bool:
    names = [variable.name for variable in (*system.inputs, *system.outputs)]
    return Scope(system.vocabulary, Name, names, {}).is_shape(expression)


def with_numbers(variable: V, system: FuzzySystem) -> V:
    """With every part of its terms that no input changes worked out."""
    known = {"pi": np.pi, "low": variable.range[0], "high": variable.range[1], **dict(system.constants)}
    for other in (*system.inputs, *system.outputs):
        known.pop(other.name, None)
    scope = Scope(system.vocabulary, Name, (), {})

    def folded(part: Expression) -> Expression:
        match part:
            case Name(name):
                return float(known[name]) if name in known else part
            case Call(function, _) if function == "interval" or function not in FUNCTIONS:
                return part
        varies = any(isinstance(p, Name) or (p is not part and isinstance(p, Call)) for p in parts_of(part))
        return part if varies else float(scope.value(part))

    terms = [replace(term, expression=with_parts(term.expression, folded)) for term in variable.terms]
    if isinstance(variable, Input):
        # A bare number is a singleton, which some formats would take for a constant degree.
        terms = [
            replace(t, expression=Call("singleton", (t.expression,)))
            if isinstance(t.expression, float)
            else t
            for t in terms
        ]
    return replace(variable, terms=tuple(terms))


def _lowered_output(output: Output, system: FuzzySystem) -> Output:
    """Its aggregation is None exactly if it is weighted and adds its rules up one by one."""
    defuzzifier, aggregation = normal(output.defuzzifier), output.aggregation and normal(output.aggregation)
    values = [term.expression for term in output.terms if not is_shape(term.expression, system)]
    if defuzzifier == "centroid" and values and len(set(values)) == len(output.terms):
        defuzzifier, aggregation = "weighted_average", aggregation or "maximum"
    if defuzzifier not in WEIGHTED and not (values and defuzzifier == "karnik_mendel"):
        aggregation = aggregation or "maximum"
    elif (aggregation == "sum" and len(values) == len(output.terms)) or not repeated_terms(output, system):
        aggregation = None
    return replace(output, defuzzifier=defuzzifier, aggregation=aggregation)


def repeated_terms(output: Output, system: FuzzySystem) -> set[str]:
    """The terms that several rules conclude."""
    counts = Counter(s.term for s in conclusions(system.blocks) if s.variable == output.name)
    return {term for term, count in counts.items() if count > 1}


def _lowered_block(block: RuleBlock, system: FuzzySystem) -> RuleBlock:
    scope = Scope(system.vocabulary, Name, (), dict(system.constants))
    method, arguments = normal(block.activation.function), block.activation.arguments
    conjunction, disjunction = normal(block.conjunction), normal(block.disjunction)
    rules = []
    for rule in block.rules:
        with at(None, f"rule '{rule}'"):
            condition = _hedged_inside(rule.condition, DUAL_S_NORMS.get(conjunction) == disjunction)
        rules.append(replace(rule, condition=condition))
    return replace(
        block,
        rules=tuple(rules),
        conjunction=conjunction,
        disjunction=disjunction,
        implication=normal(block.implication),
        activation=Call(method, tuple(float(scope.value(argument)) for argument in arguments)),
    )


def _hedged_inside(condition: Condition, dual: bool) -> Condition:
    if isinstance(condition, Is):
        return condition
    if not isinstance(condition, Hedged):
        operands = [_hedged_inside(operand, dual) for operand in condition.operands]
        # Operators apply from the left, so a leading bracket of the same kind says nothing.
        first = operands[0]
        leading = (
            first.operands if isinstance(first, And | Or) and type(first) is type(condition) else (first,)
        )
        return type(condition)((*leading, *operands[1:]))
    inner, hedges = _hedged_inside(condition.inner, dual), condition.hedges
    if not isinstance(inner, And | Or):
        hedged: Is = changed(inner, lambda s: replace(s, hedges=(*hedges, *s.hedges)))
        return hedged
    if hedges != ("not",) or not dual:
        raise DefinitionError("the format cannot hedge or negate a bracket")
    negated = tuple(_hedged_inside(Hedged(hedges, operand), dual) for operand in inner.operands)
    return Or(negated) if isinstance(inner, And) else And(negated)


def as_shape(expression: Expression) -> Shape | None:
    """The expression as one shape with fixed parameters, perhaps scaled."""
    match expression:
        case Chain(float(height), (("*", inner),)) | Chain(inner, (("*", float(height)),)):
            shape = as_shape(inner)
            return shape and shape._replace(height=shape.height * height)
        case Call(name, arguments) if name not in FUNCTIONS:
            parameters = tuple(argument for argument in arguments if isinstance(argument, float))
            if len(parameters) < len(arguments):
                return None
            widths = _WIDTHS.get(normal(name), ())
            return Shape(normal(name), tuple(abs(p) if n in widths else p for n, p in enumerate(parameters)))
    return None


def as_polygon(shape: Shape) -> Shape:
    """A triangle, trapezoid or ramp if the shape is one under another name; else the shape itself."""
    match shape.name, shape.parameters:
        case "points", parameters:
            xs, degrees = parameters[::2], parameters[1::2]
            changes = [n for n, (before, after) in enumerate(pairwise(degrees)) if before != after] or [0]
            corners = slice(changes[0], changes[-1] + 2)
            name = {(0, 1, 0): "triangle", (0, 1, 1, 0): "trapezoid", (0, 1): "ramp", (1, 0): "ramp"}.get(
                degrees[corners]  # type: ignore[arg-type]
            )
            xs = xs[corners][:: -1 if degrees[corners] == (1, 0) else 1]
            return Shape(name, xs, shape.height) if name and xs[0] != xs[-1] else shape
        case (("rectangle" | "singleton"), ends):
            return Shape("trapezoid", (min(ends), min(ends), max(ends), max(ends)), shape.height)
    return shape


def as_linear(expression: Expression, inputs: Sequence[str]) -> list[float] | None:
    """A coefficient for each input and then the constant, if the expression is linear in the inputs."""
    match expression:
        case float(value):
            return [*(0.0 for _ in inputs), value]
        case Name(name) if name in inputs:
            return [*(float(name == other) for other in inputs), 0.0]
        case Call("-", (operand,)):
            return as_linear(Chain(0.0, (("-", operand),)), inputs)
        case Chain(first, rest):
            left = as_linear(first, inputs)
            for operator, operand in rest:
                right = as_linear(operand, inputs)
                left = left and right and _combined(operator, left, right)
            return left
    return None


def _combined(operator: str, left: list[float], right: list[float]) -> list[float] | None:
    if operator in ("+", "-"):
        return [a + b if operator == "+" else a - b for a, b in zip(left, right, strict=True)]
    if operator == "*" and not any(left[:-1]):
        left, right = right, left
    if any(right[:-1]) or not (operator == "*" or (operator == "/" and right[-1])):
        return None
    return [a and (a * right[-1] if operator == "*" else a / right[-1]) for a in left]


def spaced(values: Iterable[float]) -> str:
    return " ".join(map(format_number, values))


def cannot_hold(expression: Expression) -> DefinitionError:
    return DefinitionError(f"the format cannot hold {format_expression(expression)[:200]}")


def one_line(text: str) -> str:
    return " ".join(text.split())
