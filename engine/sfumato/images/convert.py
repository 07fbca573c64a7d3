"""Conversions between the image types. None changes its argument; each may return it."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from sfumato.images.arrays import Image
from sfumato.images.channels import check_grey_or_colour
from sfumato.images.facts import described, described_like, facts_of, redescribed
from sfumato.images.levels import FULL, UNIT, levels_of, spread
from sfumato.images.no_data import NO_DATA_IN_FLOATS, emptied, missing_pixels
from sfumato_kernels import layout

GREY_WEIGHTS = (19595, 38470, 7471)
"""Pillow's ``L`` conversion, in 65536ths."""


def has_packed_colours(array: NDArray[Any]) -> bool:
    """Whether it is 8-bit RGB or a view of BGR with pixels side by side, which ``to_grey`` need not copy."""
    return array.shape[2:] == (3,) and array.dtype == np.uint8 and array.strides[1:] in ((3, 1), (3, -1))


def to_grey(image: Image) -> Image:
    """The grey image, in the same dtype.

    ``[H, W, 3]`` becomes ``[H, W]``.

    >>> to_grey(np.array([[[255, 0, 0], [255, 255, 255]]], np.uint8))
    array([[ 76, 255]], dtype=uint8)
    """
    if image.ndim == 2:
        return image
    check_grey_or_colour(image, "the conversion to grey")
    if image.dtype == np.uint8:
        colours = image if has_packed_colours(image) else np.ascontiguousarray(image)
        layout.grey(colours, levels := np.empty(image.shape[:2], np.uint8))
        return described_like(levels, image)
    grey = np.asarray(image) @ (np.array(GREY_WEIGHTS, np.float32) / 65536)
    return described_like(grey if image.dtype == np.float32 else np.rint(grey).astype(image.dtype), image)


def to_float(image: Image) -> NDArray[np.float32]:
    """The image in 0..1, from its black to its white; see ``levels_of``.

    >>> to_float(np.array([[0, 51, 255]], np.uint8))
    array([[0. , 0.2, 1. ]], dtype=float32)
    """
    if image.dtype == np.uint8:
        scaled: NDArray[np.float32] = np.divide(image, 255, dtype=np.float32)
        return scaled
    levels = levels_of(image)
    if image.dtype == np.float32 and levels == UNIT:
        return image
    return described(spread(image, levels, np.float32), facts_of(image).of_layout)


def to_type(image: Image, dtype: DTypeLike) -> Image:
    """The image in uint8, uint16 or float32, with black and white at the ends of another type's range.

    >>> to_type(np.array([[0, 255]], np.uint8), np.uint16).tolist()
    [[0, 65535]]
    """
    if image.dtype == dtype:
        return image
    if np.dtype(dtype) == np.uint16:
        converted = redescribed(np.rint(to_float(image) * 65535).astype(np.uint16), levels=FULL, stated=True)
    else:
        converted = to_uint8(image) if np.dtype(dtype) == np.uint8 else to_float(image)
    if (missing := missing_pixels(image)) is None:
        return converted
    no_data = NO_DATA_IN_FLOATS if converted.dtype == np.float32 else 0
    return emptied(redescribed(converted, no_data=no_data), missing)


def to_uint8(image: Image) -> NDArray[np.uint8]:
    """The image rounded to 0..255, from its black to its white; see ``levels_of``.

    >>> to_uint8(np.array([[0, 0.2, 1]], np.float32))
    array([[  0,  51, 255]], dtype=uint8)
    """
    if image.dtype == np.uint8:
        return image
    if image.dtype == np.uint16:
        return described(spread(image, levels_of(image), np.uint8), facts_of(image).of_layout)
    return (to_float(image) * 255 + 0.5).astype(np.uint8)
