"""What acts on degrees: t-norms, s-norms, hedges and activations."""

import operator
from collections.abc import Callable, Sequence

import numpy as np

from sfumato import Value

Norm = Callable[[Value, Value], Value]

T_NORMS: dict[str, Norm] = {
    "minimum": np.minimum,
    "product": np.multiply,
    "bounded_difference": lambda a, b: np.maximum(a + b - 1, 0),
    "drastic_product": lambda a, b: np.where(np.maximum(a, b) == 1, np.minimum(a, b), 0.0),
    "einstein_product": lambda a, b: a * b / ((1 - a) * (1 - b) + 1),
    "hamacher_product": lambda a, b: np.where(a + b > 0, a * b / (a + b - a * b), 0.0),
    "nilpotent_minimum": lambda a, b: np.where(a + b > 1, np.minimum(a, b), 0.0),
}
S_NORMS: dict[str, Norm] = {
    "maximum": np.maximum,
    "sum": np.add,
    "probabilistic_sum": lambda a, b: (1 - a) * b + a,
    "bounded_sum": lambda a, b: np.minimum(a + b, 1),
    "normalized_sum": lambda a, b: (a + b) / np.maximum(a + b, 1),
    "drastic_sum": lambda a, b: np.where(np.minimum(a, b) == 0, np.maximum(a, b), 1.0),
    "einstein_sum": lambda a, b: (a + b) / (a * b + 1),
    "hamacher_sum": lambda a, b: np.where(a * b < 1, (a + b - 2 * (a * b)) / (1 - a * b), 1.0),
    "nilpotent_maximum": lambda a, b: np.where(a + b < 1, np.maximum(a, b), 1.0),
}


def intensify(degree: Value) -> Value:
    """Two parabolas that push degrees away from one half."""
    return np.where(degree <= 0.5, 2 * degree**2, 1 - 2 * (1 - degree) ** 2)


def relax(degree: Value) -> Value:
    """The inverse of ``intensify``."""
    return np.where(degree <= 0.5, np.sqrt(degree / 2), 1 - np.sqrt(np.maximum(1 - degree, 0) / 2))


HEDGES: dict[str, Callable[[Value], Value]] = {
    "not": lambda degree: 1 - degree,
    "very": np.square,
    "somewhat": np.sqrt,
    "extremely": intensify,
    "seldom": relax,
}


# An activation says which of a block's rules fire. Ties go to the earlier rule.
Strengths = Sequence[Value]

# Ranking compares every rule with every other.
_MAX_RANKED = 300


def first(strengths: Strengths, count: Value = 1, threshold: Value = 0) -> Strengths:
    fired, kept = 0.0, []
    for strength in strengths:
        fires = ((strength > 0) & (strength >= threshold) & (fired < count)) * 1.0
        fired = fired + fires
        kept.append(strength * fires)
    return kept


def last(strengths: Strengths, count: Value = 1, threshold: Value = 0) -> Strengths:
    return first(strengths[::-1], count, threshold)[::-1]


def highest(strengths: Strengths, count: Value = 1) -> Strengths:
    return _leading(strengths, [-strength for strength in strengths], count)


def lowest(strengths: Strengths, count: Value = 1) -> Strengths:
    return _leading(strengths, [np.where(strength > 0, strength, np.inf) for strength in strengths], count)


def _leading(strengths: Strengths, keys: Strengths, count: Value) -> Strengths:
    if len(strengths) > _MAX_RANKED:
        raise ValueError(f"at most {_MAX_RANKED} rules can be ranked")
    ranks = (
        sum(other <= key for other in keys[:n]) + sum(other < key for other in keys[n + 1 :])
        for n, key in enumerate(keys)
    )
    return [np.where(rank < count, strength, 0.0) for rank, strength in zip(ranks, strengths, strict=True)]


def proportional(strengths: Strengths) -> Strengths:
    total = sum(strengths)
    return [np.where(total > 0, strength / total, 0.0) for strength in strengths]


def _compared(test: Callable[[Value, Value], Value]) -> Callable[..., Strengths]:
    return lambda strengths, threshold: [np.where(test(s, threshold), s, 0.0) for s in strengths]


ACTIVATIONS: dict[str, Callable[..., Strengths]] = {
    "general": lambda strengths: strengths,
    **{method.__name__: method for method in (first, last, highest, lowest, proportional)},
    "above": _compared(operator.gt),
    "at_least": _compared(operator.ge),
    "below": _compared(operator.lt),
    "at_most": _compared(operator.le),
    "equal_to": _compared(operator.eq),
    "other_than": _compared(operator.ne),
}
