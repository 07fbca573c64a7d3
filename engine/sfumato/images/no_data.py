"""Pixels at which nothing was measured, as a GeoTIFF marks them. Their outline is not part of the picture."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sfumato.images.facts import (
    SIGNED_ZERO,
    Levels,
    described,
    described_like,
    facts_of,
    redescribed,
    stored_numbers,
)

NO_DATA_IN_FLOATS = float(np.finfo(np.float32).tiny)
"""Stands in for a file's own value, such as NaN or -9999, which would spoil every sum."""


def missing_pixels(image: NDArray[Any]) -> NDArray[np.bool_] | None:
    """``[H, W]``, true where the image has its file's no-data value; None if it has that nowhere.

    >>> import tifffile
    >>> no_data = (42113, "s", 0, "9", False)  # GDAL's tag.
    >>> tifffile.imwrite("gap.tif", np.array([[1, 9, 3]], np.uint16), extratags=[no_data])
    >>> missing_pixels(sfumato.read_image("gap.tif")).tolist()
    [[False, True, False]]
    """
    no_data = facts_of(image).no_data
    if no_data is None:
        return None
    # A whole number may be one channel's true value, but our mark in floats never is.
    in_channels = np.any if no_data == NO_DATA_IN_FLOATS else np.all
    missing = np.asarray(in_channels(np.atleast_3d(np.asarray(image) == no_data), axis=2))
    return missing if missing.any() else None


def with_missing_pixels(image: NDArray[Any], missing: NDArray[np.bool_]) -> NDArray[Any]:
    """A copy in which nothing was measured where ``missing`` is true. Whole numbers give up their highest.

    >>> missing_pixels(with_missing_pixels(np.ones((1, 2), np.float32), np.array([[True, False]]))).tolist()
    [[True, False]]
    """
    no_data = NO_DATA_IN_FLOATS if image.dtype == np.float32 else np.iinfo(image.dtype).max
    return emptied(redescribed(image, no_data=no_data), missing)


def without_offset(image: NDArray[Any]) -> NDArray[Any]:
    """A signed 16-bit image as float32 in its file's numbers, so that they can be calculated with."""
    facts = facts_of(image)
    if not facts.signed:
        return image
    levels = facts.levels and Levels(facts.levels.black - SIGNED_ZERO, facts.levels.white - SIGNED_ZERO)
    floats = stored_numbers(image).astype(np.float32)
    if facts.no_data is None:
        return described(floats, facts.of_layout._replace(levels=levels))
    floats[np.asarray(image) == facts.no_data] = NO_DATA_IN_FLOATS
    return described(floats, facts.of_layout._replace(levels=levels, no_data=NO_DATA_IN_FLOATS))


def filled(image: NDArray[Any], missing: NDArray[np.bool_] | None) -> NDArray[Any]:
    """Each missing pixel repeats the nearest in its row or column, as an image's border is repeated."""
    if missing is None or missing.all():
        return image
    rows, columns = np.nonzero(missing)
    column, across = _nearest_in_row(missing, rows, columns)
    row, down = _nearest_in_row(missing.T, columns, rows)
    result = np.array(image)
    result[rows, columns] = image[
        np.where(down < across, row, rows), np.where(down < across, columns, column)
    ]
    left = np.outer(missing.all(axis=1), missing.all(axis=0))
    return filled(described_like(result, image), left if left.any() else None)


def _nearest_in_row(
    missing: NDArray[np.bool_], rows: NDArray[np.intp], columns: NDArray[np.intp]
) -> tuple[NDArray[Any], NDArray[Any]]:
    """For these pixels, the nearest column that is not missing and its distance, which is huge if none is."""
    places, far = np.arange(missing.shape[1], dtype=np.int32), np.int32(1 << 30)
    before = np.maximum.accumulate(np.where(missing, -far, places), axis=1)[rows, columns]
    after = np.minimum.accumulate(np.where(missing, far, places)[:, ::-1], axis=1)[:, ::-1][rows, columns]
    nearest = np.where(columns - before <= after - columns, before, after)
    return nearest.clip(0, len(places) - 1), abs(nearest - columns)


def emptied(result: NDArray[Any], missing: NDArray[np.bool_]) -> NDArray[Any]:
    """A step's result with no data where its input had none. A mask or an edge map is 0 there."""
    no_data = facts_of(result).no_data
    pixels = np.array(result)
    if no_data is not None and pixels.dtype.kind == "u":
        # A measured pixel must not come to read as missing.
        pixels[np.atleast_3d(pixels == no_data).all(axis=2)] = no_data - 1 if no_data else 1
    pixels[missing] = no_data or 0
    return described_like(pixels, result)
