"""The names and the numbers of learned terms, as a person would write them."""

import math
from collections.abc import Iterable

LEVELS = ("", "very_", "extremely_")
"""What stands before "low" and "high", from the middle outwards."""


def ordered_names(count: int) -> list[str]:
    """For so many terms, from the lowest."""
    if count // 2 > len(LEVELS):
        return [f"level_{number}" for number in range(1, count + 1)]
    levels = LEVELS[: count // 2]
    middle = ["medium"] if count % 2 else []
    return [*(f"{level}low" for level in reversed(levels)), *middle, *(f"{level}high" for level in levels)]


def rounded(values: Iterable[float], size: float, digits: int = 2) -> list[float]:
    """On the one decimal grid that gives ``size`` so many digits, which keeps the values in order."""
    places = digits - 1 - math.floor(math.log10(size))
    return [round(float(value), places) + 0.0 for value in values]
