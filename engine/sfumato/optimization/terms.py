"""A rule base's input terms as a search space: each can be shifted, and stretched about its middle."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import cycle
from statistics import fmean

import numpy as np

from sfumato.contracts.optimizer import Dimension
from sfumato.fuzzy.expressions import Call, Expression, parts_of, with_parts
from sfumato.fuzzy.formats.lowering import with_numbers
from sfumato.fuzzy.parts import Input, Term
from sfumato.fuzzy.system import FuzzySystem
from sfumato.fuzzy.vocabulary import Role

_SHIFT = Dimension("real", -0.25, 0.4, start=0.0)
"""In widths of the input's range."""
_STRETCH = Dimension("log", 0.7, 3.0, start=1.0)
"""Narrower terms seldom fit one table."""
_DIGITS = 4


class MovableTerms:
    """Inputs with the same range and terms, as two gradients have, move together."""

    def __init__(self, system: FuzzySystem) -> None:
        self._system = system
        with np.errstate(all="ignore"):
            self._inputs = [with_numbers(variable, system) for variable in system.inputs]
        leaders: dict[object, str] = {}
        self._leader = {v.name: leaders.setdefault((v.range, v.terms), v.name) for v in self._inputs}
        self.space = {
            f"{self._leader[variable.name]} {term.name} {move}": dimension
            for variable in self._inputs
            for term in variable.terms
            if self._middle(variable, term) is not None
            for move, dimension in (("shift", _SHIFT), ("stretch", _STRETCH))
        }

    def moved(self, point: Mapping[str, float]) -> FuzzySystem:
        inputs = (
            replace(variable, terms=tuple(self._moved(variable, term, point) for term in variable.terms))
            for variable in self._inputs
        )
        return replace(self._system, inputs=tuple(inputs))

    def _roles(self, part: Expression) -> Sequence[tuple[Role, float]] | None:
        """A shape's parameters, each after its role; None if it cannot be moved."""
        if not (isinstance(part, Call) and (roles := self._system.vocabulary.roles.get(part.function))):
            return None
        numbers = [argument for argument in part.arguments if isinstance(argument, float)]
        return list(zip(cycle(roles), numbers)) if len(numbers) == len(part.arguments) else None

    def _middle(self, variable: Input, term: Term) -> float | None:
        parameters = [pair for part in parts_of(term.expression) for pair in self._roles(part) or ()]
        places = [value for role, value in parameters if role == "place" and math.isfinite(value)]
        return fmean(places) if places and math.isfinite(variable.range[1] - variable.range[0]) else None

    def _moved(self, variable: Input, term: Term, point: Mapping[str, float]) -> Term:
        if (middle := self._middle(variable, term)) is None:
            return term
        name, span = f"{self._leader[variable.name]} {term.name}", variable.range[1] - variable.range[0]
        shift, stretch = point[f"{name} shift"] * span, point[f"{name} stretch"]

        def number(role: Role, value: float) -> float:
            if role == "place":  # Rounding to one grid keeps the places in order.
                place = middle + shift + (value - middle) * stretch
                return round(place, _DIGITS - math.floor(math.log10(span)))
            if role == "other":
                return value
            return float(f"{value * stretch if role == 'width' else value / stretch:.{_DIGITS}g}")

        def shape(part: Expression) -> Expression:
            if not (isinstance(part, Call) and (parameters := self._roles(part))):
                return part
            moved = [number(*pair) for pair in parameters]
            return Call(part.function, _with_shoulders(parameters, moved, *variable.range))

        return replace(term, expression=with_parts(term.expression, shape))


def _with_shoulders(
    before: Sequence[tuple[Role, float]], after: Sequence[float], low: float, high: float
) -> tuple[float, ...]:
    """An upright side at an end of the range, as in ``triangle(0, 0, 1)``, must not uncover that end."""
    places, numbers = [value for role, value in before if role == "place"], list(after)
    for at, (role, value) in enumerate(before):
        if role == "place" and places.count(value) > 1:
            if value == min(places) <= low:
                numbers[at] = min(numbers[at], low)
            elif value == max(places) >= high:
                numbers[at] = max(numbers[at], high)
    return tuple(numbers)
