"""The compiler's front end: a system's rules, traced once into formulas of its inputs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial, reduce
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from sfumato.errors import unknown
from sfumato.formulas.formula import Formula, Value, as_formula, in_order, varying
from sfumato.fuzzy.aggregate import Operator
from sfumato.fuzzy.circles import wrapped
from sfumato.fuzzy.output_set import Conclusion, OutputSet
from sfumato.fuzzy.parts import GENERAL, WORDS, Input, Output, RuleBlock, Term, Variable
from sfumato.fuzzy.rules import ANY, And, Condition, Hedged, Is, Rule
from sfumato.fuzzy.syntax import DefinitionError, at
from sfumato.fuzzy.terms import Scope, call
from sfumato.fuzzy.vocabulary import Interval, on_both_ends

if TYPE_CHECKING:
    from sfumato.fuzzy.system import FuzzySystem

T = TypeVar("T")

MAX_CHAIN = 16

Source = tuple[RuleBlock, int, Is | Hedged]
"""A conclusion, after the block and the position of its rule."""


class Inference:
    """Every quantity of one evaluation, each worked out when it is first asked for.

    Unless ``given`` says otherwise, each input is ``varying(name)``.
    ``lows`` replaces ``low`` in the named inputs' terms, as a detector does for each image.
    ``previous`` gives the last value, or NaN, of an output that holds; without it, none has one yet.
    """

    def __init__(
        self,
        system: "FuzzySystem",
        given: Mapping[str, Value] | None = None,
        lows: Mapping[str, Value] = {},
        previous: Callable[[str], Value] | None = None,
    ) -> None:
        self._system, self._vocabulary = system, system.vocabulary
        self._given = given or {name: varying(name) for name in system.input_names}
        self._lows, self._previous = lows, previous
        self._inputs = {variable.name: variable for variable in system.inputs}
        self._outputs = {variable.name: variable for variable in system.outputs}
        self._terms = {
            id(v): {term.name: term for term in v.terms} for v in (*system.inputs, *system.outputs)
        }
        self._known: dict[object, object] = {}
        self._fresh: dict[str, Value] = {}
        self._pending: list[str] = []
        self._sources: dict[str, list[Source]] = {name: [] for name in self._outputs}
        for block in system.blocks:
            for position, rule in enumerate(block.rules):
                with at(rule.line, _subject(rule)):
                    for conclusion in rule.conclusions:
                        statement = _statement_of(conclusion)
                        self._term(_find("output", statement.variable, self._outputs), statement.term)
                        self._sources[statement.variable].append((block, position, conclusion))

    def _once(self, key: object, name: str, compute: Callable[[], T]) -> T:
        """``compute()``, remembered. ``name`` marks the variable being worked on, to catch cycles."""
        if key not in self._known:
            if name in self._pending:
                cycle = " -> ".join([*self._pending[self._pending.index(name) :], name])
                raise DefinitionError(f"this depends on itself: {cycle}")
            if len(self._pending) > 2 * MAX_CHAIN:
                raise DefinitionError(f"outputs are chained more than {MAX_CHAIN} deep")
            self._pending.append(name)
            self._known[key] = compute()
            self._pending.pop()
        return self._known[key]  # type: ignore[return-value]

    def scope(self, variable: Variable) -> Scope:
        low, high = map(np.float64, variable.range)
        if isinstance(variable, Input):
            low = self._lows.get(variable.name, low)
        known = {"pi": np.float64(np.pi), "low": low, "high": high}
        known |= {name: np.float64(value) for name, value in self._system.constants}
        return Scope(self._vocabulary, self.value, (*self._inputs, *self._outputs), known, _circle(variable))

    def value(self, name: str) -> Value:
        """The crisp value of an input or, if there is no such input, of an output."""
        if name not in self._inputs:
            return self.output(name)
        return self._once(("input", name), name, partial(self._input, self._inputs[name]))

    def _input(self, variable: Input) -> Value:
        with at(variable.line, f"input {variable.name!r}"):
            value = (
                self._given[variable.name]
                if variable.value is None
                else self.scope(variable).value(variable.value)
            )
            if isinstance(value, Interval):
                raise DefinitionError("its value cannot be an interval")
        circle = _circle(variable)
        return _clamped(wrapped(value, *circle) if circle else value, variable)

    def output(self, name: str) -> Value:
        return self._once(("output", name), f"output {name}", partial(self._settled, self._outputs[name]))

    def result(self, name: str) -> Value:
        """An output as it is reported: NaN with any of its inputs, unless it holds."""
        return self.output(name) if self._outputs[name].hold else nan_with_its_inputs(self.output(name))

    def fresh(self, name: str) -> Value:
        """What the rules make of an output that holds; NaN if none fires or an input is NaN."""
        self.output(name)
        return self._fresh[name]

    def _settled(self, output: Output) -> Value:
        value = self._defuzzified(output)
        if output.hold:
            value = self._fresh[output.name] = nan_with_its_inputs(value)
            if self._previous:
                value = np.where(np.equal(value, value), value, self._previous(output.name))
        if output.default is not None:
            value = np.where(np.equal(value, value), value, output.default)
        return _clamped(value, output)

    def _defuzzified(self, output: Output) -> Value:
        if output.defuzzifier == WORDS:
            number, _, _ = self.verdict(output.name)
            return np.where(number > 0, number, np.nan)
        concluded = self.output_set(output.name)
        with at(output.line, f"output {output.name!r}"):
            defuzzifier = self._vocabulary.find("defuzzifiers", output.defuzzifier)
            return defuzzifier(concluded) if self._sources[output.name] else np.nan

    def verdict(self, name: str) -> tuple[Value, Value, Value]:
        """An output's strongest term, its degree and its strongest rule. Both count from 1; 0 is none."""
        degrees = list(self.term_degrees(name).values())
        term, degree = strongest(enumerate(degrees, 1))
        firsts, count = {}, 1
        for block in self._system.blocks:
            firsts[id(block)], count = count, count + len(block.rules)
        rule: Value = np.float64(0)
        for number, own in enumerate(self._outputs[name].terms, 1):
            sources = self._affirming(name, own.name)
            strengths = [(firsts[id(s[0])] + s[1], _middle(self._concluded(*s))) for s in sources]
            rule = np.where(np.equal(term, number), strongest(strengths)[0], rule)
        return term, degree, rule

    def term_degrees(self, name: str) -> dict[str, Value]:
        """How strongly the rules speak for each of an output's terms."""
        output = self._outputs[name]
        return {
            term.name: _middle(self._support(output, term.name, self._affirming(name, term.name)))
            for term in output.terms
        }

    def _affirming(self, name: str, term: str) -> list[Source]:
        """``then grade is not ripe`` does not speak for ripe."""
        affirming = []
        for source in self._speaking_of(name, term):
            block, position, conclusion = source
            with at(block.rules[position].line, _subject(block.rules[position])):
                hedge = self._hedge(_statement_of(conclusion).hedges)
                if hedge(Interval.of(np.float64(1))).upper > 0:
                    affirming.append(source)
                elif self._outputs[name].defuzzifier == WORDS:
                    raise DefinitionError(f"{name!r} is a word, so say what it is, and not what it is not")
        return affirming

    def _speaking_of(self, name: str, term: str) -> list[Source]:
        return [source for source in self._sources[name] if _statement_of(source[2]).term == term]

    def output_set(self, name: str) -> OutputSet:
        output = self._outputs[name]
        conclusions = []
        for block, position, conclusion in self._sources[name]:
            statement = _statement_of(conclusion)
            with at(block.rules[position].line, _subject(block.rules[position])):
                hedge = self._hedge(statement.hedges) if statement.hedges else None
            expression = self._term(output, statement.term).expression
            implication = self._operator(block, block.implication)
            conclusions.append(
                Conclusion(
                    statement.term,
                    expression,
                    hedge,
                    self._concluded(block, position, conclusion),
                    implication,
                )
            )
        return OutputSet(output, conclusions, self.scope(output))

    def _concluded(self, block: RuleBlock, position: int, conclusion: Is | Hedged) -> Interval:
        strength = self.strength(block, position)
        if isinstance(conclusion, Is):
            return strength
        with at(block.rules[position].line, _subject(block.rules[position])):
            hedged = self._hedge(conclusion.hedges)(strength)
        # A rule that does not fire concludes nothing, even if its strength is negated.
        return on_both_ends(lambda value: np.where(strength.upper > 0, value, 0.0), hedged)

    def strength(self, block: RuleBlock, position: int) -> Interval:
        """The strength with which a rule fires."""
        if block.activation == GENERAL:
            return self._weighted(block, position)
        return self._once(("block", id(block)), f"block {block.name}", partial(self._activated, block))[
            position
        ]

    def _activated(self, block: RuleBlock) -> list[Interval]:
        strengths = [self._weighted(block, position) for position in range(len(block.rules))]
        name, arguments = block.activation.function, block.activation.arguments
        with at(block.line):
            if not all(strength.crisp for strength in strengths):
                raise DefinitionError(f"the activation {name} is not defined for type-2 terms")
            activation = self._vocabulary.find("activations", name)
            parameters = [
                Scope(self._vocabulary, self.value, (), dict(self._system.constants)).value(a)
                for a in arguments
            ]
            return [Interval.of(s) for s in call(name, activation, parameters, [s.upper for s in strengths])]

    def _weighted(self, block: RuleBlock, position: int) -> Interval:
        rule = block.rules[position]

        def compute() -> Interval:
            with at(rule.line, _subject(rule)):
                if not 0 <= rule.weight <= 1:
                    raise DefinitionError(f"a weight must lie in 0..1, not {rule.weight}")
                return on_both_ends(lambda degree: degree * rule.weight, self._degree(rule.condition, block))

        return self._once(("rule", id(block), position), f"rule {position + 1} ({rule})", compute)

    def _degree(self, condition: Condition, block: RuleBlock) -> Interval:
        if isinstance(condition, Is):
            return self._hedge(condition.hedges)(self.membership(condition.variable, condition.term))
        if isinstance(condition, Hedged):
            return self._hedge(condition.hedges)(self._degree(condition.inner, block))
        operator = self._operator(
            block, block.conjunction if isinstance(condition, And) else block.disjunction
        )
        return reduce(
            partial(on_both_ends, operator), (self._degree(part, block) for part in condition.operands)
        )

    def membership(self, name: str, term: str) -> Interval:
        """An input's degree in a term or, for an output, how strongly the rules conclude that term."""
        variable = self._inputs.get(name) or _find("variable", name, {**self._inputs, **self._outputs})
        if term.lower() == ANY and term not in self._terms[id(variable)]:
            return Interval.of(np.float64(1))
        found = self._term(variable, term)

        def compute() -> Interval:
            if isinstance(variable, Output):
                return self._support(variable, term, self._speaking_of(name, term))
            x = self.value(name)
            with at(found.line, f"term {term!r} of {name!r}"):
                scope = self.scope(variable)
                degree = scope.value(found.expression, x)
                if not scope.is_shape(found.expression) and not isinstance(degree, Formula | Interval):
                    # A bare number is a singleton, as it is in an output.
                    degree = np.equal(x, degree) * 1.0
                return Interval.of(degree)

        return self._once(("term", name, term), f"{name} is {term}", compute)

    def _support(self, output: Output, term: str, sources: Sequence[Source]) -> Interval:
        weighted = output.aggregation is None and not self.scope(output).is_shape(
            self._term(output, term).expression
        )
        with at(output.line):
            aggregation = self._vocabulary.find(
                "operators", output.aggregation or ("sum" if weighted else "maximum")
            )
        strengths = [self._concluded(*source) for source in sources] or [Interval.of(np.float64(0))]
        return reduce(partial(on_both_ends, aggregation), strengths)

    def _term(self, variable: Variable, name: str) -> Term:
        return _find(f"term of {variable.name!r}:", name, self._terms[id(variable)])

    def _operator(self, block: RuleBlock, name: str) -> Operator:
        with at(block.line):
            operator: Operator = self._vocabulary.find("operators", name)
        return operator

    def _hedge(self, hedges: Sequence[str | float]) -> Callable[[Interval], Interval]:
        functions = [self._vocabulary.find("hedges", h) if isinstance(h, str) else _power(h) for h in hedges]

        def apply(degree: Interval) -> Interval:
            for function in reversed(functions):
                degree = on_both_ends(function, degree)
                if function(np.float64(0)) > function(np.float64(1)):
                    degree = Interval(degree.upper, degree.lower)
            return degree

        return apply


def nan_with_its_inputs(output: Value) -> Value:
    """Minimum, maximum and comparisons would hide a NaN, and a default would replace it."""
    leaves = {node.detail: node for node in in_order([as_formula(output)]) if node.operation == "varying"}
    known = [leaf == leaf for leaf in leaves.values()]
    return np.where(reduce(np.minimum, known), output, np.nan) if known else output


def strongest(degrees: Iterable[tuple[int, Value]], otherwise: float = 0.0) -> tuple[Value, Value]:
    """The number that goes with the greatest degree above 0, and that degree. The first wins a tie."""
    chosen: Value = np.float64(otherwise)
    best: Value = np.float64(0)
    for number, degree in degrees:
        chosen, best = np.where(degree > best, number, chosen), np.where(degree > best, degree, best)
    return chosen, best


def _middle(degree: Interval) -> Value:
    return degree.upper if degree.crisp else (degree.lower + degree.upper) / 2


def _power(exponent: float) -> Callable[[Value], Value]:
    if not 0 < exponent < np.inf:
        raise DefinitionError(f"a hedge's power must be above 0, not {exponent}")
    return lambda degree: degree**exponent


def _circle(variable: Variable) -> tuple[float, float] | None:
    return (variable.range[0], variable.period) if isinstance(variable, Input) and variable.period else None


def _clamped(value: Value, variable: Variable) -> Value:
    # With the value last, NaN passes through.
    return np.minimum(variable.range[1], np.maximum(variable.range[0], value)) if variable.clamp else value


def _statement_of(conclusion: Is | Hedged) -> Is:
    statement = conclusion.inner if isinstance(conclusion, Hedged) else conclusion
    assert isinstance(statement, Is)
    return statement


def _subject(rule: Rule) -> str:
    return "" if rule.line else f"rule '{rule}'"


def _find(what: str, name: str, known: Mapping[str, T]) -> T:
    if name not in known:
        raise DefinitionError(unknown(what, name, known))
    return known[name]
