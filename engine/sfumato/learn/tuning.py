"""Fitting the terms of a person's own rule base to rows. Its names, rules and the order of its terms stay."""

import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from sfumato.blocks.least_squares import levenberg_marquardt
from sfumato.errors import InputError
from sfumato.formulas.program import RowProgram
from sfumato.fuzzy.expressions import Call, Chain, Expression, Name, format_expression, with_parts
from sfumato.fuzzy.formats.lowering import with_numbers
from sfumato.fuzzy.inference import Inference
from sfumato.fuzzy.parts import WORDS, Input, Output, Term, Variable
from sfumato.fuzzy.system import FuzzySystem, extent
from sfumato.learn.votes import FLOOR
from sfumato.learn.words import rounded
from sfumato.progress import progress_bar
from sfumato.tables import Table

Array = NDArray[np.float64]
V = TypeVar("V", bound=Variable)

_MOST_ROWS, _MOST_NUMBERS, _STEPS_A_ROUND, _ROUNDS = 2_000, 600, 10, 3
# In a number's own unit. It is far above the error of integrating a Mamdani output.
_NUDGE = 1e-3
# Moving a term by its variable's whole range costs as much as so many rows' error.
_STIFFNESS = 10.0


class _Number(NamedTuple):
    start: float
    role: str
    """A shape's "place", "width" or "slope", or a conclusion's "factor"."""
    unit: float

    def moved(self, by: float) -> float:
        return self.start * math.exp(by) if self.role in ("width", "slope") else self.start + by * self.unit

    def shown(self, by: float) -> float:
        if abs(by) < 1e-4:
            return self.start
        size = self.unit if self.role == "place" else abs(self.moved(by)) or 1
        return rounded([self.moved(by)], size, digits=5 if self.role == "factor" else 4)[0]


class _Movable:
    """A system's numbers that can move, and what must stay in order among them."""

    def __init__(self, system: FuzzySystem, output: Output) -> None:
        self._system = system
        self.numbers: list[_Number] = []
        self._templates: dict[tuple[str, str], Expression] = {}
        self._orders: list[tuple[list[int | float], list[int | float]]] = []
        """Pairs whose means keep their order. An int is a place in ``numbers``, and a float is fixed."""
        for variable in (*system.inputs, output):
            goes_round = isinstance(variable, Input) and variable.period
            if not goes_round and not (variable is output and output.defuzzifier == WORDS):
                self._add(variable)

    def _add(self, variable: Variable) -> None:
        with np.errstate(all="ignore"):
            terms = with_numbers(variable, self._system).terms
        low, high = extent(self._system, variable)
        scope, outlines = Inference(self._system).scope(variable), []
        for term in terms:
            places: list[int | float] = []
            if scope.is_shape(term.expression):
                template = self._shape_template(term.expression, variable, (low, high), places)
            elif isinstance(variable, Input):
                continue
            elif isinstance(term.expression, float):
                places.append(self._new(term.expression, "place", high - low))
                template = _slot(len(self.numbers) - 1)
            else:
                template = self._value_template(term.expression)
            self._templates[variable.name, term.name] = template
            if places:
                outlines.append(sorted(places, key=self._start))
        outlines.sort(key=lambda places: np.mean([*map(self._start, places)]))
        for places in outlines:
            self._orders += [([a], [b]) for a, b in itertools.pairwise(places)]
        for left, right in itertools.combinations(outlines, 2):
            self._orders += [(left, right), (left[1:-1] or left, right[1:-1] or right)]
        for left, right in itertools.pairwise(outlines):  # Neighbours that overlap must not leave a gap.
            self._orders.append((right[:1], left[-1:]))

    def _shape_template(
        self, expression: Expression, variable: Variable, ends: tuple[float, float], places: list[int | float]
    ) -> Expression:
        def with_slots(part: Expression) -> Expression:
            if not isinstance(part, Call) or not (roles := self._system.vocabulary.roles.get(part.function)):
                return part
            slots: dict[float, Expression] = {}  # Corners that coincide stay together.
            arguments: list[Expression] = []
            for role, value in zip(itertools.cycle(roles), part.arguments):
                if not isinstance(value, float) or not math.isfinite(value) or role == "other":
                    arguments.append(value)
                elif role != "place":
                    arguments.append(_slot(self._new(value, role, 1.0)) if value else value)
                elif self._holds_an_end(part, value, variable, ends):
                    places.append(value)
                    arguments.append(value)
                else:
                    if value not in slots:
                        slots[value] = _slot(self._new(value, role, ends[1] - ends[0]))
                    places.append(_place_of(slots[value]))
                    arguments.append(slots[value])
            return Call(part.function, tuple(arguments))

        return with_parts(expression, with_slots)

    def _holds_an_end(
        self, shape: Call, corner: float, variable: Variable, ends: tuple[float, float]
    ) -> bool:
        """A term that covers an end of an input's range, as triangle(0, 0, 5) does, must not uncover it."""
        if not isinstance(variable, Input) or set(self._system.vocabulary.roles[shape.function]) != {"place"}:
            return False
        corners = [value for value in shape.arguments if isinstance(value, float)]
        if len(corners) == 1:  # A singleton or a step has no slope to follow.
            return True
        is_upright = corners.count(corner) > 1 or not ends[0] <= corner <= ends[1]
        is_outermost = corner == min(corners) <= ends[0] or corner == max(corners) >= ends[1]
        return len(corners) > 2 and is_upright and is_outermost

    def _value_template(self, expression: Expression) -> Expression:
        """The constant and the factors of a sum."""
        match expression:
            case float():
                return _slot(self._new(expression, "factor", abs(expression) or 1.0))
            case Chain(first, rest) if rest[0][0] in "+-":
                parts = tuple((sign, self._value_template(part)) for sign, part in rest)
                return Chain(self._value_template(first), parts)
            case Chain(first, rest) if rest[0][0] in "*/":
                parts = tuple(
                    (sign, self._value_template(part) if sign == "*" else part) for sign, part in rest
                )
                return Chain(self._value_template(first), parts)
        return expression

    def _new(self, start: float, role: str, unit: float) -> int:
        self.numbers.append(_Number(start, role, unit))
        return len(self.numbers) - 1

    def _start(self, place: int | float) -> float:
        return self.numbers[place].start if isinstance(place, int) else place

    def gaps(self) -> Array:
        """``1 + gaps() @ point`` is each gap that must stay open, as a share of what it was."""
        rows = []
        for lesser, greater in self._orders:
            gap = np.mean([*map(self._start, greater)]) - np.mean([*map(self._start, lesser)])
            row = np.zeros(len(self.numbers))
            for sign, places in (-1, lesser), (1, greater):
                for place in places:
                    if isinstance(place, int):
                        row[place] += sign * self.numbers[place].unit / len(places)
            if gap > 1e-9 * np.abs(row).sum():
                rows.append(row / gap)
        return np.reshape(rows, (-1, len(self.numbers)))

    def with_terms(
        self, filling: Callable[[int], Expression], changed: Callable[[int], bool]
    ) -> dict[str, Any]:
        """The system's inputs and outputs. Terms with no ``changed`` number stay as they were written."""

        def term_of(variable: Variable, term: Term) -> Term:
            slots: list[int] = []

            def filled(part: Expression) -> Expression:
                if not (isinstance(part, Name) and part.name.startswith(_SLOT)):
                    return part
                slots.append(_place_of(part))
                return filling(slots[-1])

            expression = with_parts(self._templates.get((variable.name, term.name), 0.0), filled)
            return replace(term, expression=expression) if any(map(changed, slots)) else term

        def variable_of(variable: V) -> V:
            return replace(variable, terms=tuple(term_of(variable, term) for term in variable.terms))

        return {
            "inputs": tuple(map(variable_of, self._system.inputs)),
            "outputs": tuple(map(variable_of, self._system.outputs)),
        }

    def at(self, values: list[float]) -> FuzzySystem:
        changed = [value != number.start for value, number in zip(values, self.numbers, strict=True)]
        return replace(self._system, **self.with_terms(values.__getitem__, changed.__getitem__))


_SLOT = "\0"


def _slot(place: int) -> Name:
    return Name(f"{_SLOT}{place}")


def _place_of(slot: Any) -> int:
    return int(slot.name.removeprefix(_SLOT))


def _answers(system: FuzzySystem, output: Output) -> Callable[[list[Any]], Array]:
    """``[values, rows]``: the output, or for one of words each word's share of the degrees."""
    if output.defuzzifier != WORDS:
        return RowProgram([system.formulas[output.name]], system.input_names)
    degrees = [degree + FLOOR for degree in Inference(system).term_degrees(output.name).values()]
    return RowProgram([degree / sum(degrees) for degree in degrees], system.input_names)


def tuned(
    system: FuzzySystem,
    output: Output,
    inputs: Mapping[str, Array],
    targets: Array,
    seed: int,
    progress: bool,
) -> FuzzySystem:
    """With the terms of least squared error. For an output of words, ``targets`` count them from 0."""
    movable = _Movable(system, output)
    numbers = movable.numbers
    if not 0 < len(numbers) <= _MOST_NUMBERS:
        raise InputError(
            f"the terms have {len(numbers)} numbers that can move; from 1 to {_MOST_NUMBERS} can be tuned"
        )
    rows = np.random.default_rng(seed).permutation(len(targets))[:_MOST_ROWS]
    columns, targets = [inputs[name][rows] for name in system.input_names], targets[rows]
    wanted, weights = targets[np.newaxis], np.ones(len(rows))
    if output.defuzzifier == WORDS:
        labels = targets.astype(np.intp)  # A miss counts more in a rare class.
        wanted, weights = (
            np.eye(len(output.terms))[:, labels],
            np.asarray(np.bincount(labels)[labels] ** -0.25),
        )

    # With its numbers as further inputs, the system is compiled only once.
    parts = movable.with_terms(_slot, lambda _: True)
    parts["inputs"] += tuple(Input(_slot(n).name, (-np.inf, np.inf), ()) for n in range(len(numbers)))
    answers = _answers(replace(system, **parts), output)

    def misses(point: Array) -> Array:
        values = [number.moved(by) for number, by in zip(numbers, point.tolist(), strict=True)]
        return np.asarray(((answers([*columns, *values]) - wanted) * weights).ravel())

    point, gaps = np.zeros(len(numbers)), movable.gaps()
    is_answered = np.isfinite(misses(point))
    if not is_answered.any():
        raise InputError("no rule fires on any row; check that the table is in the units of the rules")
    held = np.sqrt([0 if number.role == "factor" else _STIFFNESS for number in numbers])
    steps = itertools.count(1)

    def residuals(point: Array) -> Array:
        # NaN refuses a step that closes a gap, or after which no rule fires on some row.
        narrowed = np.minimum(np.log(1 + gaps @ point), 0)
        return np.concatenate([misses(point)[is_answered] / noise, held * point, narrowed])

    def jacobian(point: Array) -> Array:
        show(next(steps))
        here, open_by = misses(point), 1 + gaps @ point
        slopes = np.array([misses(point + nudge) - here for nudge in _NUDGE * np.eye(len(point))]).T
        slopes = np.nan_to_num(slopes[is_answered]) / (_NUDGE * noise)
        return np.concatenate([slopes, np.diag(held), gaps * ((open_by <= 1) / open_by)[:, None]])

    with progress_bar(progress, "Tuning terms", _ROUNDS * _STEPS_A_ROUND, "step") as show:
        for _ in range(_ROUNDS):  # The better the fit, the freer the terms.
            if (noise := np.sqrt(np.mean(misses(point)[is_answered] ** 2))) > 1e-9 * np.abs(wanted).max():
                point, _ = levenberg_marquardt(
                    residuals, point, jacobian, steps=_STEPS_A_ROUND, tolerance=1e-4
                )
    return movable.at([number.shown(by) for number, by in zip(numbers, point.tolist(), strict=True)])


def moves_between(before: FuzzySystem, after: FuzzySystem) -> Table:
    """A row for each term that differs."""
    return Table(
        {
            "variable": variable.name,
            "term": old.name,
            "before": format_expression(old.expression),
            "after": format_expression(new.expression),
        }
        for variable, moved in zip(
            (*before.inputs, *before.outputs), (*after.inputs, *after.outputs), strict=True
        )
        for old, new in zip(variable.terms, moved.terms, strict=True)
        if old != new
    )
