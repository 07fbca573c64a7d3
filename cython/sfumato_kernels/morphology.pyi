from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

def extremes(
    image: NDArray[Any], left: int, right: int, top: int, bottom: int
) -> tuple[list[float], list[float]]:
    """The four gradients' minima, and their maxima, over a region."""

def look_up(
    image: NDArray[Any],
    scales: Sequence[float],
    pairs: NDArray[np.uint32],
    surface: NDArray[np.uint16],
    direct: NDArray[np.uint16],
    direct_levels: int,
    coarse: bytes,
    out: NDArray[Any],
    top: int,
    bottom: int,
) -> None:
    """Fill rows of ``out`` from ``surface``, read at the greatest of ``pairs[direction, level]``.

    A gradient's level is its value times its scale. Where all four levels are below ``direct_levels``, the
    result must equal ``direct[0, greatest level]``, and may be read from there. A pair is two uint16.
    uint8 output is ``coarse[round(greatest level / 8)]`` where that exists.
    """
