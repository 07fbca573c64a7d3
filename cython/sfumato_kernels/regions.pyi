from typing import Any

import numpy as np
from numpy.typing import NDArray

def moments(labels: NDArray[np.int32], out: NDArray[np.int64]) -> None:
    """Into zeros, for each label: area; top, left, bottom, right; the column of its first pixel; and from
    that pixel the sums of y, x, yy, xx and xy."""

def perimeters(labels: NDArray[np.int32], weights: NDArray[np.float64], out: NDArray[np.float64]) -> None:
    """Add for each rim pixel ``weights[5 * corners + sides]``, counting its neighbours on the same rim."""

def intensities(labels: NDArray[np.int32], channel: NDArray[Any], out: NDArray[np.float64]) -> None:
    """Into zeros, for each label: count, first value, the sums of the offsets from it and of their squares,
    least and greatest. NaN is passed over."""
