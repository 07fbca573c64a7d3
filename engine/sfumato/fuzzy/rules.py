"""The language of rules: ``if service is poor or food is very rancid then tip is cheap with 0.5``."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from sfumato.fuzzy.expressions import format_number
from sfumato.fuzzy.syntax import QUOTED, DefinitionError, Tokens, quote, unquote


@dataclass(frozen=True)
class Is:
    """``variable is hedges term``. Hedges apply from right to left; a number raises to that power."""

    variable: str
    term: str
    hedges: tuple[str | float, ...] = ()


@dataclass(frozen=True)
class Hedged:
    """``hedges (inner)``. Around a conclusion, the hedges act on the firing strength and not on the term."""

    hedges: tuple[str | float, ...]
    inner: "Condition"


@dataclass(frozen=True)
class And:
    operands: tuple["Condition", ...]


@dataclass(frozen=True)
class Or:
    operands: tuple["Condition", ...]


Condition = Is | Hedged | And | Or

ANY = "any"
"""The term that always holds, unless the variable has its own of that name."""


@dataclass(frozen=True)
class Rule:
    condition: Condition
    conclusions: tuple[Is | Hedged, ...]
    weight: float = 1.0
    line: int | None = field(default=None, compare=False)

    def __str__(self) -> str:
        weight = "" if self.weight == 1 else f" with {format_number(self.weight)}"
        return f"if {_format(self.condition)} then {' and '.join(map(_format, self.conclusions))}{weight}"


_WORD = r'[^\s(),"]+'
_TOKEN = re.compile(rf"{QUOTED} | {_WORD} | \S", re.VERBOSE)
_KEYWORDS = ("if", "is", "then", "and", "or", "with")


def parse_rule(text: str, line: int | None = None) -> Rule:
    """``and`` binds tighter than ``or``. Keywords and hedges may be in any letter case."""
    tokens = Tokens(_TOKEN, text)
    tokens.expect("if")
    condition = _any_of(tokens)
    tokens.expect("then")
    conclusions = [_conclusion(tokens)]
    while tokens.accept("and", ","):
        conclusions.append(_conclusion(tokens))
    weight = _number(tokens.next(), "a rule's weight") if tokens.accept("with") else 1.0
    tokens.expect("")
    return Rule(condition, tuple(conclusions), weight, line)


def _any_of(tokens: Tokens) -> Condition:
    operands = [_all_of(tokens)]
    while tokens.accept("or"):
        operands.append(_all_of(tokens))
    return Or(tuple(operands)) if len(operands) > 1 else operands[0]


def _all_of(tokens: Tokens) -> Condition:
    operands = [_statement(tokens)]
    while tokens.accept("and"):
        operands.append(_statement(tokens))
    return And(tuple(operands)) if len(operands) > 1 else operands[0]


def _statement(tokens: Tokens) -> Condition:
    words = _words(tokens)
    inner: Condition
    if tokens.accept("("):
        with tokens.nested():
            inner = _any_of(tokens)
        tokens.expect(")")
    else:
        if not words:
            raise tokens.unexpected("a variable")
        tokens.expect("is")
        if not (predicate := _words(tokens)):
            raise tokens.unexpected("a term")
        inner = Is(unquote(words.pop()), unquote(predicate[-1]), _hedges(predicate[:-1]))
    return Hedged(_hedges(words), inner) if words else inner


def _conclusion(tokens: Tokens) -> Is | Hedged:
    conclusion = _statement(tokens)
    if isinstance(conclusion, Is) or (isinstance(conclusion, Hedged) and isinstance(conclusion.inner, Is)):
        return conclusion
    raise DefinitionError("a conclusion must have the form 'output is term'")


def _words(tokens: Tokens) -> list[str]:
    words = []
    while tokens.peek().lower() not in (*_KEYWORDS, "(", ")", ",", '"', ""):
        words.append(tokens.next())
    return words


def _hedges(words: list[str]) -> tuple[str | float, ...]:
    return tuple(_number(word[1:], "a power") if word.startswith("^") else word.lower() for word in words)


def _number(token: str, what: str) -> float:
    try:
        return float(token)
    except ValueError:
        raise DefinitionError(f"{what} must be a number, not {token!r}") from None


def _format(condition: Condition) -> str:
    match condition:
        case Is(variable, term, hedges):
            return " ".join([_format_name(variable), "is", *map(_format_hedge, hedges), _format_name(term)])
        case Hedged(hedges, inner):
            return f"{' '.join(map(_format_hedge, hedges))} ({_format(inner)})"
    joint = " and " if isinstance(condition, And) else " or "
    return joint.join(
        f"({_format(c)})" if isinstance(c, And | Or) else _format(c) for c in condition.operands
    )


def _format_hedge(hedge: str | float) -> str:
    return hedge if isinstance(hedge, str) else f"^{format_number(hedge)}"


def _format_name(name: str) -> str:
    return name if re.fullmatch(_WORD, name) and name.lower() not in _KEYWORDS else quote(name)


def clauses(condition: Condition) -> list[Condition]:
    """The condition and everything inside it."""
    if isinstance(condition, Is):
        return [condition]
    inner = (condition.inner,) if isinstance(condition, Hedged) else condition.operands
    return [condition, *(clause for operand in inner for clause in clauses(operand))]


def statements(*conditions: Condition) -> list[Is]:
    return [clause for condition in conditions for clause in clauses(condition) if isinstance(clause, Is)]


def uses(connective: type[And | Or], rules: Iterable[Rule]) -> bool:
    return any(isinstance(clause, connective) for rule in rules for clause in clauses(rule.condition))


def with_statements(rule: Rule, change: Callable[[Is], Is]) -> Rule:
    return replace(
        rule,
        condition=changed(rule.condition, change),
        conclusions=tuple(changed(conclusion, change) for conclusion in rule.conclusions),
    )


def changed(condition: Condition, change: Callable[[Is], Is]) -> Any:
    """A condition of the same form, with each statement changed."""
    if isinstance(condition, Is):
        return change(condition)
    if isinstance(condition, Hedged):
        return Hedged(condition.hedges, changed(condition.inner, change))
    return type(condition)(tuple(changed(operand, change) for operand in condition.operands))
