from typing import Any

import numpy as np
from numpy.typing import NDArray

def find_ridges(
    image: NDArray[Any],
    weights: NDArray[np.float32],
    low: float,
    high: float,
    out: NDArray[Any],
    top: int,
    bottom: int,
) -> None:
    """Fill rows of ``out`` with the ridges of at least ``low``: heights in float32, or marks in uint8.

    ``weights`` are the blur's, ``[1, 1 + 4 * n]``, from the centre outwards. A mark is strong from ``high``.
    """

def keep_connected(marks: NDArray[np.uint8], out: NDArray[Any]) -> None:
    """Fill ``out``, which may be ``marks``, with the ridges that hold a strong mark. ``marks`` is spoilt."""

def raise_to_peaks(heights: NDArray[np.float32]) -> None:
    """Give each ridge pixel the greatest height that it is connected to, or 1 if that is less."""
