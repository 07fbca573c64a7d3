"""The names and the numbers of learned terms, as a person would write them."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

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


def range_of(values: NDArray[np.float64]) -> tuple[float, float]:
    """From the least to the greatest, to three digits of the distance between them."""
    low, high = float(values.min()), float(values.max())
    if low < high:
        low, high = rounded([low, high], high - low, digits=3)
    return low, high
