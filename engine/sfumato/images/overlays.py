"""Colours for what has none: channels, labels, and classes over their image."""

import colorsys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sfumato.errors import InputError
from sfumato.images.arrays import Image, as_image, is_labels
from sfumato.images.channels import is_grey_or_colour
from sfumato.images.convert import to_uint8
from sfumato.images.levels import with_levels

# Steps of the golden ratio keep neighbouring numbers far apart in hue. 255 is red, as 1 is.
CLASS_COLOURS = np.array(
    [
        np.multiply(
            colorsys.hsv_to_rgb(n * 0.618034 % 1, 1 - 0.4 * (n // 8 % 2), 1 - 0.3 * (n // 16 % 2)), 255
        )
        for n in (0, *range(254), 0)
    ]
).astype(np.uint8)
_BAND_PIXELS = 1 << 20
# Green and magenta add up to white, and every reader can tell them apart.
_CHANNEL_COLOURS = {2: [(1, 0, 1), (0, 1, 0)], 3: [(1, 0, 0), (0, 1, 0), (0, 0, 1)]}


def to_picture(image: Image) -> NDArray[np.uint8]:
    """Any image as uint8 grey or RGB, to look at. Each label and each channel gets a colour.

    >>> to_picture(sfumato.images.as_labels([[0, 1]])).tolist()
    [[[0, 0, 0], [255, 0, 0]]]
    """
    if is_labels(image):
        numbers = np.asarray(image)
        colours: NDArray[np.uint8] = CLASS_COLOURS[1 + (numbers - 1) % 254]
        colours[numbers == 0] = 0
        return colours
    if is_grey_or_colour(image):
        return np.asarray(to_uint8(image))
    count = image.shape[2]
    hues = [colorsys.hsv_to_rgb(place / count, 1, 1) for place in range(count)]
    weights = np.array(_CHANNEL_COLOURS.get(count, hues), np.float32)
    return np.asarray(np.asarray(to_uint8(image)) @ (weights / weights.sum(axis=0)) + 0.5, np.uint8)


def overlay_classes(image: Any, mask: Any, background: Any = 0, opacity: float = 0.45) -> NDArray[np.uint8]:
    """The image in RGB, tinted wherever the mask is not ``background``.

    A colour mask gives its own colours. Levels, or class numbers, each get a colour of their own.

    ``mask`` has the image's height and width, and the result is ``[H, W, 3]``.

    >>> overlay = overlay_classes(np.zeros((1, 2), np.uint8), np.array([[0, 1]], np.uint8))
    >>> overlay.any(axis=-1).tolist()
    [[False, True]]
    """
    image, mask = with_levels(as_image(image)), np.asarray(mask)
    if image.shape[:2] != mask.shape[:2]:
        raise InputError(f"the image is {image.shape[1]}x{len(image)}, but its mask has shape {mask.shape}")
    result = np.empty((*image.shape[:2], 3), np.uint8)
    step = max(1, _BAND_PIXELS // image.shape[1])
    for rows in (slice(top, top + step) for top in range(0, len(image), step)):
        result[rows], part = np.atleast_3d(to_picture(image[rows])), mask[rows]
        marked = np.atleast_3d(part != background).any(axis=2)
        colours = part[marked] if part.ndim == 3 else CLASS_COLOURS[part[marked].astype(int) % 256]
        result[rows][marked] = _mixed(result[rows][marked], colours, opacity)
    return result


def tinted(rgb: Image, numbers: NDArray[Any], colours: NDArray[np.uint8], opacity: float = 0.45) -> Image:
    """A small picture with the colour of each pixel's number, except 0.

    ``rgb`` is ``[H, W, 3]``, ``numbers`` is ``[H, W]``, and ``colours`` has a row for each number.

    >>> colours = np.array([[0, 0, 0], [200, 0, 0]], np.uint8)
    >>> tinted(np.zeros((1, 2, 3), np.uint8), np.array([[0, 1]]), colours, opacity=0.5).tolist()
    [[[0, 0, 0], [100, 0, 0]]]
    """
    return np.where(numbers[..., np.newaxis] > 0, _mixed(rgb, colours[numbers], opacity), rgb)


def _mixed(under: Image, over: Image, opacity: float) -> NDArray[np.uint8]:
    weight = round(256 * opacity)
    return np.asarray(
        (under.astype(np.uint16) * (256 - weight) + over.astype(np.uint16) * weight) >> 8, np.uint8
    )
