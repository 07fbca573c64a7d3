"""Finding and measuring objects in bands of rows, with the result that the whole image would give."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sfumato.errors import InputError
from sfumato.images.arrays import Image
from sfumato.images.banded import Banded
from sfumato.objects.masks import Labels, Mask, connected_parts

TALLEST_CLUMP = 4096
_BAND_PIXELS = 1 << 22
_FEWEST_ROWS = 64

Finder = Callable[[Image], tuple[Labels, Mask]]
"""Gives labels that count from the top, and the mask that they were cut from."""


def band_spans(shape: tuple[int, ...]) -> list[tuple[int, int]]:
    step = max(_FEWEST_ROWS, _BAND_PIXELS // shape[1])
    return [(top, min(top + step, shape[0])) for top in range(0, shape[0], step)]


def labels_in_bands(image: Banded, find: Finder, reach: int, alignment: int) -> Iterator[Labels]:
    """An object belongs to the band of its first pixel, and is painted from there into later ones.

    ``find`` looks ``reach`` rows beyond a clump, in windows that begin at a multiple of ``alignment``.
    """
    count, carried = 0, np.zeros((0, image.shape[1]), np.int32)
    for top, bottom in band_spans(image.shape):
        first, labels = _with_whole_clumps(image, find, reach, alignment, top, bottom)
        before, last = (int(labels[: row - first].max(initial=0)) for row in (top, bottom))
        below = labels[top - first :]
        canvas = np.zeros((max(len(below), len(carried)), image.shape[1]), np.int32)
        canvas[: len(carried)] = carried
        np.add(below, count - before, out=canvas[: len(below)], where=(below > before) & (below <= last))
        count, carried = count + last - before, canvas[bottom - top :]
        yield canvas[: bottom - top]


def _with_whole_clumps(
    image: Banded, find: Finder, reach: int, alignment: int, top: int, bottom: int
) -> tuple[int, Labels]:
    """The first row and the labels of a window that grows until no clump of the band comes near its ends."""
    height, margin = image.shape[0], _FEWEST_ROWS
    while margin <= TALLEST_CLUMP:
        first = max(0, top - reach - margin) // alignment * alignment
        last = min(height, bottom + reach + margin)
        labels, mask = find(image[first:last])
        clumps, count = connected_parts(mask)
        is_unsure = np.zeros(count + 1, bool)
        is_unsure[clumps[: reach if first else 0]] = True
        is_unsure[clumps[len(clumps) - reach if last < height else len(clumps) :]] = True
        is_unsure[0] = False
        # A clump that is both in the band and beyond it crosses one of the band's two outer rows.
        if not is_unsure[clumps[[top - first, bottom - first - 1]]].any():
            return first, labels
        margin *= 2
    raise too_tall(top)


def too_tall(row: int) -> InputError:
    return InputError(
        f"an object or clump near row {row:,} is over {TALLEST_CLUMP:,} rows tall, which is too much to take "
        "in bands; raise tile_pixels to hold the image whole, or shrink it"
    )


def whole_objects(labels: Banded, extents: Callable[[Image], Any]) -> Iterator[tuple[slice, NDArray[Any]]]:
    """Windows of rows, each with the labels that begin in its band and lie in it whole, with a row to spare.

    ``extents`` gives a band's labels, with the first row of each and the row after its last.
    """
    spans, found = band_spans(labels.shape), []
    for top, bottom in spans:
        numbers, tops, bottoms = extents(labels[top:bottom])
        found.append([numbers, tops + top, bottoms + top])
    every, tops, bottoms = np.concatenate(found, axis=1)
    numbers, firsts, places = np.unique(every, return_index=True, return_inverse=True)
    starts, ends = tops[firsts], np.zeros(len(numbers), np.int64)
    np.maximum.at(ends, places, bottoms)
    if len(tall := starts[ends - starts > TALLEST_CLUMP]):
        raise too_tall(int(tall[0]))
    for top, bottom in spans:
        own = (top <= starts) & (starts < bottom)
        yield slice(max(0, top - 1), int(ends[own].max(initial=top)) + 1), numbers[own]
