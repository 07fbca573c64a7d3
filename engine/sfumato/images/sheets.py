"""Contact sheets: pictures in a grid, each under its caption."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import PIL.Image

from sfumato.images.arrays import Image, is_labels
from sfumato.images.channels import is_grey_or_colour, select_channels, with_channels
from sfumato.images.convert import to_uint8
from sfumato.images.levels import with_levels
from sfumato.images.overlays import to_picture

_GAP = 6
_CAPTION_HEIGHT = 22
_FONT_SIZE = 15
# What macOS, Linux and Windows come with.
_SYSTEM_FONTS = ("Arial Unicode.ttf", "DejaVuSans.ttf", "arial.ttf")


def font_for(text: str) -> Any:
    """Pillow's own font, which is the same everywhere; but the system's for letters beyond ASCII."""
    from PIL import ImageFont

    for name in () if text.isascii() else _SYSTEM_FONTS:
        with suppress(OSError):
            return ImageFont.truetype(name, _FONT_SIZE)
    return ImageFont.load_default(_FONT_SIZE)


def thumbnail(image: Image, side: int) -> Image:
    """The image as uint8 grey or RGB, shrunk to fit a square if it is larger.

    >>> thumbnail(np.zeros((100, 200), np.float32), side=50).shape
    (25, 50)
    """
    step = max(1, max(image.shape[:2]) // (4 * side))
    small = with_levels(image)[::step, ::step]
    if not is_grey_or_colour(small):  # Each channel has its own levels, or a dim one would not show.
        channels = [to_uint8(select_channels(small, place)) for place in range(small.shape[2])]
        small = with_channels(np.dstack(channels))
    picture = PIL.Image.fromarray(to_picture(small))
    if is_labels(image):
        picture.thumbnail((side, side), PIL.Image.Resampling.NEAREST, reducing_gap=None)
    else:
        picture.thumbnail((side, side), PIL.Image.Resampling.HAMMING, reducing_gap=1.5)
    return np.asarray(picture)


def contact_sheet(pictures: Sequence[tuple[str, Image]], columns: int, side: int = 256) -> Image:
    """An RGB sheet of (caption, picture) pairs, row by row. Pictures larger than ``side`` are shrunk.

    >>> grey = np.zeros((20, 20), np.uint8)
    >>> sfumato.write_image("sheet.png", contact_sheet([("before", grey), ("after", grey)], columns=2))
    """
    from PIL import ImageDraw

    width, height = side + _GAP, side + _GAP + _CAPTION_HEIGHT
    rows = -(-len(pictures) // columns)
    sheet = PIL.Image.new("RGB", (columns * width + _GAP, rows * height + _GAP), "white")
    for index, (caption, pixels) in enumerate(pictures):
        # A cell of its own cuts a long caption short.
        cell = PIL.Image.new("RGB", (side, height - _GAP), "white")
        ImageDraw.Draw(cell).text((0, 2), caption, "black", font_for(caption))
        cell.paste(PIL.Image.fromarray(thumbnail(pixels, side)), (0, _CAPTION_HEIGHT))
        sheet.paste(cell, (_GAP + index % columns * width, _GAP + index // columns * height))
    return np.asarray(sheet)
