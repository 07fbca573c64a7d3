"""Measures of an object's convex hull, which are scikit-image's: that of a pixel is the diamond inside it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sfumato.objects.masks import Labels

Points = NDArray[np.float64]


def convex_measures(
    labels: Labels, boxes: NDArray[np.int64], numbers: NDArray[Any], spacing: tuple[float, float]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """For these labels, the pixels whose middles lie in the hull, and the greatest width of those pixels."""
    areas, widths = np.empty((2, len(numbers)))
    for place, number in enumerate(numbers):
        top, left, bottom, right = boxes[number]
        mask = labels[top:bottom, left:right] == number
        rows = np.flatnonzero(mask.any(axis=1))
        first, last = mask[rows].argmax(axis=1), mask.shape[1] - 1 - mask[rows, ::-1].argmax(axis=1)
        every = np.arange(len(mask))
        # The far side is the near side of the mirror image.
        starts, ends = (
            np.ceil(np.interp(every, *_near_side(rows, side).T) - 1e-9) for side in (first, -last)
        )
        areas[place] = np.maximum(-ends - starts + 1, 0).sum()
        filled = starts <= -ends
        corners = np.concatenate(
            [_near_side(every[filled], starts[filled]), _near_side(every[filled], ends[filled]) * [1, -1]]
        )
        corners = corners * spacing
        widths[place] = np.sqrt(((corners[:, np.newaxis] - corners) ** 2).sum(axis=2).max())
    return areas, widths


def _near_side(rows: NDArray[Any], columns: NDArray[Any]) -> Points:
    """The corners (row, column) of the left side of the hull of these pixels, from the top."""
    chain: list[tuple[float, float]] = []
    for row, column in zip(rows.tolist(), columns.tolist(), strict=True):
        for y, x in (row - 0.5, column), (row, column - 0.5), (row + 0.5, column):
            if chain and chain[-1][0] == y and chain[-1][1] <= x:
                continue
            while len(chain) > 1:
                (y0, x0), (y1, x1) = chain[-2:]
                if (y1 - y0) * (x - x0) > (x1 - x0) * (y - y0):
                    break
                chain.pop()
            chain.append((y, x))
    return np.array(chain)
