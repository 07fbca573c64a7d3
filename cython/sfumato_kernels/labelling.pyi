import numpy as np
from numpy.typing import NDArray

def components(mask: NDArray[np.uint8], out: NDArray[np.int32], diagonal: bool) -> int:
    """Number the connected parts of a mask, and return how many there are."""

def distances(mask: NDArray[np.uint8], out: NDArray[np.float32]) -> None:
    """Each pixel's Euclidean distance to the nearest 0. What lies beyond the border is not 0."""

def basins(
    heights: NDArray[np.float32], order: NDArray[np.int64], depth: float, share: float, out: NDArray[np.int32]
) -> int:
    """Give each pixel of ``order``, which runs from the highest down, the number of the peak it climbs to.

    A peak joins a higher one if it rises above their saddle by less than ``depth`` plus ``share`` of its
    height. ``out`` must be 0. Returns a bound on the numbers, which have gaps.
    """

def renumber(labels: NDArray[np.int32], kept: NDArray[np.uint8]) -> int:
    """Number the ``kept`` labels by their first pixels, clear the others, and return how many are left."""

def grow(
    labels: NDArray[np.int32], costs: NDArray[np.float32], mask: NDArray[np.uint8], reach: float
) -> None:
    """Give each pixel of the mask the label that reaches it most cheaply, by at most ``reach`` pixels."""
