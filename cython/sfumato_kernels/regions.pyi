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

def hulls(
    labels: NDArray[np.int32],
    boxes: NDArray[np.int64],
    numbers: NDArray[np.int64],
    row_spacing: float,
    column_spacing: float,
    out: NDArray[np.float64],
) -> None:
    """For each of ``numbers``, as in scikit-image: into ``out[0]`` how many pixels have their middle in its
    convex hull, and into ``out[1]`` their greatest width. ``boxes[number]`` is top, left, bottom, right."""
