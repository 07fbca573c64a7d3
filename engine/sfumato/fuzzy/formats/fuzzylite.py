"""Terms and rules as fuzzylite spells and means them, which is the same in all three of its formats.

Its rules fire in order, and a conclusion's hedges act on the firing strength.
"""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from sfumato.fuzzy.expressions import Call, Chain, Expression, Name, format_number, parse_expression, parts_of
from sfumato.fuzzy.formats.fields import check_count, linear, numbers, scaled
from sfumato.fuzzy.formats.lowering import (
    Shape,
    as_linear,
    as_shape,
    cannot_hold,
    is_shape,
    repeated_terms,
    spaced,
)
from sfumato.fuzzy.formats.naming import unused_names, with_identifiers
from sfumato.fuzzy.formats.spellings import ARITY, FUZZYLITE_SHAPES, WEIGHTED
from sfumato.fuzzy.parts import GENERAL, Output, RuleBlock, Term, Variable, conclusions
from sfumato.fuzzy.rules import ANY, And, Condition, Hedged, Is, Or, Rule, changed, statements
from sfumato.fuzzy.syntax import MAX_NESTING, DefinitionError, at
from sfumato.fuzzy.system import FuzzySystem
from sfumato.fuzzy.terms import FUNCTIONS

VALUE_KINDS = ("constant", "linear", "function")
FUNCTION_NAMES = (*filter(str.isalnum, FUNCTIONS), "pi")

_EVERYWHERE = Call("rectangle", (-math.inf, math.inf))
# In fuzzylite, ~ and ! bind tighter than a power.
_TIGHT_PREFIX = re.compile(r"([~!]\s*+[\w.]*+(?:\((?:[^()]|\([^()]*+\)){0,200}+\))?)(?=\s*+(?:\^|\*\*))")
_DOTTED_SIGN = re.compile(r"(?<![\w.])\.(?=[-+])")


def read_term(kind: str, parameters: str, inputs: Sequence[str]) -> Expression:
    if kind.lower() == "function":
        return parse_expression(_TIGHT_PREFIX.sub(r"(\1)", _DOTTED_SIGN.sub("", parameters)))
    shape = None if kind.lower() in VALUE_KINDS else FUZZYLITE_SHAPES.read(kind)
    values = numbers(parameters)
    if kind.lower() == "linear":
        return linear(values, inputs)
    if shape is None:
        check_count(kind, values, 1)
        return values[0]
    count = ARITY.get(shape, len(values) // 2 * 2)
    check_count(kind, values, count, count + 1)
    return scaled(values[count] if len(values) > count else 1, Call(shape, tuple(values[:count])))


def as_degrees(terms: Sequence[Term]) -> tuple[Term, ...]:
    """Outside a weighted output, fuzzylite takes a value for a degree that holds everywhere."""

    def as_degree(term: Term) -> Term:
        parts = parts_of(term.expression)
        if Name("x") in parts or any(isinstance(p, Call) and p.function not in FUNCTIONS for p in parts):
            return term
        return replace(term, expression=Chain(term.expression, (("*", _EVERYWHERE),)))

    return tuple(map(as_degree, terms))


def check_defuzzification_order(inputs: Sequence[Variable], outputs: Sequence[Output]) -> None:
    """Outputs are worked out last and in order, so a term that names one too soon gets a stale value."""
    pending = {output.name for output in outputs}
    for variable in (*inputs, *outputs):
        for term in variable.terms:
            for part in parts_of(term.expression):
                if isinstance(part, Name) and part.name in pending:
                    raise DefinitionError(
                        f"the term {term.name!r} uses the output {part.name!r}, which is not yet worked out "
                        "there; in this format only a later output's terms can use it",
                        term.line,
                    )
        pending.discard(variable.name)


def write_term(term: Term, variable: Variable, system: FuzzySystem) -> str:
    """``system`` is lowered."""
    expression = term.expression
    if shape := as_shape(expression):
        if shape.name == "singleton":
            shape = Shape("rectangle", shape.parameters * 2, shape.height)
        height = [] if shape.height == 1 else [shape.height]
        return f"{FUZZYLITE_SHAPES.write(shape.name)} {spaced([*shape.parameters, *height])}"
    if isinstance(variable, Output) and not is_shape(expression, system):
        if variable.defuzzifier not in WEIGHTED:
            raise DefinitionError(f"the format cannot take the {variable.defuzzifier} of these singletons")
        if isinstance(expression, float):
            return f"Constant {format_number(expression)}"
        if coefficients := as_linear(expression, system.input_names):
            return f"Linear {spaced(coefficients)}"
    if isinstance(expression, Chain) and expression.rest == (("*", _EVERYWHERE),):
        expression = expression.first
    return f"Function {_formula(expression)}"


def needs_own_x(system: FuzzySystem) -> bool:
    """Whether some term will be written as a Function, where ``x`` cannot be a variable's name."""
    return any(
        not as_shape(term.expression)
        and not (isinstance(variable, Output) and as_linear(term.expression, system.input_names))
        for variable in (*system.inputs, *system.outputs)
        for term in variable.terms
    )


def _formula(expression: Expression) -> str:
    """In full brackets, and with no sign before a number or inside one: fuzzylite 6 reads neither."""
    match expression:
        case Name(name):
            return name
        case Call("-", (operand,)):
            return f"(0 - {_formula(operand)})"
        case Call("!", (operand,)):
            return f"eq({_formula(operand)}, 0)"
        case Call(function, arguments) if function in FUNCTIONS and function != "interval":
            name = {"ln": "log", "abs": "fabs"}.get(function, function)
            return f"{name}({', '.join(map(_formula, arguments))})"
        case Chain(first, rest):
            return f"({reduce(_operation, rest, _formula(first))})"
        case float(value) if math.isfinite(value):
            digits = np.format_float_positional(abs(value), trim="-")
            return f"(0 - {digits})" if value < 0 else digits
    raise cannot_hold(expression)


def _operation(left: str, step: tuple[str, Expression]) -> str:
    operator, right = step[0], _formula(step[1])
    # pyfuzzylite's % takes the divisor's sign, and ours the dividend's.
    return f"fmod({left}, {right})" if operator == "%" else f"{left} {operator} {right}"


HEDGES = ("not", "very", "somewhat", "extremely", "seldom")
KEYWORDS = ("if", "is", "then", "and", "or", "with", ANY, "inf", "nan", *HEDGES)

Hedges = tuple[str | float, ...]


def interpreted(block: RuleBlock, disabled: Collection[str] = ()) -> RuleBlock:
    """Rules parsed from fuzzylite's text, as fuzzylite means them."""
    rules = []
    for rule in enabled(block, disabled).rules:
        hedges: Hedges = ()
        concluded: list[Is | Hedged] = []
        for statement in rule.conclusions:
            if not isinstance(statement, Is):
                raise DefinitionError("a conclusion must have the form 'output is term'", rule.line)
            # A hedged strength stays hedged for the rule's later conclusions.
            hedges = (*statement.hedges, *hedges)
            if len(hedges) > MAX_NESTING:
                raise DefinitionError(
                    f"a rule's conclusions can have at most {MAX_NESTING} hedges", rule.line
                )
            bare = Is(statement.variable, statement.term)
            concluded.append(Hedged(hedges, bare) if hedges else bare)
        rules.append(replace(rule, conclusions=tuple(concluded)))
    return replace(block, rules=tuple(rules))


def enabled(block: RuleBlock, disabled: Collection[str]) -> RuleBlock:
    """Nothing holds of a disabled variable, even if negated, and nothing is concluded about it."""

    def never(statement: Is) -> Is:
        return Is(statement.variable, ANY, ("not",)) if statement.variable in disabled else statement

    rules = []
    for rule in block.rules:
        if kept := tuple(c for c in rule.conclusions if statements(c)[0].variable not in disabled):
            rules.append(replace(rule, condition=changed(rule.condition, never), conclusions=kept))
        elif block.activation != GENERAL:
            cause = "this rule concludes only disabled outputs, yet takes part in its block's activation"
            raise DefinitionError(f"{cause}; remove it or enable an output", rule.line)
    return replace(block, rules=tuple(rules))


def check_firing_order(blocks: Sequence[RuleBlock]) -> None:
    """A condition on an output sees only the earlier rules in fuzzylite, and all of them here."""
    later: set[tuple[str, str]] = set()
    for rule in reversed([rule for block in blocks for rule in block.rules]):
        later.update((s.variable, s.term) for s in statements(*rule.conclusions))
        for statement in statements(rule.condition):
            if (statement.variable, statement.term) in later:
                raise DefinitionError(
                    f"'{statement.variable} is {statement.term}' is tested before the last rule that "
                    "concludes it, and fuzzylite fires rules in order; move the testing rule after that one",
                    rule.line,
                )


def with_own_terms(system: FuzzySystem) -> FuzzySystem:
    """Give each Tsukamoto rule its own term, as fuzzylite 7 adds up a term's rules before inverting it."""
    tested = {(s.variable, s.term) for b in system.blocks for r in b.rules for s in statements(r.condition)}
    counts = Counter((s.variable, s.term) for s in conclusions(system.blocks))
    spare: dict[tuple[str, str], list[str]] = {}

    def extended(output: Output) -> Output:
        terms, repeated = list(output.terms), repeated_terms(output, system)
        for term in output.terms:
            key = (output.name, term.name)
            if output.aggregation is None and term.name in repeated and is_shape(term.expression, system):
                if key in tested:
                    raise DefinitionError(f"the format cannot test the Tsukamoto term {term.name!r}")
                copies = unused_names([term.name] * (counts[key] - 1), (t.name for t in terms))
                terms += [replace(term, name=name) for name in copies]
                spare[key] = [term.name, *copies][::-1]
        return replace(output, terms=tuple(terms))

    def own(statement: Is) -> Is:
        names = spare.get((statement.variable, statement.term))
        return replace(statement, term=names.pop()) if names else statement

    def concluding(rule: Rule) -> Rule:
        return replace(rule, conclusions=tuple(changed(c, own) for c in rule.conclusions))

    outputs = tuple(map(extended, system.outputs))
    if not spare:
        return system
    blocks = tuple(replace(block, rules=tuple(map(concluding, block.rules))) for block in system.blocks)
    return replace(system, outputs=outputs, blocks=blocks)


def sentences(block: RuleBlock) -> list[str]:
    """``block`` is lowered."""
    written = []
    for rule in block.rules:
        with at(None, f"rule '{rule}'"):
            weight = "" if rule.weight == 1 else f" with {format_number(rule.weight)}"
            for consequent in _consequents(rule, may_split=block.activation == GENERAL):
                written.append(f"if {_condition(rule.condition)} then {consequent}{weight}")
    return written


def _consequents(rule: Rule, may_split: bool) -> list[str]:
    """One text or, if a hedge would carry over to a conclusion that lacks it, one for each conclusion."""
    pairs = [(_words(c.hedges) if isinstance(c, Hedged) else (), statements(c)[0]) for c in rule.conclusions]
    if any(statement.hedges for _, statement in pairs):
        raise DefinitionError(
            "the format hedges a conclusion's strength, and cannot hedge or negate its term"
        )
    parts: list[str] = []
    carried: Hedges = ()
    for hedges, statement in sorted(pairs, key=lambda pair: len(pair[0])):
        added = len(hedges) - len(carried)
        if hedges[added:] != carried:
            if not may_split:
                raise DefinitionError("the format cannot hedge these conclusions differently")
            return [_condition(replace(statement, hedges=hedges)) for hedges, statement in pairs]
        parts.append(_condition(replace(statement, hedges=hedges[:added])))
        carried = hedges
    return [" and ".join(parts)]


def _condition(condition: Condition) -> str:
    if isinstance(condition, Is):
        term = ANY if condition.term.lower() == ANY else condition.term
        return " ".join([condition.variable, "is", *_words(condition.hedges), term])
    assert not isinstance(condition, Hedged)
    parts = (f"({_condition(c)})" if isinstance(c, And | Or) else _condition(c) for c in condition.operands)
    return (" and " if isinstance(condition, And) else " or ").join(parts)


def _words(hedges: Hedges) -> tuple[str, ...]:
    words: list[str] = []
    for hedge in hedges:
        if isinstance(hedge, str) and hedge in HEDGES:
            words.append(hedge)
        elif not isinstance(hedge, str) and (doublings := math.log2(hedge)).is_integer():
            words += ["very" if doublings > 0 else "somewhat"] * abs(int(doublings))
        else:
            name = hedge if isinstance(hedge, str) else f"^{format_number(hedge)}"
            raise DefinitionError(f"the format has no hedge {name}")
    return tuple(words)


def for_fuzzylite(system: FuzzySystem, keywords: Collection[str] = ()) -> tuple[FuzzySystem, list[str]]:
    """From a lowered system, one that fuzzylite evaluates as we do, and comments on its changed names."""
    check_firing_order(system.blocks)
    check_defuzzification_order(system.inputs, system.outputs)
    for output in system.outputs:
        if output.defuzzifier in WEIGHTED and len({is_shape(t.expression, system) for t in output.terms}) > 1:
            raise DefinitionError(f"the format cannot mix shapes with values in the output {output.name!r}")
    return with_identifiers(
        with_own_terms(system),
        (*keywords, *KEYWORDS, *FUNCTION_NAMES, *(["x"] if needs_own_x(system) else [])),
    )
