"""Reading the small values that all the foreign formats have."""

import re
from collections.abc import Sequence, Sized

from sfumato.fuzzy.expressions import Chain, Expression, Name
from sfumato.fuzzy.syntax import DefinitionError

NUMBER = r"[-+]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]+)?|inf(?:inity)?|nan)"
_NUMBER = re.compile(NUMBER, re.IGNORECASE | re.ASCII)


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text.strip()) is not None


def number(text: str) -> float:
    if not is_number(text):
        raise DefinitionError(f"expected a number, found {text.strip()[:40]!r}")
    return float(text.strip())


def numbers(text: str) -> list[float]:
    """Separated by spaces or commas."""
    return [number(word) for word in text.replace(",", " ").split()]


def bounds(text: str) -> tuple[float, float]:
    values = numbers(text)
    check_count("a range", values, 2)
    return values[0], values[1]


def flag(text: str) -> bool:
    if text.lower() not in ("true", "false", "1", "0"):
        raise DefinitionError(f"expected true or false, found {text[:40]!r}")
    return text.lower() in ("true", "1")


def default(text: str) -> float | None:
    value = number(text)
    return value if value == value else None


def check_count(what: str, values: Sized, *counts: int) -> None:
    if len(values) not in counts:
        raise DefinitionError(f"{what} takes {' or '.join(map(str, counts))} number(s), not {len(values)}")


def linear(coefficients: Sequence[float], inputs: Sequence[str]) -> Expression:
    """One coefficient for each input, and then a constant, which fuzzylite lets one leave out."""
    check_count(f"a linear term of {len(inputs)} input(s)", coefficients, len(inputs) + 1, len(inputs))
    products = (Chain(c, (("*", Name(name)),)) for c, name in zip(coefficients, inputs, strict=False) if c)
    constant = coefficients[-1] if len(coefficients) > len(inputs) else 0.0
    first, *rest = (*products, constant)
    return Chain(first, tuple(("+", part) for part in rest)) if rest else first


def scaled(height: float, shape: Expression) -> Expression:
    return shape if height == 1 else Chain(height, (("*", shape),))
