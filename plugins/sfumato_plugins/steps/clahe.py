"""Contrast-limited adaptive histogram equalisation (Zuiderveld, 1994)."""

from itertools import pairwise
from math import ceil
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

import sfumato
from sfumato import Image, ImageStep, about

_BINS = 256


class Clahe(ImageStep):
    """With 256 bins and OpenCV's parameters. RGB keeps its hues; other channels are taken each alone."""

    needs_full_range = True

    regions: Annotated[int, about("How many regions lie along each side.", ge=1, le=64)] = 8
    clip_limit: Annotated[float, about("Higher gives more contrast, and more noise.", ge=1, le=256)] = 2.0

    def apply(self, image: Image) -> Image:
        planes = np.moveaxis(np.atleast_3d(np.asarray(image)), 2, 0)
        if len(planes) == 3 and sfumato.images.is_grey_or_colour(image):
            value = np.maximum(np.maximum(planes[0], planes[1]), planes[2])
            equalised, is_black = self._equalised(value), value == 0
            # A black pixel has no hue to keep, so it becomes grey.
            gain = equalised / (value + is_black)
            results = [(plane + is_black) * gain for plane in planes]
        else:
            results = [self._equalised(plane) for plane in planes]
        return np.dstack([_in_type(result, image.dtype) for result in results])

    def _equalised(self, plane: Image) -> NDArray[np.float32]:
        """In 0..1. Each pixel blends the mappings of the four regions whose centres surround it."""
        bins = plane >> 8 if plane.dtype == np.uint16 else sfumato.to_uint8(plane)
        rows, columns = (_edges(length, self.regions) for length in bins.shape)
        mappings = np.array(
            [[self._mapping(bins[a:b, c:d]) for c, d in pairwise(columns)] for a, b in pairwise(rows)]
        )
        mappings = np.pad(mappings, [(1, 1), (1, 1), (0, 0)], mode="edge")
        result = np.empty(bins.shape, np.float32)
        for row, (down, lower) in enumerate(_between_centres(rows)):
            for column, (across, later) in enumerate(_between_centres(columns)):
                cell = bins[down, across].astype(np.intp)
                above, below = (
                    left.take(cell, mode="wrap") + (right - left).take(cell, mode="wrap") * later
                    for left, right in mappings[row : row + 2, column : column + 2]
                )
                result[down, across] = above + (below - above) * lower[:, np.newaxis]
        return result

    def _mapping(self, region: Image) -> NDArray[np.float32]:
        shares = np.bincount(region.ravel(), minlength=_BINS) / region.size
        clipped = np.minimum(shares, self.clip_limit / _BINS)
        return np.cumsum(clipped + (1 - clipped.sum()) / _BINS).astype(np.float32)


def _edges(length: int, regions: int) -> list[int]:
    regions = min(regions, length)
    return [length * number // regions for number in range(regions + 1)]


def _between_centres(edges: list[int]) -> list[tuple[slice, NDArray[np.float32]]]:
    """The runs of pixels between the regions' centres, and how far each pixel is towards the later centre."""
    centres = [-1, *((start + stop - 1) / 2 for start, stop in pairwise(edges)), edges[-1]]
    runs = []
    for before, after in pairwise(centres):
        start, stop = max(0, ceil(before)), ceil(after)
        shares = (np.arange(start, stop) - before) / (after - before)
        runs.append((slice(start, stop), shares.astype(np.float32)))
    return runs


def _in_type(shares: NDArray[np.float32], dtype: np.dtype[np.generic]) -> Image:
    if dtype == np.float32:
        return shares.clip(0, 1)
    return np.asarray(shares * np.float32(256**dtype.itemsize - 1) + np.float32(0.5)).astype(dtype)
