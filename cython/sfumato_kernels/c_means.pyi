from typing import Any

import numpy as np
from numpy.typing import NDArray

_Doubles = NDArray[np.float64]

def accumulate(
    points: NDArray[Any], weights: _Doubles | None, centres: _Doubles, fuzziness: float
) -> tuple[_Doubles, _Doubles, float]:
    """One pass over ``[N, D]`` points: uint8, uint16, float32 or float64.

    With each membership raised to the fuzziness and weighted, it gives each cluster's sum of points, its sum
    of weights, and the sum of all squared distances, which is the objective.
    """

def fill_memberships(points: NDArray[Any], centres: _Doubles, fuzziness: float, out: NDArray[Any]) -> None:
    """Fill ``[N, clusters]``, in float32 or float64."""

def fill_labels(points: NDArray[Any], centres: _Doubles, out: NDArray[np.int32]) -> None:
    """The first of each point's nearest centres."""

def histogram(values: NDArray[Any]) -> NDArray[np.int64]:
    """How often each value of uint8 or uint16 occurs."""

def look_up(values: NDArray[Any], table: NDArray[np.int32], out: NDArray[np.int32]) -> None:
    """``table[values]``, without a copy of the values as indices."""
