"""The language of terms: ``triangle(0, 5, 10)``, ``gaussian(low, high / 4)``, ``2 * service + 1``.

Text is parsed into the data below and never executed.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from sfumato.fuzzy.syntax import QUOTED, Tokens, quote, unquote


@dataclass(frozen=True)
class Name:
    name: str


@dataclass(frozen=True)
class Call:
    """A shape, a function, or one of the prefix operators ``-`` and ``!``."""

    function: str
    arguments: tuple["Expression", ...]


@dataclass(frozen=True)
class Chain:
    """Infix operators of one precedence, from left to right. It is flat, so that long sums do not nest."""

    first: "Expression"
    rest: tuple[tuple[str, "Expression"], ...]


Expression = float | Name | Call | Chain

_LEVELS = (("or",), ("and",), ("+", "-"), ("*", "/", "%"))
_PREFIX_LEVEL, _POWER_LEVEL = len(_LEVELS), len(_LEVELS) + 1
_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_WORD = r"[^\W\d][\w.]*"
_TOKEN = re.compile(rf"{_NUMBER} | {_WORD} | {QUOTED} | \*\* | \S", re.VERBOSE)
_RESERVED = ("and", "or", "inf", "nan")


def parse_expression(text: str) -> Expression:
    tokens = Tokens(_TOKEN, text)
    expression = _infix(tokens, 0)
    tokens.expect("")
    return expression


def _infix(tokens: Tokens, level: int) -> Expression:
    if level == _PREFIX_LEVEL:
        return _prefix(tokens)
    first, rest = _infix(tokens, level + 1), []
    while operator := tokens.accept(*_LEVELS[level]):
        rest.append((operator, _infix(tokens, level + 1)))
    return Chain(first, tuple(rest)) if rest else first


def _prefix(tokens: Tokens) -> Expression:
    with tokens.nested():
        if sign := tokens.accept("-", "~", "+", "!"):
            operand = _prefix(tokens)
            if sign in "-~":
                return -operand if isinstance(operand, float) else Call("-", (operand,))
            return operand if sign == "+" else Call("!", (operand,))
        base = _atom(tokens)
        return Chain(base, (("^", _prefix(tokens)),)) if tokens.accept("^", "**") else base


def _atom(tokens: Tokens) -> Expression:
    if tokens.accept("("):
        inner = _infix(tokens, 0)
        tokens.expect(")")
        return inner
    token = tokens.peek()
    if re.fullmatch(_NUMBER, token) or token.lower() in ("inf", "nan"):
        return float(tokens.next())
    if not re.fullmatch(f"{_WORD} | {QUOTED}", token, re.VERBOSE) or token.lower() in _RESERVED:
        raise tokens.unexpected("a number, a name or '('")
    name = unquote(tokens.next())
    if token != name or not tokens.accept("("):
        return Name(name)
    arguments: list[Expression] = []
    while not tokens.accept(")"):
        if arguments and not tokens.accept(","):
            raise tokens.unexpected("',' or ')'")
        arguments.append(_infix(tokens, 0))
    return Call(name.lower(), tuple(arguments))


def format_number(value: float) -> str:
    """The shortest text that reads back as exactly ``value``."""
    return repr(float(value)).removesuffix(".0")


def format_expression(expression: Expression, level: int = 0) -> str:
    """Text that parses back to ``expression``, in brackets if it binds more loosely than ``level``."""
    match expression:
        case Name(name):
            return name if re.fullmatch(_WORD, name) and name.lower() not in _RESERVED else quote(name)
        case Call("-" | "!" as sign, (operand,)):
            text, own = sign + format_expression(operand, _PREFIX_LEVEL), _PREFIX_LEVEL
        case Call(function, arguments):
            return f"{function}({', '.join(map(format_expression, arguments))})"
        case Chain(first, rest):
            own = next((n for n, operators in enumerate(_LEVELS) if rest[0][0] in operators), _POWER_LEVEL)
            parts = (f" {operator} {format_expression(operand, own + 1)}" for operator, operand in rest)
            text = format_expression(first, own + 1) + "".join(parts)
        case _:
            text, own = format_number(expression), _PREFIX_LEVEL
            if not text.startswith("-"):
                return text
    return f"({text})" if own < level else text


def parts_of(expression: Expression) -> list[Expression]:
    """The expression and everything inside it."""
    match expression:
        case Call(_, inner):
            pass
        case Chain(first, rest):
            inner = (first, *(operand for _, operand in rest))
        case _:
            inner = ()
    return [expression, *(part for operand in inner for part in parts_of(operand))]


def with_names(expression: Expression, change: Callable[[Name], Expression]) -> Expression:
    return with_parts(expression, lambda part: change(part) if isinstance(part, Name) else part)


def with_parts(expression: Expression, change: Callable[[Expression], Expression]) -> Expression:
    """Apply ``change`` to each part, from the inside out."""
    match expression:
        case Call(function, arguments):
            expression = Call(function, tuple(with_parts(argument, change) for argument in arguments))
        case Chain(first, rest):
            rest = tuple((operator, with_parts(operand, change)) for operator, operand in rest)
            expression = Chain(with_parts(first, change), rest)
    return change(expression)
