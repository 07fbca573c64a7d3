"""What the rules conclude about one output, in the forms that defuzzifiers work with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import NamedTuple

import numpy as np

from sfumato.formulas.formula import Formula, Value
from sfumato.fuzzy import aggregate
from sfumato.fuzzy.aggregate import Aggregate, Cell, Implied, Operator, Step
from sfumato.fuzzy.expressions import Expression
from sfumato.fuzzy.parts import Output
from sfumato.fuzzy.syntax import DefinitionError
from sfumato.fuzzy.terms import Scope
from sfumato.fuzzy.vocabulary import Interval, on_both_ends


class Conclusion(NamedTuple):
    term: str
    expression: Expression
    hedge: Callable[[Interval], Interval] | None
    strength: Interval
    implication: Operator


@dataclass(frozen=True)
class OutputSet:
    """The argument of a defuzzifier. If the set is of type 2, read it through ``lower`` and ``upper``.

    >>> def midway(output: OutputSet):  # The degree in the middle of the range.
    ...     return output.degree(sum(output.range) / 2)
    >>> engine = sfumato.Engine()
    >>> _ = engine.register(sfumato.Vocabulary(defuzzifiers={"midway": midway}), name="my-words")
    >>> sfumato.FuzzySystem.define(
    ...     engine,
    ...     inputs={"heat": {"terms": {"warm": "ramp(10, 30)"}}},
    ...     outputs={"fan": {"range": [0, 2], "defuzzifier": "midway", "terms": {"on": "triangle(0, 1, 2)"}}},
    ...     rules=["if heat is warm then fan is on"],
    ... ).evaluate(heat=25)
    {'fan': 0.75}
    """

    _output: Output
    _conclusions: Sequence[Conclusion]
    _scope: Scope
    _end: int | None = None

    @property
    def range(self) -> tuple[float, float]:
        return self._output.range

    @cached_property
    def lower(self) -> "OutputSet":
        return replace(self, _end=0)

    @cached_property
    def upper(self) -> "OutputSet":
        return replace(self, _end=1)

    @cached_property
    def has_shapes(self) -> bool:
        """False if every term is a value, as in Takagi-Sugeno or with singletons."""
        return any(self._scope.is_shape(conclusion.expression) for conclusion in self._conclusions)

    @cached_property
    def consequents(self) -> list[tuple[Value, Value]]:
        """(firing strength, value) pairs. A monotone shape's value is where it reaches that strength."""
        pairs = []
        # Adding up the rules for one value first changes nothing but the cost.
        for conclusion in self._grouped(self._output.aggregation or (None if self.has_shapes else "sum")):
            if conclusion.hedge:
                raise DefinitionError("the terms of a weighted output cannot be hedged or negated")
            strength = self._pick(conclusion.strength)
            if self._scope.is_shape(conclusion.expression):
                pairs.append((strength, self._scope.inverse(conclusion.expression, strength)))
            else:
                pairs.append((strength, self._pick(Interval.of(self._scope.value(conclusion.expression)))))
        return pairs

    @cached_property
    def moments(self) -> tuple[Value, ...]:
        """The integral of the degree, and that of ``x * degree``."""
        return self._aggregate.moments if self.has_shapes else self._run(aggregate.add_moments, (0.0, 0.0))

    @cached_property
    def maxima(self) -> tuple[Value, Value, Value]:
        """The least, the mean and the greatest ``x`` at which the set is highest; NaN if it is empty."""
        return self._aggregate.maxima if self.has_shapes else aggregate.swept_maxima(self._run)

    def within(self, low: float, high: float) -> "OutputSet":
        """The same shapes on a part of the range."""
        return replace(self, _output=replace(self._output, range=(low, high)))

    def degree(self, x: Value) -> Value:
        """The aggregated membership of ``x``."""
        return self._aggregate.degree(x)

    def fold(self, step: Step, *initial: Value, backwards: bool = False) -> tuple[Value, ...]:
        """The state after ``state = step(cell, *state)`` for each cell of the range, from left to right.

        Constant terms are cells of width 1.
        """
        return self._run(step, initial, backwards)

    def fold_intervals(self, step: Step, *initial: Value, backwards: bool = False) -> tuple[Value, ...]:
        """Like ``fold``, for a type-2 set with shapes: each cell's degree is an ``Interval``."""
        sides = [self.lower._aggregate, self.upper._aggregate]
        return aggregate.sweep(sides, sides[1].cells(sides[1].points), step, initial, backwards)

    def _run(self, step: Step, state: Sequence[Value], backwards: bool = False) -> tuple[Value, ...]:
        if self.has_shapes:
            whole = self._aggregate
            return aggregate.sweep([whole], whole.cells(whole.points), step, state, backwards)
        cells = self._singletons()[:: -1 if backwards else 1]
        return reduce(lambda state, cell: tuple(step(cell, *state)), cells, tuple(state))

    def _pick(self, degree: Interval) -> Value:
        if self._end is None and not degree.crisp:
            raise DefinitionError(
                "its rules use type-2 terms, so its defuzzifier must be karnik_mendel or nie_tan"
            )
        return degree[self._end or 0]

    def _operator(self, name: str | None) -> Operator:
        operator: Operator = self._scope.vocabulary.find("operators", name or "maximum")
        return operator

    def _grouped(self, aggregation: str | None, implied: bool = False) -> list[Conclusion]:
        """The conclusions, with those of one term joined by ``aggregation`` if there is one."""
        groups: dict[object, Conclusion] = {}
        for index, conclusion in enumerate(self._conclusions):
            implication = conclusion.implication if implied else None
            key = (conclusion.term, implication) if aggregation and not conclusion.hedge else index
            if key in groups:
                strength = on_both_ends(
                    self._operator(aggregation), groups[key].strength, conclusion.strength
                )
                conclusion = conclusion._replace(strength=strength)
            groups[key] = conclusion
        return list(groups.values())

    @cached_property
    def _aggregate(self) -> Aggregate:
        low, high = self.range
        if not 0 < high - low < np.inf:
            raise DefinitionError("its defuzzifier integrates, so it needs a finite range")
        aggregation = self._operator(self._output.aggregation)
        operators = {
            aggregate.primitive(aggregation),
            *map(aggregate.primitive, {c.implication for c in self._conclusions}),
        }
        # The rules for one term can be joined first where implication distributes over aggregation.
        distributes = aggregate.primitive(aggregation) == "maximum" or operators == {"add", "multiply"}
        conclusions = self._grouped((self._output.aggregation or "maximum") if distributes else None, True)
        distinct = {(c.term, c.hedge): c for c in conclusions}
        numbers = {key: number for number, key in enumerate(distinct)}
        knots = [k for c in distinct.values() for k in self._scope.knots(c.expression) if low < k < high]
        return Aggregate(
            [partial(self._membership, c) for c in distinct.values()],
            [Implied(numbers[c.term, c.hedge], self._pick(c.strength), c.implication) for c in conclusions],
            aggregation,
            np.unique([low, *knots, high]),
            max(aggregate.INTEGRATION_POINTS, self._output.resolution, 8 * len(distinct)),
        )

    def _membership(self, conclusion: Conclusion, x: Value) -> Value:
        if not self._scope.is_shape(conclusion.expression):
            raise DefinitionError(
                "an output cannot mix shapes with values unless its defuzzifier is weighted"
            )
        degree = Interval.of(self._scope.value(conclusion.expression, x))
        return self._pick(conclusion.hedge(degree) if conclusion.hedge else degree)

    def _singletons(self) -> list[Cell]:
        degrees: dict[float, list[Value]] = {}
        for conclusion in self._conclusions:
            x = self._scope.value(conclusion.expression)
            if isinstance(x, Formula | Interval) or conclusion.hedge:
                raise DefinitionError("terms that are formulas of the inputs need a weighted defuzzifier")
            degrees.setdefault(x, []).append(self._pick(conclusion.strength))
        aggregation = self._operator(self._output.aggregation)
        return [Cell(x, 1.0, reduce(aggregation, degrees[x])) for x in sorted(degrees)]
